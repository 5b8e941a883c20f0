"""A detection pass looks at each device's daily sums over the last half year."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
from more_itertools import chunked

from epivox.epi import Floats, Ints, add_rows, add_up
from epivox.epi.baseline import REACH_DAYS
from epivox.epi.detection import DeviceSums
from epivox.store.cell_key import REPEATS, STRATUM, CellKey
from epivox.store.cells import Cells, number_distinct
from epivox.store.counts import CellQuery
from epivox.store.records import Version
from epivox.surveillance.reader import Reader

DAYS = REACH_DAYS + 1
"""The series end a day after today in UTC, since some regions are already there."""
_REGIONS_A_READ = 32


class _Series(NamedTuple):
    """This is one device in one region, under one model version and in one stratum."""

    label: CellKey
    sums: Floats
    """The axes are the three measures of `Cells.sums` by days."""
    visits: Floats
    """These are by day, and include repeats and unusable screenings."""
    trusted: bool
    """Only a trusted series may open an episode."""


class History:
    """A history reads each region's own screenings once, when they are first needed."""

    def __init__(self, reader: Reader, today: date) -> None:
        self._reader, self.first = reader, today - timedelta(DAYS - 2)
        self._own: dict[str, list[_Series]] = {}

    def load(self, regions: Iterable[str]) -> None:
        """Read these regions and all below them."""
        below = {code for region in regions for code in self._reader.tree.below(region)}
        last = self.first + timedelta(DAYS - 1)
        for codes in chunked(sorted(below - self._own.keys()), _REGIONS_A_READ):
            cells = self._reader.cells(CellQuery(codes, self.first, last, by=STRATUM | {"device"}))
            self._own |= {code: [] for code in codes}
            for series in self._series(cells):
                self._own[series.label.region].append(series)

    def own_devices(self, region: str) -> set[str]:
        """Return the devices that have written to the region itself."""
        return {one.label.device for one in self._own[region]}

    def size(self, region: str) -> int:
        return len(self._within(region))

    def versions(self, region: str) -> dict[Version, bool]:
        """Return the versions that have series in a region, each with whether any is trusted."""
        series = self._within(region)
        trusted = {one.label.version for one in series if one.trusted}
        return {one.label.version: one.label.version in trusted for one in series}

    def visits(self, region: str, devices: Iterable[str]) -> dict[str, Floats]:
        """Return each device's visits by day. A visit that two models scored counts once."""
        by_version: dict[str, dict[Version, Floats]] = {device: {} for device in devices}
        for label, _, visits, _ in self._within(region):
            if (found := by_version.get(label.device)) is not None:
                found[label.version] = found.get(label.version, 0) + visits
        return {
            device: np.max([np.zeros(DAYS), *found.values()], axis=0)
            for device, found in by_version.items()
        }

    def device_sums(
        self, regions: Sequence[str], version: Version, trusted: bool
    ) -> tuple[list[str], DeviceSums]:
        """Return the devices' names, and each region's trusted series, or else its other series.

        A phone line may write to several regions, which then add up to one series of their parent.
        """
        found = [
            (number, one)
            for number, region in enumerate(regions)
            for one in self._within(region)
            if one.label.version == version and one.trusted == trusted
        ]
        _, stratum = number_distinct(one.label.stratum for _, one in found)
        names, device = number_distinct(one.label.device for _, one in found)
        keys: Ints = np.array([[number for number, _ in found], stratum, device])
        (region, stratum, device), series = np.unique(keys, axis=1, return_inverse=True)
        sums = add_rows(np.stack([one.sums for _, one in found], axis=1), series)
        return names, DeviceSums(region, stratum, device, sums)

    def _within(self, region: str) -> list[_Series]:
        return [one for code in self._reader.tree.below(region) for one in self._own[code]]

    def _series(self, cells: Cells) -> list[_Series]:
        visits = cells.counts[:, : REPEATS + 1].sum(axis=1)
        values = np.vstack([self._reader.sums(cells), visits])  # measures by cells
        labels, series = cells.number_by(lambda label: label)
        slots = series * DAYS + cells.day - self.first.toordinal()
        daily = add_up(values, slots, len(labels) * DAYS).reshape(4, len(labels), DAYS)
        return [
            _Series(label, daily[:3, i], daily[3, i], self._reader.trusts(label))
            for i, label in enumerate(labels)
        ]
