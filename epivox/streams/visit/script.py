"""What a visit asks for, and in which words."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import ModelDescription, Task

ENGLISH = Path(__file__).parent / "english"

_WANTED_S: dict[Task, float] = {"speech": 30, "sentence": 1.5, "vowel": 4, "cough": 0.4}
_MARGIN = 1.25  # a model counts speech its own way, and may find less than a take does


class Prompts(BaseModel, frozen=True, extra="forbid"):
    """The contents of a `prompts.toml`."""

    version: Literal[1]
    language: str
    spoken: dict[str, str]
    screen: dict[str, str]
    telephone: dict[str, str] = {}
    """What the recordings say. Only the script that synthesises them reads it."""


def read_prompts(folder: Path) -> Prompts:
    """A translation must be whole: a person should never meet two languages."""
    path = folder / "prompts.toml"
    try:
        prompts = validate(Prompts, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    english = prompts if folder == ENGLISH else read_prompts(ENGLISH)
    for section in "spoken", "screen":
        given = {key for key, text in getattr(prompts, section).items() if text.strip()}
        if lacking := sorted(getattr(english, section).keys() - given):
            raise InputError(f"{path}: [{section}] lacks {', '.join(lacking)}")
    return prompts


class Step(BaseModel, frozen=True):
    """One task. Seconds are of speech, not of recording."""

    task: Task
    wanted_s: float
    least_s: float
    """A take with less is of no use to any model."""
    trials: int = 1


class Script(BaseModel, frozen=True):
    """All that a device needs to hold a visit by itself."""

    version: Literal[1] = 1
    device: str
    region: str
    steps: list[Step]
    prompts: Prompts
    ask_to_keep: bool = False
    """Whether to ask for a second consent, to keep the recordings for training."""


def plan_steps(models: Collection[ModelDescription], trials: int) -> list[Step]:
    """Enough of each task for every model that asks for it."""
    steps = []
    for task in get_args(Task):
        if needs := [model.min_seconds[task] for model in models if task in model.asks]:
            steps.append(
                Step(
                    task=task,
                    wanted_s=max(_WANTED_S[task], _MARGIN * max(needs)),
                    least_s=min(needs),
                    trials=1 if task == "speech" else trials,
                )
            )
    return steps
