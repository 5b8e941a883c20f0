"""A screening with an impossible time is held until someone gives its real day."""

from datetime import UTC, date, datetime

from pydantic import BaseModel

from epivox.errors import InputError
from epivox.store import Change, Store
from epivox.store.records import Entry, Result
from epivox.surveillance.regions import local_today
from epivox.surveillance.results import change_to_count_result, change_to_keep

EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)


class Held(BaseModel):
    key: str
    device: str
    region: str
    recorded_at: datetime
    arrived: date


def held_screenings(store: Store, limit: int) -> list[Held]:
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
            return None, store.results.change_to_delete(key)
        today = local_today(store.regions.get(held.entries[0].cell.region))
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
