"""These modules turn counts into the figures that analysts and viewers are given."""
