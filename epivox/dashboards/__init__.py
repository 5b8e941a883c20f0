"""This package presents the figures: as an API, as pages, as exports and in Grafana."""
