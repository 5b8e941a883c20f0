"""These limits bound a gateway's load. They have no locks, so only its event loop may use them."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Message, Receive

from epivox.errors import BusyError

_ROOM_BYTES = 256 * 2**20
_UPLOADS_OF_A_DEVICE = 64


class TooFastError(BusyError):
    status = 429


class RateLimiter:
    """A rate limiter counts each device's writes in the present minute, and refuses the excess."""

    def __init__(self, per_minute: int) -> None:
        self._limit, self._ends = per_minute, 0.0
        self._writes: Counter[str] = Counter()

    def admit(self, device: str) -> None:
        if (now := time.monotonic()) >= self._ends:
            self._ends, self._writes = now + 60, Counter()
        self._writes[device] += 1
        if self._writes[device] > self._limit:
            error = TooFastError(f"a device may write {self._limit} times a minute")
            error.retry_after_s = math.ceil(self._ends - now)
            raise error


class Capacity:
    """A capacity lends out a limited number of things, such as lines, and refuses any more."""

    def __init__(self, size: int, refusal: str) -> None:
        self._free, self._refusal = size, refusal

    def check(self) -> None:
        if not self._free:
            raise BusyError(self._refusal)

    @contextmanager
    def reserve(self) -> Iterator[None]:
        self.check()
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


class UploadRoom:
    """Uploads share a limited memory. One device gets only a part of it, and few connections.

    An upload takes room as its bytes arrive, so a slow one holds little.
    """

    def __init__(self) -> None:
        self._uploads: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()

    @contextmanager
    def admit(self, device: str, declared_bytes: int, receive: Receive) -> Iterator[Receive]:
        """Let an upload begin, and lend it a `receive` that counts its bytes."""
        if self._uploads[device] >= _UPLOADS_OF_A_DEVICE:
            raise TooFastError(f"a device may have {_UPLOADS_OF_A_DEVICE} uploads under way")
        self._check(device, declared_bytes)
        taken = 0

        async def counting() -> Message:
            nonlocal taken
            message = await receive()
            self._check(device, size := len(message.get("body", b"")))
            self._bytes[device] += size
            taken += size
            return message

        self._uploads[device] += 1
        try:
            yield counting
        finally:
            self._uploads -= Counter({device: 1})
            self._bytes -= Counter({device: taken})

    def _check(self, device: str, size: int) -> None:
        if self._bytes[device] + size > _ROOM_BYTES // 2:
            raise TooFastError("this device has too much audio under way")
        if self._bytes.total() + size > _ROOM_BYTES:
            raise BusyError("too many uploads are under way")
