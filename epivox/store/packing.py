"""These functions write whole blocks of cells. Screenings may go on arriving meanwhile."""

from collections.abc import Collection, Iterator, Sequence
from datetime import date, timedelta

import numpy as np
from more_itertools import chunked

from epivox.store.base import Store
from epivox.store.cells import Cells
from epivox.store.changes import Block, Change, Count
from epivox.store.counts import cells_in, change_to_note_unseen
from epivox.store.rollups import ROLLUPS, Rollup


def pack_rows(store: Store, region: str, before: date) -> None:
    """Move a region's rows of earlier days into blocks. No sum changes."""
    names = [rollup.series(region) for rollup in ROLLUPS]
    found = store.counts(names, "", str(before - timedelta(1)), blocks=False)
    changes = []
    for rollup, name, stored in zip(ROLLUPS, names, found, strict=True):
        if stored.rows:
            moved = [Count.parse(name, *row).negated() for row in stored.rows]
            changes += [
                change_to_add(store, rollup, region, cells_in([stored])),
                Change(counts=moved),
            ]
    if changes:
        store.commit(Change.join(changes))  # if another worker was quicker, nothing is left to do


def add_cells(store: Store, cells: Cells, lineage: Sequence[str]) -> None:
    """Add many cells of one region at once. `lineage` is that region and all those above.

    A lost reply may add them twice, so this is for simulated screenings only.
    """
    keys = cells[np.unique(cells.label, return_index=True)[1]].keys()
    earliest = str(date.fromordinal(cells.day.min(initial=date.max.toordinal())))
    unseen = change_to_note_unseen({key._replace(day=earliest) for key in keys})
    parts = []
    for rollup in ROLLUPS:
        kept = cells[cells.rows_of(lambda label: bool(label.hour))] if rollup.hourly else cells
        summed = kept.grouped(rollup.dimensions)
        parts += [(rollup, region, summed) for region in lineage[: None if rollup.nested else 1]]
    while not store.commit(Change.join([unseen, *(change_to_add(store, *one) for one in parts)])):
        pass


def change_to_add(store: Store, rollup: Rollup, region: str, cells: Cells) -> Change:
    """Return a change that adds cells to a region's blocks, unless one changes in between."""
    if not len(cells):
        return Change()
    name, span = rollup.series(region), (cells.day.min(), cells.day.max())
    [stored] = store.counts([name], *(rollup.block_of(date.fromordinal(day)) for day in span))
    return Change(blocks=list(blocks_of(rollup, region, cells, stored.blocks)))


def blocks_of(
    rollup: Rollup, region: str, cells: Cells, old: dict[str, bytes] | None = None
) -> Iterator[Block]:
    """Pack cells as a region's, together with what the old blocks of their periods hold."""
    cells = cells.moved_to(region)
    starts = rollup.block_starts(cells.day)
    for start in np.unique(starts).tolist():
        period = str(date.fromordinal(start))
        replaced = (old or {}).get(period)
        parts = [cells[starts == start], *([Cells.unpack([replaced])] if replaced else [])]
        data = Cells.join(parts).grouped(rollup.dimensions).pack()
        yield Block(rollup.series(region), period, data, replaced)


def change_to_forget_devices(
    store: Store, region: str, before: date, but: Collection[str]
) -> tuple[Change, set[str]]:
    """Return a change that merges the devices' cells of earlier days, and those devices."""
    changes, devices = [], set()
    for rollup in ROLLUPS:
        if "device" in rollup.dimensions and not rollup.hourly:
            last = before - timedelta(1)
            [stored] = store.counts([rollup.series(region)], "", str(last))
            cells = cells_in([stored], last=last)
            named = cells[cells.rows_of(lambda label: label.device not in ("", *but))]
            devices.update(named.number_by(lambda label: label.device)[0])
            merged = named.relabelled(lambda label: label._replace(device=""))
            blocks = blocks_of(rollup, region, Cells.join([-named, merged]), stored.blocks)
            changes.append(Change(blocks=list(blocks)))
    return Change.join(changes), devices


def sum_nested_again(store: Store, region: str, children: Sequence[str]) -> None:
    """Make a region's nested series the sum of its own and of its children's nested series.

    Each new screening adds the same to a total and to its parts, so it leaves the gap as it is.
    """
    for rollup in (one for one in ROLLUPS if one.nested):
        own = next(one for one in ROLLUPS if one.dimensions == rollup.dimensions | {"device"})
        names = [rollup.series(region), own.series(region), *map(rollup.series, children)]
        while True:
            total, *parts = store.counts(names, "", "~")
            gap = (-cells_in([total])).grouped(rollup.dimensions)
            for some in chunked(parts, 20):  # all of them at once might not fit in memory
                gap = Cells.join([gap, cells_in(some).moved_to(region)]).grouped(rollup.dimensions)
            blocks = list(blocks_of(rollup, region, gap, total.blocks))
            if not blocks or store.commit(Change(blocks=blocks)):
                break


def drop_hours(store: Store, regions: Sequence[str], before: date) -> None:
    series = [one.series(region) for one in ROLLUPS if one.hourly for region in regions]
    store.drop_counts(series, str(before))
