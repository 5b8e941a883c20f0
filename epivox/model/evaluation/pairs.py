"""This module judges an SVM model's classifiers one by one, and shows the features they use."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from epivox.messages import Task
from epivox.model.evaluation.metrics import Case, CutOff, Metrics, best_cut_off, measure, roc_curve
from epivox.model.svm.screener import SvmScreener
from epivox.model.svm.trials import Measured
from epivox.model.svm.voting import Margins, to_score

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
    screener: SvmScreener, labels: Sequence[str], measured: Sequence[Measured]
) -> list[Profile]:
    """Profile each classifier whose task has features of the negative class and of another."""
    negative, profiles = screener.description.classes[0], []
    for task, scaler in screener.panel.scalers.items():
        rows = defaultdict(list)
        for label, one in zip(labels, measured, strict=True):
            if task in one.features:
                rows[label].append(scaler.standardise(one.features[task]).mean(axis=0))
        if negative not in rows or len(rows) < 2:
            continue
        for pair, by_task in screener.panel.classifiers.items():
            top = by_task[task].features[:_RADAR]
            means = {label: np.mean(rows[label], axis=0)[top] for label in sorted(rows)}
            raw = {name: z * scaler.scale[top] + scaler.mean[top] for name, z in means.items()}
            profiles.append(
                Profile(
                    pair=pair,
                    task=task,
                    features=[screener.feature_set.names[position] for position in top],
                    differences={name: (z - means[negative]).tolist() for name, z in means.items()},
                    ratios={
                        name: [
                            float(own / base) if min(own, base) > 0 else None
                            for own, base in zip(values, raw[negative], strict=True)
                        ]
                        for name, values in raw.items()
                    },
                )
            )
    return profiles
