"""A submitter is where a visit's screening goes, and where its answer comes from."""

from typing import Literal, NamedTuple, Protocol

from epivox.messages import NO_ANSWERS, Answers, Recording
from epivox.streams.visit.advice import Advice

Erasure = Literal["erased", "not_found", "elsewhere"]
"""This is how a withdrawal ended, and the prompt that says so."""


class Submitted(NamedTuple):
    referral_code: str
    confirmed: bool = True
    """If not, nobody knows whether the screening was saved. If it was not, that is reported."""


class Submitter(Protocol):
    """A submitter sends one screening to be scored, and fetches the answer.

    Its methods may raise `InputError` or `UnavailableError`.
    """

    referral_code: str
    """The screening will have this code. It is known before anything is sent."""

    async def submit(
        self,
        recordings: list[Recording],
        training_consent: bool,
        answers: Answers = NO_ANSWERS,
        language: str | None = None,
    ) -> Submitted:
        """Submit the screening, and return once it is durable. After an error, nothing is kept."""

    async def advice(self) -> Advice | None:
        """Return what the person may be told, or None until the screening is scored."""

    async def withdraw(self, code: str) -> Erasure:
        """Erase the screening with this code, which need not be this submitter's own."""
