"""This module reads a microphone through a child process, and reopens it when it fails."""

import asyncio
import math
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgpack

from epivox.streams.kiosk import capture
from epivox.streams.visit.sound import level_dbfs

_OPENING_S = 15


class Microphone:
    """A microphone tracks its levels and keeps no sound. Set `listener` to get the samples."""

    def __init__(self, device: str | None) -> None:
        self._device = device or ""
        self._levels: deque[float] = deque(maxlen=200)
        self.facts: dict[str, Any] = {}
        self.problem: str | None = "starting"
        self.listener: Callable[[bytes], None] | None = None

    @property
    def rate_hz(self) -> int:
        return int(self.facts.get("rate_hz", 16000))

    @property
    def level_dbfs(self) -> float | None:
        """Return the level at this moment, or None while the microphone is not working."""
        return None if self.problem else self._levels[-1]

    @property
    def mean_dbfs(self) -> float | None:
        """Return the mean level of the last ten seconds, or None while it is not working."""
        if self.problem or not (levels := list(self._levels)):
            return None
        return round(10 * math.log10(sum(10 ** (one / 10) for one in levels) / len(levels)), 1)

    async def keep_open(self) -> None:
        while True:
            await self.listen()
            await asyncio.sleep(1)

    async def listen(self) -> None:
        """Capture until the sound stops or cannot be had, and leave the cause in `problem`."""
        command = sys.executable, "-P", "-m", capture.__name__, self._device
        child = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
        )
        assert child.stdout
        messages, cause = msgpack.Unpacker(), "the microphone gives no sound"
        try:
            with suppress(TimeoutError):
                while data := await asyncio.wait_for(
                    child.stdout.read(2**16), _OPENING_S if self.problem else capture.STALLED_S
                ):
                    messages.feed(data)
                    for message in messages:
                        if isinstance(message, bytes):
                            self._hear(message)
                        elif isinstance(message, dict):
                            self.facts = message
                        else:
                            cause = message
        finally:
            self.problem = cause
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()

    def _hear(self, pcm: bytes) -> None:
        self._levels.append(level_dbfs(pcm))
        self.problem = None
        if self.listener:
            self.listener(pcm)
