"""Each cell is stored several times over, so that a question reads no more detail than it needs.

A rollup has a series for each region, named ROLLUP/REGION. Changing them changes the format.
"""

from collections.abc import Collection
from datetime import date
from typing import NamedTuple

import numpy as np

from epivox.epi import Ints
from epivox.store.cell_key import DIMENSIONS, STRATUM


class Rollup(NamedTuple):
    name: str
    nested: bool
    """A nested series also holds the screenings of every region below its own."""
    dimensions: frozenset[str]

    @property
    def hourly(self) -> bool:
        return "hour" in self.dimensions

    def series(self, region: str) -> str:
        return f"{self.name}/{region}"

    def block_starts(self, days: Ints) -> Ints:
        """Return the first day of each day's block. Hours are dropped a day at a time."""
        return days if self.hourly else np.maximum(days - days % _BLOCK_DAYS, 1)

    def block_of(self, day: date) -> str:
        return str(date.fromordinal(self.block_starts(np.array([day.toordinal()]))[0]))


_BLOCK_DAYS = 91

ROLLUPS = (
    Rollup("total", True, STRATUM),
    Rollup("total-detail", True, DIMENSIONS - {"device", "hour"}),
    Rollup("total-hours", True, DIMENSIONS - {"device"}),
    Rollup("own", False, STRATUM | {"device"}),
    Rollup("own-detail", False, DIMENSIONS - {"hour"}),
    Rollup("own-hours", False, DIMENSIONS),
)
"""Within each scope, the smallest comes first."""


def smallest_rollup(dimensions: Collection[str], *, nested: bool) -> Rollup:
    for rollup in ROLLUPS:
        if rollup.nested == nested and rollup.dimensions.issuperset(dimensions):
            return rollup
    raise ValueError(f"no rollup has the dimensions {sorted(dimensions)}")
