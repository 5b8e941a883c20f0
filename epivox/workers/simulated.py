"""The demonstration, the benchmarks and the tests write simulated screenings as cells."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from epivox.epi import Ints
from epivox.messages import ModelDescription
from epivox.store import Change, Store
from epivox.store.cell_key import (
    FIRST_BIN,
    FIRST_CLASS,
    FLAGGED,
    NOT_FLAGGED,
    UNUSABLE,
    WIDTH,
    CellKey,
)
from epivox.store.cells import Cells
from epivox.store.counts import change_to_count
from epivox.store.records import Device
from epivox.surveillance.regions import lineage


def simulated_cells(
    model: ModelDescription,
    device: Device,
    days: Sequence[date],
    bins: Ints,
    *,
    unusable: Ints | int = 0,
    classes: Ints | None = None,
    arrived: date | None = None,
    **dimensions: str,
) -> Cells:
    """Turn one device's scores, days by bins, into cells. By default they arrive on their day."""
    cut = model.score_bin(model.threshold) or 0
    numbers = np.zeros((len(days), WIDTH))
    numbers[:, FLAGGED], numbers[:, NOT_FLAGGED] = bins[:, cut:].sum(1), bins[:, :cut].sum(1)
    numbers[:, UNUSABLE], numbers[:, FIRST_BIN : FIRST_BIN + bins.shape[1]] = unusable, bins
    if classes is not None:
        numbers[:, FIRST_CLASS : FIRST_CLASS + classes.shape[1]] = classes
    place = device.region, "", device.name, device.channel
    label = CellKey("", *place, model.name, model.version, **dimensions)
    day = np.array([one.toordinal() for one in days], int)
    came = np.full_like(day, arrived.toordinal()) if arrived else day
    return Cells(day, came, np.zeros_like(day), numbers, [label]).without_zeros()


def change_to_count_cells(store: Store, cells: Cells) -> Change:
    """Return a change that adds cells row by row, as screenings do."""
    lineages = {label.region: lineage(store, label.region) for label in cells.labels}
    rows = zip(cells.keys(), cells.counts.astype(int).tolist(), strict=True)
    return Change.join(change_to_count(key, numbers, lineages[key.region]) for key, numbers in rows)
