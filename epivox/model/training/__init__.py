"""This package trains models. Apart from the GPU path, it is the only code that imports torch."""
