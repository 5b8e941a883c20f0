"""These modules find signals in the counts, keep them as episodes, and announce them."""
