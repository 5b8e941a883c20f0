"""This package has the handlers that score, and a thin runner for each queue."""
