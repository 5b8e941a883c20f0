"""A cell's key says who was counted, and its numbers say with what result.

To add a dimension, append a field with a default to `CellKey`, and set it in
`surveillance/record_result.py`. Stored keys then read as that default, so no migration is needed,
and a `CellQuery` can filter and group by it.
"""

from collections.abc import Collection
from typing import Literal, NamedTuple

from epivox import messages

AgeBand = Literal[messages.AgeBand, "unknown"]
Sex = Literal[messages.Sex, "unknown"]


class CellKey(NamedTuple):
    """A key says where a screening is counted. A field that was summed over is empty.

    Days are ISO dates in the region's time zone. No field can hold a tab or a line break.
    """

    day: str
    region: str
    arrived: str
    device: str
    channel: str
    model: str
    model_version: str
    task: str = "speech"
    hour: str = ""
    """A screening that is recent enough is also counted by its hour: `2026-03-02T14:00+01:00`."""
    age: str = "unknown"
    sex: str = "unknown"

    def encode(self) -> str:
        return "\t".join(self)

    @classmethod
    def decode(cls, text: str) -> "CellKey":
        return cls(*text.split("\t"))

    def reduced_to(self, fields: Collection[str]) -> "CellKey":
        """Return the key of the cell that sums over every other field."""
        pairs = zip(self._fields, self, strict=True)
        return CellKey(*[value if name in fields else "" for name, value in pairs])

    @property
    def version(self) -> tuple[str, str]:
        return self.model, self.model_version

    @property
    def stratum(self) -> tuple[str, str]:
        """A model version has a calibration and a baseline for each of these."""
        return self.channel, self.task


DIMENSIONS = frozenset(CellKey._fields) - {"day", "arrived", "region"}
"""A query can filter and group by these. Every cell keeps its days and its region."""
STRATUM = frozenset({"model", "model_version", "channel", "task"})
"""Scores can be compared only within one value of each of these."""

# A cell's numbers are its outcomes, its repeat callers, up to 5 classes and up to 12 score bins.
# A symptoms model's classes are those of `epi/syndromes.py`.
OUTCOMES = ("flagged", "not_flagged", "uncertain", "unusable")
FLAGGED, NOT_FLAGGED, UNCERTAIN, UNUSABLE, REPEATS = range(5)
USABLE = slice(FLAGGED, UNUSABLE)
FIRST_CLASS, FIRST_BIN, WIDTH = 5, 10, 22
