"""A model travels between workers as the files that scoring needs, without its provenance."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from epivox.errors import InputError
from epivox.model import Screener
from epivox.model.folder import MANIFEST, model_folder
from epivox.model.loading import load_screener


def read_files(name_or_folder: str) -> dict[str, bytes]:
    """Return the files of a model that loads, by their paths within its folder."""
    folder = model_folder(name_or_folder)
    paths = [folder / MANIFEST, *folder.glob("*.onnx"), *folder.glob("*.safetensors")]
    files = {path.name: path.read_bytes() for path in paths}
    for role in json.loads(files[MANIFEST]).get("members", ()):
        files |= {f"{role}/{name}": data for name, data in read_files(str(folder / role)).items()}
    return files


def load_from_files(files: Mapping[str, bytes], accelerator: str) -> Screener:
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for name, data in files.items():
            if not (path := (folder / name).resolve()).is_relative_to(folder):
                raise InputError(f"the model's file {name} lies outside its folder")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        return load_screener(str(folder), accelerator)
