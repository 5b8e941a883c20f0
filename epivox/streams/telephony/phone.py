"""On a telephone, the person hears the prompts and answers on the keypad."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Container, Mapping, Sequence

from epivox.streams.visit.keypad import CODE_LENGTH, SPELLING
from epivox.streams.visit.line import (
    ACCEPT_OFFER,
    SKIP,
    Ending,
    Line,
    PersonLeftError,
    WantsToWithdrawError,
)
from epivox.streams.visit.questions import NONE, Question

Sounds = Mapping[str, bytes]

ANSWER_S = 6.0
_ASKED_TIMES = 3
_DIGITS = frozenset("0123456789#")
_WITHDRAW = "9"
_FRAME_S = 0.02


class PhoneLine(Line):
    submits_on_leaving = True

    def __init__(self, rate_hz: int) -> None:
        super().__init__(rate_hz)
        self.play_rate_hz = rate_hz
        self.sounds: Sounds = {}
        self.choose_region: Callable[[str], Awaitable[bool]] | None = None
        """If set, the caller keys in a region after consent, and this says whether it is valid."""

    @abstractmethod
    async def play(self, pcm: bytes, until: Callable[[], bool]) -> None:
        """Play a sound until the caller has heard it all, or until `until()` is true."""

    async def choose_language(self, languages: Sequence[Sounds]) -> int:
        """Offer each language in its own words, and return the index of the one that is chosen.

        No key chooses the first. A language in format 1 cannot name itself, and is not announced.
        """
        keys = {str(number): sounds for number, sounds in enumerate(languages, 1)}
        for _ in range(2):
            for key, self.sounds in keys.items():
                if "this_language" in self.sounds:
                    await self._say(["this_language", f"press_{key}"], lambda: self._has_key(keys))
            if chosen := await self.key(keys, ANSWER_S):
                return int(chosen) - 1
        return 0

    async def ask_consent(self, prompts: Sequence[str]) -> bool:
        """Ask for consent. Keys that are pressed before the whole text was heard are ignored."""
        await self._say(["welcome", *prompts])
        self._keys.clear()
        menu, keys = ["consent_keys"], {"1", "2"}
        if "withdraw_keys" in self.sounds:
            menu, keys = [*menu, "withdraw_keys"], {*keys, _WITHDRAW}
        for _ in range(_ASKED_TIMES):
            if (key := await self._ask(menu, keys)) == _WITHDRAW:
                raise WantsToWithdrawError
            if key == "1":
                await self._ask_region()
            if key:
                return key == "1"
        return False

    async def ask_to_keep(self) -> bool:
        await self._say(["keep"])
        self._keys.clear()
        return await self._ask(["keep_keys"], frozenset("13")) == "3"

    async def ask(self, question: Question) -> list[str]:
        """Read out the options. Silence skips the question, or ends a list of several."""
        menu = ["several_keys"] if question.several else []
        for number, option in question.keys.items():
            menu += [option, f"press_{number}"]
        choices, chosen = {*question.keys, SKIP}, set[str]()
        self._keys.clear()
        # A hash that follows the last answer, by habit, must not skip this question.
        await self._say([question.prompt], lambda: self._has_key(question.keys))
        key = await self._ask([*menu, "skip_keys"], choices)
        while key and key != SKIP:
            if not question.several or (key == NONE and not chosen):
                return [key]
            chosen.add(key)
            menu = menu[menu.index(f"press_{key}") + 1 :] if f"press_{key}" in menu else menu
            key = await self._ask(menu, choices)  # the caller has yet to hear the later options
        return sorted(chosen)

    async def instruct(self, prompts: Sequence[str], may_skip: bool) -> bool:
        skip = {SKIP} if may_skip else set()
        await self._say(prompts)
        self._keys.clear()  # a hash that ended the last answer must not skip the recording
        if may_skip:
            await self._say(["skip_keys"], lambda: self._has_key(skip))
        await self._say(["after_beep", "beep"], lambda: self._has_key(skip))
        return not self._has_key(skip)

    async def ask_to_wait(self) -> None:
        await self._say(["wait"])

    async def conclude(self, ending: Ending) -> bool:
        """Tell the ending. Its offer comes before the code, which another try would replace."""
        offer = [f"{ending.offer}_keys"] if ending.offer else []
        spelled = [f"code_{letter}" for letter in (ending.code or "").lower().replace("-", "")]
        for _ in range(_ASKED_TIMES):
            self._keys.clear()
            await self._say(ending.prompts)
            if offer and await self._ask(offer, {ACCEPT_OFFER}):
                return True
            if not spelled:
                break
            offer = []
            await self._say(["referral", *spelled])
            if not await self._ask(["repeat"], frozenset("1")):
                break
        await self._say(["goodbye"])
        return False

    async def ask_for_code(self) -> str:
        """Take each letter as two keys, and say it back. A caller who stays silent has left."""
        letters, prompts, silences = "", ["withdraw_enter", "withdraw_how"], 0
        self._keys.clear()
        while len(letters) < CODE_LENGTH:
            first = await self._ask(prompts, _DIGITS)
            if first == SKIP:
                letters = letters[:-1]
                prompts = [f"code_{letters[-1].lower()}" if letters else "withdraw_enter"]
            elif first and (letter := SPELLING.get(f"{first}{await self.key(_DIGITS, ANSWER_S)}")):
                letters, prompts, silences = letters + letter, [f"code_{letter.lower()}"], 0
            elif (silences := silences + 1) < 2 * _ASKED_TIMES:
                prompts = ["withdraw_how"]
            else:
                await self._say(["goodbye"])
                raise PersonLeftError
        await self._say(prompts)
        return letters

    async def _ask_region(self) -> None:
        if self.choose_region is None:
            return
        for _ in range(_ASKED_TIMES):
            digits, key = "", await self._ask(["region"], _DIGITS)
            while key and key != "#" and len(digits) < 16:
                digits, key = digits + key, await self.key(_DIGITS, ANSWER_S)
            if not digits or await self.choose_region(digits):
                return

    async def _ask(self, prompts: Sequence[str], choices: Container[str]) -> str | None:
        await self._say(prompts, lambda: self._has_key(choices))
        return await self.key(choices, ANSWER_S)

    async def _say(self, prompts: Sequence[str], until: Callable[[], bool] = bool) -> None:
        for prompt in prompts:
            if not until():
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
