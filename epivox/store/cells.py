"""Cells are held as arrays, both for the statistics and in the store's packed blocks."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self, TypeVar

import msgpack
import numpy as np
import zstandard
from numpy.typing import ArrayLike, NDArray

from epivox.epi import Flags, Floats, Ints, add_rows
from epivox.store.cell_key import FIRST_BIN, WIDTH, CellKey

K = TypeVar("K", bound=Hashable)

_EPOCH = date(1970, 1, 1).toordinal()


@dataclass(frozen=True)
class Cells:
    """Each row is a cell. Several rows may have one key, and then they add up."""

    day: Ints
    """Days are numbered as by `date.toordinal`."""
    arrived: Ints
    label: Ints
    """Each is an index into `labels`."""
    counts: NDArray[Any]
    """The axes are rows by `WIDTH`. They are floats, so that a withheld number can be NaN."""
    labels: list[CellKey]
    """These are the distinct keys, without their two days."""

    @classmethod
    def from_keys(cls, keys: Sequence[CellKey], numbers: ArrayLike) -> Self:
        labels, label = number_distinct(key._replace(day="", arrived="") for key in keys)
        day, arrived = _ordinals([key.day for key in keys]), _ordinals([k.arrived for k in keys])
        return cls(day, arrived, label, np.asarray(numbers, float).reshape(-1, WIDTH), labels)

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        if len(parts) < 2:
            return parts[0] if parts else cls.from_keys([], [])
        labels, numbers = number_distinct(label for part in parts for label in part.labels)
        starts = np.cumsum([0, *(len(part.labels) for part in parts[:-1])])
        label = np.concatenate([part.label for part in parts])
        return cls(
            day=np.concatenate([part.day for part in parts]),
            arrived=np.concatenate([part.arrived for part in parts]),
            label=numbers[label + np.repeat(starts, list(map(len, parts)))],
            counts=np.concatenate([part.counts for part in parts], dtype=float),
            labels=labels,
        )

    def __len__(self) -> int:
        return len(self.day)

    def __getitem__(self, rows: Flags | Ints) -> "Cells":
        if rows.dtype == bool and rows.all():
            return self
        day, arrived, label = self.day[rows], self.arrived[rows], self.label[rows]
        return Cells(day, arrived, label, self.counts[rows], self.labels)

    def __neg__(self) -> "Cells":
        return replace(self, counts=-self.counts)

    def keys(self) -> Iterator[CellKey]:
        columns = self.label.tolist(), self.day.tolist(), self.arrived.tolist()
        for label, *days in zip(*columns, strict=True):
            day, arrived = (str(date.fromordinal(one)) for one in days)
            yield self.labels[label]._replace(day=day, arrived=arrived)

    def rows_of(self, wanted: Callable[[CellKey], bool]) -> Flags:
        return np.array([wanted(one) for one in self.labels], bool)[self.label]

    def of_version(self, version: tuple[str, str]) -> "Cells":
        return self[self.rows_of(lambda label: label.version == version)]

    def number_by(self, key: Callable[[CellKey], K]) -> tuple[list[K], Ints]:
        """Return the values that `key` takes in these rows, and each row's index into them."""
        used = np.flatnonzero(np.bincount(self.label, minlength=len(self.labels)))
        numbers = np.zeros(len(self.labels), int)
        values, numbers[used] = number_distinct(key(self.labels[one]) for one in used.tolist())
        return values, numbers[self.label]

    def split(self, key: Callable[[CellKey], K]) -> Iterator[tuple[K, Flags]]:
        """Yield each value that `key` takes, with its rows. It suits a key with few values."""
        values, numbers = self.number_by(key)
        return ((value, numbers == number) for number, value in enumerate(values))

    def relabelled(self, change: Callable[[CellKey], CellKey]) -> "Cells":
        labels, label = self.number_by(change)
        return replace(self, labels=labels, label=label)

    def moved_to(self, region: str) -> "Cells":
        return self.relabelled(lambda label: label._replace(region=region))

    def grouped(self, dimensions: Collection[str]) -> "Cells":
        """Sum over every other dimension, and drop the rows that come to nothing."""
        kept = {"region", *dimensions}
        cells = self.relabelled(lambda label: label.reduced_to(kept))
        if not len(cells):
            return cells
        columns = cells.label, cells.day - cells.day.min(), cells.arrived - cells.arrived.min()
        keys = np.ravel_multi_index(columns, [one.max() + 1 for one in columns])
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        return replace(cells[first], counts=add_rows(cells.counts, groups, axis=0)).without_zeros()

    def without_zeros(self) -> "Cells":
        return self[np.asarray(self.counts.any(axis=1))]

    def sums(self, weights: Floats) -> Floats:
        """Weigh each row's score bins. The axes are measures by rows.

        The three measures are the number of scores, and the sums of their weights and squares.
        """
        bins = self.counts[:, FIRST_BIN : FIRST_BIN + len(weights)]
        return np.asarray(np.array([np.ones_like(weights), weights, weights**2]) @ bins.T)

    def pack(self) -> bytes:
        """Return a block: Zstandard over MessagePack, with each column's bytes side by side."""
        labels, label = self.number_by(CellKey.encode)
        index = np.array([self.day, self.arrived, label], "<i4")
        index[1] -= index[0]  # most cells arrive on their own day, and zeros compress best
        kind = np.min_scalar_type(-int(np.abs(self.counts).max(initial=0)) - 1).newbyteorder("<")
        fields = labels, index.tobytes(), kind.str, self.counts.astype(kind).T.tobytes()
        return zstandard.compress(msgpack.packb(fields), 1)

    @classmethod
    def unpack(cls, blocks: Iterable[bytes], first: int = 0, last: int = 2**31) -> "Cells":
        """Return the cells that some blocks hold for the days from `first` to `last`."""
        decompress = zstandard.ZstdDecompressor().decompress
        fields = [msgpack.unpackb(decompress(block)) for block in blocks]
        if not fields:
            return cls.join([])
        texts, numbers = number_distinct(text for one in fields for text in one[0])
        indexes = [np.frombuffer(one[1], "<i4").reshape(3, -1) for one in fields]
        counts = np.hstack([np.frombuffer(one[3], one[2]).reshape(WIDTH, -1) for one in fields])
        day, delay, label = np.hstack(indexes, dtype=int)
        starts = np.cumsum([0, *(len(one[0]) for one in fields[:-1])])
        label = numbers[label + np.repeat(starts, [one.shape[1] for one in indexes])]
        rows = np.flatnonzero((first <= day) & (day <= last))
        wanted = counts.take(rows, axis=1).astype(float).T
        labels = list(map(CellKey.decode, texts))
        return cls(day[rows], (day + delay)[rows], label[rows], wanted, labels)


def number_distinct(values: Iterable[K]) -> tuple[list[K], Ints]:
    """Return the distinct values in order of appearance, and the index of each given value."""
    index: dict[K, int] = {}
    numbers = np.array([index.setdefault(value, len(index)) for value in values], int)
    return list(index), numbers


def _ordinals(days: Sequence[str]) -> Ints:
    return np.asarray(np.array(days, "datetime64[D]").astype(int) + _EPOCH)
