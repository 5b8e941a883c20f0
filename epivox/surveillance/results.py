"""A screening's result is kept for a while, and is counted exactly once."""

import base64
import re
from datetime import UTC, datetime, time, timedelta

from epivox.store import Change, Store
from epivox.store.base import MARKER_LIFETIME, RESULT_LIFETIME
from epivox.store.cell_key import FIRST_BIN, FIRST_CLASS, OUTCOMES, REPEATS, WIDTH
from epivox.store.counts import change_to_count
from epivox.store.records import Entry, Result
from epivox.surveillance.devices import AudioSums, change_to_count_audio
from epivox.surveillance.losses import change_to_finish
from epivox.surveillance.regions import lineage

REFERRAL_CODE = re.compile(r"[A-Z2-7]{4}(-[A-Z2-7]{4}){2}")
_NOTHING = Change()


def note_rejected(store: Store, key: str, reason: str) -> None:
    """Tell a screening's device why it was rejected, unless another copy of it was counted."""

    def reject(old: Result | None) -> tuple[Result | None, Change]:
        return old if store.is_marked(key) else Result(rejected=reason), Change()

    store.results.update(key, reject)
    store.commit(change_to_finish(store, key))


def record(store: Store, key: str, result: Result, also: Change = _NOTHING) -> None:
    """Set the key's marker, keep the result and raise its counts: all or none, and once.

    It does not say whether the key was new, since a lost reply would make that answer wrong.
    """
    change = store.change_to_mark(key, must_be_new=True) + change_to_keep(store, key, result)
    if result.held:
        change += store.held.change_to_put(key, result)
    store.commit(change + change_to_count_result(store, result) + also)


def find_by_referral_code(store: Store, code: str) -> tuple[str, Result] | None:
    """Return the key and the result of a counted screening. The code is the start of the key."""
    if not REFERRAL_CODE.fullmatch(code):
        return None
    prefix = base64.b32decode(code.replace("-", "") + "AAAA").hex()[:15]
    found = ((key, store.results.get(key)) for key in store.marked_keys(prefix))
    return next(((key, result) for key, result in found if result), None)


def lifetime_of(result: Result, now: datetime) -> timedelta:
    """Return how long a result is kept, which is for as long as there is something to erase."""
    if result.held:
        return MARKER_LIFETIME
    if not result.kept_until:
        return RESULT_LIFETIME
    audio_ends = datetime.combine(result.kept_until, time(), UTC)
    return max(RESULT_LIFETIME, audio_ends - now)


def change_to_keep(store: Store, key: str, result: Result) -> Change:
    return store.results.change_to_put(key, result, lifetime_of(result, store.clock.now()))


def change_to_count_result(store: Store, result: Result) -> Change:
    """Return a change that adds a result to its region, those above, and its device's measures."""
    if not result.counted:
        return Change()
    place = result.counted[0].cell
    regions = lineage(store, place.region)
    change = Change.join(change_to_count(e.cell, numbers_of(e), regions) for e in result.counted)
    if result.quality:
        change += change_to_count_audio(
            store, place.device, place.day, AudioSums.of(result.quality)
        )
    return change


def numbers_of(entry: Entry) -> list[int]:
    """Return what one entry adds to its cell."""
    numbers = [0] * WIDTH
    if entry.repeat:
        numbers[REPEATS] = 1
        return numbers
    numbers[OUTCOMES.index(entry.verdict.outcome)] = 1
    for first, index in (FIRST_CLASS, entry.class_index), (FIRST_BIN, entry.score_bin):
        if index is not None:
            numbers[first + index] = 1
    return numbers
