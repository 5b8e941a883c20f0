"""A single machine keeps its store in one SQLite file."""

import sqlite3
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from epivox.errors import UnavailableError
from epivox.store.base import Store, StoredSeries
from epivox.store.changes import Block, Change, Count, Marker, Put, as_numbers, as_text

_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS document (
    kind TEXT, key TEXT, text TEXT NOT NULL, expires REAL NOT NULL, PRIMARY KEY (kind, key)
);
CREATE INDEX IF NOT EXISTS document_by_expiry ON document (expires);
CREATE TABLE IF NOT EXISTS marker (key BLOB PRIMARY KEY, expires_day INT NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS marker_by_expiry ON marker (expires_day);
CREATE TABLE IF NOT EXISTS count_row (
    series TEXT, period TEXT, key TEXT, numbers TEXT NOT NULL, PRIMARY KEY (series, period, key)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS delete_zeros AFTER UPDATE ON count_row
WHEN trim(new.numbers, '0,') = '' BEGIN
    DELETE FROM count_row WHERE series = new.series AND period = new.period AND key = new.key;
END;
CREATE TABLE IF NOT EXISTS count_block (
    series TEXT, period TEXT, data BLOB NOT NULL, PRIMARY KEY (series, period)
);
"""
_DOCUMENT = "SELECT text FROM document WHERE kind = ? AND key = ?"
_BLOCK = "SELECT data FROM count_block WHERE series = ? AND period = ?"
_MARKER = "SELECT 1 FROM marker WHERE key = ?"


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        super().__init__()
        path.touch(mode=0o600)
        self._path = path
        self._idle: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        self._writing = threading.Lock()  # threads that met in SQLite would sleep, not queue
        with self.connection() as db:
            db.executescript(_SCHEMA)

    def commit(self, change: Change) -> bool:
        markers = [(bytes.fromhex(key), day, new) for key, day, new in change.markers]
        with self._writing, self.connection() as db:
            db.execute("BEGIN IMMEDIATE")
            if (
                any(_value(db, _DOCUMENT, *one[:2]) != one.text for one in change.expects)
                or any(_value(db, _BLOCK, *one[:2]) != one.replaces for one in change.blocks)
                or any(must_be_new and _value(db, _MARKER, key) for key, _, must_be_new in markers)
            ):
                return False
            for put in change.puts:
                if put.text is None:
                    db.execute("DELETE FROM document WHERE kind = ? AND key = ?", put[:2])
                else:
                    db.execute("INSERT OR REPLACE INTO document VALUES (?, ?, ?, ?)", put)
            db.executemany(
                "INSERT INTO marker VALUES (?, ?)"
                " ON CONFLICT DO UPDATE SET expires_day = max(expires_day, excluded.expires_day)",
                (marker[:2] for marker in markers if marker[1]),
            )
            deleted = (marker[:1] for marker in markers if not marker[1])
            db.executemany("DELETE FROM marker WHERE key = ?", deleted)
            db.executemany(
                "INSERT INTO count_row VALUES (?, ?, ?, ?)"
                " ON CONFLICT DO UPDATE SET numbers = plus(numbers, excluded.numbers)",
                ((*one[:3], as_text(one.numbers)) for one in change.counts if any(one.numbers)),
            )
            blocks = (block[:3] for block in change.blocks)
            db.executemany("INSERT OR REPLACE INTO count_block VALUES (?, ?, ?)", blocks)
            return True

    def are_marked(self, keys: Sequence[str]) -> list[bool]:
        with self.connection() as db:
            return [bool(_value(db, _MARKER, bytes.fromhex(key))) for key in keys]

    def marked_keys(self, prefix: str) -> list[str]:
        span = [bytes.fromhex(prefix.ljust(32, digit)) for digit in "0f"]
        with self.connection() as db:
            found = db.execute("SELECT key FROM marker WHERE key BETWEEN ? AND ?", span)
            return [key.hex() for (key,) in found]

    def counts(
        self, series: Sequence[str], first: str, last: str, *, blocks: bool = True
    ) -> list[StoredSeries]:
        def select(columns: str, table: str, name: str) -> list[Any]:
            query = f"SELECT {columns} FROM {table} WHERE series = ? AND period BETWEEN ? AND ?"
            return db.execute(query, (name, first, last)).fetchall()

        with self.connection() as db:
            db.execute("BEGIN")
            return [
                StoredSeries(
                    select("period, key, numbers", "count_row", name),
                    dict(select("period, data", "count_block", name) if blocks else ()),
                )
                for name in series
            ]

    def drop_counts(self, series: Sequence[str], before: str) -> None:
        with self._writing, self.connection() as db:
            for table in "count_row", "count_block":
                query = f"DELETE FROM {table} WHERE series = ? AND period < ?"
                db.executemany(query, ((name, before) for name in series))

    def read(self, kind: str, keys: Sequence[str]) -> list[str | None]:
        with self.connection() as db:
            return [_value(db, _DOCUMENT, kind, key) for key in keys]

    def read_all(self, kind: str, limit: int | None, oldest_first: bool) -> dict[str, str]:
        order = "expires" if oldest_first else "expires DESC"
        with self.connection() as db:
            query = f"SELECT key, text FROM document WHERE kind = ? ORDER BY {order} LIMIT ?"
            return dict(db.execute(query, (kind, limit or -1)))

    def count(self, kind: str) -> int:
        with self.connection() as db:
            return int(_value(db, "SELECT count(*) FROM document WHERE kind = ?", kind))

    def dump(self) -> Generator[Change]:
        def batches(table: str, size: int) -> Iterator[list[Any]]:
            return iter(partial(db.execute(f"SELECT * FROM {table}").fetchmany, size), [])

        with self.connection() as db:
            db.execute("BEGIN")
            for rows in batches("count_block", 200):
                yield Change(blocks=[Block(*row) for row in rows])
            for rows in batches("count_row", 10_000):
                yield Change(counts=[Count.parse(*row) for row in rows])
            for rows in batches("marker", 10_000):
                yield Change(markers=[Marker(key.hex(), day) for key, day in rows])
            for rows in batches("document", 2000):
                yield Change(puts=list(map(Put._make, rows)))

    def expire(self, now: float) -> None:
        with self._writing, self.connection() as db:
            db.execute("DELETE FROM document WHERE expires <= ?", (now,))
            db.execute("DELETE FROM marker WHERE expires_day <= ?", (now // 86_400,))

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """Lend a connection for one transaction."""
        try:
            try:
                db = self._idle.get_nowait()
            except Empty:
                db = sqlite3.connect(self._path, timeout=10, check_same_thread=False)
                db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
                db.create_function("plus", 2, _plus, deterministic=True)
            with db:
                yield db
            self._idle.put(db)
        except sqlite3.DatabaseError as error:
            remedy = "free some space or, if the file is damaged, delete it and run epivox restore"
            raise UnavailableError(f"SQLite failed: {error}", remedy) from error


def _value(db: sqlite3.Connection, query: str, *parameters: object) -> Any:
    rows = db.execute(query, parameters).fetchall()
    return rows[0][0] if rows else None


def _plus(old: str, more: str) -> str:
    return as_text(a + b for a, b in zip(as_numbers(old), as_numbers(more), strict=True))
