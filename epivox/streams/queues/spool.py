"""The spool is a durable queue in a folder, with one file for each message."""

import os
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from epivox.errors import InputError, UnavailableError, UnconfirmedError
from epivox.files import is_nearly_full, whole_file
from epivox.messages import Screening

_REMEDY = "free some space on the disk of the data folder"


class Spool:
    """A spool hands out its messages oldest first. Any number of threads may put and drain."""

    def __init__(self, folder: Path, *, beside_store: bool = False) -> None:
        """Open the folder, and create it if necessary.

        Set `beside_store` when the store is on the same disk. The spool then refuses messages
        before the disk is full, because a store that cannot write could never drain it.
        """
        folder.mkdir(mode=0o700, exist_ok=True)
        self._folder, self._beside_store = folder, beside_store
        self._lock = FileLock(folder / "lock")
        self._arrival = threading.Event()
        self._taken: dict[str, int] = {}

    def put(self, screening: Screening) -> str:
        self.check()
        path = self._folder / f"{time.time_ns():020}-{screening.key}.screening"
        try:
            with whole_file(path) as file:
                file.write(screening.pack())
        except OSError as error:
            failure = UnconfirmedError if path.exists() else UnavailableError
            raise failure(f"the spool failed: {error.strerror}", _REMEDY) from error
        self._arrival.set()
        return path.name

    def missing(self, places: Collection[str]) -> set[str]:
        return {name for name in places if not (self._folder / name).exists()}

    def check(self) -> None:
        if not os.access(self._folder, os.W_OK):
            raise UnavailableError("the spool cannot be written", "start epivox as its owner")
        if self._beside_store and is_nearly_full(self._folder):
            raise UnavailableError("the spool's disk is nearly full", _REMEDY)

    def claim(self) -> None:
        """Become the folder's only user, and remove what a crash left half written."""
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"another epivox is using {self._folder}") from None
        for path in self._folder.glob("*.partial"):
            path.unlink()

    def drain(self, handle: Callable[[bytes], object]) -> None:
        """Pass each message that no other thread has taken to `handle`, and then delete it."""
        self._arrival.clear()
        me = threading.get_ident()
        for name in sorted(self._names()):
            if self._taken.setdefault(name, me) == me:
                try:
                    if (path := self._folder / name).exists():
                        handle(path.read_bytes())
                        path.unlink()
                finally:
                    del self._taken[name]

    def waiting(self) -> int:
        return len(self._names())

    def size_bytes(self) -> int:
        total = 0
        for name in self._names():
            with suppress(FileNotFoundError):
                total += (self._folder / name).stat().st_size
        return total

    def wait(self, seconds: float) -> None:
        """Sleep until a message is put, or return at once if one came since `drain` last began."""
        self._arrival.wait(seconds)

    def _names(self) -> list[str]:
        return [path.name for path in self._folder.glob("*.screening")]
