"""As counts age they are packed, then lose their hours, and later lose their devices.

None of this changes a rate by the day.
"""

from datetime import date, timedelta

from epivox.store import Store
from epivox.store.packing import change_to_forget_devices, drop_hours, pack_rows
from epivox.surveillance.exclusions import all_exclusions

HOURS_KEPT_DAYS = 14
DEVICES_KEPT_DAYS = 400


def first_hourly_day(today: date) -> date:
    """Return the first day whose hours are kept, with a day to spare for time zones."""
    return today - timedelta(HOURS_KEPT_DAYS + 1)


def age_counts(store: Store, today: date) -> None:
    """Age every region's counts. It is safe to kill, and to run in several workers at once.

    A device that was ever excluded keeps its cells, from which the exclusion is worked out.
    """
    regions = list(store.regions.all())
    drop_hours(store, regions, first_hourly_day(today))
    excluded = {one.device for one in all_exclusions(store)}
    horizon = (today - timedelta(DEVICES_KEPT_DAYS)).replace(day=1)  # so it moves once a month
    devices = set(store.devices.all())
    for code in regions:
        pack_rows(store, code, before=today)
        known_from, unchanged = store.devices_known_from.watch(code)
        if (known_from or date.min) < horizon:
            change, forgotten = change_to_forget_devices(store, code, horizon, but=excluded)
            if forgotten:
                devices |= forgotten
                store.commit(
                    change + unchanged + store.devices_known_from.change_to_put(code, horizon)
                )
    store.audio_quality.drop(list(devices), before=str(horizon))
