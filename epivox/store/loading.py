"""A restore and a migration both fill a store in steps, each of which is made exactly once."""

import time
from collections.abc import Iterable

from epivox.errors import InputError
from epivox.store.base import ONLY, Store
from epivox.store.changes import Change
from epivox.store.records import Loading

_STALLED_S = 2


def load(store: Store, source: str, changes: Iterable[Change]) -> None:
    """Commit the changes, which must be the same each time for one source.

    It resumes after a kill. Of several processes one leads, and another takes over if it stalls.
    """
    start = Loading(source=source)
    progress = store.loading.update(
        ONLY, lambda old: (old if old and old.source == source else start, Change())
    )
    assert progress
    for step, change in enumerate(() if progress.done else changes):
        if step >= progress.steps:
            my_turn = store.loading.equals(ONLY, Loading(source=source, steps=step))
            onward = store.loading.change_to_put(ONLY, Loading(source=source, steps=step + 1))
            if not store.commit(change + my_turn + onward):
                progress = _wait_for_leader(store)
                if progress.done:
                    return
                if progress.steps <= step:
                    raise InputError("something else has written counts into the store meanwhile")
    store.loading.put(ONLY, Loading(source=source, done=True))


def unfinished_source(store: Store) -> str | None:
    progress = store.loading.get(ONLY)
    return progress.source if progress and not progress.done else None


def _wait_for_leader(store: Store) -> Loading:
    """Return once the loading is done, or has made no step for a while."""
    seen, since = None, 0.0
    while True:
        progress = store.loading.get(ONLY)
        assert progress
        if progress != seen:
            seen, since = progress, time.monotonic()
        if progress.done or time.monotonic() - since > _STALLED_S:
            return progress
        time.sleep(0.1)
