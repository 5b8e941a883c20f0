"""This module reads and writes the folder of a model of any kind: its manifest, files and card."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import ModelDescription

SHIPPED = Path(__file__).parent / "shipped"
MANIFEST = "manifest.json"
CARD = "card.md"
CHECKPOINTS = "checkpoints"


class ModelManifest(BaseModel, frozen=True, extra="allow"):
    """Every manifest has these fields. Each kind of model adds its own in a subclass."""

    format: Literal[1, 2] = 2
    kind: str
    description: ModelDescription


M = TypeVar("M", bound=ModelManifest)


def shipped_names() -> list[str]:
    return sorted(path.name for path in SHIPPED.glob("*/"))


def model_folder(name_or_folder: str) -> Path:
    return SHIPPED / name_or_folder if name_or_folder in shipped_names() else Path(name_or_folder)


def read_manifest(folder: Path, form: type[M]) -> M:
    text = read_file(folder, MANIFEST)
    try:
        return validate(form, json.loads(text))
    except ValueError as error:
        raise InputError(f"{folder / MANIFEST}: {error}") from None


def read_version(folder: Path) -> str:
    return read_manifest(folder, ModelManifest).description.version


def read_file(folder: Path, name: str, sha256: str | None = None) -> bytes:
    """Read one of a model's files, and check it against the manifest's digest if there is one."""
    try:
        content = (folder / name).read_bytes()
    except OSError as error:
        raise InputError(
            f"{folder} is not a shipped model ({', '.join(shipped_names())}) or a model folder:"
            f" {error.filename}: {error.strerror}"
        ) from None
    if sha256 is not None and digest(content) != sha256:
        raise InputError(f"{folder / name} is damaged, or belongs to another manifest")
    return content


def claim_folder(folder: Path, kind: str) -> None:
    """Fail early if the model or its provenance could not be written here."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(parent := folder.resolve().parent, os.W_OK):
        raise InputError(
            f"the provenance goes into {parent}, which is read-only: choose another --out"
        )
    if (folder / MANIFEST).exists() and read_manifest(folder, ModelManifest).kind != kind:
        raise InputError(f"{folder} holds another kind of model: choose another --out")


def write_folder(
    folder: Path, manifest: ModelManifest, card: str, files: Mapping[str, bytes] = {}
) -> None:
    """Write a model. The manifest comes last, so that half a model is never taken for one."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    (folder / CARD).write_text(card, encoding="utf-8")
    (folder / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
