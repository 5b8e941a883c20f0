"""A visit on a display is a series of pages, which a terminal or a browser draws."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Literal

from pydantic import BaseModel

from epivox.streams.visit.line import CANCEL, Line, PersonLeftError
from epivox.streams.visit.script import Prompts

_WALKED_AWAY_S = 90


class DisplayPage(BaseModel, frozen=True):
    """A page holds what the display shows at one point of a visit."""

    event: Literal["consent", "instruction", "recording", "waiting", "answer"]
    text: list[str]
    keys: dict[str, str] = {}
    """This maps each key that can be pressed to its label."""
    code: str | None = None


class DisplayLine(Line):
    """This line shows the prompts as text, and takes the answers as key presses."""

    progress_s = 0.1

    def __init__(self, rate_hz: int, prompts: Prompts) -> None:
        super().__init__(rate_hz)
        self._spoken, self.labels = prompts.spoken, prompts.screen

    @abstractmethod
    async def show(self, page: DisplayPage) -> None: ...

    async def ask_consent(self) -> bool:
        keys = {"1": self.labels["agree"], "2": self.labels["decline"]}
        page = DisplayPage(event="consent", text=self._say("consent"), keys=keys)
        return await self._choose(page) == "1"

    async def ask_to_keep(self) -> bool:
        """Ask whether the audio may be kept for training.

        Yes is key 3, so a person who presses 1 throughout does not agree by accident.
        """
        keys = {"1": self.labels["keep_no"], "3": self.labels["keep_yes"]}
        return (
            await self._choose(DisplayPage(event="consent", text=self._say("keep"), keys=keys))
            == "3"
        )

    async def instruct(self, prompts: Sequence[str]) -> None:
        cancel = {CANCEL: self.labels["cancel"]}
        keys = {"1": self.labels["record"], **cancel}
        await self._choose(DisplayPage(event="instruction", text=self._say(*prompts), keys=keys))
        await self.show(DisplayPage(event="recording", text=self._say(prompts[-1]), keys=cancel))

    async def ask_to_wait(self) -> None:
        await self.show(DisplayPage(event="waiting", text=self._say("wait")))

    async def conclude(self, prompts: Sequence[str], code: str | None) -> None:
        keys = {"1": self.labels["finish"]}
        await self._choose(
            DisplayPage(event="answer", text=self._say(*prompts), keys=keys, code=code)
        )

    async def _choose(self, page: DisplayPage) -> str:
        self.check()
        self._keys.clear()  # a key pressed twice must not answer a page that nobody has seen
        await self.show(page)
        if key := await self.key(page.keys, _WALKED_AWAY_S):
            return key
        raise PersonLeftError

    def _say(self, *prompts: str) -> list[str]:
        return [self._spoken[prompt] for prompt in prompts]
