"""A backup is one file, which fits either store. `docs/operations.md` gives its format."""

import gzip
import math
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Literal

import msgpack
import zstandard
from more_itertools import consume
from pydantic import BaseModel, Field, ValidationError

from epivox.errors import InputError
from epivox.files import whole_file
from epivox.progress import file_with_progress
from epivox.store import migrations
from epivox.store.base import ONLY, Store
from epivox.store.changes import Block, Change, Count, Marker, Put
from epivox.store.counts import UNSEEN_SERIES
from epivox.store.loading import load, unfinished_source
from epivox.store.migrations import format1
from epivox.store.records import Bookmark

BACKUP_VERSION = 2
_LEFT_OUT = {
    *("format", "loading", "bookmark", "clock"),  # these describe one store
    *("turn", "attempts", "worker", "stall", "queue", "running-pass", "pass-memory"),  # processes
    *("call", "call-used", "caller", "caller-key", "sign-in"),  # their deletion protects people
}
_DAMAGE = gzip.BadGzipFile, zlib.error, EOFError, ValidationError


class Header(BaseModel):
    format: Literal["epivox-backup"] = "epivox-backup"
    version: int = BACKUP_VERSION
    store_format: int = migrations.FORMAT
    id: str = Field(default_factory=lambda: secrets.token_hex(8))
    made: datetime = Field(default_factory=lambda: datetime.now(UTC))
    bookmark: Bookmark = Bookmark()
    skipped_s: float = 0


def write_backup(store: Store, path: Path) -> int:
    """Return the number of rows. The file appears only once it is whole, for its owner alone."""
    bookmark = store.bookmark.get(ONLY) or Bookmark()  # first, so that it claims no later event
    total, header = 0, Header(bookmark=bookmark, skipped_s=store.clock.skipped_s())
    with (
        whole_file(path) as file,
        file_with_progress(file, "write", "Writing") as raw,
        gzip.GzipFile("", "wb", 0, raw) as out,  # only for its checksum: each part is compressed
        closing(store.dump()) as dump,
    ):
        out.write(f"{header.model_dump_json()}\n".encode())
        for change in filter(None, map(_history, dump)):
            total += len(change)
            parts = msgpack.packb([change.puts, change.counts, change.blocks, change.markers])
            out.write(msgpack.packb(zstandard.compress(parts, 1)))
        out.write(msgpack.packb(total))
    return total


def restore_backup(store: Store, path: Path) -> Header:
    """Check the whole file, and then fill a store that has counted nothing. It can resume."""
    header = read_header(path)
    read = _rows_of_1 if header.version == 1 else _parts
    consume(_read(path, read, "Checking"))
    migrations.upgrade(store)
    if (source := unfinished_source(store)) is None:
        with closing(store.dump()) as dump:
            if any(change.counts or change.blocks for change in map(_history, dump)):
                raise InputError("the store has counts already: restore into a new one")
    elif source != header.id:
        raise InputError("the store is half restored from another backup: start with a new store")
    store.bookmark.delete(ONLY)  # without one, workers wait
    store.clock.restart(header.skipped_s)
    found = _read(path, read, "Restoring")
    load(store, header.id, format1.convert(found) if header.version == 1 else found)
    store.bookmark.put(ONLY, header.bookmark)
    return header


def read_header(path: Path) -> Header:
    try:
        with gzip.open(path) as file:
            header = Header.model_validate_json(file.readline(1000))
        if "format" not in header.model_fields_set:
            raise EOFError
    except _DAMAGE:
        raise InputError(f"{path} is not an epivox backup") from None
    if header.version > BACKUP_VERSION or header.store_format > migrations.FORMAT:
        raise InputError(f"a later epivox wrote {path}: upgrade this one")
    return header


def _history(change: Change) -> Change:
    """Leave out what is no part of the history."""
    return Change(
        puts=[put for put in change.puts if put.kind not in _LEFT_OUT],
        counts=[c for c in change.counts if not c.series.startswith(("metrics/", UNSEEN_SERIES))],
        blocks=change.blocks,
        markers=change.markers,
    )


def _read(path: Path, read: Callable[[BufferedIOBase], Iterator[Any]], title: str) -> Iterator[Any]:
    try:
        with (
            path.open("rb") as whole,
            file_with_progress(whole, "read", title, path.stat().st_size) as raw,
            gzip.GzipFile(mode="rb", fileobj=raw) as file,
        ):
            file.readline()
            yield from read(file)
    except (*_DAMAGE, ValueError, TypeError, msgpack.UnpackException, zstandard.ZstdError):
        raise InputError(f"{path} is damaged or cut off") from None


def _parts(file: BufferedIOBase) -> Iterator[Change]:
    rows, last = 0, None
    for last in msgpack.Unpacker(file, read_size=2**20, max_buffer_size=0):
        if isinstance(last, bytes):
            puts, counts, blocks, markers = msgpack.unpackb(zstandard.decompress(last))
            change = Change(
                puts=list(map(Put._make, puts)),
                counts=list(map(Count._make, counts)),
                blocks=list(map(Block._make, blocks)),
                markers=list(map(Marker._make, markers)),
            )
            rows += len(change)
            yield change
    if last != rows:
        raise EOFError


class _LineOf1(BaseModel, extra="forbid"):
    """A backup of version 1 had JSON lines. Only the last one has `rows`, which counts the rest."""

    counts: list[Count] = []
    documents: list[tuple[str, str, str, float | None]] = []
    rows: int | None = None


def _rows_of_1(file: BufferedIOBase) -> Iterator[format1.Row]:
    rows, stated = 0, None
    for line in map(_LineOf1.model_validate_json, file):
        rows, stated = rows + len(line.counts) + len(line.documents), line.rows
        yield from line.counts
        yield from (
            Put(kind, key, text, end or math.inf) for kind, key, text, end in line.documents
        )
    if rows != stated:
        raise EOFError
