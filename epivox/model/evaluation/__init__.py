"""This package judges a model on labelled recordings of people outside its training."""
