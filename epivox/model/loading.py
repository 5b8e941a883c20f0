"""This module loads a model's screener from its name or folder."""

from collections.abc import Iterable
from pathlib import Path

from epivox.errors import InputError
from epivox.model import Screener
from epivox.model.densenet.manifest import read_densenet
from epivox.model.densenet.screener import DenseNetScreener
from epivox.model.ensemble.cascade import CascadeManifest, CascadeScreener
from epivox.model.ensemble.joint import JointManifest
from epivox.model.folder import MANIFEST, ModelManifest, model_folder, read_manifest
from epivox.model.symptoms.manifest import SymptomsManifest
from epivox.model.symptoms.screener import SymptomsScreener


def load_screener(name_or_folder: str, accelerator: str = "cpu") -> Screener:
    """Load a model of any kind. The accelerator, `cpu` or `cuda`, is where DenseNets run.

    The kinds that need SciPy are imported on demand, since it would slow the start of the rest.
    """
    folder = model_folder(name_or_folder)
    match kind := read_manifest(folder, ModelManifest).kind:
        case "densenet":
            return DenseNetScreener(read_densenet(folder), accelerator)
        case "svm":
            from epivox.model.svm.screener import SvmScreener

            return SvmScreener(folder)
        case "symptoms":
            return SymptomsScreener(read_manifest(folder, SymptomsManifest))
        case "fusion":
            from epivox.model.ensemble.fusion import FusionManifest, FusionScreener

            fusion = read_manifest(folder, FusionManifest)
            return FusionScreener(fusion, _members(fusion, folder, accelerator))
        case "cascade":
            cascade = read_manifest(folder, CascadeManifest)
            return CascadeScreener(cascade, _members(cascade, folder, accelerator))
    raise InputError(f"{folder / MANIFEST}: this epivox knows no model of the kind {kind}")


def load_screeners(models: Iterable[str], accelerator: str = "cpu") -> list[Screener]:
    """Load the models that are to run side by side, and refuse one that is given twice."""
    loaded = [load_screener(model, accelerator) for model in models]
    if len({(one.description.name, one.description.version) for one in loaded}) < len(loaded):
        raise InputError("the same model is given twice, and would count each screening twice")
    return loaded


def _members(manifest: JointManifest, folder: Path, accelerator: str) -> dict[str, Screener]:
    return {role: load_screener(str(folder / role), accelerator) for role in manifest.members}
