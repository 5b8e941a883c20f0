"""A DenseNet's folder holds this manifest, and a file for each part that it names."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from epivox.model.densenet.preprocess import Preprocessing, QualityRange
from epivox.model.folder import (
    SHIPPED,
    ModelManifest,
    digest,
    read_file,
    read_manifest,
    write_folder,
)

SEPARATOR = Path(__file__).parent / "separator.onnx"
ENCODER = SHIPPED / "hoarseness" / "encoder.onnx"
"""These are the shipped U-Net and speech encoder. A model that uses one keeps its own copy."""
_GRAPH, _HEADS = "graph.onnx", "heads.safetensors"


class DenseNetManifest(ModelManifest, frozen=True):
    kind: Literal["densenet"] = "densenet"
    preprocessing: Preprocessing
    validated: QualityRange
    graph_sha256: str = ""
    encoder_sha256: str | None = None
    heads_sha256: str | None = None


@dataclass(frozen=True)
class Weights:
    """These files decide a model's scores. Without `heads`, the graph ends in heads of its own."""

    graph: bytes
    separator: bytes | None = None
    encoder: bytes | None = None
    heads: bytes | None = None


@dataclass(frozen=True)
class DenseNetModel:
    manifest: DenseNetManifest
    weights: Weights


def read_densenet(folder: Path) -> DenseNetModel:
    def named(name: str, sha256: str | None) -> bytes | None:
        return read_file(folder, name, sha256) if sha256 else None

    manifest = read_manifest(folder, DenseNetManifest)
    weights = Weights(
        graph=read_file(folder, _GRAPH, manifest.graph_sha256),
        separator=read_file(folder, SEPARATOR.name) if manifest.preprocessing.separate else None,
        encoder=named(ENCODER.name, manifest.encoder_sha256),
        heads=named(_HEADS, manifest.heads_sha256),
    )
    return DenseNetModel(manifest, weights)


def write_densenet(folder: Path, model: DenseNetModel, card: str) -> None:
    """Write the model's folder, with each file's digest in its manifest."""
    weights = model.weights
    digests = {
        "graph_sha256": digest(weights.graph),
        "encoder_sha256": weights.encoder and digest(weights.encoder),
        "heads_sha256": weights.heads and digest(weights.heads),
    }
    parts = {
        _GRAPH: weights.graph,
        SEPARATOR.name: weights.separator,
        ENCODER.name: weights.encoder,
        _HEADS: weights.heads,
    }
    files = {name: content for name, content in parts.items() if content}
    write_folder(folder, model.manifest.model_copy(update=digests), card, files)
