"""A publisher decides which of a region's cells viewers may see."""

import threading
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
from more_itertools import chunked

from epivox.epi import Flags, Ints, add_rows, add_up
from epivox.epi.periods import whole
from epivox.epi.suppression import SMALL, Part, release
from epivox.epi.syndromes import ARI_WITHOUT_ILI, syndrome_counts
from epivox.errors import InputError
from epivox.store.cell_key import (
    FIRST_BIN,
    FIRST_CLASS,
    FLAGGED,
    NOT_FLAGGED,
    REPEATS,
    STRATUM,
    UNCERTAIN,
    UNUSABLE,
    USABLE,
)
from epivox.store.cells import Cells
from epivox.store.counts import CellQuery
from epivox.surveillance.reader import Reader
from epivox.surveillance.regions import local_today

HIDDEN, IN_WEEKS, SHOWN = range(3)
"""Each cell has one of these as its access."""
MANY_PARTS = 50
_KEPT = 64
_REGIONS_A_READ = 64
_CLASSES = [UNCERTAIN, *range(FIRST_CLASS, FIRST_BIN)]


class Publisher:
    """A publisher keeps the totals of large regions, since viewers' figures move once a day."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Cells, Ints]] = {}
        self._lock = threading.Lock()

    def published(self, reader: Reader, query: CellQuery) -> tuple[Cells, Ints]:
        """Return the cells in whole weeks, and the access of each.

        A total holds only what its parts show, or subtracting them would show the rest.
        """
        if query.dimensions != STRATUM or query.where:
            raise InputError("viewers get no slices of a region's day: they can be subtracted")
        first, last = whole(query.first, query.last, "mmwr_week")
        parts = CellQuery(query.regions, first, last, as_of=query.as_of)
        if not query.nested:
            return _publish(reader, parts)
        return _join([self._total(reader, region, parts) for region in query.regions])

    def _total(self, reader: Reader, region: str, query: CellQuery) -> tuple[Cells, Ints]:
        def compute() -> tuple[Cells, Ints]:
            cells, access = _publish(reader, replace(query, regions=below))
            return _merged(cells.moved_to(region), access)

        if len(below := reader.tree.below(region)) <= MANY_PARTS:
            return compute()
        todays = tuple((code, _today(reader, code, query)) for code in below)
        key = query.first, query.last, hash(todays), region
        if (found := self._kept.get(key)) is None:
            with self._lock:  # viewers who ask together wait for one answer
                found = self._kept.get(key) or compute()
                self._kept = dict([*self._kept.items(), (key, found)][-_KEPT:])
        return found


def _today(reader: Reader, region: str, query: CellQuery) -> int:
    """Return the first day whose arrivals may not be shown yet."""
    today = local_today(reader.tree.regions.get(region))
    return min(today.toordinal(), query.as_of.toordinal() + 1)


def _publish(reader: Reader, query: CellQuery) -> tuple[Cells, Ints]:
    """Release each region's own screenings."""
    parts = []
    for codes in chunked(query.regions, _REGIONS_A_READ):
        cells = reader.cells(replace(query, regions=codes))
        regions, region = cells.number_by(lambda label: label.region)
        today = np.array([_today(reader, code, query) for code in regions], int)[region]
        past = np.flatnonzero(cells.arrived < today)
        released = cells[past]
        of_symptoms = released.rows_of(lambda label: label.version in reader.symptom_models)
        parts.append((released, _release(released, today[past], of_symptoms)))
    return _join(parts)


def _join(parts: list[tuple[Cells, Ints]]) -> tuple[Cells, Ints]:
    access = np.concatenate([np.zeros(0, int), *(access for _, access in parts)])
    return Cells.join([cells for cells, _ in parts]), access


def _merged(cells: Cells, access: Ints) -> tuple[Cells, Ints]:
    """Leave one cell for each day, label and access, which has its latest day of arrival."""
    keys = (cells.day * len(cells.labels) + cells.label) * 3 + access
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    arrived = np.zeros(len(first), int)
    np.maximum.at(arrived, groups, cells.arrived)
    counts = add_rows(cells.counts, groups, axis=0)
    return replace(cells[first], arrived=arrived, counts=counts), access[first]


def _release(cells: Cells, today: Ints, of_symptoms: Flags) -> Ints:
    """Return each cell's access, and withhold in place the lesser counts that are small."""
    counts = cells.counts  # the axes are cells by numbers
    access, batch_of = np.full(len(cells), HIDDEN), np.zeros(len(cells), int)
    screened = counts[:, USABLE].sum(axis=1)
    # The axes are cells by the fields of `Part`.
    parts = np.array([cells.day, cells.arrived, screened, counts[:, FLAGGED]], int).T
    batches = 0
    for _, rows in cells.split(lambda label: (label.region, label.version)):
        index = np.flatnonzero(rows)
        found = release(list(map(Part._make, parts[index].tolist())), int(today[index[0]]))
        members = index[[part for batch in found for part in batch.parts]]
        sizes = [len(batch.parts) for batch in found]
        access[members] = np.repeat([IN_WEEKS if b.pooled else SHOWN for b in found], sizes)
        batch_of[members] = np.repeat(np.arange(len(found)) + batches + 1, sizes)
        batches += len(found)

    # The axes of `sums` are numbers by batches, and those of `small` are numbers by cells.
    sums = add_up(counts[:, :FIRST_BIN].T, batch_of, batches + 1)
    # A correction may leave a small count behind, so a negative one withholds it too.
    small = ((sums != 0) & (sums <= SMALL[-1]))[:, batch_of]
    # The uncertain stay in the number screened, among those not flagged.
    mixed = small[[NOT_FLAGGED, *_CLASSES]].any(axis=0)
    # The flagged may include all who have a syndrome, or the reverse. The rest is then a count.
    near_flagged = {
        name: of_symptoms & np.isin(abs(sums[FLAGGED] - cases), SMALL)[batch_of]
        for name, cases in syndrome_counts(sums[FIRST_CLASS:]).items()
    }
    mixed |= near_flagged["ili"]
    counts[near_flagged["ari"], FIRST_CLASS + ARI_WITHOUT_ILI] = np.nan
    counts[mixed, NOT_FLAGGED] += counts[mixed, UNCERTAIN]
    counts[mixed, UNCERTAIN] = 0
    counts[mixed, FIRST_CLASS:FIRST_BIN] = np.nan
    for column in UNUSABLE, REPEATS:
        counts[small[column], column] = np.nan
    return access
