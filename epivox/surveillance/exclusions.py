"""An analyst can leave a device's screenings out of the figures, and put them back.

The counts stay as they are. An exclusion is read as negative counts that arrived on the day it
was made, so `as_of` still shows what was known before.
"""

from dataclasses import replace
from datetime import date

import numpy as np

from epivox.errors import InputError
from epivox.store import Change, Store
from epivox.store.cells import Cells
from epivox.store.records import Device, Exclusion, ExclusionHistory
from epivox.surveillance.regions import Tree, today_in


def all_exclusions(store: Store) -> list[Exclusion]:
    return [one for history in store.exclusions.all().values() for one in history.exclusions]


def covers(exclusion: Exclusion, day: date) -> bool:
    return not exclusion.undone and exclusion.first <= day <= (exclusion.last or date.max)


def corrections(exclusion: Exclusion, cells: Cells) -> list[Cells]:
    """Return the cells that take an exclusion's screenings out, and those that put them back."""
    first, last = exclusion.first.toordinal(), (exclusion.last or date.max).toordinal()
    of_device = cells.rows_of(lambda label: label.device == exclusion.device)
    covered = cells[of_device & (first <= cells.day) & (cells.day <= last)]
    return [
        replace(part, arrived=np.maximum(part.arrived, day.toordinal()))
        for part, day in ((-covered, exclusion.made), (covered, exclusion.undone))
        if day
    ]


def exclude(store: Store, device: Device, first: date, last: date | None, by: str) -> None:
    if last and last < first:
        raise InputError("from is later than to")
    horizons = store.devices_known_from.all()
    known = max(horizons.get(code, date.min) for code in Tree(store).below(device.region))
    if first < known:
        raise InputError(f"counts from before {known} no longer name their device: start there")
    made = today_in(store, device.region)
    new = Exclusion(
        device=device.name, region=device.region, first=first, last=last, by=by, made=made
    )

    def add(history: ExclusionHistory | None) -> tuple[ExclusionHistory, Change]:
        earlier = history.exclusions if history else []
        for one in earlier:
            if one != new and not one.undone and (covers(one, first) or covers(new, one.first)):
                raise InputError(f"{device.name} is already excluded from {one.first}: undo that")
        return ExclusionHistory(exclusions=earlier if new in earlier else [*earlier, new]), Change()

    store.exclusions.update(device.name, add)


def include(store: Store, device: Device, first: date | None) -> None:
    """Undo the exclusion that starts on a day, or all of the device's."""
    today = today_in(store, device.region)

    def undo(history: ExclusionHistory | None) -> tuple[ExclusionHistory | None, Change]:
        exclusions = [
            one.model_copy(update={"undone": one.undone or today})
            if first in (None, one.first)
            else one
            for one in (history.exclusions if history else [])
        ]
        return history and ExclusionHistory(exclusions=exclusions), Change()

    store.exclusions.update(device.name, undo)
