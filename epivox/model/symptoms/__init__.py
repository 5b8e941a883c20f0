"""This package holds the model that scores a person's answers about symptoms."""
