"""An event is committed together with what it tells of, and waits there for the journal."""

import secrets

from epivox.store import Change, Store
from epivox.store.records import Event, EventKind


def change_to_note(
    store: Store, kind: EventKind, key: str, *, device: str | None = None, region: str | None = None
) -> Change:
    event = Event(kind=kind, key=key, at=store.clock.now(), device=device, region=region)
    return store.events.change_to_put(secrets.token_hex(8), event)
