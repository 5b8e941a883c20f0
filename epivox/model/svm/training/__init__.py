"""This package trains the SVMs of the three-task method."""
