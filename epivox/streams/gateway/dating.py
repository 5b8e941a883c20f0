"""This module decides when a screening was recorded, since any clock on its way may be wrong."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from epivox.messages import Channel
from epivox.store import Store
from epivox.store.clock import LONGEST_OUTAGE
from epivox.store.records import Device
from epivox.surveillance.quarantine import CLOCK_SLACK

_EXACT_ENOUGH = timedelta(minutes=10)
_LONGEST_OFFLINE = timedelta(days=365)
"""An archive may be years old, but a visit to a kiosk cannot."""


class Dated(NamedTuple):
    recorded_at: datetime
    in_doubt: bool


def date_screening(
    store: Store,
    device: Device,
    stated_channel: Channel | None,
    claimed: datetime | None,
    sender_lag: timedelta,
) -> Dated:
    """Date a screening by its sender's claim or, without one, by this machine's clock."""
    now, jumped = datetime.now(UTC), store.clock.has_jumped()
    if claimed is None:
        return Dated(now, jumped)
    if jumped:  # a sender whose clock agrees with this one is as suspect
        return Dated(claimed, abs(now - claimed) < LONGEST_OUTAGE)
    if stated_channel == "kiosk" and (beat := store.heartbeats.get(device.name)):
        earliest = beat.empty_at or now - _LONGEST_OFFLINE
        return _date_by_kiosk(claimed, sender_lag, earliest, now)
    # A person may have typed this time, so it is doubted but never corrected.
    live = (stated_channel or device.channel) in ("kiosk", "browser")
    too_old = live and now - claimed > _LONGEST_OFFLINE
    return Dated(claimed, too_old or abs(sender_lag) > CLOCK_SLACK)


def _date_by_kiosk(claimed: datetime, lag: timedelta, earliest: datetime, now: datetime) -> Dated:
    """Correct a visit's time by how far the kiosk's clock lags behind.

    That clock may have changed since the visit. But the visit cannot be older than `earliest`, when
    the kiosk last reported that it had nothing to deliver.
    """
    for correction in lag if abs(lag) > _EXACT_ENOUGH else timedelta(), timedelta():
        if -CLOCK_SLACK <= now - claimed - correction <= now - earliest + CLOCK_SLACK:
            return Dated(claimed + correction, in_doubt=False)
    return Dated(claimed, in_doubt=True)
