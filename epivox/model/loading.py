"""This module loads a model's screener from its name or folder."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.model import Screener
from epivox.model.cascade import CascadeManifest, CascadeScreener
from epivox.model.densenet import DenseNetScreener
from epivox.model.folder import model_folder, read_model
from epivox.model.joint import JointManifest

T = TypeVar("T", bound=BaseModel)


def model_kind(folder: Path) -> object:
    """Return the kind that a folder's manifest states, or None if there is no readable one."""
    try:
        return json.loads((folder / "manifest.json").read_bytes())["kind"]
    except (OSError, ValueError, LookupError, TypeError):
        return None


def load_screener(name_or_folder: str, accelerator: str = "cpu") -> Screener:
    """Load a model of any kind. The accelerator, `cpu` or `cuda`, is where DenseNets run.

    The kinds that need SciPy are imported on demand, since it would slow the start of the rest.
    """
    folder = model_folder(name_or_folder)
    match model_kind(folder):
        case "svm":
            from epivox.model.svm.screener import SvmManifest, SvmScreener

            return SvmScreener(_manifest(SvmManifest, folder), folder)
        case "fusion":
            from epivox.model.fusion import FusionManifest, FusionScreener

            fusion = _manifest(FusionManifest, folder)
            return FusionScreener(fusion, _members(fusion, folder, accelerator))
        case "cascade":
            cascade = _manifest(CascadeManifest, folder)
            return CascadeScreener(cascade, _members(cascade, folder, accelerator))
    # A folder of no known kind is read as a DenseNet's, since that names what is wrong with it.
    return DenseNetScreener(read_model(name_or_folder), accelerator)


def load_screeners(models: Iterable[str], accelerator: str = "cpu") -> list[Screener]:
    """Load the models that are to run side by side, and refuse one that is given twice."""
    loaded = [load_screener(model, accelerator) for model in models]
    if len({(one.description.name, one.description.version) for one in loaded}) < len(loaded):
        raise InputError("the same model is given twice, and would count each screening twice")
    return loaded


def _members(manifest: JointManifest, folder: Path, accelerator: str) -> dict[str, Screener]:
    return {role: load_screener(str(folder / role), accelerator) for role in manifest.members}


def _manifest(form: type[T], folder: Path) -> T:
    try:
        return validate(form, json.loads((folder / "manifest.json").read_bytes()))
    except InputError as error:
        raise InputError(f"{folder / 'manifest.json'}: {error}") from None
