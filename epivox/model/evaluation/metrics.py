"""This module computes a classifier's figures, with 95 % intervals that count people."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from scipy.special import expit, logit

from epivox.epi.rates import wilson
from epivox.model.evaluation.auc import placements

_Z = NormalDist().inv_cdf(0.975)


class Case(NamedTuple):
    person: str
    positive: bool
    score: float | None
    flagged: bool | None
    """This is None if the model gave no judgement. An uncertain case still has a score."""


class Estimate(BaseModel, frozen=True):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Metrics(BaseModel, frozen=True):
    """These are a classifier's figures on some cases.

    A figure that the cases cannot give, such as an AUC from one class, is None.
    """

    people: int
    positives: int
    negatives: int
    not_judged: int
    auc: Estimate | None
    sensitivity: Estimate | None
    specificity: Estimate | None
    accuracy: Estimate | None


class CutOff(BaseModel, frozen=True):
    score: float
    sensitivity: float
    specificity: float


class CalibrationBin(BaseModel, frozen=True):
    count: int
    mean_score: float
    positive_share: Estimate


def measure(cases: Sequence[Case]) -> Metrics:
    judged = [case for case in cases if case.flagged is not None]
    return Metrics(
        people=len({case.person for case in cases}),
        positives=sum(case.positive for case in cases),
        negatives=sum(not case.positive for case in cases),
        not_judged=len(cases) - len(judged),
        auc=estimate_auc(cases),
        sensitivity=share([(c.person, bool(c.flagged)) for c in judged if c.positive]),
        specificity=share([(c.person, not c.flagged) for c in judged if not c.positive]),
        accuracy=share([(c.person, c.flagged == c.positive) for c in judged]),
    )


def share(trials: Sequence[tuple[str, bool]]) -> Estimate | None:
    """Estimate the share of hits among (person, hit) pairs.

    The interval is Wilson's, as wide as if a person's recordings all went the same way.
    """
    if not trials:
        return None
    sizes = Counter(person for person, _ in trials).values()
    effective = len(trials) ** 2 / sum(size**2 for size in sizes)
    return _wilson(sum(hit for _, hit in trials) / len(trials), effective)


def estimate_auc(
    cases: Sequence[Case],
    covariate: ArrayLike | None = None,
    within: float = 0,
    strata: ArrayLike | None = None,
) -> Estimate | None:
    """Estimate the AUC, over the pairs that `matched_auc` would take.

    The interval is on the logit scale, from DeLong's variance summed by person (Obuchowski, 1997).
    """
    people, positive = [case.person for case in cases], [case.positive for case in cases]
    values = np.zeros(len(cases)) if covariate is None else covariate
    scores = np.array([case.score for case in cases], float)
    right, pairs = placements(positive, scores, values, within, strata)
    if not pairs.any():
        return None
    area, influence = _influence(right, pairs)
    paired = {(c.person, c.positive) for c, count in zip(cases, pairs, strict=True) if count}
    fewest = min(Counter(side for _, side in paired).values())
    error = _standard_error(influence, people) * math.sqrt(fewest / max(fewest - 1, 1))
    if fewest < 5 or error < 1e-9:  # no spread to go by: a share of the smaller class is wider
        return _wilson(area, fewest)
    low, high = expit(logit(area) + np.array([-_Z, _Z]) * error / (area * (1 - area)))
    return Estimate(value=area, low=low, high=high)


def auc_gain(
    positive: ArrayLike, scores: ArrayLike, rival: ArrayLike, people: Sequence[str]
) -> Estimate:
    """Estimate one AUC less another on the same cases, which must have both classes."""
    (first, own), (second, other) = (
        _influence(*placements(positive, one, np.zeros(len(people)))) for one in (scores, rival)
    )
    gain, reach = first - second, _Z * _standard_error(own - other, people)
    return Estimate(value=gain, low=gain - reach, high=gain + reach)


def roc_curve(cases: Sequence[Case]) -> list[CutOff]:
    """Return up to 200 cut-offs, from flagging everyone to flagging the fewest.

    With only one class, the curve is empty.
    """
    negatives, positives = (
        np.sort([c.score for c in cases if c.positive == side and c.score is not None])
        for side in (False, True)
    )
    if not len(negatives) or not len(positives):
        return []
    cuts = np.union1d(negatives, positives)
    return [
        CutOff(
            score=cut,
            sensitivity=1 - positives.searchsorted(cut) / len(positives),
            specificity=negatives.searchsorted(cut) / len(negatives),
        )
        for cut in cuts[:: 1 + len(cuts) // 201]
    ]


def best_cut_off(curve: Sequence[CutOff]) -> CutOff | None:
    """Return Youden's cut-off, which has the highest sum of sensitivity and specificity."""
    return max(curve, key=lambda cut: cut.sensitivity + cut.specificity, default=None)


def calibration(cases: Sequence[Case]) -> list[CalibrationBin]:
    """Return the share of positives in each fifth of the score's range."""
    scored = [(case, case.score) for case in cases if case.score is not None]
    bins = []
    for fifth in range(5):
        inside = [(case, score) for case, score in scored if min(int(score * 5), 4) == fifth]
        if positives := share([(case.person, case.positive) for case, _ in inside]):
            mean = sum(score for _, score in inside) / len(inside)
            bins.append(
                CalibrationBin(count=len(inside), mean_score=mean, positive_share=positives)
            )
    return bins


def predictive_values(
    metrics: Metrics, prevalence: float
) -> tuple[Estimate | None, Estimate | None]:
    """Return the positive and the negative predictive value, by Bayes' rule.

    Each bound comes from the sensitivity and the specificity both at that bound.
    """

    def bayes(hit: Estimate | None, other: Estimate | None, prior: float) -> Estimate | None:
        if not hit or not other or (hit.value, other.value) == (0, 1):
            return None
        true = prior * np.array([hit.value, hit.low, hit.high])
        false = (1 - prior) * (1 - np.array([other.value, other.low, other.high]))
        value, low, high = true / (true + false)
        return Estimate(value=value, low=low, high=high)

    return (
        bayes(metrics.sensitivity, metrics.specificity, prevalence),
        bayes(metrics.specificity, metrics.sensitivity, 1 - prevalence),
    )


def _wilson(value: float, size: float) -> Estimate:
    whole = max(1, math.floor(size + 1e-9))
    hits = round(value * whole, 6)  # between two counts, the interval covers both
    low, high = wilson(math.floor(hits), whole)[0], wilson(math.ceil(hits), whole)[1]
    return Estimate(value=value, low=low, high=high)


def _influence(
    right: NDArray[np.float64], pairs: NDArray[np.float64]
) -> tuple[float, NDArray[np.float64]]:
    """Return the AUC, and how far each row pulls it. Every pair is counted from both ends."""
    area = float(right.sum() / pairs.sum())
    return area, 2 * (right - area * pairs) / pairs.sum()


def _standard_error(influence: NDArray[np.float64], people: Sequence[str]) -> float:
    return float(np.linalg.norm(np.bincount(np.unique_inverse(people).inverse_indices, influence)))
