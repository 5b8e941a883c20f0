"""This module names and versions a trained model of any kind, and writes its manifest and card."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import ModelDescription
from epivox.model.loading import model_kind
from epivox.model.training.validation import Scored, count_by_bin, cut_points


class Naming(NamedTuple):
    name: str
    detects: str
    caveat: str
    notes: str = ""


def claim_folder(folder: Path, kind: str) -> None:
    """Fail before the work if the folder cannot be made, or holds another kind of model."""
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / "manifest.json").exists() and model_kind(folder) != kind:
        raise InputError(f"{folder} holds another kind of model: choose another --out")


def describe(
    naming: Naming, content: bytes, scored: Sequence[Scored], threshold: float, **fields: object
) -> ModelDescription:
    """Build a model's description, with its score bins and validation counts.

    `content` is whatever decides the scores. The version is a hash of it and of the bins.
    """
    edges = sorted({threshold, *cut_points(scored, 0.85)[1]})
    return validate(
        ModelDescription,
        {
            **naming._asdict(),
            "version": hashlib.sha256(content + repr([threshold, edges]).encode()).hexdigest()[:8],
            "threshold": threshold,
            "bin_edges": edges,
            "validation": count_by_bin(scored, edges),
            **fields,
        },
    )


def write_folder(folder: Path, manifest: BaseModel, card: str) -> None:
    (folder / "card.md").write_text(card, encoding="utf-8")
    text = manifest.model_dump_json(indent=2) + "\n"
    (folder / "manifest.json").write_text(text, encoding="utf-8")
