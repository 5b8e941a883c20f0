"""This module keeps a model's provenance: the record of whom and what it was trained on.

The record lies in a private file beside the model's folder, so that the folder can be passed on.
"""

import hashlib
import json
import secrets
import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BaseModel, StringConstraints

from epivox.audio.fingerprint import BYTES, find_same
from epivox.errors import InputError, validate
from epivox.files import whole_file
from epivox.messages import Symptom, write_symptoms
from epivox.model.folder import CHECKPOINTS, MANIFEST, read_version

FILE = "provenance.json"
"""Format 2 has this name inside the folder. Format 3 has the folder's name before it."""


class _Record(BaseModel, frozen=True):
    people: list[str]
    sounds: list[Annotated[str, StringConstraints(pattern=f"^[0-9a-f]{{{2 * BYTES}}}$")]]
    scores: list[float | None]
    """Each sound has a score from a model that was trained without its speaker."""


class Provenance(_Record, frozen=True):
    format: Literal[3] = 3
    version: str
    """The record is trusted only for this version of the model."""
    salt: str
    members: dict[str, "Provenance"] = {}
    """An ensemble has its members' records too, by role."""
    answers: dict[str, float] = {}
    """A symptoms model has its out-of-fold scores here, by a hash of the person and the answer."""

    def has_person(self, person: str) -> bool:
        return _salted_hash(self.salt, plain_hash(person)) in self._people

    def score_of_answer(self, person: str, symptoms: Sequence[Symptom]) -> float | None:
        return self.answers.get(_answer_hash(self.salt, person, symptoms))

    def find_sound(self, sound: bytes) -> int | None:
        return find_same(sound, self._sounds)

    @cached_property
    def _people(self) -> set[str]:
        return set(self.people)

    @cached_property
    def _sounds(self) -> bytes:
        return bytes.fromhex("".join(self.sounds))


class PlainProvenance(_Record, frozen=True):
    """This record has no salt yet. Release 0.1.0 wrote it into the model's folder."""

    format: Literal[2]

    def salted(self, version: str, members: Mapping[str, Provenance]) -> Provenance:
        salt = secrets.token_hex(16)
        return Provenance(
            version=version,
            salt=salt,
            people=sorted(_salted_hash(salt, one) for one in self.people),
            sounds=self.sounds,
            scores=self.scores,
            members=dict(members),
        )


R = TypeVar("R", bound=_Record)


def answers_provenance(
    version: str, answers: Sequence[tuple[str, Sequence[Symptom]]], scores: Sequence[float]
) -> Provenance:
    """Build the record of a model that was fitted on (person, symptoms) pairs, and on no sound."""
    salt = secrets.token_hex(16)
    hashes = (_answer_hash(salt, *answer) for answer in answers)
    return Provenance(
        version=version,
        salt=salt,
        people=sorted({_salted_hash(salt, plain_hash(person)) for person, _ in answers}),
        sounds=[],
        scores=[],
        answers={key: round(score, 5) for key, score in sorted(zip(hashes, scores, strict=True))},
    )


def provenance_path(folder: Path) -> Path:
    folder = folder.resolve()
    return folder.parent / f"{folder.name}.{FILE}"


def save_provenance(folder: Path, record: Provenance) -> None:
    """Write the record beside the folder, and delete the earlier records that lie inside it."""
    with whole_file(provenance_path(folder)) as file:
        file.write(record.model_dump_json().encode() + b"\n")
    (folder / FILE).unlink(missing_ok=True)
    for role in record.members:
        (folder / role / FILE).unlink(missing_ok=True)
        (folder / f"{role}.{FILE}").unlink(missing_ok=True)


def read_provenance(folder: Path) -> Provenance | None:
    """Return the record of the model in a folder, or None if its version has no readable one."""
    folder, version = folder.resolve(), read_version(folder)
    if (own := _read(provenance_path(folder), Provenance)) and own.version == version:
        return own
    ensemble = _read(provenance_path(folder.parent), Provenance)
    if ensemble and (own := ensemble.members.get(folder.name)) and own.version == version:
        return own
    if (plain := _read(folder / FILE, PlainProvenance)) is None:
        return None
    members = {
        path.parent.name: read_provenance(path.parent) for path in folder.glob(f"*/{MANIFEST}")
    }
    return plain.salted(version, {role: one for role, one in members.items() if one})


def copy_without_provenance(source: Path, out: Path) -> None:
    """Copy a model's folder, but no record that it holds and no unfinished training."""
    private = shutil.ignore_patterns(f"*{FILE}", CHECKPOINTS)
    shutil.copytree(source, out, ignore=private, copy_function=shutil.copyfile, dirs_exist_ok=True)


def provenance_notice(folder: Path) -> str:
    return (
        f"{provenance_path(folder)} records who was in training, so that `epivox evaluate` can"
        " refuse an overlap. Keep it beside the model's folder, and do not pass it on."
    )


def plain_hash(person: str) -> str:
    return hashlib.sha256(f"epivox person {person}".encode()).hexdigest()[:12]


def _salted_hash(salt: str, plain: str) -> str:
    """Hash the plain hash again, so that a record of format 2 can be salted without its ids."""
    return hashlib.sha256(f"{salt} {plain}".encode()).hexdigest()[:16]


def _answer_hash(salt: str, person: str, symptoms: Sequence[Symptom]) -> str:
    return _salted_hash(salt, f"{plain_hash(person)} {write_symptoms(symptoms)}")


def _read(path: Path, form: type[R]) -> R | None:
    try:
        return validate(form, json.loads(path.read_bytes()))
    except (FileNotFoundError, PermissionError):
        return None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
