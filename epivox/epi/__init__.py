"""These statistics take counts and give estimates. They read and write nothing."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

NORMAL = NormalDist()
Z = NORMAL.inv_cdf(0.975)
"""Every interval is a 95 % interval."""


def add_up(values: Floats, groups: Ints, size: int) -> Floats:
    """Turn measures by items into measures by groups. A group without items gets zeros."""
    return np.array([np.bincount(groups, row, size) for row in values], float)


def add_rows(values: Floats, groups: Ints, axis: int = -2) -> Floats:
    """Sum the rows along an axis by group. Groups are numbered from 0, and each has a row."""
    if (np.diff(groups) < 0).any():
        order = np.argsort(groups, kind="stable")
        values, groups = values.take(order, axis), groups[order]
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    return values if len(starts) == len(groups) else np.add.reduceat(values, starts, axis)
