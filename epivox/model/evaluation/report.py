"""This module gathers the evaluation's figures. `Report` is the JSON of `epivox evaluate`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

from epivox.errors import InputError
from epivox.messages import ModelDescription, Task, Verdict, require_accepted_task
from epivox.model import Screener
from epivox.model.datasets.manifest import (
    EVERYDAY,
    Example,
    fold_name,
    known_labels,
    plan_classes,
)
from epivox.model.datasets.symptoms import NO, YES
from epivox.model.evaluation import metrics
from epivox.model.evaluation.added_value import AddedValue, added_value
from epivox.model.evaluation.bands import AGES, SECONDS, Group, band
from epivox.model.evaluation.cohorts import Cohorts, describe_cohorts
from epivox.model.evaluation.false_flags import FlagsByTrait, count_flags
from epivox.model.evaluation.metrics import CalibrationBin, Case, CutOff, Estimate, Metrics
from epivox.model.evaluation.pairs import PairResult, Profile, judge_pairs, profile_features
from epivox.model.evaluation.predictions import (
    Prediction,
    predict,
    training_records,
)
from epivox.model.evaluation.shortcuts import baselines, matched_aucs, matched_cases
from epivox.model.folder import model_folder
from epivox.model.loading import load_screener
from epivox.model.provenance import provenance_path

_GROUPS: dict[str, Callable[[Prediction], Group]] = {
    "sex": lambda one: (0, one.example.sex),
    "age": lambda one: band(one.example.age, AGES, "years"),
    "language": lambda one: (0, one.example.language),
    "site": lambda one: (0, one.example.site),
    "channel": lambda one: (0, one.example.channel),
    "manifest": lambda one: (0, one.example.source),
}


class Performance(Metrics, frozen=True):
    positive_predictive_value: Estimate | None
    negative_predictive_value: Estimate | None
    roc: list[CutOff]
    calibration: list[CalibrationBin]


class Classes(BaseModel, frozen=True):
    """These figures exist only for a model that chooses among classes."""

    accuracy: Estimate | None
    """This counts those who have a score. An uncertain result counts as wrong."""
    pairs: list[PairResult]
    profiles: list[Profile]


class Report(BaseModel, frozen=True):
    format: Literal[1] = 1
    model: str
    model_version: str
    detects: str
    caveat: str
    threshold: float
    unit: Literal["recordings", "visits"]
    positive_labels: list[str]
    skipped: dict[Task, int]
    """This counts the rows whose task the model does not take."""
    warnings: list[str]
    prevalence: float
    overall: Performance
    cut_off: CutOff | None
    confusion: dict[str, dict[str, int]]
    """These counts are by true label, and then by the model's answer."""
    reasons: dict[str, int]
    matched: Performance | None
    matched_auc: dict[str, Estimate]
    baselines: dict[str, Estimate]
    added_value: AddedValue | None
    """This says what the voice adds to the answers, if the manifest has symptoms."""
    by_task: dict[str, Performance]
    by_length: dict[str, Performance]
    by_subgroup: dict[str, dict[str, Performance]]
    negatives_flagged: FlagsByTrait
    """These are the shares flagged of the negatives: of everyone, and by age, sex and language."""
    simulated: dict[str, Performance]
    cohorts: Cohorts
    classes: Classes | None


def evaluate(
    name_or_folder: str,
    listed: Sequence[Example],
    negative: str = "healthy",
    positive: Sequence[str] = (),
    prevalence: float = 0.05,
    simulate: bool = True,
) -> Report:
    screener = load_screener(name_or_folder)
    folder = model_folder(name_or_folder)
    records = training_records(folder)
    model = screener.description
    examples, hears = _taken(model, listed), not model.is_symptoms_only
    flagged = _positive_labels(screener, examples, negative, positive)
    seen = predict(screener, examples, records, simulate and hears)

    def case(one: Prediction, verdict: Verdict) -> Case:
        judgement = {"flagged": True, "not_flagged": False}.get(verdict.outcome)
        return Case(one.speaker, one.example.label in flagged, verdict.score, judgement)

    def split(rows: Iterable[tuple[Group, Case]]) -> dict[str, Performance]:
        groups = defaultdict(list)
        for (order, name), row in rows:
            groups[order, name or "unknown"].append(row)
        return {name: _performance(rows, prevalence) for (_, name), rows in sorted(groups.items())}

    cases = [case(one, one.verdict) for one in seen]
    overall, cohorts = _performance(cases, prevalence), describe_cohorts(examples)
    matched = matched_cases([one.example for one in seen], cases)
    without_voice = baselines(seen, cases)
    subgroups = {
        name: split(zip(map(group, seen), cases, strict=True)) for name, group in _GROUPS.items()
    }
    subgroups["label, with all negatives"] = split(
        ((0, label), row)
        for label in flagged
        for one, row in zip(seen, cases, strict=True)
        if one.example.label == label or not row.positive
    )
    unchecked = [
        f"No readable {provenance_path(folder).name} of this version lies beside the model's"
        " folder, so overlap was not checked. If any of these people were in its training, the"
        " figures flatter it."
    ]
    return Report(
        model=model.name,
        model_version=model.version,
        detects=model.detects,
        caveat=model.caveat,
        threshold=model.threshold,
        unit="visits" if screener.judges_visits() else "recordings",
        positive_labels=flagged,
        skipped=Counter(one.task for one in listed if hears and not model.accepts([one.task])),
        warnings=[
            *([] if records else unchecked),
            *_warnings(overall, without_voice if hears else {}),
            *cohorts.warnings,
        ],
        prevalence=prevalence,
        overall=overall,
        cut_off=metrics.best_cut_off(overall.roc),
        confusion=_confusion(seen, model.classes),
        reasons=Counter(o.verdict.reason.partition(": ")[0] for o in seen if o.verdict.reason),
        matched=_performance(matched, prevalence) if matched else None,
        matched_auc=matched_aucs(seen, cases),
        baselines=without_voice,
        added_value=added_value([one.example for one in seen], cases) if hears else None,
        by_task=split(((0, _task(t, o)), case(o, v)) for o in seen for t, v in o.by_task.items()),
        by_length=split((band(o.seconds, SECONDS, "s"), case(o, o.verdict)) for o in seen),
        by_subgroup={name: groups for name, groups in subgroups.items() if len(groups) > 1},
        negatives_flagged=count_flags(
            [one.example for one in seen if one.example.label not in flagged],
            [one.flagged for one in cases if not one.positive],
        ),
        simulated=split(((0, c), case(o, v)) for o in seen for c, v in o.by_channel.items()),
        cohorts=cohorts,
        classes=_classes(model.classes, seen) if model.classes else None,
    )


