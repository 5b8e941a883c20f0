"""This package holds the models that are made of other models: fusions and cascades."""
