"""The journal lies outside the store, and tells when the store has gone back in time.

Events are copied to it a page at a time. The store keeps a bookmark, and the pages after that are
checked against it. Usually it holds them all. After a restore or a failover it may not: what it
has forgotten is then reported as lost, and withdrawals and revocations are made again.
"""

import logging
import secrets
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Literal, Protocol

from pydantic import BaseModel, Field, ValidationError

from epivox.errors import UnavailableError
from epivox.store import Change, Store
from epivox.store.base import ONLY, RESULT_LIFETIME
from epivox.store.records import Bookmark, Event, Loss
from epivox.surveillance.access import require_open
from epivox.surveillance.alerts.webhooks import remove_webhook_again
from epivox.surveillance.losses import change_to_report, change_to_report_gap
from epivox.surveillance.withdrawal import withdraw

log = logging.getLogger(__name__)

_EVENTS_A_PAGE = 2000
_FORGOTTEN = "it was counted, and then the store went back to an earlier state"


class Journal(Protocol):
    """A journal is a list of pages. Its methods block, and may raise `UnavailableError`."""

    def append(self, page: bytes) -> None:
        """Return once the page is durable."""

    def read(self, start: int) -> Iterator[tuple[int, bytes]]:
        """Yield each page from a position on, with its position."""

    def delete_before(self, position: int) -> None: ...


class Page(BaseModel, frozen=True):
    version: Literal[1] = 1
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    at: datetime
    events: list[Event] = []


def write_journal(store: Store, journal: Journal) -> None:
    """Move the store's events to the journal. After a kill, a page may be there twice."""
    while events := store.events.all(_EVENTS_A_PAGE, oldest_first=True):
        _append(store, journal, list(events.values()))
        store.commit(Change.join(map(store.events.change_to_delete, events)))
        if len(events) < _EVENTS_A_PAGE:
            return


def follow_journal(store: Store, journal: Journal) -> None:
    """Check the store against the pages after its bookmark.

    A store without a bookmark is a site's first if the journal is empty. Otherwise it has taken
    another one's place, and this raises `UnavailableError`.
    """
    if store.bookmark.get(ONLY) is None and not any(journal.read(0)):
        store.bookmark.add(ONLY, Bookmark())
    bookmark = require_open(store)
    for position, page in _pages_after(bookmark, store, journal):
        gap = Change()
        if bookmark.page and position > bookmark.position + 1:
            reason = f"the store lacks what was counted for some time before {page.at:%Y-%m-%d}"
            gap = change_to_report_gap(store, f"{reason}, and what was withdrawn or revoked then")
        _replay(store, page.events)
        read, bookmark = bookmark, Bookmark(position=position, page=page.id)
        onward = store.bookmark.change_to_put(ONLY, bookmark) + store.bookmark.equals(ONLY, read)
        if not store.commit(onward + gap):
            return  # another process is at it, or the store has gone back again


def reaches_back(journal: Journal, bookmark: Bookmark) -> bool:
    """Return whether the journal has every event since a bookmark."""
    return _is_at(bookmark, next(_pages(journal, bookmark.position), None))


def trim_journal(store: Store, journal: Journal) -> None:
    """Delete the pages that are older than any result. The bookmark's own page always stays."""
    last, horizon = require_open(store).position, store.clock.now() - RESULT_LIFETIME
    kept = (position for position, page in _pages(journal, 0) if page.at >= horizon)
    journal.delete_before(min(next(kept, last), last))


def _pages_after(bookmark: Bookmark, store: Store, journal: Journal) -> Iterator[tuple[int, Page]]:
    pages = _pages(journal, bookmark.position)
    if _is_at(bookmark, next(pages, None)):
        return pages
    # This is another journal, or it has gone back itself. It is never left empty.
    pages = _pages(journal, 0)
    if first := next(pages, None):
        return chain([first], pages)
    _append(store, journal, [])
    return _pages(journal, 0)


def _is_at(bookmark: Bookmark, found: tuple[int, Page] | None) -> bool:
    return found is not None and found[1].id == bookmark.page


def _pages(journal: Journal, start: int) -> Iterator[tuple[int, Page]]:
    for position, data in journal.read(start):
        try:
            yield position, Page.model_validate_json(data)
        except ValidationError:
            fact = f"page {position} of the journal is damaged, or a later epivox wrote it"
            raise UnavailableError(fact, "upgrade epivox, or delete the journal") from None


def _append(store: Store, journal: Journal, events: list[Event]) -> None:
    page = Page(at=store.clock.now(), events=events)
    journal.append(page.model_dump_json(exclude_none=True).encode())


def _replay(store: Store, events: list[Event]) -> None:
    counted = [one for one in events if one.kind == "counted"]
    marked = store.are_marked([one.key for one in counted])
    forgotten = [one for one, is_marked in zip(counted, marked, strict=True) if not is_marked]
    for one in forgotten:
        loss = Loss(reason=_FORGOTTEN, at=one.at, device=one.device)
        store.commit(change_to_report(store, one.key, loss))
    if forgotten:
        log.error("the store has gone back, and lacks %d counted screenings", len(forgotten))
    for one in events:
        if one.kind == "withdrawn":
            withdraw(store, one.key, one.region)
        elif one.kind == "token revoked":
            store.tokens.delete(one.key)
        elif one.kind == "webhook removed":
            remove_webhook_again(store, one.key)
