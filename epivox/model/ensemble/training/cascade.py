"""This module validates two trained models in a row. Nothing is fitted."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from epivox.errors import InputError
from epivox.model.datasets.manifest import Example
from epivox.model.ensemble.cascade import THRESHOLD, CascadeManifest, cascade_score
from epivox.model.ensemble.training.members import EnsembleMembers, Member
from epivox.model.training.card import write_card
from epivox.model.training.publishing import Naming, describe


def train_cascade(
    examples: Sequence[Example],
    first: Path,
    second: Path,
    flagged: Sequence[str],
    naming: Naming,
    folder: Path,
) -> str:
    """Write the cascade's folder, and return its card."""
    members = {
        "first": Member(first, "densenet", "svm"),
        "second": Member(second, "densenet", "svm"),
    }
    ensemble, models = EnsembleMembers(members, examples), [one.model for one in members.values()]
    pairs = ensemble.scores()
    scores = [cascade_score(models, pair) for pair in pairs]
    scored = ensemble.scored(flagged, scores)
    if len({one.positive for one in scored if one.score is not None}) < 2:
        raise InputError("a cascade needs positive and negative people whom its models can score")
    versions = {role: member.model.version for role, member in members.items()}
    description = describe(
        naming,
        repr(versions).encode(),
        scored,
        THRESHOLD,
        min_seconds=ensemble.min_seconds,
        asks=ensemble.asks,
        experimental=ensemble.experimental,
    )
    manifest = CascadeManifest(description=description, members=versions, flagged=list(flagged))

    judged, by_first, by_both = Counter[str](), Counter[str](), Counter[str]()
    for visit, (alone, _), score in zip(ensemble.visits, pairs, scores, strict=True):
        if alone is not None and score is not None:
            label = visit.examples[0].label
            judged[label] += 1
            by_first[label] += alone >= models[0].threshold
            by_both[label] += score >= THRESHOLD
    table = [
        f"| Label | Scored | Flagged by {models[0].name} | And by {models[1].name} |",
        "|---|---|---|---|",
        *(f"| {n} | {judged[n]} | {by_first[n]} | {by_both[n]} |" for n in sorted(judged)),
    ]
    method = "Each member's out-of-fold scores, and new scores for people whom it never heard."
    card = write_card(description, method, "\n".join([*table, "", naming.notes]))
    ensemble.write(folder, manifest, card)
    return card
