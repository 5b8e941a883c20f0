"""On a telephone, the person hears the prompts and answers on the keypad."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence

from epivox.streams.visit.line import Line

_ANSWER_S = 6
_ASKED_TIMES = 3
_DIGITS = frozenset("0123456789#")
_FRAME_S = 0.02


class PhoneLine(Line):
    def __init__(self, rate_hz: int) -> None:
        super().__init__(rate_hz)
        self.play_rate_hz = rate_hz
        self.sounds: Mapping[str, bytes] = {}
        self.choose_region: Callable[[str], Awaitable[bool]] | None = None
        """If set, the caller keys in a region after consent, and this says whether it is valid."""

    @abstractmethod
    async def play(self, pcm: bytes, until: Callable[[], bool]) -> None:
        """Play a sound until the caller has heard it all, or until `until()` is true."""

    async def ask_consent(self) -> bool:
        """Ask for consent. Keys that are pressed before the whole text was heard are ignored."""
        await self._say(["welcome", "consent"])
        self._keys.clear()
        for _ in range(_ASKED_TIMES):
            if key := await self._ask(["consent_keys"], frozenset("12")):
                if key == "1":
                    await self._ask_region()
                return key == "1"
        return False

    async def ask_to_keep(self) -> bool:
        await self._say(["keep"])
        self._keys.clear()
        return await self._ask(["keep_keys"], frozenset("13")) == "3"

    async def instruct(self, prompts: Sequence[str]) -> None:
        await self._say([*prompts, "after_beep", "beep"])

    async def ask_to_wait(self) -> None:
        await self._say(["wait"])

    async def conclude(self, prompts: Sequence[str], code: str | None) -> None:
        if code is None:
            return await self._say([*prompts, "goodbye"])
        spelled = [f"code_{letter}" for letter in code.lower().replace("-", "")]
        for _ in range(_ASKED_TIMES):
            self._keys.clear()
            await self._say([*prompts, "referral", *spelled])
            if not await self._ask(["repeat"], frozenset("1")):
                break
        return await self._say(["goodbye"])

    async def _ask_region(self) -> None:
        if self.choose_region is None:
            return
        for _ in range(_ASKED_TIMES):
            digits, key = "", await self._ask(["region"], _DIGITS)
            while key and key != "#" and len(digits) < 16:
                digits, key = digits + key, await self.key(_DIGITS, _ANSWER_S)
            if not digits or await self.choose_region(digits):
                return

    async def _ask(self, prompts: Sequence[str], choices: frozenset[str]) -> str | None:
        await self._say(prompts, lambda: self._has_key(choices))
        return await self.key(choices, _ANSWER_S)

    async def _say(self, prompts: Sequence[str], until: Callable[[], bool] = bool) -> None:
        for prompt in prompts:
            await self.play(self.sounds[prompt], until)


class PacedLine(PhoneLine):
    """This line sends sound in real time, to a far end that plays each frame as it arrives."""

    @abstractmethod
    async def send_frame(self, pcm: bytes) -> None: ...

    async def play(self, pcm: bytes, until: Callable[[], bool]) -> None:
        size, clock = 2 * round(self.play_rate_hz * _FRAME_S), asyncio.get_running_loop().time
        due = clock()
        for start in range(0, len(pcm), size):
            self.check()
            if until():
                return
            await self.send_frame(pcm[start : start + size].ljust(size, b"\0"))
            due += _FRAME_S
            await asyncio.sleep(due - clock())
