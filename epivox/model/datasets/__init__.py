"""This package reads lists of labelled recordings, and makes them from public data sets."""
