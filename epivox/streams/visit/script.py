"""A script says which questions and tasks a visit asks, and in which words."""

from collections.abc import Collection
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel

from epivox.messages import ModelDescription, Task
from epivox.streams.visit.prompts import Prompts
from epivox.streams.visit.questions import QuestionName

PATIENCE_S = 15.0

_WANTED_S: dict[Task, float] = {"speech": 30, "sentence": 1.5, "vowel": 4, "cough": 0.4}
_MARGIN = 1.25  # a model counts speech its own way, and may find less than an attempt does


class Step(BaseModel, frozen=True):
    """A step asks for one task. Its seconds count speech, not the length of the recording."""

    task: Task
    wanted_s: float
    least_s: float
    """An attempt with less speech is of no use to any model."""
    trials: int = 1


class Script(BaseModel, frozen=True):
    """A script holds all that a device needs to run a visit without the gateway."""

    version: Literal[1, 2] = 2
    device: str
    region: str
    steps: list[Step]
    prompts: Prompts
    other_languages: list[Prompts] = []
    questions: list[QuestionName] = []
    answers_suffice: bool = True
    """If true, a model scores the answers about symptoms even without a recording."""
    ask_to_keep: bool = False
    """If true, the visit asks for a second consent, to keep the recordings for training."""
    patience_s: float = PATIENCE_S
    """A display asks whether the person is still there when a step has waited for this long."""

    @property
    def languages(self) -> list[Prompts]:
        return [self.prompts, *self.other_languages]

    def in_language(self, language: str) -> Self:
        """Return the script of a visit in this language or, if it is not offered, in the first."""
        prompts = next((one for one in self.languages if one.language == language), self.prompts)
        questions = self.questions if prompts.is_full else []
        update = {"prompts": prompts, "other_languages": [], "questions": questions}
        return self.model_copy(update=update)

    def as_version_1(self) -> dict[str, Any]:
        """Return what a kiosk of release 0.1.0 can read: the tasks, in the first language."""
        fields = self.model_dump(include={"device", "region", "steps", "ask_to_keep"})
        prompts = self.prompts.model_dump(include={"language", "spoken", "screen", "telephone"})
        return {"version": 1, **fields, "prompts": {"version": 1, **prompts}}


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
