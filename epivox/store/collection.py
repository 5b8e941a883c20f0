"""Collections and tallies give types to the store's documents and rows of numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter

from epivox.store.changes import Change, Count, Expect, Put, as_numbers

if TYPE_CHECKING:
    from epivox.store.base import Store

T = TypeVar("T")

ONLY = "only"
"""This is the key in a collection that holds a single document."""

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Watched(NamedTuple, Generic[T]):
    """A document as it was read. A commit that includes `unchanged` fails if it has changed."""

    document: T | None
    unchanged: Change


@dataclass(frozen=True)
class Collection(Generic[T]):
    """A collection holds the documents of one kind, as JSON. Only `change_to_*` write nothing."""

    store: "Store"
    kind: str
    type: type[T]
    lifetime: timedelta | None = None

    def get(self, key: str) -> T | None:
        return self.watch(key).document

    def watch(self, key: str) -> Watched[T]:
        return self.watch_each([key])[0]

    def watch_each(self, keys: Sequence[str]) -> list[Watched[T]]:
        parse = _adapter(self.type).validate_json
        return [
            Watched(parse(text) if text else None, Change(expects=[Expect(self.kind, key, text)]))
            for key, text in zip(keys, self.store.read(self.kind, keys), strict=True)
        ]

    def all(self, limit: int | None = None, *, oldest_first: bool = False) -> dict[str, T]:
        """Return the documents by key. By default, those that expire last come first."""
        parse = _adapter(self.type).validate_json
        texts = self.store.read_all(self.kind, limit, oldest_first)
        return {key: parse(text) for key, text in texts.items()}

    def count(self) -> int:
        return self.store.count(self.kind)

    def put(self, key: str, document: T, lifetime: timedelta | None = None) -> None:
        self.store.commit(self.change_to_put(key, document, lifetime))

    def add(self, key: str, document: T, lifetime: timedelta | None = None) -> bool:
        """Write a document unless its key exists, and return whether it was written."""
        return self.store.commit(self.change_to_put(key, document, lifetime) + self.absent(key))

    def delete(self, key: str) -> None:
        self.store.commit(self.change_to_delete(key))

    def update(self, key: str, revise: Callable[[T | None], tuple[T | None, Change]]) -> T | None:
        """Replace a document with its revision, and make a change with it. None deletes it.

        If another writer gets in between, `revise` runs again.
        """
        while True:
            old, unchanged = self.watch(key)
            new, also = revise(old)
            if new == old or self.store.commit(self.change_to_set(key, new) + unchanged + also):
                return new

    def change_to_put(self, key: str, document: T, lifetime: timedelta | None = None) -> Change:
        lifetime = lifetime or self.lifetime
        expires = self.store.clock.lifetime_s() + lifetime.total_seconds() if lifetime else math.inf
        return Change([Put(self.kind, key, self._text(document), expires)])

    def change_to_delete(self, key: str) -> Change:
        return Change([Put(self.kind, key, None)])

    def change_to_set(self, key: str, document: T | None) -> Change:
        return self.change_to_delete(key) if document is None else self.change_to_put(key, document)

    def absent(self, key: str) -> Change:
        """Return a condition: a commit that includes it fails if the key exists."""
        return Change(expects=[Expect(self.kind, key, None)])

    def equals(self, key: str, document: T) -> Change:
        """Return a condition: a commit that includes it fails unless the key has this document."""
        return Change(expects=[Expect(self.kind, key, self._text(document))])

    def _text(self, document: T) -> str:
        return _adapter(self.type).dump_json(document).decode()


class TallyRow(NamedTuple):
    period: str
    key: str
    numbers: list[int]


@dataclass(frozen=True)
class Tally:
    """A tally holds named series of rows of whole numbers, which writers only add to."""

    store: "Store"
    kind: str

    def read(self, name: str) -> list[TallyRow]:
        return self.read_each([name])[0]

    def read_each(self, names: Sequence[str], since: str = "") -> list[list[TallyRow]]:
        found = self.store.counts([f"{self.kind}/{name}" for name in names], since, "~")
        return [[TallyRow(*row[:2], as_numbers(row[2])) for row in one.rows] for one in found]

    def change_to_add(self, name: str, period: str, key: str, numbers: Sequence[int]) -> Change:
        return Change(counts=[Count(f"{self.kind}/{name}", period, key, numbers)])

    def drop(self, names: Sequence[str], before: str) -> None:
        self.store.drop_counts([f"{self.kind}/{name}" for name in names], before)
