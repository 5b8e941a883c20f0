"""Migrations bring what an earlier release stored to today's format.

A change of format raises `FORMAT` and adds a module like `format1`, which turns the earlier
format's rows into changes. A store and a backup of that format are both converted by it.
"""

import logging
from collections.abc import Iterator
from typing import Protocol

from epivox.errors import InputError, UnavailableError
from epivox.progress import progress_bar
from epivox.store.base import ONLY, Store
from epivox.store.loading import load, unfinished_source
from epivox.store.migrations import format1
from epivox.store.migrations.format1_sqlite import Format1Sqlite
from epivox.store.records import Bookmark
from epivox.store.sqlite import SqliteStore

log = logging.getLogger(__name__)

FORMAT = 2
_SOURCE = "format 1"


class Format1Store(Protocol):
    """This is what format 1 left in a database. Each method is safe to kill and to repeat."""

    def exists(self) -> bool:
        """Return whether format 1 has left anything, frozen or not."""

    def is_in_use(self) -> bool:
        """Return whether there is a store of format 1 that has not been frozen."""

    def freeze(self) -> bool:
        """Lock the earlier release out for good, and return whether it has left any rows."""

    def rows(self) -> Iterator[format1.Row]:
        """Yield the frozen rows, always in the same order, with each series' rows together."""

    def delete(self) -> None: ...


def prepare(store: Store) -> None:
    """Make a store ready for use, or raise `InputError` if it cannot be used."""
    upgrade(store)
    if unfinished_source(store):
        raise InputError("the store is half restored: run the same epivox restore again")


def upgrade(store: Store) -> None:
    """Stamp a new store with its format, migrate an earlier one, and refuse a later one."""
    if (found := store.format.get(ONLY)) and found > FORMAT:
        raise InputError(
            f"the store has format {found}, and this epivox reads {FORMAT}: upgrade it"
        )
    old = _format1(store)
    if old.freeze():
        if not found:
            log.warning("upgrading the store from format 1 to format %d", FORMAT)
            _convert(store, old)
            store.bookmark.add(ONLY, Bookmark())
            store.format.put(ONLY, FORMAT)
        old.delete()
    elif not found:
        store.format.put(ONLY, FORMAT)


def exists(store: Store) -> bool:
    """Return whether any release has used this database as a store. This changes nothing."""
    return bool(store.format.get(ONLY) or unfinished_source(store) or _format1(store).exists())


def is_used_by_earlier_release(store: Store) -> bool:
    """Return whether `prepare` would lock an earlier release out. This changes nothing."""
    return _format1(store).is_in_use()


def _convert(store: Store, old: Format1Store) -> None:
    try:
        load(store, _SOURCE, format1.convert(progress_bar(old.rows(), "Upgrading", unit=" rows")))
    except UnavailableError:
        if not store.format.get(ONLY):  # else another process finished, and deleted the rows
            raise


def _format1(store: Store) -> Format1Store:
    if isinstance(store, SqliteStore):
        return Format1Sqlite(store)
    from epivox.store.migrations.format1_redis import Format1Redis  # it needs the cluster extra
    from epivox.store.redis import RedisStore

    assert isinstance(store, RedisStore)
    return Format1Redis(store)
