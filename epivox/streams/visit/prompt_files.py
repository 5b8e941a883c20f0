"""This module finds the recordings of a language's prompts, and checks that they fit its texts."""

import hashlib
import tomllib
from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.streams.visit.prompts import ENGLISH, Prompts, keys_needed

_SPEECH_OF_RELEASE_0_1 = {
    "3486037ab861575697f34c58a61249930d5b2cef2a0e7e7feed18e1e9bf931f1": "Talk about anything you "
    "like, such as the weather or your favourite meal, until we say thank you. It takes about a "
    "minute. Leave out names and private details."
}


class NotRecordedError(InputError):
    """A language has no recordings at all, which is right for one that only displays show."""


class _Transcripts(BaseModel):
    version: Literal[1]
    texts: dict[str, str]


def find_prompt_files(folder: Path, prompts: Prompts) -> dict[str, Path]:
    """Return the file of each spoken prompt, or raise `InputError` if one is lacking or wrong.

    A folder's `recordings.toml` says which text each file holds, and a shipped recording is known
    wherever it is copied. Format 1 kept no such record, so its unknown files are believed.
    """
    keys = keys_needed(prompts, "spoken") | keys_needed(prompts, "telephone")
    keys |= {"unconfirmed"} & prompts.spoken.keys()
    files = {path.stem: path for path in sorted(folder.iterdir()) if path.stem in keys}
    if not files:
        raise NotRecordedError(f"{folder} has no recordings")
    transcripts, texts = _transcripts(folder), prompts.spoken | prompts.telephone

    def fits(key: str) -> bool:
        shipped = _shipped_texts().get(_digest(files[key]))
        if key not in texts:  # format 1 could leave out [telephone]
            return not prompts.is_full and (not shipped or prompts.language.startswith("en"))
        said = shipped or transcripts.get(key)
        return said.split() == texts[key].split() if said else not prompts.is_full

    if wrong := [key for key in files if not fits(key)]:
        raise InputError(
            f"{folder}: the recordings of {_some(wrong)} do not match their texts; "
            "record them again, and put what they say into recordings.toml"
        )
    if lacking := sorted(keys - files.keys()):
        raise InputError(f"{folder} has no recording of {_some(lacking)}")
    return files


def _transcripts(folder: Path) -> dict[str, str]:
    path = folder / "recordings.toml"
    if not path.exists():
        return {}
    try:
        return validate(_Transcripts, tomllib.loads(path.read_text(encoding="utf-8-sig"))).texts
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


@cache
def _shipped_texts() -> dict[str, str]:
    """Return the text of each recording that epivox has shipped, by the hash of its file."""
    texts = _transcripts(ENGLISH)
    return _SPEECH_OF_RELEASE_0_1 | {_digest(ENGLISH / f"{key}.opus"): texts[key] for key in texts}


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def _some(keys: list[str]) -> str:
    return ", ".join(keys[:5]) + (f" and {len(keys) - 5} more" if len(keys) > 5 else "")
