"""A line connects a visit to the person, by a display or by telephone."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from epivox.streams.visit.advice import Advice, Statement
from epivox.streams.visit.questions import Question
from epivox.streams.visit.recording_attempt import MAX_SILENCE_S, RecordingAttempt
from epivox.streams.visit.script import Step

CANCEL = "*"
SKIP = "#"
ACCEPT_OFFER = "2"


class PersonLeftError(Exception):
    """The person hung up or walked away. That is a normal ending."""


class WithdrawnError(Exception):
    """The person asked for their recordings to be erased."""


class WantsToWithdrawError(Exception):
    """The person came to have an earlier screening erased, and not to be screened."""


class Ending(NamedTuple):
    """An ending is what a person is told last, or before they take up its offer."""

    summary: str
    """This is one word for a program: an outcome of the recording, `received`, and so on."""
    statements: list[Statement]
    code: str | None = None
    offer: Literal["try_again", "look_again", "enter_again"] | None = None
    advice: Advice = Advice()

    @property
    def prompts(self) -> list[str]:
        return [prompt for statement in self.statements for prompt in statement.prompts]


class Line(ABC):
    """A line plays prompts to the person, and takes their sound and key presses.

    An adapter calls `hear`, `press` and `hang_up`, and the visit calls the coroutines. Sound is
    kept only while `record` runs. Each coroutine may raise `PersonLeftError` and, until `commit` is
    called, `WithdrawnError`.
    """

    progress_s = 1.0
    submits_on_leaving = False
    """If true, what a person has given counts even if they leave before the end."""

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self.attempt: RecordingAttempt | None = None
        self.position: tuple[int, int] | None = None
        """The visit sets this to the number of its present step, and the number of steps."""
        self._keys: deque[str] = deque(maxlen=32)
        self._gone = False
        self._withdrawn = False
        self._committed = False
        self._changed = asyncio.Event()

    def hear(self, pcm: bytes) -> None:
        if self.attempt:
            self.attempt.add(pcm)
            if self.attempt.finished:
                self._changed.set()

    def press(self, key: str) -> None:
        if key != CANCEL:
            self._keys.append(key)
        elif not self._committed:
            self._withdrawn = True
        self._changed.set()

    def hang_up(self) -> None:
        self._gone = True
        self._changed.set()

    def commit(self) -> bool:
        """End the period in which the person can cancel, and return False if they did."""
        withdrawn, self._withdrawn, self._committed = self._withdrawn, False, True
        return not withdrawn

    def reopen(self) -> None:
        """Let the person cancel again, because they are making another try."""
        self._committed = False

    @abstractmethod
    async def ask_consent(self, prompts: Sequence[str]) -> bool:
        """Give the prompts, and ask for consent. This may raise `WantsToWithdrawError`."""

    @abstractmethod
    async def ask_to_keep(self) -> bool:
        """Ask whether the audio may be kept for training. The visit goes on either way."""

    @abstractmethod
    async def ask(self, question: Question) -> list[str]:
        """Return the keys of the options that the person chose, or none if they skipped it."""

    @abstractmethod
    async def instruct(self, prompts: Sequence[str], may_skip: bool) -> bool:
        """Give the prompts, and return True when the person should begin, or False if they skip."""

    async def hand_over(self, code: str) -> None:  # noqa: B027
        """Do what must come before a screening may count, such as to show its code."""

    async def ask_to_wait(self) -> None:  # noqa: B027
        """Say, while the screening is submitted, that an answer will follow."""

    @abstractmethod
    async def conclude(self, ending: Ending) -> bool:
        """Tell the ending, and return whether the person takes up its offer."""

    @abstractmethod
    async def ask_for_code(self) -> str:
        """Return the twelve letters of a referral code, which the person keys in."""

    async def show_progress(self, attempt: RecordingAttempt) -> None:  # noqa: B027
        """Report on an attempt. `record` calls this at its start and about every `progress_s`."""

    async def record(self, step: Step, needs_voice: bool) -> RecordingAttempt:
        """Record one attempt at a step. A hang-up ends the attempt, which is still returned."""
        attempt = self.attempt = RecordingAttempt(step, self.rate_hz, needs_voice)
        clock = asyncio.get_running_loop().time
        heard_s, heard_at = 0.0, clock()
        deadline = heard_at + 180  # ends an attempt on a line that sends samples very slowly
        try:
            while not attempt.finished:
                await self.show_progress(attempt)
                await self.wait(self.progress_s, lambda: attempt.finished)
                if attempt.seconds > heard_s:
                    heard_s, heard_at = attempt.seconds, clock()
                if clock() > min(heard_at + MAX_SILENCE_S, deadline):
                    attempt.skip(1)  # some lines send nothing while the caller is silent
                    attempt.finished = True
        except PersonLeftError:
            pass
        finally:
            self.attempt = None
            self._keys.clear()
        return attempt

    async def key(self, choices: Container[str], seconds: float) -> str | None:
        """Wait for a key that is one of the choices, and return None if none comes in time."""
        if not await self.wait(seconds, lambda: self._has_key(choices)):
            return None
        return self._keys.popleft()

    async def wait(self, seconds: float, until: Callable[[], bool] = bool) -> bool:
        """Wait until `until()` is true, and return False if the time ran out first."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while True:
                    self.check()
                    if until():
                        return True
                    self._changed.clear()
                    await self._changed.wait()
        return False

    def check(self) -> None:
        """Raise an error if the person has cancelled or left."""
        if self._withdrawn:
            raise WithdrawnError
        if self._gone:
            raise PersonLeftError

    def _has_key(self, choices: Container[str]) -> bool:
        while self._keys and self._keys[0] not in choices:
            self._keys.popleft()
        return bool(self._keys)
