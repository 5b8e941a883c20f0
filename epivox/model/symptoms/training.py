"""This module fits a symptoms model, and validates it by person."""

import logging
from collections.abc import Sequence
from itertools import compress, product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from epivox.errors import InputError
from epivox.messages import SYMPTOMS
from epivox.model.datasets.manifest import Labelled
from epivox.model.evaluation.metrics import Case, estimate_auc
from epivox.model.folder import write_folder
from epivox.model.provenance import answers_provenance, save_provenance
from epivox.model.symptoms.manifest import SymptomsManifest
from epivox.model.training.card import write_card
from epivox.model.training.cross_validation import Mask, deal_folds, out_of_fold_scores
from epivox.model.training.publishing import Naming, describe
from epivox.model.training.validation import Scored, cut_points

log = logging.getLogger(__name__)

FOLDS = 10
_MIN_PEOPLE = 10
_EVERY_ANSWER = np.array(list(product((0, 1), repeat=len(SYMPTOMS))))

Floats = NDArray[np.float64]


def train_symptoms(
    visits: Sequence[Labelled],
    flagged: Sequence[str],
    specificity: float,
    naming: Naming,
    folder: Path,
) -> str:
    """Write the model's folder, and return its card. Every visit must have its answers."""
    has = np.array([[name in (one.symptoms or ()) for name in SYMPTOMS] for one in visits], float)
    positive = np.array([one.label in flagged for one in visits])
    people = [one.person for one in visits]
    fewest = min(len(set(np.array(people)[positive == side])) for side in (True, False))
    if fewest < _MIN_PEOPLE:
        raise InputError(
            f"a symptoms model needs the answers of {_MIN_PEOPLE} people of each class, and has"
            f" {fewest}"
        )

    if absent := ", ".join(compress(SYMPTOMS, has.sum(axis=0) == 0)):
        log.warning("Nobody has %s. If the table has another heading, give --column.", absent)

    intercept, weights = _fit(has, positive)
    # Every fold gets the same intercept, which changes no ranking within it. With their own, the
    # many people without symptoms would be ranked by their fold.
    held_out = out_of_fold_scores(
        deal_folds(people, [(side,) for side in positive], FOLDS, 0),
        lambda mine: expit(intercept + has @ _fit(has[mine], positive[mine])[1]),
    ).tolist()

    def scored(scores: Sequence[float]) -> list[Scored]:
        rows = zip(visits, scores, strict=True)
        return [Scored("symptoms", one.channel, one.label in flagged, s) for one, s in rows]

    possible = expit(intercept + _EVERY_ANSWER @ weights)
    threshold, edges = _cuts(scored(expit(intercept + has @ weights)), possible, specificity)
    description = describe(
        naming,
        repr([intercept, weights.tolist()]).encode(),
        scored(held_out),
        threshold,
        edges,
        min_seconds={},
        asks=[],
        takes_symptoms=True,
    )
    manifest = SymptomsManifest(
        description=description,
        intercept=intercept,
        weights=dict(zip(SYMPTOMS, weights.tolist(), strict=True)),
    )
    cases = [Case(*row, None) for row in zip(people, positive.tolist(), held_out, strict=True)]
    method = (
        f"A logistic regression on the six answers, in {FOLDS}-fold cross-validation by person."
        f" Over all {len(set(people))} people, the AUC is {estimate_auc(cases)}."
    )
    card = write_card(description, method, f"{_table(manifest, has, positive)}\n\n{naming.notes}")
    write_folder(folder, manifest, card)
    answers = [(one.person, one.symptoms or []) for one in visits]
    save_provenance(folder, answers_provenance(description.version, answers, held_out))
    return card


def _fit(has: Floats, positive: Mask) -> tuple[float, Floats]:
    """Return the intercept and the weights. `has` is visits by symptoms."""
    model = LogisticRegression(class_weight="balanced", tol=1e-8).fit(has, positive)
    return round(float(model.intercept_[0]), 3), model.coef_[0].round(3)


def _cuts(
    scored: Sequence[Scored], possible: Floats, specificity: float
) -> tuple[float, list[float]]:
    """Return the threshold and the bin edges, each halfway between two possible scores.

    Many people share a score, and all of them belong below the quantile that falls on it.
    """
    steps = np.unique(possible.round(4))
    between = ((steps[:-1] + steps[1:]) / 2).round(5).tolist()

    def above(score: float) -> float | None:
        return next((edge for edge in between if edge > round(score, 4)), None)

    quantile, edges = cut_points(scored, specificity)
    if (threshold := above(quantile)) is None:
        raise InputError(
            f"these answers do not tell the classes apart at a specificity of {specificity:g}:"
            " check the symptoms' columns, or lower --specificity"
        )
    return threshold, sorted(set(filter(None, map(above, edges))))


def _table(manifest: SymptomsManifest, has: Floats, positive: Mask) -> str:
    rows = (
        f"| {name} | {has[positive, column].mean():.0%} | {has[~positive, column].mean():.0%}"
        f" | {manifest.weights[name]:.2f} | {manifest.description.verdict(score).outcome} |"
        for column, name in enumerate(SYMPTOMS)
        for score in [manifest.score([name])]
    )
    header = "| Symptom | Of positives | Of negatives | Adds to the log odds | On its own |"
    return "\n".join([header, "|---|---|---|---|---|", *rows]).replace("%", " %")
