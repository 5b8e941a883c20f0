"""This module computes the area under the ROC curve, over everyone or among similar people."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def auc(positive: ArrayLike, scores: ArrayLike) -> float | None:
    """Return the chance that a positive outscores a negative, with a tie counting half."""
    return matched_auc(positive, scores, np.zeros(np.shape(scores)))


def matched_auc(
    positive: ArrayLike,
    scores: ArrayLike,
    covariate: ArrayLike,
    within: float = 5.0,
    strata: ArrayLike | None = None,
) -> float | None:
    """Return the AUC over pairs of one stratum whose covariates differ by at most `within`.

    A score or covariate of None or NaN pairs with nothing. If there is no pair, return None.
    """
    right, pairs = placements(positive, scores, covariate, within, strata)
    return float(right.sum() / pairs.sum()) if pairs.any() else None


def placements(
    positive: ArrayLike,
    scores: ArrayLike,
    covariate: ArrayLike,
    within: float = 5.0,
    strata: ArrayLike | None = None,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Count, for each row, its pairs that are in the right order, and all the pairs it is in."""
    side = np.asarray(positive, bool)
    score, value = np.asarray(scores, float), np.asarray(covariate, float)
    stratum = np.zeros(len(score)) if strata is None else np.unique_inverse(strata).inverse_indices
    known = ~np.isnan(score + value)
    right, pairs = np.zeros((2, len(score)))
    for own_side, own_value, own_stratum in set(
        zip(side[known], value[known], stratum[known], strict=True)
    ):
        here = known & (stratum == own_stratum)
        own = here & (side == own_side) & (value == own_value)
        others = np.sort(score[here & (side != own_side) & (np.abs(value - own_value) <= within)])
        below = (others.searchsorted(score[own]) + others.searchsorted(score[own], "right")) / 2
        right[own], pairs[own] = below if own_side else len(others) - below, len(others)
    return right, pairs
