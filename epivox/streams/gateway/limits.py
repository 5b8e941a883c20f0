"""These limits bound a gateway's load. They have no locks, so only its event loop may use them."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from epivox.errors import BusyError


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
    """A capacity lends out a limited amount, such as lines or bytes, and refuses any more."""

    def __init__(self, size: int, refusal: str) -> None:
        self._free, self._refusal = size, refusal

    def check(self, amount: int = 1) -> None:
        if amount > self._free:
            raise BusyError(self._refusal)

    @contextmanager
    def reserve(self, amount: int = 1) -> Iterator[None]:
        self.check(amount)
        self._free -= amount
        try:
            yield
        finally:
            self._free += amount
