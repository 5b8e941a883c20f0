"""The prompts are the texts of a visit in one language, as a folder's `prompts.toml` holds them."""

import tomllib
import unicodedata
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import Language

ENGLISH = Path(__file__).parent / "english"
SPANISH = Path(__file__).parent / "spanish"

FORMAT_1 = {
    "spoken": "consent keep declined cancelled speech sentence vowel cough again short silent "
    "clipped noisy interrupted wait flagged not_flagged uncertain unusable received failed "
    "symptoms",
    "screen": "title begin agree decline keep_no keep_yes record cancel finish listening unlinked "
    "code withdraw withdraw_ask erase back erased bad_code not_found denied no_microphone "
    "insecure lost closed",
    "telephone": "welcome consent_keys keep_keys region after_beep referral repeat goodbye "
    + " ".join(f"code_{letter}" for letter in "abcdefghijklmnopqrstuvwxyz234567"),
}
"""These are the texts of format 1, by section. Format 2 has all that the shipped English has."""

_STAND_INS = {
    "thanks": "wait",
    "send": "finish",
    "nothing_kept": "cancelled",
    "not_a_voice": "noisy",
    "offline": "lost",
    "allow_microphone": "denied",
    "no_sound_output": "no_microphone",
    "erase_failed": "lost",
}
"""Where format 1 lacks a text that no visit can do without, the nearest that it has stands in."""


class Prompts(BaseModel, frozen=True, extra="forbid"):
    """The prompts are the texts of one language. A key is in only one of the three sections."""

    version: Literal[1, 2]
    language: str
    name: str = ""
    """This is the language's name in the language itself."""
    checked: bool = True
    """If false, nobody who speaks the language has checked the texts yet."""
    spoken: dict[str, str]
    screen: dict[str, str]
    telephone: dict[str, str] = {}
    """These texts are heard only by callers."""

    @property
    def is_full(self) -> bool:
        """Return whether it has the texts of the questions, and of all else that format 2 added."""
        return self.version == 2

    @property
    def own_name(self) -> str:
        return self.name or self.language

    @property
    def direction(self) -> Literal["ltr", "rtl"]:
        """Return the direction in which most letters of the consent text run."""
        kinds = [unicodedata.bidirectional(letter) for letter in self.spoken["consent"]]
        return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"

    @property
    def labels(self) -> dict[str, str]:
        """Return every text that a display may show."""
        texts = self.spoken | self.screen
        stand_ins = {key: texts.get(other, "") for key, other in _STAND_INS.items()}
        # Nothing in format 1 is near this one, and its `not_found` would promise an erasure.
        return stand_ins | {"elsewhere": english().spoken["elsewhere"]} | texts

    def nearest(self, key: str) -> str:
        """Return the key of a spoken text, or that of its stand-in in format 1."""
        return key if self.is_full else _STAND_INS.get(key, key)


class _Tagged(BaseModel):
    language: Language


def read_prompts(folder: Path) -> Prompts:
    """Read a folder's `prompts.toml`.

    A translation that lacks any text of its format is refused, so that a person never meets two
    languages.
    """
    path = folder / "prompts.toml"
    try:
        prompts = validate(Prompts, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        if prompts.is_full:
            validate(_Tagged, {"language": prompts.language})
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
    if prompts.is_full and not prompts.name:
        raise InputError(f"{path}: give the language's own name as name")
    if folder != ENGLISH:
        for section in "spoken", "screen":
            given = {key for key, text in getattr(prompts, section).items() if text.strip()}
            if lacking := sorted(keys_needed(prompts, section) - given):
                raise InputError(f"{path}: [{section}] lacks {', '.join(lacking)}")
    return prompts


@cache
def english() -> Prompts:
    return read_prompts(ENGLISH)


def keys_needed(prompts: Prompts, section: str) -> set[str]:
    return set(getattr(english(), section) if prompts.is_full else FORMAT_1[section].split())


def read_languages(own: Path | None, listed: Iterable[str]) -> dict[Path, Prompts]:
    """Read a site's languages by folder, in the order in which they are offered.

    Each that is listed is the code of a shipped language, or a folder. The site's `own` folder
    comes first, and takes the place of a listed one in the same language.
    """
    shipped = {"en": ENGLISH, "es": SPANISH}
    found = {own: read_prompts(own)} if own else {}
    for name in listed:
        folder = shipped.get(name, Path(name))
        if not folder.is_dir():
            raise InputError(f"the language {name} is neither en, es nor a folder of prompts")
        prompts = read_prompts(folder)
        if own and found[own].language == prompts.language:
            continue
        if any(other.language == prompts.language for other in found.values()):
            raise InputError(f"the language {prompts.language} is listed twice")
        found[folder] = prompts
    if len(found) > 9:
        raise InputError("a keypad has room for only 9 languages")
    return found or {ENGLISH: english()}
