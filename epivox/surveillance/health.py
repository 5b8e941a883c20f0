"""Workers open no port, so they report to monitoring through the store."""

from bisect import bisect_left
from contextlib import suppress
from datetime import timedelta
from typing import Literal, NamedTuple, get_args

from epivox.errors import UnavailableError
from epivox.store import Change, Store
from epivox.store.records import Rejection, Stall

Cause = Literal["format", "task", "audio", "crash", "retention"]
LATENCY_EDGES_S = (0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600, 3600)
_LONGEST_S = 30 * 86_400  # a producer's clock may be centuries out
_GONE_AFTER = timedelta(seconds=35)
_STALL_LASTS = timedelta(seconds=15)


class Latencies(NamedTuple):
    by_bucket: list[int]
    """There is a bucket up to each of `LATENCY_EDGES_S`, and one beyond."""
    total_s: float


def change_to_count_latency(store: Store, seconds: float) -> Change:
    numbers = [0] * (len(LATENCY_EDGES_S) + 1)
    numbers[bisect_left(LATENCY_EDGES_S, seconds)] = 1
    milliseconds = round(1000 * min(max(seconds, 0), _LONGEST_S))
    return store.metrics.change_to_add("latency", "all", "", [*numbers, milliseconds])


def latencies(store: Store) -> Latencies:
    rows = store.metrics.read("latency")
    *buckets, total_ms = rows[0].numbers if rows else [0] * (len(LATENCY_EDGES_S) + 2)
    return Latencies(buckets, total_ms / 1000)


def change_to_reject(store: Store, name: str, cause: Cause, rejection: Rejection) -> Change:
    """Return a change that keeps and counts a rejection, once for each name."""
    kept = store.rejections.change_to_put(name, rejection) + store.rejections.absent(name)
    return kept + change_to_count_rejections(store, cause, 1)


def change_to_count_rejections(store: Store, cause: Cause, n: int) -> Change:
    return store.metrics.change_to_add("rejections", "all", cause, [n])


def rejections_by_cause(store: Store) -> dict[str, int]:
    counted = {row.key: row.numbers[0] for row in store.metrics.read("rejections")}
    return dict.fromkeys(get_args(Cause), 0) | counted


def live_workers(store: Store) -> set[str]:
    now = store.clock.now()
    return {name for name, one in store.workers.all().items() if now - one.at < _GONE_AFTER}


def report_stall(store: Store, name: str, error: UnavailableError) -> None:
    """Say why a worker waits, if the store can be told. The report lapses unless it is repeated."""
    with suppress(UnavailableError):
        store.stalls.put(name, Stall(at=store.clock.now(), fact=str(error), remedy=error.remedy))


def stalls(store: Store) -> list[Stall]:
    now = store.clock.now()
    return [one for one in store.stalls.all().values() if now - one.at < _STALL_LASTS]
