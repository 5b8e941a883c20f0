"""This module counts how often a model flags people who are not known to be ill, by group."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from epivox.model.datasets.manifest import Example
from epivox.model.evaluation.bands import AGES, Group, band
from epivox.model.evaluation.metrics import Estimate, share

EVERYONE = "everyone"
_LEAST_SHOWN = 40
_TRAITS: dict[str, Callable[[Example], Group]] = {
    EVERYONE: lambda _: (0, EVERYONE),
    "age": lambda one: band(one.age, AGES, "years"),
    "sex": lambda one: (one.sex is None, one.sex),
    "language": lambda one: (one.language is None, one.language),
}


class Flags(BaseModel, frozen=True):
    people: int
    flagged: Estimate | None
    """This is a share of those judged."""
    not_judged: float


FlagsByTrait = dict[str, dict[str, Flags]]


def count_flags(examples: Sequence[Example], flagged: Sequence[bool | None]) -> FlagsByTrait:
    """Count by each trait that is known of anyone. None stands for one that was not judged."""
    found = {}
    for trait, group_of in _TRAITS.items():
        groups = defaultdict(list)
        for one, answer in zip(examples, flagged, strict=True):
            order, name = group_of(one)
            groups[order, name or "unknown"].append((one.person, answer))
        if any(name != "unknown" for _, name in groups):
            found[trait] = {name: _count(groups[order, name]) for order, name in sorted(groups)}
    return found


def flags_in_markdown(flags: FlagsByTrait) -> str:
    """Make a table of them. It leaves out the languages that have few speakers."""
    rows = [
        f"| {trait.capitalize()}{'' if trait == EVERYONE else f': {name}'} | {one.people}"
        f" | {percent(one.flagged)} | {100 * one.not_judged:.0f} % |"
        for trait, groups in flags.items()
        for name, one in groups.items()
        if trait != "language" or one.people >= _LEAST_SHOWN
    ]
    head = "| Group | People | Flagged (95 % interval) | Not judged |\n|---|---|---|---|"
    return "\n".join([head, *rows])


def percent(one: Estimate | None) -> str:
    if one is None:
        return "none judged"
    return f"{100 * one.value:.1f} % ({100 * one.low:.1f} to {100 * one.high:.1f})"


def _count(answers: Sequence[tuple[str, bool | None]]) -> Flags:
    judged = [(person, answer) for person, answer in answers if answer is not None]
    return Flags(
        people=len({person for person, _ in answers}),
        flagged=share(judged),
        not_judged=1 - len(judged) / len(answers),
    )
