"""This package turns a public data set, as its publisher ships it, into a manifest and audio."""
