"""This module finds what tells the classes apart without a voice, and matches people on it."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import compress

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from epivox.model.datasets.manifest import Example
from epivox.model.datasets.symptoms import NO, YES
from epivox.model.evaluation.metrics import Case, Estimate, estimate_auc
from epivox.model.evaluation.predictions import Prediction
from epivox.model.training.cross_validation import Mask, deal_folds, out_of_fold_scores

AGE_YEARS = 5
NOISE_DB = 3

_FOLDS = 5
# Named ones only: other columns, such as a diagnosis or a grade, often are the label.
_SYMPTOMS = {
    *("breathing_difficulty", "cold", "cough", "diarrhoea", "fatigue", "fever", "headache"),
    *("loss_of_smell", "loss_of_taste", "muscle_pain", "runny_nose", "sore_throat"),
}

Inputs = Mapping[str, float | str | None]


def _symptoms(one: Prediction) -> Inputs:
    cells = {
        name: "yes" if cell in YES else cell
        for name, cell in one.example.columns.items()
        if (name in _SYMPTOMS or name.startswith("symptom")) and cell not in NO
    }
    if one.example.symptoms is not None:
        cells.pop("symptoms", None)
        cells |= dict.fromkeys(one.example.symptoms, "yes")
    return cells


def _metadata(one: Prediction) -> Inputs:
    example = one.example
    return {
        "age": example.age,
        "sex": example.sex,
        "site": example.site,
        "channel": example.channel,
        "date": example.date.toordinal() if example.date else None,
    }


_BASELINES: dict[str, Callable[[Prediction], Inputs]] = {
    "age": lambda one: {"age": one.example.age},
    "metadata (age, sex, site, channel, date)": _metadata,
    "symptoms": _symptoms,
    "duration and noise floor": lambda one: {"log_s": math.log(one.seconds), "db": one.noise_dbfs},
}


def baselines(predictions: Sequence[Prediction], cases: Sequence[Case]) -> dict[str, Estimate]:
    """Return the AUC of a logistic regression on each set of inputs that holds no voice.

    Each is cross-validated on these people. A baseline is left out if its inputs never vary, or a
    class has fewer people than folds.
    """
    results = {}
    for name, inputs in _BASELINES.items():
        rows = input_table([inputs(one) for one in predictions])
        if not rows.size or (scores := regression_scores(rows, cases)) is None:
            continue
        scored = [case._replace(score=score) for case, score in zip(cases, scores, strict=True)]
        if area := estimate_auc(scored):
            results[name] = area
    return results


def matched_aucs(predictions: Sequence[Prediction], cases: Sequence[Case]) -> dict[str, Estimate]:
    """Estimate the AUC over every pair of a positive and a negative who are alike."""
    ages = np.array([one.example.age for one in predictions], float)
    sexes = [one.example.sex or "" for one in predictions]
    areas = {
        "age": estimate_auc(cases, ages, AGE_YEARS),
        "age and sex": estimate_auc(cases, np.where(sexes, ages, np.nan), AGE_YEARS, sexes),
        "noise floor": estimate_auc(cases, [one.noise_dbfs for one in predictions], NOISE_DB),
    }
    return {name: area for name, area in areas.items() if area}


def matched_cases(examples: Sequence[Example], cases: Sequence[Case]) -> list[Case]:
    """Return the cases of people who pair one to one by sex and age. Scores play no part."""
    people: defaultdict[tuple[str, bool], dict[str, float]] = defaultdict(dict)
    for one, case in zip(examples, cases, strict=True):
        if one.age is not None and one.sex:
            people[one.sex, case.positive][case.person] = one.age
    kept = set()
    for sex in ("female", "male"):
        few, many = sorted((True, False), key=lambda side: len(people[sex, side]))
        names = sorted(people[sex, many])
        ages = np.array([people[sex, many][name] for name in names])
        for person, age in sorted(people[sex, few].items()):
            if abs(ages[nearest := np.abs(ages - age).argmin()] - age) <= AGE_YEARS:
                kept |= {(person, few), (names[nearest], many)}
                ages[nearest] = np.inf
    return [case for case in cases if (case.person, case.positive) in kept]


def regression_scores(rows: np.ndarray, cases: Sequence[Case]) -> np.ndarray | None:
    """Return a regression's out-of-fold scores, or None if a class has fewer people than folds."""
    positive = np.array([case.positive for case in cases], bool)
    folds = deal_folds([c.person for c in cases], [(p,) for p in positive], _FOLDS, 0)
    if min(len(set(compress(folds, positive == side))) for side in (True, False)) < _FOLDS:
        return None
    if not rows.size:
        return np.zeros(len(cases))
    return out_of_fold_scores(folds, partial(_regress, rows, positive))


def _regress(rows: np.ndarray, positive: Mask, inside: Mask) -> np.ndarray:
    model = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced"))
    return np.asarray(model.fit(rows[inside], positive[inside]).decision_function(rows))


def input_table(inputs: Sequence[Inputs]) -> np.ndarray:
    """Return people by columns, with a column for each number and each word that varies.

    A missing number counts as the mean.
    """
    known = [{name: cell for name, cell in row.items() if cell is not None} for row in inputs]
    if not any(known):
        return np.zeros((len(inputs), 0))
    vectorizer = DictVectorizer(sparse=False)
    rows = vectorizer.fit_transform(known)
    for column, name in enumerate(vectorizer.feature_names_):
        if (given := np.array([name in row for row in known])).any():
            rows[~given, column] = rows[given, column].mean()
    return np.asarray(rows[:, np.ptp(rows, axis=0) > 1e-9])
