"""This module votes in two rounds: over the tasks of each pair of classes, then over the pairs."""

from collections.abc import Collection, Iterable
from statistics import median
from typing import NamedTuple

from epivox.model.explanation import Margins, to_score

THRESHOLD = 0.5


class Vote(NamedTuple):
    label: str | None
    """This class won all its pairs. Without one, the result is uncertain."""
    score: float
    """The score is at least `THRESHOLD` if a flagged class won, and less if another did."""


def vote(margins: Margins, flagged: Collection[str]) -> Vote:
    """Choose the class that wins all its pairs, and score the lead of the best flagged class.

    A pair's median margin has the sign of its majority. In a tie, the surer side has it.
    """
    leads: dict[str, dict[str, float]] = {name: {} for pair in margins for name in pair}
    for (first, second), tasks in margins.items():
        lead = median(tasks.values())
        leads[first][second], leads[second][first] = -lead, lead
    winners = (name for name, over in leads.items() if min(over.values()) > 0)

    def least(name: str, others: Iterable[str]) -> float:
        return min(leads[name][other] for other in others)

    strongest = max(least(name, leads.keys() - set(flagged)) for name in flagged)
    return Vote(next(winners, None), to_score(strongest))
