"""A visit on a display is a series of pages, which a terminal or a browser draws.

A display is shared, so each page waits only for a while. It then asks whether the person is still
there, and otherwise ends the visit without showing anything more.
"""

import time
from abc import abstractmethod
from collections.abc import Sequence
from string import ascii_letters, digits
from typing import Literal

from pydantic import BaseModel

from epivox.messages import Outcome
from epivox.streams.visit.advice import Statement
from epivox.streams.visit.keypad import CODE_LENGTH, SPELLING
from epivox.streams.visit.line import ACCEPT_OFFER, CANCEL, SKIP, Ending, Line, PersonLeftError
from epivox.streams.visit.questions import NONE, Question
from epivox.streams.visit.script import Script

SIGN_OF_LIFE = "+"
"""A display presses this key when the person touches, scrolls or listens to a page."""

# Each of these times is a multiple of the script's `patience_s`.
TIME_TO_READ = 4
TIME_TO_NOTE_THE_CODE = 2
TIME_TO_REPLY = 4 / 3

Event = Literal[
    "consent",
    "question",
    "instruction",
    "recording",
    "thanks",
    "waiting",
    "answer",
    "still_there",
    "withdraw",
]


class Paragraph(BaseModel, frozen=True):
    text: str
    outcome: Outcome | None = None


class DisplayPage(BaseModel, frozen=True):
    """A page holds what the display shows at one point of a visit."""

    event: Event
    paragraphs: list[Paragraph]
    prompts: list[str]
    """These are the keys of the texts to read aloud."""
    keys: dict[str, str] = {}
    """This maps each key that can be pressed to its label."""
    chosen: list[str] | None = None
    """On a page that takes several options, the person has chosen these keys so far."""
    position: tuple[int, int] | None = None
    code: str | None = None
    code_is_new: bool = False
    """The person saw another code earlier in this visit, which this one replaces."""


