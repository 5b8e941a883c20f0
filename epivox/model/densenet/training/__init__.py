"""This package trains DenseNets. Apart from the GPU path, no other code imports torch."""
