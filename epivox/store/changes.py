"""A change lists what one atomic commit writes, and what it expects to find."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Put(NamedTuple):
    """A document to write. Without a text, the document is deleted."""

    kind: str
    key: str
    text: str | None
    expires: float = math.inf


class Expect(NamedTuple):
    """The text that a document must have for the change to be made. None means absent."""

    kind: str
    key: str
    text: str | None


class Count(NamedTuple):
    """Numbers to add to one row of a series. A row that reaches all zeros is deleted."""

    series: str
    period: str
    key: str
    numbers: Sequence[int]

    @classmethod
    def parse(cls, series: str, period: str, key: str, numbers: str) -> "Count":
        return cls(series, period, key, as_numbers(numbers))

    def negated(self) -> "Count":
        return self._replace(numbers=[-n for n in self.numbers])


class Block(NamedTuple):
    """Packed rows of a series. They are written only if the block there is still `replaces`."""

    series: str
    period: str
    data: bytes
    replaces: bytes | None = None


class Marker(NamedTuple):
    """The key of a screening or a sound that was counted, in 32 hexadecimal digits.

    Of two markers with one key, the one that expires later stays. Day 0 deletes the marker.
    """

    key: str
    expires_day: int
    """Days count from 1970."""
    must_be_new: bool = False

    @classmethod
    def until(cls, key: str, expires: float, *, must_be_new: bool = False) -> "Marker":
        return cls(key, math.ceil(expires / 86_400), must_be_new)


@dataclass(frozen=True)
class Change:
    """A store makes all of a change or none of it. Changes combine with `+`."""

    puts: Sequence[Put] = ()
    expects: Sequence[Expect] = ()
    counts: Sequence[Count] = ()
    blocks: Sequence[Block] = ()
    markers: Sequence[Marker] = ()

    def __add__(self, other: "Change") -> "Change":
        return Change.join([self, other])

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    def negated(self) -> "Change":
        """Return a change that takes back this one's counts."""
        return Change(counts=[count.negated() for count in self.counts])

    @classmethod
    def join(cls, changes: Iterable["Change"]) -> "Change":
        fields = zip(*(vars(change).values() for change in changes), strict=True)
        return cls(*([item for part in parts for item in part] for parts in fields))


def as_text(numbers: Iterable[int]) -> str:
    return ",".join(map(str, numbers))


def as_numbers(text: str) -> list[int]:
    return list(map(int, text.split(",")))