class DisplayLine(Line):
    """This line shows the prompts as text, and takes the answers as key presses."""

    progress_s = 0.1

    def __init__(self, rate_hz: int, script: Script) -> None:
        super().__init__(rate_hz)
        self.prompts, self.labels = script.prompts, script.prompts.labels
        self._patience_s = script.patience_s
        self._codes: list[str] = []
        self._seen_at = time.monotonic()

    @abstractmethod
    async def show(self, page: DisplayPage) -> None: ...

    async def show_surely(self, page: DisplayPage) -> None:
        """Return only once the page is on the display, or raise `PersonLeftError`."""
        await self.show(page)

    def press(self, key: str) -> None:
        self._seen_at = time.monotonic()
        super().press(key)

    async def ask_consent(self, prompts: Sequence[str]) -> bool:
        page = self._page("consent", prompts, {"1": "agree", "2": "decline"})
        return await self._choose(page, TIME_TO_READ) == "1"

    async def ask_to_keep(self) -> bool:
        """Ask whether the audio may be kept for training.

        Yes is key 3, so a person who presses 1 throughout does not agree by accident.
        """
        page = self._page("consent", ["keep"], {"1": "keep_no", "3": "keep_yes"})
        return await self._choose(page) == "3"

    async def ask(self, question: Question) -> list[str]:
        chosen: list[str] = []
        self._keys.clear()
        while True:
            keys = question.keys | {SKIP: "next" if chosen else "skip", CANCEL: "cancel"}
            update = {
                "prompts": [question.prompt, *question.keys.values()],
                "chosen": chosen if question.several else None,
            }
            page = self._page("question", [question.prompt], keys).model_copy(update=update)
            if (key := await self._await_key(page)) == SKIP:
                return chosen
            if key == NONE or not question.several:
                return [key]
            chosen = sorted({*chosen} ^ {key})

    async def instruct(self, prompts: Sequence[str], may_skip: bool) -> bool:
        keys = {"1": "record"} | ({SKIP: "skip"} if may_skip else {}) | {CANCEL: "cancel"}
        if await self._choose(self._page("instruction", prompts, keys)) == SKIP:
            return False
        await self.show(self._page("recording", prompts[-1:], {CANCEL: "cancel"}))
        return True

    async def hand_over(self, code: str) -> None:
        """Have the person show that they are still there, and then give them their code."""
        thanks = [self.prompts.nearest("thanks")]
        await self._choose(self._page("thanks", thanks, {"1": "send", CANCEL: "cancel"}))
        self._codes.append(code)
        await self.show_surely(self._with_code(self._page("waiting", ["wait"], {}), code))

    async def conclude(self, ending: Ending) -> bool:
        if time.monotonic() - self._seen_at > self._patience_s * TIME_TO_NOTE_THE_CODE:
            await self._require_presence()
        keys = {"1": "finish"} | ({ACCEPT_OFFER: ending.offer} if ending.offer else {})
        update = {
            "paragraphs": list(map(self._paragraph, ending.statements)),
            "prompts": ending.prompts,
        }
        page = self._with_code(self._page("answer", [], keys), ending.code)
        key = await self._choose(page.model_copy(update=update), TIME_TO_NOTE_THE_CODE)
        if key == ACCEPT_OFFER and ending.offer == "look_again":
            await self.show(self._with_code(self._page("waiting", ["wait"], {}), ending.code))
        return key == ACCEPT_OFFER

    async def ask_for_code(self) -> str:
        """Take each letter from a keyboard, or as two keys of a numeric keypad."""
        letters, pair = "", ""
        self._keys.clear()
        while len(letters) < CODE_LENGTH:
            keys = {SKIP: "undo", CANCEL: "back"}
            page = self._page("withdraw", ["withdraw_ask", "withdraw_how"], keys)
            page = page.model_copy(update={"code": letters + "_" * bool(pair)})
            key = await self._await_key(page, TIME_TO_NOTE_THE_CODE, digits + ascii_letters)
            if key == SKIP:
                letters, pair = letters if pair else letters[:-1], ""
            elif key.isalpha():
                letters, pair = letters + key.upper(), ""
            elif pair:
                letters, pair = letters + SPELLING.get(pair + key, ""), ""
            else:
                pair = key
        return letters

    async def _choose(self, page: DisplayPage, patience: float = 1) -> str:
        self._keys.clear()  # a key pressed twice must not answer a page that nobody has seen
        return await self._await_key(page, patience)

    async def _await_key(self, page: DisplayPage, patience: float = 1, also: str = "") -> str:
        """Show a page until one of its keys is pressed. Who asks for more time gets double."""
        seconds, choices = self._patience_s * patience, {*page.keys, *also, SIGN_OF_LIFE}
        if not self.prompts.is_full:  # it has no text with which to warn
            seconds += self._patience_s * TIME_TO_REPLY
        while True:
            self.check()
            await self.show(page)
            while (key := await self.key(choices, seconds)) == SIGN_OF_LIFE:
                pass
            if key:
                return key
            if not self.prompts.is_full:
                self.hang_up()
            await self._require_presence()
            seconds = 2 * self._patience_s * patience

    async def _require_presence(self) -> None:
        """Hide the page, and raise `PersonLeftError` unless the person asks for more time."""
        self.check()
        if not self.prompts.is_full:
            return
        self._keys.clear()
        page = self._page("still_there", ["still_there"], {"1": "still_here", "2": "start_afresh"})
        await self.show(page)
        if await self.key(page.keys, self._patience_s * TIME_TO_REPLY) != "1":
            self.hang_up()
            raise PersonLeftError
        self._keys.clear()

    def _page(self, event: Event, prompts: Sequence[str], keys: dict[str, str]) -> DisplayPage:
        return DisplayPage(
            event=event,
            paragraphs=[Paragraph(text=self.labels[prompt]) for prompt in prompts],
            prompts=list(prompts),
            keys={key: self.labels[label] for key, label in keys.items()},
            position=self.position if event in ("question", "instruction", "recording") else None,
        )

    def _with_code(self, page: DisplayPage, code: str | None) -> DisplayPage:
        is_new = code in self._codes[1:]
        return page.model_copy(update={"code": code, "code_is_new": is_new})

    def _paragraph(self, statement: Statement) -> Paragraph:
        text = " ".join(self.labels[prompt] for prompt in statement.prompts)
        return Paragraph(text=text, outcome=statement.outcome)
