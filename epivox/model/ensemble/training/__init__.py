"""This package fits and validates ensembles of models that are already trained."""
