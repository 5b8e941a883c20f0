"""This is the one way to ask for counts of screenings, and to add to them.

A screening adds to rows, which any number of writers can do at once. `packing` later moves the
rows into blocks, which are quick to read. A reader always gets the sum of both.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from epivox.store.base import Store, StoredSeries
from epivox.store.cell_key import STRATUM, CellKey
from epivox.store.cells import Cells
from epivox.store.changes import Change, Count
from epivox.store.rollups import ROLLUPS, smallest_rollup

UNSEEN_SERIES = "unseen"
"""This series lists where counts have changed since a detection pass last looked."""
_UNSEEN_FIELDS = {"day", "region", "device", "model", "model_version"}


@dataclass(frozen=True)
class CellQuery:
    """A query gives cells by region, day, day of arrival and the dimensions in `by`."""

    regions: Sequence[str]
    first: date = date.min
    last: date = date.max
    nested: bool = False
    """With this, a region's cells include those of all below it, and cannot name their device."""
    by: Collection[str] = STRATUM
    where: Mapping[str, str] = field(default_factory=dict)
    """Only cells with these values of these dimensions are counted."""
    as_of: date = date.max
    """Only what had arrived by the end of this day is counted."""

    @property
    def dimensions(self) -> set[str]:
        return {*self.by, *self.where}

    def matches(self, label: CellKey) -> bool:
        return all(getattr(label, name) == value for name, value in self.where.items())


def read_cells(store: Store, query: CellQuery) -> Cells:
    rollup = smallest_rollup(query.dimensions, nested=query.nested)
    series = [rollup.series(region) for region in query.regions]
    stored = store.counts(series, rollup.block_of(query.first), str(query.last))
    cells = cells_in(stored, query.first, query.last)
    cells = cells[cells.rows_of(query.matches) & (cells.arrived <= query.as_of.toordinal())]
    # A negative row may cancel a packed one, and such a cell must not show.
    cancels = any("-" in numbers for one in stored for _, _, numbers in one.rows)
    return cells.grouped(query.by) if cancels or rollup.dimensions != set(query.by) else cells


def cells_in(
    stored: Sequence[StoredSeries], first: date = date.min, last: date = date.max
) -> Cells:
    span = first.toordinal(), last.toordinal()
    packed = Cells.unpack([block for one in stored for block in one.blocks.values()], *span)
    since = str(first)
    if not (rows := [row for one in stored for row in one.rows if row[0] >= since]):
        return packed
    numbers = np.fromstring(",".join(row[2] for row in rows), int, sep=",")
    return Cells.join([packed, Cells.from_keys([CellKey.decode(row[1]) for row in rows], numbers)])


def change_to_count(key: CellKey, numbers: Sequence[int], lineage: Sequence[str]) -> Change:
    """Return a change that adds to a cell. `lineage` is its region and all those above."""
    counts = []
    for rollup in ROLLUPS:
        if key.hour or not rollup.hourly:
            kept = key.reduced_to({"day", "arrived", *rollup.dimensions})
            for region in lineage if rollup.nested else [key.region]:
                counts.append(_count(rollup.series(region), kept._replace(region=region), numbers))
    return Change(counts=counts) + change_to_note_unseen([key])


def change_to_note_unseen(keys: Iterable[CellKey]) -> Change:
    return Change(
        counts=[_count(UNSEEN_SERIES, key.reduced_to(_UNSEEN_FIELDS), [1]) for key in keys]
    )


def unseen_cells(store: Store) -> tuple[list[CellKey], Change]:
    """Return where counts have changed, and a change that forgets just that much.

    The keys name the day, region, device and model version.
    """
    [stored] = store.counts([UNSEEN_SERIES], "", "~", blocks=False)
    counts = [Count.parse(UNSEEN_SERIES, *row).negated() for row in stored.rows]
    return [CellKey.decode(count.key) for count in counts], Change(counts=counts)


def change_to_count_tested(key: CellKey, numbers: Sequence[int], truth: str) -> Change:
    """Return a change that adds to the cells of people with this laboratory result."""
    tested = key._replace(arrived=key.day, device="", hour="")
    return Change(counts=[_count(f"lab/{key.model}/{truth}", tested, numbers)])


def read_tested_cells(store: Store, model: str, truth: str) -> Cells:
    return cells_in(store.counts([f"lab/{model}/{truth}"], "", "~"))


def _count(series: str, key: CellKey, numbers: Sequence[int]) -> Count:
    return Count(series, key.day, key.encode(), numbers)
