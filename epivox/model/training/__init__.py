"""This package holds what the training of every kind of model shares."""
