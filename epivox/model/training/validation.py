"""This module turns the scores of people outside training into a threshold, bins and counts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from epivox.messages import Channel, ModelInput, Validation

_BIN_QUANTILES = (0.2, 0.4, 0.6, 0.75, 0.85, 0.92, 0.96, 0.985)


class Scored(NamedTuple):
    task: ModelInput
    channel: Channel
    positive: bool
    score: float | None


def cut_points(scored: Sequence[Scored], specificity: float) -> tuple[float, list[float]]:
    """Return the threshold and the bin edges, as quantiles of the negatives' scores.

    Each task weighs the same.
    """
    negatives = [(s.task, s.score) for s in scored if not s.positive and s.score is not None]
    sizes = Counter(task for task, _ in negatives)
    threshold, *edges = np.quantile(
        [score for _, score in negatives],
        [specificity, *_BIN_QUANTILES],
        weights=[1 / sizes[task] for task, _ in negatives],
        method="inverted_cdf",
    ).tolist()
    return threshold, sorted({threshold, *edges})


def count_by_bin(scored: Sequence[Scored], edges: list[float]) -> list[Validation]:
    groups: defaultdict[tuple[ModelInput, Channel], list[Scored]] = defaultdict(list)
    for one in scored:
        groups[one.task, one.channel].append(one)
    tables = []
    for (task, channel), group in sorted(groups.items()):
        scores = np.array([s.score for s in group if s.score is not None])
        positive = np.array([s.positive for s in group if s.score is not None], bool)
        bins = np.digitize(scores, edges)
        both_classes = positive.any() and not positive.all()
        tables.append(
            Validation(
                task=task,
                channel=channel,
                negatives=np.bincount(bins[~positive], minlength=len(edges) + 1).tolist(),
                positives=np.bincount(bins[positive], minlength=len(edges) + 1).tolist(),
                unusable=len(group) - len(scores),
                auc=round(roc_auc_score(positive, scores), 3) if both_classes else None,
            )
        )
    return tables
