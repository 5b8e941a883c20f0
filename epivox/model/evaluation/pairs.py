"""This module judges a model's classifiers of pairs one by one, and shows the features they use."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from epivox.messages import Task
from epivox.model.evaluation.metrics import Case, CutOff, Metrics, best_cut_off, measure, roc_curve
from epivox.model.explanation import Explanation, Features, Margins, Pair, to_score

_RADAR = 20


class PairResult(BaseModel, frozen=True):
    negative: str
    positive: str
    task: Task
    metrics: Metrics
    cut_off: CutOff | None
    roc: list[CutOff]


class Profile(BaseModel, frozen=True):
    """A profile compares each class with the negative one, on one classifier's top features."""

    pair: tuple[str, str]
    task: Task
    features: list[str]
    differences: dict[str, list[float]]
    """These differences of the means are in standard deviations of the training data."""
    ratios: dict[str, list[float | None]]
    """These ratios of the means are as published. One is None unless both means are positive."""


def judge_pairs(
    labels: Sequence[str], people: Sequence[str], margins: Sequence[Margins | None]
) -> list[PairResult]:
    """Measure each classifier on the visits of its two classes."""
    cases: defaultdict[tuple[str, str, Task], list[Case]] = defaultdict(list)
    for label, person, votes in zip(labels, people, margins, strict=True):
        for (first, second), tasks in (votes or {}).items():
            for task, margin in tasks.items() if label in (first, second) else ():
                case = Case(person, label == second, to_score(margin), margin > 0)
                cases[first, second, task].append(case)
    return [
        PairResult(
            negative=first,
            positive=second,
            task=task,
            metrics=measure(group),
            roc=(curve := roc_curve(group)),
            cut_off=best_cut_off(curve),
        )
        for (first, second, task), group in sorted(cases.items())
    ]


def profile_features(
    negative: str, labels: Sequence[str], explanations: Sequence[Explanation]
) -> list[Profile]:
    """Profile each classifier that has features of the negative class and of another."""
    found: defaultdict[tuple[Pair, Task], dict[str, list[Features]]] = defaultdict(dict)
    for label, explanation in zip(labels, explanations, strict=True):
        for classifier, features in explanation.features.items():
            found[classifier].setdefault(label, []).append(features)
    return [
        _profile(pair, task, negative, dict(sorted(by_label.items())))
        for (pair, task), by_label in sorted(found.items(), key=lambda item: item[0][1])
        if negative in by_label and len(by_label) > 1
    ]


def _profile(pair: Pair, task: Task, negative: str, by_label: dict[str, list[Features]]) -> Profile:
    means, raw = {}, {}
    for label, visits in by_label.items():
        means[label] = np.mean([one.standardised[:_RADAR] for one in visits], axis=0)
        raw[label] = np.mean([one.raw[:_RADAR] for one in visits], axis=0)
    return Profile(
        pair=pair,
        task=task,
        features=by_label[negative][0].names[:_RADAR],
        differences={label: (mean - means[negative]).tolist() for label, mean in means.items()},
        ratios={
            label: [
                float(own / base) if min(own, base) > 0 else None
                for own, base in zip(values, raw[negative], strict=True)
            ]
            for label, values in raw.items()
        },
    )
