"""This package stores counts and small documents in SQLite or Redis. It holds no domain rules."""

from epivox.store.base import Store
from epivox.store.changes import Change

__all__ = ["Change", "Store"]
