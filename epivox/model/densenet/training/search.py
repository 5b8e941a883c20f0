"""This module plans a network's training: which tasks it learns, and which recipes are tried."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.datasets.manifest import Example
from epivox.model.densenet.training.recipe import Recipe


def choose_tasks(examples: Sequence[Example], asked: Collection[str]) -> set[Task]:
    """Return the tasks asked for, or else the speech and sentences listed, or else every task."""
    listed = {one.task for one in examples}
    if absent := set(asked) - listed:
        raise InputError(f"no recording has the task {min(absent)}")
    return {task for task in listed if task in (asked or ("speech", "sentence"))} or listed


@dataclass(frozen=True)
class SearchGrid:
    """A grid holds the values to try of each setting. One without values keeps the recipe's."""

    learning_rates: Sequence[float] | None = None
    weight_decays: Sequence[float] | None = None
    segment_seconds: Sequence[float] | None = None
    min_seconds: Sequence[float] | None = None

    def settings(self) -> list[str]:
        """Name the optimiser's settings that the grid varies."""
        values = {"learning_rate": self.learning_rates, "weight_decay": self.weight_decays}
        return [name for name, some in values.items() if some]

    def recipes(self, base: Recipe, tasks: Collection[Task]) -> list[Recipe]:
        """Return `base` with each combination of the values, and for these tasks alone."""
        axes = self.learning_rates, self.weight_decays, self.segment_seconds, self.min_seconds
        choices: list[Sequence[float | None]] = [values or [None] for values in axes]
        needed = {task: seconds for task, seconds in base.min_seconds.items() if task in tasks}
        return [
            base.changed(
                {
                    "learning_rate": rate,
                    "weight_decay": decay,
                    "preprocessing.speech.segment_s": segment,
                    "min_seconds": dict.fromkeys(needed, least) if least else needed,
                }
            )
            for rate, decay, segment, least in itertools.product(*choices)
        ]
