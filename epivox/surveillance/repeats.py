"""A model counts a caller once a week, and a sound once however often it is sent."""

import hmac
import secrets
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

from epivox.messages import Screening, Verdict
from epivox.store import Change, Store
from epivox.store.base import ONLY
from epivox.store.records import Caller, Entry, Result

CALLERS_KEPT = timedelta(days=7)
SOUNDS_KEPT = timedelta(days=14)


def keyed_digest(store: Store, verdict: Verdict, sound: bytes) -> str:
    """Return a digest that only this store can tie to a sound. Each model version has its own."""
    while (key := store.sound_key.get(ONLY)) is None:
        store.sound_key.add(ONLY, secrets.token_hex(32))
    heard = f"{verdict.model}/{verdict.model_version}/".encode() + sound
    return hmac.digest(key.encode(), heard, "sha256")[:8].hex()


def is_copy(store: Store, digest: str) -> bool:
    return store.is_marked(_marker(digest))


def change_to_note_sound(store: Store, digest: str) -> Change:
    """Return a change that remembers a sound, and fails if another worker has just done so."""
    return store.change_to_mark(_marker(digest), SOUNDS_KEPT, must_be_new=True)


def note_caller(
    store: Store, screening: Screening, verdict: Verdict, day: date
) -> tuple[bool, Change]:
    """Return whether this model has counted the caller lately, and a change that notes the call.

    The note names only a group of calls, since anything finer would tie the caller to a result.
    """
    keys = [f"{verdict.model}/{verdict.model_version}/{token}" for token in screening.callers]
    if not keys:
        return False, Change()
    seen = store.callers.watch_each(keys)
    if any(one and _still_counts(store, one, day) for one, _ in seen):
        return True, Change()
    group = _group(screening.key, day)
    caller = Caller(day=day, group=group, withdrawals=store.withdrawn_calls.get(group) or 0)
    now = store.clock.now()
    lifetime = datetime.combine(now.date() + CALLERS_KEPT, time(), UTC) - now  # to a midnight
    puts = [store.callers.change_to_put(key, caller, lifetime) for key in keys]
    return False, Change.join([*puts, *(one.unchanged for one in seen)])


def change_to_release(store: Store, key: str, result: Result) -> Change:
    """Return a change after which a result's sounds, and its caller, can count again."""
    change = Change.join(store.change_to_unmark(_marker(digest)) for digest in result.sounds)
    if day := _day_of_counted_call([*result.entries, *result.shadow]):
        group = _group(key, day)
        so_far = store.withdrawn_calls.get(group) or 0
        change += store.withdrawn_calls.change_to_put(group, so_far + 1)
    return change


def _day_of_counted_call(entries: Sequence[Entry]) -> date | None:
    calls = (e.cell for e in entries if e.cell.channel == "telephone" and not e.repeat)
    return next((date.fromisoformat(cell.day) for cell in calls), None)


def _still_counts(store: Store, caller: Caller, day: date) -> bool:
    """Once any call of the group is withdrawn, it may have been this one."""
    withdrawals = store.withdrawn_calls.get(caller.group) or 0
    return abs(day - caller.day) < CALLERS_KEPT and withdrawals == caller.withdrawals


def _group(key: str, day: date) -> str:
    """Return one of the 16 groups into which a day's calls fall."""
    return f"{day}/{key[0]}"


def _marker(digest: str) -> str:
    return digest.ljust(32, "0")
