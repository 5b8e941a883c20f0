"""This module copies a model's folder under a new version that has a local validation."""

from pathlib import Path

from epivox.errors import InputError
from epivox.messages import ModelDescription
from epivox.model.folder import (
    CARD,
    ModelManifest,
    claim_folder,
    model_folder,
    read_manifest,
    write_folder,
)
from epivox.model.provenance import copy_without_provenance, read_provenance, save_provenance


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
    provenance = read_provenance(source)
    claim_folder(out, manifest.kind)
    copy_without_provenance(source, out)
    card = (out / CARD).read_text(encoding="utf-8") if (out / CARD).exists() else ""
    manifest = manifest.model_copy(update={"description": new})
    write_folder(out, manifest, f"{card}\n## Local calibration\n\n{note}\n")
    if provenance:
        save_provenance(out, provenance.model_copy(update={"version": new.version}))
    return note
