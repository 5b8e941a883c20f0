"""A share comes with its interval."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from epivox.epi import Floats, Z


class Interval(NamedTuple):
    value: float
    low: float
    high: float


@np.errstate(divide="ignore", invalid="ignore")
def shares(hits: ArrayLike, total: ArrayLike) -> Floats:
    """Return shares and the ends of their Wilson intervals, on a new first axis.

    All three are NaN where the total is 0.
    """
    hits, total = np.asarray(hits, float), np.asarray(total, float)
    centre = hits + Z**2 / 2
    reach = Z * np.sqrt(hits * (total - hits) / total + Z**2 / 4)
    low = np.where(hits == 0, 0, (centre - reach) / (total + Z**2))
    high = np.where(hits == total, 1, (centre + reach) / (total + Z**2))
    return np.where(total > 0, [hits / total, low, high], np.nan)


def share(hits: float, total: float) -> Interval | None:
    return Interval(*shares(hits, total).tolist()) if total > 0 else None


def within_0_and_1(value: Floats, low: Floats, high: Floats) -> Floats:
    """Clip estimates and their intervals. All three are NaN where no share fits."""
    return np.where((high >= 0) & (low <= 1), np.clip([value, low, high], 0, 1), np.nan)


def wilson(hits: float, total: float) -> tuple[float, float]:
    """Return the Wilson score interval of one share."""
    _, low, high = shares(hits, total).tolist()
    return low, high
