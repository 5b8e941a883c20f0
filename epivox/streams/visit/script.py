"""A script says which tasks a visit asks for, and in which words."""

import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Literal, get_args

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import ModelDescription, Task

ENGLISH = Path(__file__).parent / "english"

_OPTIONAL = {"unconfirmed"}  # translations that were made for release 0.1.0 lack these
_WANTED_S: dict[Task, float] = {"speech": 30, "sentence": 1.5, "vowel": 4, "cough": 0.4}
_MARGIN = 1.25  # a model counts speech its own way, and may find less than an attempt does


class Prompts(BaseModel, frozen=True, extra="forbid"):
    """The prompts are the texts of one language, as a `prompts.toml` holds them."""

    version: Literal[1]
    language: str
    spoken: dict[str, str]
    screen: dict[str, str]
    telephone: dict[str, str] = {}
    """These texts are heard only by callers. They are used to synthesise the recordings."""


def read_prompts(folder: Path) -> Prompts:
    """Read a folder's `prompts.toml`.

    A translation that lacks any text is refused, so that a person never meets two languages.
    """
    path = folder / "prompts.toml"
    try:
        prompts = validate(Prompts, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    english = prompts if folder == ENGLISH else read_prompts(ENGLISH)
    for section in "spoken", "screen":
        given = {key for key, text in getattr(prompts, section).items() if text.strip()}
        if lacking := sorted(getattr(english, section).keys() - given - _OPTIONAL):
            raise InputError(f"{path}: [{section}] lacks {', '.join(lacking)}")
    return prompts


class Step(BaseModel, frozen=True):
    """A step asks for one task. Its seconds count speech, not the length of the recording."""

    task: Task
    wanted_s: float
    least_s: float
    """An attempt with less speech is of no use to any model."""
    trials: int = 1


class Script(BaseModel, frozen=True):
    """A script holds all that a device needs to run a visit without the gateway."""

    version: Literal[1] = 1
    device: str
    region: str
    steps: list[Step]
    prompts: Prompts
    ask_to_keep: bool = False
    """If true, the visit asks for a second consent, to keep the recordings for training."""


def plan_steps(models: Collection[ModelDescription], trials: int) -> list[Step]:
    """Plan a step for each task that a model asks for, long enough for every such model."""
    steps = []
    for task in get_args(Task):
        if asking := [model for model in models if task in model.asks]:
            needs = [model.min_seconds[task] for model in asking]
            enough = [model.enough_seconds.get(task, _WANTED_S[task]) for model in asking]
            steps.append(
                Step(
                    task=task,
                    wanted_s=max(*enough, _MARGIN * max(needs)),
                    least_s=min(needs),
                    trials=1 if task == "speech" else trials,
                )
            )
    return steps
