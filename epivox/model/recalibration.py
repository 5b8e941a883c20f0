"""This module copies a model's folder under a new version that has a local validation."""

import shutil
from pathlib import Path

from epivox.errors import InputError
from epivox.messages import ModelDescription
from epivox.model.folder import CARD, ModelManifest, model_folder, read_manifest, write_folder


def write_recalibrated(name_or_folder: str, new: ModelDescription, out: Path) -> str:
    """Copy a model of any kind to `out`, described as `new`. Return the note added to its card."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty")
    source = model_folder(name_or_folder)
    manifest = read_manifest(source, ModelManifest)
    old = manifest.description
    local = ", ".join(f"{t.task} by {t.channel}" for t in new.validation if t not in old.validation)
    note = (
        f"Version {new.version} scores exactly as {old.version} does."
        f" Its validation of {local} comes from local laboratory results."
    )
    shutil.copytree(source, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    card = (out / CARD).read_text(encoding="utf-8") if (out / CARD).exists() else ""
    manifest = manifest.model_copy(update={"description": new})
    write_folder(out, manifest, f"{card}\n## Local calibration\n\n{note}\n")
    return note
