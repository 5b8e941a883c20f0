"""This module chooses, from thousands of features, the fifty that one classifier sees."""

import numpy as np
from numpy.typing import NDArray
from sklearn.svm import SVC

from epivox.audio import Floats

SELECTED = 128
"""This is 2 % of ComParE's 6,373 features, as published."""
TOP = 50
_CANDIDATES = 0.2

Labels = NDArray[np.bool_]
Positions = NDArray[np.int64]


def choose_features(standardised: Floats, labels: Labels) -> Positions:
    """Select by correlation, rank by a linear SVM's weights, and keep the top, best first.

    `standardised` is trials by features, and the result holds positions among the features.
    """
    selected = select_by_correlation(standardised, labels, SELECTED)
    # So soft a margin lets every recording weigh in, where few would otherwise set the ranks.
    linear = SVC(kernel="linear", C=0.003, class_weight="balanced")
    weights = linear.fit(standardised[:, selected], labels).coef_[0]
    return selected[np.argsort(-np.abs(weights), kind="stable")[:TOP]]


def select_by_correlation(rows: Floats, labels: Labels, count: int) -> Positions:
    """Select columns of trials by features, and return them in the order of choice.

    The method is Hall's correlation-based selection, by a greedy forward search. A set's merit is
    the sum of its correlations with the label, over the root of the sum of those among its members.
    Only the fifth of the features that correlate best with the label may enter: pure noise is
    redundant with nothing, so the search would otherwise fill up with it.
    """
    columns = _unit_columns(rows)
    relevance = np.abs(_unit_columns(labels[:, np.newaxis].astype(np.float32))[:, 0] @ columns)
    candidates = np.argsort(-relevance, kind="stable")[
        : max(count, int(_CANDIDATES * len(relevance)))
    ]
    columns, relevance = columns[:, candidates], relevance[candidates]

    chosen: list[int] = []
    with_chosen = np.zeros(len(candidates))
    among_chosen = 0.0
    for size in range(1, min(count, len(candidates)) + 1):
        merit = relevance[chosen].sum() + relevance
        merit /= np.sqrt(size + 2 * (among_chosen + with_chosen))
        merit[chosen] = -1
        chosen.append(best := int(merit.argmax()))
        among_chosen += with_chosen[best]
        with_chosen += np.abs(columns[:, best] @ columns)
    return candidates[chosen].astype(np.int64)


def _unit_columns(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=0)
    return np.asarray(centred / (np.linalg.norm(centred, axis=0) + 1e-9))
