"""Format 1 had the SQLite tables `documents` and `counts`."""

import sqlite3
from collections.abc import Iterator

from epivox.store.changes import Count, Put
from epivox.store.migrations.format1 import Row
from epivox.store.sqlite import SqliteStore

# The earlier release finds this table, in which it can read the later format and write nothing.
_LOCK_OUT = (
    "CREATE TABLE documents (kind, key, text, expires, PRIMARY KEY (kind, key))",
    "INSERT INTO documents VALUES ('meta', 'format', '2', 9e999)",
    "CREATE TRIGGER upgraded BEFORE INSERT ON documents"
    " BEGIN SELECT RAISE(ABORT, 'a later epivox has upgraded the store'); END",
)
_KEYS = {"format1_counts": "series, period, key", "format1_documents": "kind, key"}


class Format1Sqlite:
    def __init__(self, store: SqliteStore) -> None:
        self._store = store

    def exists(self) -> bool:
        with self._store.connection() as db:
            return bool({"counts", "format1_documents"} & _names(db))

    def is_in_use(self) -> bool:
        with self._store.connection() as db:
            return {"documents", "upgraded"} & _names(db) == {"documents"}

    def freeze(self) -> bool:
        with self._store.connection() as db:
            if "upgraded" not in _names(db):
                db.execute("BEGIN IMMEDIATE")
                if "upgraded" not in (names := _names(db)):
                    for table in {"documents", "counts"} & names:
                        db.execute(f"ALTER TABLE {table} RENAME TO format1_{table}")
                    for statement in _LOCK_OUT:
                        db.execute(statement)
            return "format1_documents" in _names(db)

    def rows(self) -> Iterator[Row]:
        """Read a page at a time, since one long read would let the write-ahead log grow."""
        for table, key in _KEYS.items():
            after = [""] * len(key.split())
            query = f"SELECT * FROM {table} WHERE ({key}) > ({', '.join('?' * len(after))})"
            while rows := self._select(f"{query} ORDER BY {key} LIMIT 10000", after):
                after = list(rows[-1][: len(after)])
                if table == "format1_counts":
                    yield from (Count.parse(*row) for row in rows)
                else:
                    yield from map(Put._make, rows)

    def delete(self) -> None:
        """Delete a page at a time, since other processes cannot write meanwhile."""
        for table, key in _KEYS.items():
            while True:
                with self._store.connection() as db:
                    db.execute("BEGIN IMMEDIATE")
                    if table not in _names(db):
                        break
                    page = f"SELECT {key} FROM {table} LIMIT 50000"
                    if not db.execute(f"DELETE FROM {table} WHERE ({key}) IN ({page})").rowcount:
                        db.execute(f"DROP TABLE {table}")

    def _select(self, query: str, parameters: list[str]) -> list[tuple[str, str, str, str]]:
        with self._store.connection() as db:
            return db.execute(query, parameters).fetchall()


def _names(db: sqlite3.Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
