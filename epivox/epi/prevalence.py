"""Prevalence is estimated from a weak classifier's scores, allowing for its small validation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from epivox.epi import NORMAL, Floats, Z
from epivox.epi.rates import within_0_and_1
from epivox.messages import ModelDescription

MIN_SCREENED = 10
"""With fewer screenings, the interval misses too often."""


@dataclass(frozen=True)
class Calibration:
    """Each score bin has a weight, such that negatives average 0 and positives 1.

    So the mean weight of a group of screenings estimates its prevalence.
    """

    weights: Floats
    negative_variance: float
    positive_variance: float
    negatives: int
    positives: int
    true_negatives: int
    true_positives: int

    @classmethod
    def fit(cls, negatives: Sequence[int], positives: Sequence[int], flagged: int) -> Self | None:
        """Fit it to validation counts by bin, where bins from `flagged` up are flagged.

        Return None if the scores do not tell the classes apart.
        """
        n0, n1 = np.array(negatives, float), np.array(positives, float)
        if not n0.sum() or not n1.sum():
            return None
        raw = _smooth_weights(n0, n1)
        a, b = raw @ n0 / n0.sum(), raw @ n1 / n1.sum()
        if b - a < 1e-6:
            return None
        weights = (raw - a) / (b - a)
        # Half a person more in each bin: a bin that happened to stay empty adds variance too.
        return cls(
            weights,
            negative_variance=float(np.average(weights**2, weights=n0 + 0.5)),
            positive_variance=float(np.average((weights - 1) ** 2, weights=n1 + 0.5)),
            negatives=sum(negatives),
            positives=sum(positives),
            true_negatives=sum(negatives[:flagged]),
            true_positives=sum(positives[flagged:]),
        )


def _smooth_weights(negatives: Floats, positives: Floats) -> Floats:
    """Return the best weights at 3 % prevalence, for normal scores with the same AUC.

    Weights taken from the raw counts would fit their noise, and overstate the model.
    """
    f0 = (negatives + 0.5) / (negatives + 0.5).sum()
    auc = (np.cumsum(f0) - f0 / 2) @ positives / positives.sum()
    distance = math.sqrt(2) * NORMAL.inv_cdf(max(auc, 0.5))
    cuts = [NORMAL.cdf(NORMAL.inv_cdf(below) - distance) for below in np.cumsum(f0)[:-1]]
    f1 = np.diff([0, *cuts, 1])
    weights: Floats = (f1 - f0) / (0.97 * f0 + 0.03 * f1)
    return weights


def calibrate(
    model: ModelDescription, channel: str, task: str
) -> tuple[Floats, Calibration | None]:
    """Return the weights for one channel and task, and their calibration if it is local.

    Weights from another site, channel or task are good for a change, which survives a constant
    shift of the scores, and not for a level. With no table they count flags.
    """
    flagged = model.score_bin(model.threshold) or 0
    same_task = [table for table in model.validation if table.task == task]
    own = [table for table in same_task if table.channel == channel]
    for tables in filter(None, (own, same_task, model.validation)):
        negatives = np.sum([table.negatives for table in tables], axis=0).tolist()
        positives = np.sum([table.positives for table in tables], axis=0).tolist()
        if calibration := Calibration.fit(negatives, positives, flagged):
            is_local = tables is own and all(table.local for table in own)
            return calibration.weights, calibration if is_local else None
    return (np.arange(len(model.bin_edges) + 1) >= flagged).astype(float), None


@np.errstate(divide="ignore", invalid="ignore")
def prevalence(groups: Sequence[tuple[Calibration, ArrayLike, ArrayLike]]) -> Floats:
    """Estimate it from each group's calibration, number of screenings and sum of weights.

    The numbers may be arrays, such as by period. The result has a new first axis, for the value
    and the ends of its interval. The interval holds each prevalence under which the mean weight
    would not be surprising. All three are NaN if there is none: the data do not fit.
    """
    sizes, totals = (np.array([group[i] for group in groups], float) for i in (1, 2))
    n = sizes.sum(axis=0)
    mean = totals.sum(axis=0) / n
    # The mean's variance at prevalence p is v0 + v1 p + v2 p².
    v0 = v1 = v2 = 0.0
    for (one, _, _), size in zip(groups, sizes, strict=True):
        va, vb = one.negative_variance, one.positive_variance
        sampling, validation = size / n**2, (size / n) ** 2
        v0 += sampling * va + validation * va / one.negatives
        v1 += sampling * (vb - va + 1) - validation * 2 * va / one.negatives
        v2 += validation * (va / one.negatives + vb / one.positives) - sampling
    a, b, c = 1 - Z**2 * v2, mean + Z**2 * v1 / 2, mean**2 - Z**2 * v0
    reach = np.sqrt(b**2 - a * c)
    unbounded = a <= 0  # the validation is too small to bound anything
    low, high = np.where(unbounded, 0, (b - reach) / a), np.where(unbounded, 1, (b + reach) / a)
    return within_0_and_1(mean, low, high)


@np.errstate(divide="ignore", invalid="ignore")
def rogan_gladen(groups: Sequence[tuple[Calibration, ArrayLike, ArrayLike]]) -> Floats:
    """Estimate it from each group's calibration, number of screenings and number flagged.

    This is the classic correction, with the interval of Lang and Reiczigel (2014). The axes are
    those of `prevalence`.
    """
    sizes, flags = (np.array([group[i] for group in groups], float) for i in (1, 2))
    value = centre = spread = np.zeros(sizes.shape[1:])
    for (one, _, _), n, flagged in zip(groups, sizes, flags, strict=True):
        specificity = one.true_negatives / one.negatives
        youden = one.true_positives / one.positives + specificity - 1
        rate = (flagged + Z**2 / 2) / (n + Z**2)
        se = (one.true_positives + 1) / (one.positives + 2)
        sp = (one.true_negatives + 1) / (one.negatives + 2)
        if min(youden, se + sp - 1) <= 0:
            spread = np.where(n > 0, np.nan, spread)
            continue
        se_variance = se * (1 - se) / (one.positives + 2)
        sp_variance = sp * (1 - sp) / (one.negatives + 2)
        p, part = (rate + sp - 1) / (se + sp - 1), n / sizes.sum(axis=0)
        variance = rate * (1 - rate) / (n + Z**2) + p**2 * se_variance + (1 - p) ** 2 * sp_variance
        value = value + part * (flagged / np.maximum(n, 1) + specificity - 1) / youden
        centre = centre + part * (p + 2 * Z**2 * (p * se_variance - (1 - p) * sp_variance))
        spread = spread + part**2 * variance / (se + sp - 1) ** 2
    return within_0_and_1(value, centre - Z * np.sqrt(spread), centre + Z * np.sqrt(spread))
