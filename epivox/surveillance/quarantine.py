"""A screening with an impossible time is held until someone gives its real day."""

from datetime import UTC, date, datetime, timedelta

from pydantic import BaseModel

from epivox.errors import InputError
from epivox.messages import Screening
from epivox.store import Change, Store
from epivox.store.records import Entry, Result
from epivox.surveillance.regions import local_today, today_in
from epivox.surveillance.repeats import change_to_release
from epivox.surveillance.results import change_to_count_result, change_to_keep

EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)
CLOCK_SLACK = timedelta(days=1)


class Held(BaseModel):
    key: str
    device: str
    region: str
    recorded_at: datetime
    arrived: date


def is_possible(screening: Screening, now: datetime) -> bool:
    return not screening.date_in_doubt and EARLIEST <= screening.recorded_at <= now + CLOCK_SLACK


def confirm_clock(store: Store) -> int | None:
    """Believe this machine's clock, and count what was held only because it was doubted.

    Return how many screenings that was, or None if the clock had not jumped.
    """
    if (since := store.clock.confirm()) is None:
        return None
    now, settled = store.clock.now(), 0
    for one in held_screenings(store, limit=None):
        if since - CLOCK_SLACK <= one.recorded_at <= now:
            settle_held(store, one.key, local_today(store.regions.get(one.region), one.recorded_at))
            settled += 1
    return settled


def held_screenings(store: Store, limit: int | None) -> list[Held]:
    """Return the latest ones first."""
    return [
        Held.model_validate(result.entries[0].cell._asdict() | {"key": key, "recorded_at": at})
        for key, result in store.held.all(limit).items()
        if (at := result.held)
    ]


def settle_held(store: Store, key: str, day: date | None) -> None:
    """Count a held screening on a day or, without one, never. Doing so again changes nothing."""

    def settle(held: Result | None) -> tuple[None, Change]:
        if held is None:
            return None, Change()
        if day is None:
            return None, store.results.change_to_delete(key) + change_to_release(store, key, held)
        today = today_in(store, held.entries[0].cell.region)
        if not EARLIEST.date() <= day <= today:
            raise InputError(f"the day must lie between {EARLIEST.date()} and {today}")

        def moved(entries: list[Entry]) -> list[Entry]:
            cells = (e.cell._replace(day=str(day), arrived=str(today), hour="") for e in entries)
            return [e.model_copy(update={"cell": c}) for e, c in zip(entries, cells, strict=True)]

        update = {"held": None, "entries": moved(held.entries), "shadow": moved(held.shadow)}
        result = held.model_copy(update=update)
        renewed = store.change_to_mark(key, must_be_new=False)  # its referral code needs the marker
        return None, renewed + change_to_keep(store, key, result) + change_to_count_result(
            store, result
        )

    store.held.update(key, settle)
