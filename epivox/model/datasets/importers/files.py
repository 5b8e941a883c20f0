"""This module yields the files of a download, whether or not its archives were unpacked."""

import io
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from epivox.errors import InputError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError)


class DownloadedFile(NamedTuple):
    path: PurePath
    """The path only identifies the file. An archive's names never decide where one is written."""
    read: Callable[[], bytes]
    """This works until the next file is asked for."""


def files_in(source: Path) -> Iterator[DownloadedFile]:
    """Yield loose files, and the members of zip files and of tar files, also when split.

    The parts of a split file are named like `NAME.tar.gz.aa`.
    """
    paths = sorted(p for p in source.rglob("*") if p.is_file()) if source.is_dir() else [source]
    visible = (path for path in paths if not path.name.startswith("._"))  # macOS leaves these
    for _, group in groupby(visible, lambda path: str(path).partition(".tar.gz")[0]):
        first, *rest = group
        try:
            if ".tar.gz" in first.name:
                yield from _tar_members([first, *rest])
            elif first.suffix == ".zip":
                with zipfile.ZipFile(first) as archive:
                    for name in archive.namelist():
                        yield DownloadedFile(PurePath(name), partial(archive.read, name))
            else:
                yield DownloadedFile(first, first.read_bytes)
        except DAMAGE as error:
            raise InputError(f"{first} is damaged, or a part of it is missing: {error}") from None


def read_named(source: Path, *names: str) -> list[bytes]:
    """Read every file with one of these names, in any letter case. There must be one."""
    found = [file.read() for file in files_in(source) if file.path.name.casefold() in names]
    if not found:
        raise InputError(f"{source} holds no {' or '.join(names)}: is it the whole download?")
    return found


def _tar_members(parts: Sequence[Path]) -> Iterator[DownloadedFile]:
    with tarfile.open(fileobj=io.BufferedReader(_Joined(parts)), mode="r|gz") as archive:
        for member in archive:
            if member.isfile() and (file := archive.extractfile(member)):
                yield DownloadedFile(PurePath(member.name), file.read)


class _Joined(io.RawIOBase):
    """This reads files one after another, as `cat` gives them."""

    def __init__(self, parts: Sequence[Path]) -> None:
        self._blocks = self._read(parts)
        self._block = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if count := self._block.readinto(buffer):
            return count
        self._block = io.BytesIO(next(self._blocks, b""))
        return self._block.readinto(buffer)

    @staticmethod
    def _read(parts: Sequence[Path]) -> Iterator[bytes]:
        for part in parts:
            with part.open("rb") as file:
                yield from iter(partial(file.read, 2**20), b"")
