"""A line connects a visit to the person, by a display or by telephone."""

import asyncio
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Container, Sequence
from contextlib import suppress

from epivox.streams.visit.recording_attempt import MAX_SILENCE_S, RecordingAttempt
from epivox.streams.visit.script import Step

CANCEL = "*"


class PersonLeftError(Exception):
    """The person hung up or walked away. That is a normal ending."""


class WithdrawnError(Exception):
    """The person asked for their recordings to be erased."""


class Line(ABC):
    """A line plays prompts to the person, and takes their sound and key presses.

    An adapter calls `hear`, `press` and `hang_up`, and the visit calls the coroutines. Sound is
    kept only while `record` runs. Each coroutine may raise `PersonLeftError` and, until `commit` is
    called, `WithdrawnError`.
    """

    progress_s = 1.0

    def __init__(self, rate_hz: int) -> None:
        self.rate_hz = rate_hz
        self.attempt: RecordingAttempt | None = None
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

    @abstractmethod
    async def ask_consent(self) -> bool: ...

    @abstractmethod
    async def ask_to_keep(self) -> bool:
        """Ask whether the audio may be kept for training. The visit goes on either way."""

    @abstractmethod
    async def instruct(self, prompts: Sequence[str]) -> None:
        """Give the prompts, and return at the moment when the person should begin."""

    @abstractmethod
    async def ask_to_wait(self) -> None:
        """Say that the recording is over, and that an answer will follow."""

    @abstractmethod
    async def conclude(self, prompts: Sequence[str], code: str | None) -> None: ...

    async def show_progress(self, attempt: RecordingAttempt) -> None:  # noqa: B027
        """Report on an attempt. `record` calls this at its start and about every `progress_s`."""

    async def record(self, step: Step) -> RecordingAttempt:
        """Record one attempt at a step. A hang-up ends the attempt, which is still returned."""
        attempt = self.attempt = RecordingAttempt(step, self.rate_hz)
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