def _taken(model: ModelDescription, listed: Sequence[Example]) -> list[Example]:
    """Return the rows that the model takes. There must be some."""
    if model.takes_symptoms and all(one.symptoms is None for one in listed):
        raise InputError(f"{model.name} needs answers: give the manifest a column symptoms")
    if model.is_symptoms_only:
        return list(listed)
    require_accepted_task([model], [one.task for one in listed])
    return [one for one in listed if one.task in model.min_seconds]


def _positive_labels(
    screener: Screener, examples: Sequence[Example], negative: str, positive: Sequence[str]
) -> list[str]:
    """Return the labels given, or else those the model flags, or else all but the negative."""
    labels = {one.label for one in examples}
    if positive:
        return known_labels(examples, positive)
    if (own := screener.flagged_labels(labels)) is not None:
        return own
    if len(labels) == 1:
        return sorted(labels - {fold_name(negative), "recovered", EVERYDAY})
    return plan_classes(examples, negative, [])[1]


def _performance(cases: Sequence[Case], prevalence: float) -> Performance:
    measured = metrics.measure(cases)
    positive, negative = metrics.predictive_values(measured, prevalence)
    return Performance(
        **dict(measured),
        positive_predictive_value=positive,
        negative_predictive_value=negative,
        roc=metrics.roc_curve(cases),
        calibration=metrics.calibration(cases),
    )


def _task(task: Task, one: Prediction) -> str:
    """Name the task for the report. Only the column `scripted` tells if speech was read out."""
    scripted = one.example.columns.get("scripted", "")
    if task == "sentence" or (task == "speech" and scripted in YES):
        return f"{task} (scripted)"
    return "speech (unscripted)" if task == "speech" and scripted in NO else task


def _confusion(seen: Sequence[Prediction], classes: list[str]) -> dict[str, dict[str, int]]:
    answers = [*(classes or ["not_flagged", "flagged"]), "uncertain", "unusable"]
    counts = Counter((o.example.label, o.verdict.label or o.verdict.outcome) for o in seen)
    labels = {label for label, _ in counts}
    rows = [*(name for name in classes if name in labels), *sorted(labels - set(classes))]
    return {label: {answer: counts[label, answer] for answer in answers} for label in rows}


def _classes(classes: list[str], seen: Sequence[Prediction]) -> Classes:
    labels, explanations = [one.example.label for one in seen], [one.explanation for one in seen]
    known = [
        (one.speaker, one.verdict.label == one.example.label)
        for one in seen
        if one.verdict.score is not None and one.example.label in classes
    ]
    return Classes(
        accuracy=metrics.share(known),
        pairs=judge_pairs(labels, [one.speaker for one in seen], [e.margins for e in explanations]),
        profiles=profile_features(classes[0], labels, explanations),
    )


def _warnings(overall: Performance, without_voice: dict[str, Estimate]) -> Iterable[str]:
    if not overall.positives or not overall.negatives:
        side, lacks = (
            ("positive", "specificity") if overall.positives else ("negative", "sensitivity")
        )
        yield f"Everyone here counts as {side}, so there is no AUC or {lacks}."
    if (share := overall.not_judged / (overall.positives + overall.negatives)) > 0.1:
        yield f"{share:.0%} were not judged. Sensitivity and specificity leave them out."
    for name, area in without_voice.items():
        if overall.auc and area.low > 0.5 and area.value >= overall.auc.low:
            yield (
                f"Without a voice, {name} alone gives an AUC of {area.value:.2f}, against the"
                f" model's {overall.auc.value:.2f}."
            )
