"""An explanation shows how a model that chooses among classes came to its verdict."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from epivox.audio import Floats
from epivox.messages import Task, Verdict

Pair = tuple[str, str]
Margins = Mapping[Pair, Mapping[Task, float]]
"""Each pair of classes has a margin for each task. Above zero, it is for the second class."""


class Features(NamedTuple):
    """These are a visit's values of the features that one classifier uses, the best first."""

    names: list[str]
    standardised: Floats
    raw: Floats


@dataclass(frozen=True)
class Explanation:
    verdict: Verdict
    margins: Margins = field(default_factory=dict)
    features: Mapping[tuple[Pair, Task], Features] = field(default_factory=dict)


def to_score(margin: float) -> float:
    """Map a margin to a score from 0 to 1. An SVM's margins of -1 and 1 become 0.12 and 0.88."""
    return (1 + math.tanh(margin)) / 2
