"""These checks find what keeps screenings from being counted, for `doctor` and `/readyz`."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from epivox.errors import UnavailableError
from epivox.store import Store
from epivox.surveillance import health
from epivox.surveillance.access import require_open


class Obstacle(NamedTuple):
    fact: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.fact}; to mend it, {self.remedy}"


def obstacles(store: Store, check_queue: Callable[[], None] | None = None) -> list[Obstacle]:
    """Try the store and the queue, and add what the workers have reported."""
    found: list[Obstacle] = []
    try:
        require_open(store)
        store.try_writing()
        store.await_replicas()
        store.require_safe()
        found += reported_obstacles(store)
    except UnavailableError as error:
        found.append(Obstacle(str(error), error.remedy))
    try:
        if check_queue:
            check_queue()
    except UnavailableError as error:
        found.append(Obstacle(str(error), error.remedy))
    return list(dict.fromkeys(found))


def reported_obstacles(store: Store) -> Iterator[Obstacle]:
    """Yield the obstacles that a few reads of the store reveal."""
    if jumped := clock_obstacle(store):
        yield jumped
    if not health.live_workers(store):
        yield Obstacle("no worker is alive", "start epivox worker, or epivox serve")
    yield from dict.fromkeys(Obstacle(one.fact, one.remedy) for one in health.stalls(store))


def clock_obstacle(store: Store) -> Obstacle | None:
    if not store.clock.has_jumped():
        return None
    return Obstacle(
        f"the clock says {datetime.now(UTC):%Y-%m-%d}, but the store's last day was"
        f" {store.clock.now():%Y-%m-%d}, so new screenings are held",
        "correct the clock or, if it is right, run epivox clock --confirm",
    )
