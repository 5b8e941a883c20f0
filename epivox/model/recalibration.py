"""This module copies a model's folder under a new version that has a local validation."""

import json
import shutil
from pathlib import Path

from epivox.errors import InputError
from epivox.messages import ModelDescription
from epivox.model.folder import model_folder


def write_recalibrated(name_or_folder: str, new: ModelDescription, out: Path) -> str:
    """Copy a model of any kind to `out`, described as `new`. Return the note added to its card."""
    if out.exists() and any(out.iterdir()):
        raise InputError(f"{out} is not empty")
    source = model_folder(name_or_folder)
    manifest = json.loads((source / "manifest.json").read_bytes())
    old = ModelDescription.model_validate(manifest["description"])
    manifest["description"] = new.model_dump(mode="json")
    local = ", ".join(f"{t.task} by {t.channel}" for t in new.validation if t not in old.validation)
    note = (
        f"Version {new.version} scores exactly as {old.version} does."
        f" Its validation of {local} comes from local laboratory results."
    )
    shutil.copytree(source, out, copy_function=shutil.copyfile, dirs_exist_ok=True)
    (out / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n", encoding="utf-8")
    with (out / "card.md").open("a", encoding="utf-8") as card:
        card.write(f"\n## Local calibration\n\n{note}\n")
    return note
