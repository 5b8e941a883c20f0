"""This module records whom and what a model was trained on, without ids, paths or voices."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, StringConstraints

from epivox.audio.codec import stream_audio
from epivox.audio.fingerprint import BYTES, find_same, fingerprint
from epivox.errors import InputError, validate
from epivox.model.datasets.manifest import Example
from epivox.progress import parallel

FILE = "provenance.json"


class Provenance(BaseModel, frozen=True):
    format: Literal[2]
    people: list[str]
    sounds: list[Annotated[str, StringConstraints(pattern=f"^[0-9a-f]{{{2 * BYTES}}}$")]]
    scores: list[float | None]
    """Each sound has a score from a model that was trained without its speaker."""

    def has_person(self, person: str) -> bool:
        return _hash(person) in self._people

    def find_sound(self, sound: bytes) -> int | None:
        return find_same(sound, self._sounds)

    @cached_property
    def _people(self) -> set[str]:
        return set(self.people)

    @cached_property
    def _sounds(self) -> bytes:
        return bytes.fromhex("".join(self.sounds))


def fingerprints(examples: Sequence[Example]) -> list[bytes]:
    return list(
        parallel(lambda one: fingerprint(next(stream_audio(one.path))), examples, "Fingerprints")
    )


def speaker_groups(examples: Sequence[Example], sounds: Sequence[bytes]) -> list[str]:
    """Return the person to split by, for each example. People who share a sound count as one."""
    merged: dict[str, str] = {}

    def root(person: str) -> str:
        while person in merged:
            person = merged[person]
        return person

    joined = memoryview(b"".join(sounds))
    for index, (one, sound) in enumerate(zip(examples, sounds, strict=True)):
        twin = find_same(sound, joined[: index * BYTES])
        if twin is not None and (first := root(examples[twin].person)) != root(one.person):
            merged[root(one.person)] = first
    return [root(one.person) for one in examples]


def write_provenance(
    folder: Path,
    examples: Sequence[Example],
    scores: Sequence[float | None] | None = None,
    sounds: Sequence[bytes] | None = None,
) -> None:
    """Write the record of a model's training people and sounds into its folder.

    `scores` are out-of-fold, one for each example, and None where it was unusable. `sounds` are the
    examples' fingerprints, if they are at hand.
    """
    given = [None] * len(examples) if scores is None else scores
    rounded = [s if s is None else round(float(s), 5) for s in given]
    # Sorted by fingerprint, since a manifest's order often gives the labels away.
    rows = sorted(
        zip(sounds or fingerprints(examples), rounded, strict=True), key=lambda row: row[0]
    )
    provenance = Provenance(
        format=2,
        people=sorted({_hash(one.person) for one in examples}),
        sounds=[sound.hex() for sound, _ in rows],
        scores=[score for _, score in rows],
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / FILE).write_text(provenance.model_dump_json() + "\n", encoding="utf-8")


def read_provenance(folder: Path) -> Provenance | None:
    try:
        return validate(Provenance, json.loads((folder / FILE).read_bytes()))
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise InputError(f"{folder / FILE}: {error}") from None


def _hash(person: str) -> str:
    return hashlib.sha256(f"epivox person {person}".encode()).hexdigest()[:12]
