"""This module decides how often each recording is drawn, and what its target score is."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from epivox.errors import InputError
from epivox.model.datasets.manifest import Example

_AGE_GROUPS = (30, 45, 60)


def draw_weights(
    examples: Sequence[Example], positive: Sequence[bool], balance: float
) -> NDArray[np.float64]:
    """Return each recording's chance of being drawn.

    Both classes of each task and channel weigh the same, which oversamples the smaller. With
    `balance`, so do the classes within each age group, sex and site: fully at 1. Then none of these
    predicts the label, and the network gains nothing by hearing them.
    """
    kinds = [(one.task, one.channel, label) for one, label in zip(examples, positive, strict=True)]
    weights = 1 / _sizes([(one.person, one.task) for one in examples])
    traits: list[list[Hashable]] = [
        [None if one.age is None else bisect(_AGE_GROUPS, one.age) for one in examples],
        [one.sex for one in examples],
        [one.site for one in examples],
    ]
    for trait in traits:
        own = [(kind, value) for kind, value in zip(kinds, trait, strict=True)]
        both = [(kind[:2], value) for kind, value in own]
        weights /= _totals(kinds, weights)
        weights *= (_totals(both, weights) / _totals(own, weights)) ** balance
    weights /= _totals(kinds, weights)
    return np.asarray(weights / weights.sum())


def targets(
    examples: Sequence[Example], positive: Sequence[bool], grade_column: str | None
) -> NDArray[np.float64]:
    """Return each recording's target from 0 to 1.

    It is the label or, where a recording is graded, how far it lies from the classes' border.
    """
    labels = np.array(positive, float)
    if grade_column is None:
        return labels
    grades = grades_of(examples, positive, grade_column)
    graded = ~np.isnan(grades)
    healthy, ill = grades[graded & (labels == 0)], grades[graded & (labels == 1)]
    border = (np.quantile(healthy, 0.95) + np.quantile(ill, 0.05)) / 2
    return np.where(graded, expit(2.5 * (grades - border) / grades[graded].std()), labels)


def grades_of(
    examples: Sequence[Example], positive: Sequence[bool], column: str
) -> NDArray[np.float64]:
    """Return each recording's grade, or NaN. Both classes must have some, the positives higher."""
    try:
        cells = [one.columns.get(column, "nan").replace(",", ".") for one in examples]
        grades = np.array(cells, float)
    except ValueError as error:
        raise InputError(f"the column {column} must hold numbers: {error}") from None
    healthy, ill = (grades[~np.isnan(grades) & np.equal(positive, side)] for side in (False, True))
    if not (len(healthy) and len(ill) and healthy.mean() < ill.mean()):
        raise InputError(f"the column {column} must grade both classes, positives higher")
    return grades


def _sizes(keys: Sequence[Hashable]) -> NDArray[np.float64]:
    return _totals(keys, np.ones(len(keys)))


def _totals(keys: Sequence[Hashable], weights: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return, for each item, the total weight of the items that have its key."""
    totals: defaultdict[Hashable, float] = defaultdict(float)
    for key, weight in zip(keys, weights, strict=True):
        totals[key] += weight
    return np.array([totals[key] for key in keys])
