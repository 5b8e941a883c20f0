"""This module cross-validates by person, for every kind of model and baseline."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from epivox.progress import parallel

Mask = NDArray[np.bool_]
T = TypeVar("T")


def deal_folds(
    people: Sequence[str], strata: Sequence[tuple[object, ...]], count: int, seed: int
) -> list[int]:
    """Return each row's fold. People are shuffled and dealt in turn, one stratum after another."""
    stratum = dict(zip(people, strata, strict=True))
    order = sorted(stratum)
    random.Random(seed).shuffle(order)
    order.sort(key=stratum.__getitem__)
    fold = {person: turn % count for turn, person in enumerate(order)}
    return [fold[person] for person in people]


def fit_without_each_fold(folds: Sequence[int], fit: Callable[[Mask], T]) -> list[T]:
    """Return, for each row, what `fit` made of the rows outside that row's fold."""
    numbers, of_rows = sorted(set(folds)), np.array(folds)
    fitted = parallel(lambda fold: fit(of_rows != fold), numbers, "Cross-validation")
    by_fold = dict(zip(numbers, fitted, strict=True))
    return [by_fold[fold] for fold in folds]


def out_of_fold_scores(
    folds: Sequence[int], fit_and_score: Callable[[Mask], NDArray[np.float64]]
) -> NDArray[np.float64]:
    """Return each row's score from a fit without its fold.

    `fit_and_score` learns from the marked rows, and scores all rows.
    """
    fitted = fit_without_each_fold(folds, fit_and_score)
    return np.array([scores[row] for row, scores in enumerate(fitted)])
