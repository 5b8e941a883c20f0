"""This module trains the three-task method, and cross-validates it by person."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, compress
from typing import NamedTuple, cast

import numpy as np
from sklearn.svm import SVC

from epivox.audio import Floats, Pcm
from epivox.audio.codec import read_audio
from epivox.audio.fingerprint import fingerprint
from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.datasets.manifest import Example, visits
from epivox.model.explanation import Margins
from epivox.model.svm.panel import Classifier, Panel, Scaler
from epivox.model.svm.training.selection import Labels, Positions, choose_features
from epivox.model.svm.trials import (
    FeatureSetName,
    Measured,
    TrialSettings,
    measure,
    open_feature_set,
)
from epivox.model.training.cross_validation import deal_folds, fit_without_each_fold
from epivox.model.training.provenance import speaker_groups
from epivox.progress import parallel

MIN_SECONDS: dict[Task, float] = {"speech": 2.0, "sentence": 0.5, "vowel": 0.5, "cough": 0.1}
MIN_PEOPLE = 4
"""Each class needs this many people for each task."""


@dataclass(frozen=True)
class SvmRecipe:
    classes: list[str]
    """The negative class comes first."""
    flagged: list[str]
    min_seconds: dict[Task, float]
    features: FeatureSetName = "epivox"
    trials: TrialSettings = field(default_factory=TrialSettings)
    folds: int = 10
    seed: int = 0


class MeasuredVisit(NamedTuple):
    examples: list[Example]
    sounds: list[bytes]
    speaker: str
    measured: Measured

    @property
    def label(self) -> str:
        return self.examples[0].label


def plan_tasks(examples: Sequence[Example], wanted: Sequence[str]) -> dict[Task, float]:
    """Return the least seconds for each `TASK[=SECONDS]`, or for every task that was recorded."""
    recorded = {t: s for t, s in MIN_SECONDS.items() if any(one.task == t for one in examples)}
    chosen: dict[Task, float] = {}
    for text in wanted:
        parts = re.fullmatch(rf"({'|'.join(recorded)})(?:=(\d+(?:\.\d+)?))?", text.casefold())
        if not parts:
            raise InputError(
                f"--task {text} is not like vowel or vowel=5, with one of the manifest's tasks:"
                f" {', '.join(recorded)}"
            )
        task = cast("Task", parts[1])
        chosen[task] = float(parts[2] or recorded[task])
    return chosen or recorded


def measure_visits(examples: Sequence[Example], recipe: SvmRecipe) -> list[MeasuredVisit]:
    feature_set = open_feature_set(recipe.features)
    sounds = [b""] * len(examples)

    def read(positions: list[int]) -> Iterator[tuple[Task, Pcm]]:
        for position in positions:
            pcm = read_audio(examples[position].path)
            sounds[position] = fingerprint(pcm)
            yield examples[position].task, pcm

    def features(positions: list[int]) -> Measured:
        return measure(read(positions), recipe.min_seconds, recipe.trials, feature_set)

    grouped = visits(examples)
    measured = list(parallel(features, grouped, "Features"))
    speakers = speaker_groups(examples, sounds)
    return [
        MeasuredVisit(
            [examples[i] for i in group], [sounds[i] for i in group], speakers[group[0]], one
        )
        for group, one in zip(grouped, measured, strict=True)
    ]


def fit(
    training: Sequence[MeasuredVisit], recipe: SvmRecipe, chosen_by: Panel | None = None
) -> Panel:
    """Scale, select, rank and fit. With `chosen_by`, take its scaling and features instead."""
    panel = Panel({}, {pair: {} for pair in combinations(recipe.classes, 2)})
    for task in recipe.min_seconds:
        trials = [(v.label, row) for v in training for row in v.measured.features.get(task, ())]
        labels, rows = np.array([label for label, _ in trials]), np.array([r for _, r in trials])
        if absent := set(recipe.classes) - set(labels):
            raise InputError(f"a fold has no usable {task} of {min(absent)}: add people")
        scaler = panel.scalers[task] = chosen_by.scalers[task] if chosen_by else _fit_scaler(rows)
        standardised = scaler.standardise(rows)
        for pair, by_task in panel.classifiers.items():
            inside = np.isin(labels, pair)
            x, y = standardised[inside], labels[inside] == pair[1]
            top = chosen_by.classifiers[pair][task].features if chosen_by else choose_features(x, y)
            by_task[task] = _fit_classifier(x, y, top)
    return panel


def cross_validate(
    everyone: Sequence[MeasuredVisit], recipe: SvmRecipe, chosen_by: Panel | None = None
) -> list[Margins | None]:
    """Return each visit's votes from classifiers that never heard its speaker.

    A visit that is unusable has None.
    """
    return [
        panel.margins(visit.measured.features) if visit.measured.features else None
        for visit, panel in zip(everyone, strangers(everyone, recipe, chosen_by), strict=True)
    ]


def strangers(
    everyone: Sequence[MeasuredVisit], recipe: SvmRecipe, chosen_by: Panel | None = None
) -> list[Panel]:
    """Return, for each visit, the panel that was fitted without its fold."""
    folds = deal_folds(
        [visit.speaker for visit in everyone],
        [(visit.label, *sorted(visit.measured.features)) for visit in everyone],
        recipe.folds,
        recipe.seed,
    )
    return fit_without_each_fold(
        folds, lambda inside: fit(list(compress(everyone, inside)), recipe, chosen_by)
    )


def require_enough_people(everyone: Sequence[MeasuredVisit], recipe: SvmRecipe) -> None:
    for task in recipe.min_seconds:
        for label in recipe.classes:
            members = [visit for visit in everyone if visit.label == label]
            people = {visit.speaker for visit in members if task in visit.measured.features}
            if len(people) < MIN_PEOPLE:
                why = next(filter(None, (v.measured.reasons.get(task) for v in members)), None)
                raise InputError(
                    f"training needs a usable {task} from {MIN_PEOPLE} different people with the"
                    f" label {label}, and has {len(people)}"
                    + (f" (one was discarded as: {why})" if why else "")
                    + "; --task and --cohort choose what to train on"
                )


def _fit_scaler(rows: Floats) -> Scaler:
    """Fit the scaling of each feature, and the limit of strangeness, on trials by features."""
    known = ~np.isnan(rows)
    counts = np.maximum(known.sum(axis=0, dtype=np.float32), 1)
    mean = np.nansum(rows, axis=0) / counts
    sd = np.sqrt(np.nansum(np.square(rows - mean), axis=0) / counts)
    varies = sd > 1e-5 * np.abs(mean) + 1e-12
    scaler = Scaler(mean, np.where(varies, sd, np.float32(np.inf)), np.zeros(1, np.float32))
    # New people lie further out than those who set the scale, the more so the fewer those were.
    scaler.limit[0] = np.quantile(scaler.strangeness(rows), 0.98) * (1 + 15 / len(rows))
    return scaler


def _fit_classifier(standardised: Floats, labels: Labels, features: Positions) -> Classifier:
    gamma = 0.5 / len(features)
    svm = SVC(C=1, gamma=gamma, class_weight="balanced").fit(standardised[:, features], labels)
    arrays = svm.support_vectors_, svm.dual_coef_[0], svm.intercept_, [gamma]
    return Classifier(features, *(np.asarray(array, np.float32) for array in arrays))
