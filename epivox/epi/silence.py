"""A device that has gone silent must be told from one that is closed on Sundays."""

import numpy as np

from epivox.epi import Floats

_MISSED = 15
"""This many screenings must have failed to come."""
_MIN_DAYS = 2


def silent_since(visits: Floats) -> tuple[int, int] | None:
    """Return the first silent day, and the day on which the silence was clear.

    `visits` are by day, up to today. Each silent day is expected to bring the median of its
    weekday over the four weeks before.
    """
    active = np.flatnonzero(visits > 0.5)
    if not len(active) or (first := int(active[-1]) + 1) + _MIN_DAYS >= len(visits):
        return None
    weeks = min(4, (first - int(active[0])) // 7)
    if not weeks:
        return None
    usual = np.median(visits[first - 7 * weeks : first].reshape(weeks, 7), axis=0)
    expected = np.resize(usual, len(visits) - 1 - first)  # today is not over
    clear = (expected.cumsum() >= _MISSED) & ((expected > 0).cumsum() >= _MIN_DAYS)
    return (first, first + int(clear.argmax())) if clear.any() else None
