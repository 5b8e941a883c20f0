"""This module decides what a person is told about each part of their screening."""

from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from epivox.messages import ModelDescription, Outcome, Task, Verdict

Part = Literal["voice", "cough", "answers", "whole"]
"""A model that judges more than one of the voice, the cough and the answers judges the whole."""

_MOST_URGENT_FIRST: tuple[Outcome, ...] = ("flagged", "uncertain", "not_flagged", "unusable")
_CAUSES = {
    "silent": "silent",
    "mostly noise": "not_a_voice",
    "too little": "short",
    "noisier": "noisy",
    "clipped": "clipped",
}
"""This maps words of a model's reason to the prompt that explains it to a person."""


class PartAdvice(BaseModel, frozen=True):
    outcome: Outcome | None = Field(description="It is null if no trusted model has a say.")
    cause: str | None = Field(None, description="This prompt says why the part was unusable.")


class Advice(BaseModel, frozen=True):
    """Advice is what the models in service may tell one person."""

    recording: Outcome | None = None
    """This is the most urgent outcome of the trusted models that judge nothing but sound."""
    parts: dict[Part, PartAdvice] = {}


class Judgement(NamedTuple):
    model: ModelDescription
    task: str
    verdict: Verdict
    trusted: bool


class Statement(NamedTuple):
    """A statement is one paragraph of an ending. A display shows its outcome as a picture."""

    prompts: list[str]
    outcome: Outcome | None = None


def part_of(task: Task | str) -> Part:
    return "cough" if task == "cough" else "voice"


def advise(judgements: Collection[Judgement]) -> Advice:
    """Find the most urgent outcome for each part.

    A model that is not trusted gives no outcome about the person. It may still say that a
    recording was of no use, where no trusted model judged that part.
    """
    parts: dict[Part, PartAdvice] = {}
    for part in dict.fromkeys(map(_part_judged, judgements)):
        judged = [one for one in judgements if _part_judged(one) == part]
        verdicts = [one.verdict for one in judged if one.trusted]
        if not verdicts and all(one.verdict.outcome == "unusable" for one in judged):
            verdicts = [one.verdict for one in judged]
        outcome = _most_urgent(one.outcome for one in verdicts)
        cause = _cause(verdicts[0]) if outcome == "unusable" else None
        parts[part] = PartAdvice(outcome=outcome, cause=cause)
    by_sound = (one for one in judgements if one.trusted and not one.model.takes_symptoms)
    return Advice(recording=_most_urgent(one.verdict.outcome for one in by_sound), parts=parts)


def statements_about(parts: Mapping[Part, PartAdvice]) -> list[Statement]:
    """Put the advice into prompts: a statement for each part, and then what to do."""
    statements = [
        Statement(
            [f"{part}_{advice.outcome or 'received'}", *filter(None, [advice.cause])],
            advice.outcome,
        )
        for part in ("voice", "cough", "answers", "whole")
        if (advice := parts.get(part))
    ]
    outcomes = {advice.outcome for advice in parts.values()}
    if "flagged" in outcomes:
        statements.append(Statement(["get_test"]))
    elif "not_flagged" in outcomes:
        statements.append(Statement(["not_ruled_out"]))
    return statements


def _part_judged(judgement: Judgement) -> Part:
    model = judgement.model
    if model.takes_symptoms:
        return "whole" if model.min_seconds else "answers"
    return "whole" if len(set(map(part_of, model.asks))) > 1 else part_of(judgement.task)


def _most_urgent(outcomes: Iterable[Outcome]) -> Outcome | None:
    return min(outcomes, key=_MOST_URGENT_FIRST.index, default=None)


def _cause(verdict: Verdict) -> str | None:
    cause = next((key for words, key in _CAUSES.items() if words in str(verdict.reason)), None)
    if cause == "not_a_voice" and "no cough" in str(verdict.reason):
        return "not_a_cough"
    return cause
