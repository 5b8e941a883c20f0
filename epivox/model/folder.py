"""This module reads and writes a DenseNet's folder: a manifest, an ONNX graph and a card."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import ModelDescription
from epivox.model.preprocess import Preprocessing, QualityRange

SHIPPED = Path(__file__).parent / "shipped"
SEPARATOR = Path(__file__).parent / "separator.onnx"
"""This is the shipped U-Net. A model that uses one keeps its own copy."""


class Manifest(BaseModel, frozen=True):
    format: Literal[1]
    kind: Literal["densenet"]
    description: ModelDescription
    preprocessing: Preprocessing
    validated: QualityRange
    graph_sha256: str


@dataclass(frozen=True)
class Model:
    manifest: Manifest
    graph: bytes
    separator: bytes | None


def shipped_names() -> list[str]:
    return sorted(path.name for path in SHIPPED.glob("*/"))


def model_folder(name_or_folder: str) -> Path:
    return SHIPPED / name_or_folder if name_or_folder in shipped_names() else Path(name_or_folder)


def read_model(name_or_folder: str) -> Model:
    """Open a shipped DenseNet by its name, or any DenseNet by its folder."""
    folder = model_folder(name_or_folder)
    try:
        manifest = validate(Manifest, json.loads((folder / "manifest.json").read_bytes()))
        graph = (folder / "graph.onnx").read_bytes()
        separates = manifest.preprocessing.separate
        separator = (folder / SEPARATOR.name).read_bytes() if separates else None
    except OSError as error:
        raise InputError(
            f"{name_or_folder} is not a shipped model ({', '.join(shipped_names())}) or a model"
            f" folder: {error.filename}: {error.strerror}"
        ) from None
    except ValueError as error:
        raise InputError(f"{folder / 'manifest.json'}: {error}") from None
    if hashlib.sha256(graph).hexdigest() != manifest.graph_sha256:
        raise InputError(f"{folder / 'graph.onnx'} is damaged, or belongs to another manifest")
    return Model(manifest, graph, separator)


def write_model(folder: Path, model: Model, card: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "graph.onnx").write_bytes(model.graph)
    if model.separator:
        (folder / SEPARATOR.name).write_bytes(model.separator)
    (folder / "card.md").write_text(card, encoding="utf-8")
    manifest = model.manifest.model_dump_json(indent=2) + "\n"
    (folder / "manifest.json").write_text(manifest, encoding="utf-8")
