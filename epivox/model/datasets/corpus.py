"""This module decodes training audio once and keeps it on disk, so memory does not limit it."""

import glob
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from epivox.audio import Pcm
from epivox.audio.codec import stream_audio
from epivox.errors import InputError

_NOT_AUDIO = (".txt", ".md", ".csv", ".json")


def map_audio(paths: Sequence[Path]) -> list[Pcm]:
    """Return each file's samples, mapped from a temporary file that ends with the process."""
    with tempfile.TemporaryFile() as file:
        ends = []
        for path in tqdm(paths, "Decoding", leave=False, delay=2):
            file.writelines(piece.data for piece in stream_audio(path))
            ends.append(file.tell() // 2)
        file.flush()
        return np.split(np.asarray(np.memmap(file, np.int16, "r")), ends[:-1])


def random_window(pcm: Pcm, length: int, rng: np.random.Generator) -> Pcm:
    """Return a random stretch of a recording, or all of a shorter one."""
    start = rng.integers(max(0, len(pcm) - length) + 1)
    return pcm[start : start + length]


def read_backgrounds(sources: Sequence[str]) -> list[list[Pcm]]:
    """Read a group of recordings for each folder or pattern."""
    groups = []
    for source in sources:
        pattern = f"{glob.escape(source)}/*" if Path(source).is_dir() else source
        paths = sorted(map(Path, glob.glob(pattern)))  # noqa: PTH207
        paths = [path for path in paths if path.is_file() and path.suffix not in _NOT_AUDIO]
        if not paths:
            raise InputError(f"{source} holds no recordings")
        groups.append(map_audio(paths))
    return groups
