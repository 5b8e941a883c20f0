"""This module weighs models against each other, on scores of people whom they never heard."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from epivox.errors import InputError
from epivox.model.datasets.manifest import Example
from epivox.model.ensemble.fusion import FusionManifest, consulted, log_odds
from epivox.model.ensemble.training.members import EnsembleMembers, FingerprintedVisit, Member
from epivox.model.evaluation.auc import auc
from epivox.model.evaluation.metrics import auc_gain
from epivox.model.training.card import write_card
from epivox.model.training.cross_validation import deal_folds, out_of_fold_scores
from epivox.model.training.publishing import Naming, describe
from epivox.model.training.validation import cut_points

FOLDS = 10
_MIN_PEOPLE = 5
_TIMED_VISITS = 10


def train_fusion(
    examples: Sequence[Example],
    folders: Mapping[str, Path],
    flagged: Sequence[str],
    specificity: float,
    naming: Naming,
    folder: Path,
) -> str:
    """Write the fusion's folder, and return a card that says whether it beats the better member.

    `folders` gives each member's folder by its role, which is its kind or `symptomatic`.
    """
    if len(folders) < 2:
        raise InputError("give at least two of --densenet, --symptomatic, --svm and --symptoms")
    if "symptomatic" in folders and "densenet" not in folders:
        raise InputError("--symptomatic needs --densenet, for the people without symptoms")
    if takes_symptoms := bool(folders.keys() & {"symptoms", "symptomatic"}):
        examples = [one for one in examples if one.symptoms is not None]
        if not examples:
            raise InputError("no row has answers: give the manifest a column symptoms")
    members = {
        role: Member(path, "densenet" if role == "symptomatic" else role)
        for role, path in folders.items()
    }
    ensemble = EnsembleMembers(members, examples)
    odds = log_odds(np.array(ensemble.scores(), float)).reshape(-1, len(folders))
    usable = np.flatnonzero(~np.isnan(odds).any(axis=1))
    visits = [ensemble.visits[position] for position in usable]
    y = np.array([visit.examples[0].label in flagged for visit in visits], bool)
    people = [visit.speaker for visit in visits]
    if (
        fewest := min(len(set(np.array(people)[y == side])) for side in (True, False))
    ) < _MIN_PEOPLE:
        raise InputError(
            f"fusion needs {_MIN_PEOPLE} people of each class with a score from every model, and"
            f" has {fewest}"
        )

    x = _inputs(list(members), visits, odds[usable])
    folds = deal_folds(people, [(side,) for side in y], FOLDS, 0)
    fused = out_of_fold_scores(folds, lambda mine: _fit(x[mine], y[mine]).predict_proba(x)[:, 1])
    by_position = dict(zip(usable.tolist(), fused.tolist(), strict=True))
    scored = ensemble.scored(flagged, [by_position.get(i) for i in range(len(odds))])

    final = _fit(x, y)
    versions = {role: member.model.version for role, member in members.items()}
    description = describe(
        naming,
        repr([versions, final.coef_, final.intercept_]).encode(),
        scored,
        cut_points(scored, specificity)[0],
        min_seconds=ensemble.min_seconds,
        asks=ensemble.asks,
        takes_symptoms=takes_symptoms,
        experimental=ensemble.experimental,
    )
    manifest = FusionManifest(
        description=description,
        members=versions,
        weights=dict(zip(versions, final.coef_[0][:-1], strict=True)),
        symptomatic_intercept=final.coef_[0][-1],
        intercept=final.intercept_[0],
    )
    method = (
        f"{FOLDS}-fold cross-validation by person of a logistic regression, on the members'"
        " out-of-fold scores."
    )
    comparison = _comparison(members, visits, odds[usable], y, fused)
    card = write_card(description, method, f"{comparison}\n\n{naming.notes}")
    ensemble.write(folder, manifest, card)
    return card


def _inputs(
    roles: Sequence[str], visits: Sequence[FingerprintedVisit], odds: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return visits by inputs: each consulted member's log odds, and a mark for `symptomatic`."""
    asked = [consulted(roles, bool(visit.answers.symptoms)) for visit in visits]
    used = np.array([[role in one for role in (*roles, "symptomatic")] for one in asked])
    return np.asarray(np.column_stack([odds, np.ones(len(odds))]) * used)


def _fit(odds: NDArray[np.float64], positive: NDArray[np.bool_]) -> LogisticRegression:
    return LogisticRegression(class_weight="balanced").fit(odds, positive)


def _comparison(
    members: Mapping[str, Member],
    visits: Sequence[FingerprintedVisit],
    odds: NDArray[np.float64],
    positive: NDArray[np.bool_],
    fused: NDArray[np.float64],
) -> str:
    """Compare the fusion with its members in a Markdown table. `odds` is visits by members."""
    areas = [auc(positive, column) or 0 for column in odds.T]
    costs = [s.milliseconds(visits[:: 1 + len(visits) // _TIMED_VISITS]) for s in members.values()]
    names = [f"{role} ({member.model.name})" for role, member in members.items()]
    people = [one.speaker for one in visits]
    gains = [auc_gain(positive, fused, column, people) for column in odds.T]
    gain = gains[np.argmax(areas)]
    # Only one of two DenseNets hears a visit.
    total = sum(cost for role, cost in zip(members, costs, strict=True) if role != "symptomatic")
    rows = zip([*names, "fusion"], [*areas, auc(positive, fused)], [*costs, total], strict=True)
    return "\n".join(
        [
            f"| Model | AUC on the same {len(fused)} visits | CPU time for a visit |",
            "|---|---|---|",
            *(f"| {name} | {area:.3f} | {cost:.0f} ms |" for name, area, cost in rows),
            "",
            f"Gain over the better member: {gain}. "
            + ("The gain is clear." if gain.low > 0 else "No clear gain: use that member alone."),
            *(
                f"What the voice adds to the symptoms model: {one}."
                for role, one in zip(members, gains, strict=True)
                if role == "symptoms"
            ),
        ]
    )
