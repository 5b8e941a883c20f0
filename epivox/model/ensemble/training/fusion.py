"""This module weighs a DenseNet against an SVM, on scores of people whom they never heard."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from epivox.errors import InputError
from epivox.model.datasets.manifest import Example
from epivox.model.ensemble.fusion import FusionManifest, log_odds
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

    `folders` gives each member's folder by its kind.
    """
    ensemble = EnsembleMembers(
        {kind: Member(path, kind) for kind, path in folders.items()}, examples
    )
    odds = log_odds(np.array(ensemble.scores(), float)).reshape(-1, len(folders))
    usable = np.flatnonzero(~np.isnan(odds).any(axis=1))
    visits = [ensemble.visits[position] for position in usable]
    x, y = odds[usable], np.array([visit.examples[0].label in flagged for visit in visits], bool)
    people = [visit.speaker for visit in visits]
    if (
        fewest := min(len(set(np.array(people)[y == side])) for side in (True, False))
    ) < _MIN_PEOPLE:
        raise InputError(
            f"fusion needs {_MIN_PEOPLE} people of each class with a score from both models, and"
            f" has {fewest}"
        )

    folds = deal_folds(people, [(side,) for side in y], FOLDS, 0)
    fused = out_of_fold_scores(folds, lambda mine: _fit(x[mine], y[mine]).predict_proba(x)[:, 1])
    by_position = dict(zip(usable.tolist(), fused.tolist(), strict=True))
    scored = ensemble.scored(flagged, [by_position.get(i) for i in range(len(odds))])

    final = _fit(x, y)
    versions = {kind: member.model.version for kind, member in ensemble.members.items()}
    description = describe(
        naming,
        repr([versions, final.coef_, final.intercept_]).encode(),
        scored,
        cut_points(scored, specificity)[0],
        min_seconds=ensemble.min_seconds,
        asks=ensemble.asks,
        experimental=ensemble.experimental,
    )
    manifest = FusionManifest(
        description=description,
        members=versions,
        weights=dict(zip(versions, final.coef_[0], strict=True)),
        intercept=final.intercept_[0],
    )
    method = (
        f"{FOLDS}-fold cross-validation by person of a logistic regression, on the members'"
        " out-of-fold scores."
    )
    comparison = _comparison(ensemble.members, visits, x, y, fused)
    card = write_card(description, method, f"{comparison}\n\n{naming.notes}")
    ensemble.write(folder, manifest, card)
    return card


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
    names = [f"{kind} ({member.model.name})" for kind, member in members.items()]
    gain = auc_gain(positive, fused, odds[:, np.argmax(areas)], [one.speaker for one in visits])
    rows = zip(
        [*names, "fusion"], [*areas, auc(positive, fused)], [*costs, sum(costs)], strict=True
    )
    return "\n".join(
        [
            f"| Model | AUC on the same {len(fused)} visits | CPU time for a visit |",
            "|---|---|---|",
            *(f"| {name} | {area:.3f} | {cost:.0f} ms |" for name, area, cost in rows),
            "",
            f"Gain over the better member: {gain}. "
            + ("The gain is clear." if gain.low > 0 else "No clear gain: use that member alone."),
        ]
    )
