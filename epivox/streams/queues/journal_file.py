"""A single machine keeps its journal in a SQLite file of its own, beside the store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from epivox.errors import UnavailableError

_SCHEMA = """
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS page (position INTEGER PRIMARY KEY, data BLOB NOT NULL);
"""


class JournalFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def append(self, page: bytes) -> None:
        self._run("INSERT INTO page (data) VALUES (?)", page)

    def read(self, start: int) -> Iterator[tuple[int, bytes]]:
        query = "SELECT * FROM page WHERE position >= ? ORDER BY position LIMIT 100"
        while pages := self._run(query, start):
            yield from pages
            start = pages[-1][0] + 1

    def delete_before(self, position: int) -> None:
        self._run("DELETE FROM page WHERE position < ?", position)

    def _run(self, statement: str, parameter: object) -> list[Any]:
        try:
            self._path.touch(mode=0o600)
            with closing(sqlite3.connect(self._path, timeout=10)) as db, db:
                return db.executescript(_SCHEMA).execute(statement, [parameter]).fetchall()
        except (OSError, sqlite3.DatabaseError) as error:
            remedy = f"free some space or, if it is damaged, delete {self._path.name}"
            raise UnavailableError(f"the journal failed: {error}", remedy) from error
