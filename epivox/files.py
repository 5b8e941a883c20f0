"""This module writes files that survive a crash, and notices a disk that is filling up."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

_RESERVE_BYTES = 256 * 2**20


@contextmanager
def whole_file(path: Path) -> Iterator[BinaryIO]:
    """Write a private file, which appears whole or not at all. A crash may leave a `.partial`."""
    unfinished = path.with_name(f"{path.name}.partial")
    try:
        with open(unfinished, "wb", opener=partial(os.open, mode=0o600)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def is_nearly_full(folder: Path) -> bool:
    """Return whether the space left on a folder's disk should be kept for the store."""
    disk = shutil.disk_usage(folder)
    return disk.free < min(_RESERVE_BYTES, disk.total // 4)
