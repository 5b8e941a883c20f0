"""A model's accuracy is estimated from laboratory results.

Flagged people are tested more often than the rest, which would overstate sensitivity. So each of
the two groups is weighted back to its share of all who were screened (Begg and Greenes, 1983).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from epivox.epi import Floats, Z
from epivox.epi.rates import Interval, share
from epivox.messages import ModelDescription

MIN_PER_CLASS = 20
"""A calibration needs this many effective results of each class."""
LEAST_USEFUL_AUC = 0.6


def is_trusted(model: ModelDescription, channel: str, task: str) -> bool:
    """Return whether a model may advise people and open episodes from this channel and task."""
    return not model.experimental or any(
        (table.local, table.channel, table.task) == (True, channel, task)
        and lowest_auc(table.negatives, table.positives) >= LEAST_USEFUL_AUC
        for table in model.validation
    )


def lowest_auc(negatives: Sequence[int], positives: Sequence[int]) -> float:
    """Return the lower end of the AUC's 95 % interval, by DeLong, from counts by score bin."""
    n0, n1 = np.array(negatives, float), np.array(positives, float)
    if min(n0.sum(), n1.sum()) < MIN_PER_CLASS:
        return 0.0
    f0, f1 = n0 / n0.sum(), n1 / n1.sum()
    negatives_below, positives_above = np.cumsum(f0) - f0 / 2, 1 - np.cumsum(f1) + f1 / 2
    area = f1 @ negatives_below
    variance = f1 @ (negatives_below - area) ** 2 / (n1.sum() - 1)
    variance += f0 @ (positives_above - area) ** 2 / (n0.sum() - 1)
    return float(area - Z * math.sqrt(variance))


@dataclass(frozen=True)
class Tested:
    """These are counts by score bin. Those from bin `flagged` up were flagged."""

    negatives: Floats
    positives: Floats
    screened: Floats
    flagged: int

    def positive_predictive_value(self) -> Interval | None:
        return share(self._groups(self.positives)[1], self._tested[1])

    def negative_predictive_value(self) -> Interval | None:
        return share(self._groups(self.negatives)[0], self._tested[0])

    def sensitivity(self) -> Interval | None:
        return self._share_in_group(self.positives, 1)

    def specificity(self) -> Interval | None:
        return self._share_in_group(self.negatives, 0)

    def table(self) -> tuple[list[int], list[int]] | None:
        """Return negatives and positives by bin, as a fair sample of equal information has."""
        if not self._tested.all():
            return None
        weights = self._weights[(np.arange(len(self.screened)) >= self.flagged).astype(int)]
        negatives, positives = (
            np.round(n * weights * (n @ weights) / max(n @ weights**2, 1)).astype(int).tolist()
            for n in (self.negatives, self.positives)
        )
        enough = min(sum(negatives), sum(positives)) >= MIN_PER_CLASS
        return (negatives, positives) if enough else None

    def _groups(self, counts: Floats) -> Floats:
        """Return how many were not flagged, and how many were."""
        return np.array([counts[: self.flagged].sum(), counts[self.flagged :].sum()])

    @property
    def _tested(self) -> Floats:
        return self._groups(self.negatives + self.positives)

    @property
    def _weights(self) -> Floats:
        return np.maximum(self._groups(self.screened) / self._tested, 1)

    def _share_in_group(self, one_class: Floats, group: int) -> Interval | None:
        counts = self._groups(one_class)
        if not self._tested.all() or not counts.any():
            return None
        weighted, smoothed = counts * self._weights, (counts + 0.5) * self._weights
        tested, screened = self._tested + 0.5, self._tested * self._weights + 0.5
        logit = math.log(smoothed[group] / smoothed[1 - group])
        reach = Z * math.sqrt((1 / (counts + 0.5) - 1 / tested + 1 / screened).sum())
        value = float(weighted[group] / weighted.sum())
        low, high = (1 / (1 + math.exp(-end)) for end in (logit - reach, logit + reach))
        return Interval(value, min(low, value), max(high, value))
