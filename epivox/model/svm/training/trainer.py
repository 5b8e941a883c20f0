"""This module trains an SVM model into its folder, with a card on its cross-validation."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from epivox.model.evaluation.auc import auc, matched_auc
from epivox.model.evaluation.cohorts import describe_cohorts
from epivox.model.evaluation.metrics import Estimate
from epivox.model.evaluation.pairs import PairResult, judge_pairs
from epivox.model.explanation import Margins
from epivox.model.folder import digest, write_folder
from epivox.model.svm.manifest import WEIGHTS, SvmManifest
from epivox.model.svm.training.fit import (
    MeasuredVisit,
    SvmRecipe,
    cross_validate,
    fit,
    require_enough_people,
)
from epivox.model.svm.trials import open_feature_set
from epivox.model.svm.voting import THRESHOLD, Vote, vote
from epivox.model.training.card import write_card
from epivox.model.training.provenance import write_provenance
from epivox.model.training.publishing import Naming, describe
from epivox.model.training.validation import Scored

_ROOMS = (
    "These figures hold for recordings made as the training ones were. The features also hear the"
    " room and the microphone, so run `epivox evaluate` on recordings from where it will be used."
)
_VECTORS = (
    "The weights hold support vectors, which are features of single training recordings. Someone"
    " who has one of those recordings can tell that it was in training, and in which class."
)
_LICENCE = (
    "**For research only.** Its features come from openSMILE, whose licence bars their use in a"
    " product, free or paid, without a commercial licence from audEERING."
)


def train_svm(
    everyone: Sequence[MeasuredVisit], recipe: SvmRecipe, naming: Naming, folder: Path
) -> str:
    """Write the model's folder, and return its card."""
    require_enough_people(everyone, recipe)
    panel = fit(everyone, recipe)
    honest, optimistic = cross_validate(everyone, recipe), cross_validate(everyone, recipe, panel)
    scores = [one.score if one else None for one in _votes(honest, recipe)]
    tasks = list(recipe.min_seconds)
    scored = [
        Scored(tasks[0], visit.examples[0].channel, visit.label in recipe.flagged, score)
        for visit, score in zip(everyone, scores, strict=True)
    ]
    weights = panel.pack()
    description = describe(
        naming,
        weights + repr(recipe).encode(),
        scored,
        THRESHOLD,
        min_seconds=recipe.min_seconds,
        asks=tasks,
        classes=recipe.classes,
    )
    manifest = SvmManifest(
        description=description,
        flagged=recipe.flagged,
        features=recipe.features,
        features_version=open_feature_set(recipe.features).version,
        trials=recipe.trials,
        weights_sha256=digest(weights),
    )
    method = (
        f"{recipe.folds}-fold cross-validation by person, with scaling, selection and ranking"
        f" inside each fold. A row counts whole visits ({', '.join(tasks)}), under the first task."
    )
    notes = [
        _figures(everyone, recipe, honest, optimistic),
        *describe_cohorts([visit.examples[0] for visit in everyone]).warnings,
        *_discards(everyone),
        _ROOMS,
        _VECTORS,
        *([_LICENCE] if recipe.features == "compare" else []),
        naming.notes,
    ]
    card = write_card(description, method, "\n\n".join(notes))
    write_folder(folder, manifest, card, {WEIGHTS: weights})
    write_provenance(
        folder,
        [one for visit in everyone for one in visit.examples],
        [score for visit, score in zip(everyone, scores, strict=True) for _ in visit.examples],
        [sound for visit in everyone for sound in visit.sounds],
    )
    return card


def _votes(margins: Sequence[Margins | None], recipe: SvmRecipe) -> list[Vote | None]:
    return [vote(one, recipe.flagged) if one else None for one in margins]


def _figures(
    everyone: Sequence[MeasuredVisit],
    recipe: SvmRecipe,
    honest: Sequence[Margins | None],
    optimistic: Sequence[Margins | None],
) -> str:
    labels, people = [v.label for v in everyone], [v.speaker for v in everyone]
    flattering = {
        (one.negative, one.positive, one.task): one.metrics.auc
        for one in judge_pairs(labels, people, optimistic)
    }
    rows = [
        _pair_row(one, flattering.get((one.negative, one.positive, one.task)))
        for one in judge_pairs(labels, people, honest)
    ]
    positive = [label in recipe.flagged for label in labels]
    votes = _votes(honest, recipe)
    scores, flattered = (
        [one.score if one else float("nan") for one in _votes(margins, recipe)]
        for margins in (honest, optimistic)
    )
    judged = [(one.label, label) for one, label in zip(votes, labels, strict=True) if one]
    right = sum(chosen == label for chosen, label in judged)
    ages = [float("nan") if (age := v.examples[0].age) is None else age for v in everyone]
    matched = matched_auc(positive, scores, ages)
    return "\n".join(
        [
            "| Pair | Task | Accuracy | AUC (95 % interval) | Optimistic AUC |",
            "|---|---|---|---|---|",
            *rows,
            "",
            f"After both votes, {right} of {len(judged)} visits have the right class, and"
            f" {sum(chosen is None for chosen, _ in judged)} are uncertain."
            f" The AUC of the score is {auc(positive, scores):.3f}"
            + ("" if matched is None else f", and {matched:.3f} within 5 years of age")
            + f". Optimistic: {auc(positive, flattered):.3f}.",
            "",
            "The optimistic figures come from choosing the features first, on everyone, test folds"
            " included. They are not to be expected on new people.",
        ]
    )


def _pair_row(honest: PairResult, optimistic: Estimate | None) -> str:
    def brief(estimate: Estimate | None) -> str:
        return f"{estimate.value:.3f}" if estimate else "none"

    pair = f"{honest.positive} against {honest.negative}".replace("|", r"\|")
    metrics = honest.metrics
    cells = pair, honest.task, brief(metrics.accuracy), metrics.auc, brief(optimistic)
    return f"| {' | '.join(map(str, cells))} |"


def _discards(everyone: Sequence[MeasuredVisit]) -> list[str]:
    reasons = Counter(
        f"{task}: {reason.partition(':')[0]}"
        for visit in everyone
        for task, reason in visit.measured.reasons.items()
    )
    listed = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common())
    return [f"Discarded: {listed}."] if reasons else []
