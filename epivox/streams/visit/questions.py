"""Each question of a visit is described once here, for displays and telephones alike."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from epivox.messages import SYMPTOMS, AgeBand, Answers, Sex

QuestionName = Literal["age", "sex", "symptoms"]
NONE = "0"
"""This key answers that none of several options applies."""


class Question(NamedTuple):
    """A question has numbered options. The keys of its texts are made from their names."""

    name: QuestionName
    field: str
    """The answer goes into this field of `Answers`."""
    options: Sequence[str]
    several: bool = False
    """If true, the person chooses any number of the options."""

    @property
    def prompt(self) -> str:
        return f"ask_{self.name}"

    @property
    def keys(self) -> dict[str, str]:
        """Map each key that answers the question to the prompt that names its option."""
        options = {NONE: "none"} if self.several else {}
        options |= {str(number): option for number, option in enumerate(self.options, 1)}
        return {
            key: "_".join([self.name, *re.findall("[a-z0-9]+", option)])
            for key, option in options.items()
        }

    def answer(self, answers: Answers, keys: Sequence[str]) -> Answers:
        """Add the answer that these keys give. No key at all skips the question."""
        if not keys:
            return answers
        chosen = [self.options[int(key) - 1] for key in keys if key != NONE]
        return Answers(**answers.model_dump() | {self.field: chosen if self.several else chosen[0]})


QUESTIONS = {
    question.name: question
    for question in (
        Question("age", "age_band", get_args(AgeBand)),
        Question("sex", "sex", get_args(Sex)),
        Question("symptoms", "symptoms", SYMPTOMS, several=True),
    )
}
