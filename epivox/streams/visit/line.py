"""The person's end of a visit."""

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
    """An adapter feeds in sound, keys and the hang-up. The visit calls the coroutines.

    Sound is kept only while `record` runs. Each coroutine may raise `PersonLeftError` and, until
    `commit`, `WithdrawnError`.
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
        """End the time for withdrawing. Return whether the recordings may be kept."""
        withdrawn, self._withdrawn, self._committed = self._withdrawn, False, True
        return not withdrawn

    @abstractmethod
    async def ask_consent(self) -> bool: ...

    @abstractmethod
    async def ask_to_keep(self) -> bool:
        """A second consent, for training. The visit goes on without it."""

    @abstractmethod
    async def instruct(self, prompts: Sequence[str]) -> None:
        """Return at the moment when the person should begin."""

    @abstractmethod
    async def ask_to_wait(self) -> None:
        """Say that the recording is over, and that an answer will follow."""

    @abstractmethod
    async def conclude(self, prompts: Sequence[str], code: str | None) -> None: ...

    async def show_progress(self, attempt: RecordingAttempt) -> None:  # noqa: B027
        """Called at the start of a take, and then about every `progress_s`."""

    async def record(self, step: Step) -> RecordingAttempt:
        """A hang-up ends the take, which is still returned."""
        attempt = self.attempt = RecordingAttempt(step, self.rate_hz)
        clock = asyncio.get_running_loop().time
        heard_s, heard_at = 0.0, clock()
        deadline = heard_at + 180  # for a line that drips samples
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
        """The next key that is one of the choices."""
        if not await self.wait(seconds, lambda: self._has_key(choices)):
            return None
        return self._keys.popleft()

    async def wait(self, seconds: float, until: Callable[[], bool] = bool) -> bool:
        """Return whether `until` came true in time."""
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
        if self._withdrawn:
            raise WithdrawnError
        if self._gone:
            raise PersonLeftError

    def _has_key(self, choices: Container[str]) -> bool:
        while self._keys and self._keys[0] not in choices:
            self._keys.popleft()
        return bool(self._keys)
