"""Each accepted screening is pending until it is finished, so that none can vanish unnoticed.

A loss is reported until the screening is counted after all, is withdrawn, or is dismissed.
"""

import logging
import secrets
from collections.abc import Callable, Collection
from datetime import timedelta

from more_itertools import chunked

from epivox.messages import referral_code
from epivox.store import Change, Store
from epivox.store.records import Loss, Pending

log = logging.getLogger(__name__)

_GONE = "the queue lost it before it was scored"
_UNCONFIRMED = "the queue never confirmed it, and it has not arrived"
_CONFIRMED_WITHIN = timedelta(minutes=1)
_AT_ONCE = 2000


def note_place(store: Store, key: str, place: str) -> None:
    """Note where the queue holds a screening, unless a quick worker has finished it already."""
    store.pending.update(
        key, lambda old: (old and old.model_copy(update={"place": place}), Change())
    )


def change_to_finish(store: Store, key: str) -> Change:
    """Return a change after which a screening is neither pending nor lost."""
    return store.pending.change_to_delete(key) + store.losses.change_to_delete(referral_code(key))


def change_to_report(store: Store, key: str, loss: Loss) -> Change:
    """Return a change that reports a screening as lost, and fails if it has been counted."""
    code = referral_code(key)
    change = store.pending.change_to_delete(key)
    if store.withdrawals.get(code):
        return change
    named = loss.model_copy(update={"referral_code": code})
    return change + store.losses.change_to_put(code, named) + store.unmarked(key)


def change_to_report_gap(store: Store, reason: str) -> Change:
    """Return a change that reports a loss of screenings which cannot be named."""
    log.error("%s", reason)
    loss = Loss(reason=reason, at=store.clock.now())
    return store.losses.change_to_put(secrets.token_hex(8), loss)


def find_losses(
    store: Store, missing: Callable[[Collection[str]], set[str]], *, backlog: bool
) -> int:
    """Report the pending screenings that the queue no longer holds, and return their number.

    `missing` picks the places that are empty. A screening without a place may still be in a
    `backlog`, so it is judged only when there is none.
    """
    found = 0
    while pending := store.pending.all(_AT_ONCE, oldest_first=True):
        empty = missing([one.place for one in pending.values() if one.place])
        overdue = store.clock.now() - _CONFIRMED_WITHIN
        lost = {
            key: one
            for key, one in pending.items()
            if (one.place in empty if one.place else one.at < overdue and not backlog)
        }
        found += sum(_report(store, key, one) for key, one in lost.items())
        if len(lost) < _AT_ONCE // 2:
            break
    if found:
        log.error("%d accepted screenings are lost; epivox losses lists them", found)
    return found


def dismiss_losses(store: Store) -> int:
    """Stop reporting the losses found so far, and return their number."""
    keys = list(store.losses.all())
    for some in chunked(keys, _AT_ONCE):
        store.commit(Change.join(map(store.losses.change_to_delete, some)))
    return len(keys)


def _report(store: Store, key: str, pending: Pending) -> bool:
    unchanged = store.pending.equals(key, pending)
    if store.is_marked(key):  # it was a repeat
        store.commit(store.pending.change_to_delete(key) + unchanged)
        return False
    loss = Loss(
        reason=_GONE if pending.place else _UNCONFIRMED, at=pending.at, device=pending.device
    )
    return store.commit(change_to_report(store, key, loss) + unchanged)
