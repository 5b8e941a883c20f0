"""Queues carry screenings to the workers: a folder on one machine, or Kafka in a cluster.

Each kind of queue also has a place for the journal, which must lie outside the store.
"""

from collections.abc import Collection
from typing import Protocol

from epivox.messages import Screening


class Queue(Protocol):
    """Carries screenings to the workers, at least once each.

    Every method blocks, and may raise `UnavailableError`.
    """

    def put(self, screening: Screening) -> str:
        """Add a screening, and return its place in the queue once it is durable.

        After `UnconfirmedError` it may still arrive, and after any other error it will not.
        Workers count by key, so it is always safe to send again.
        """

    def missing(self, places: Collection[str]) -> set[str]:
        """Return those of the places that hold no message any more."""

    def waiting(self) -> int:
        """Count the messages that no worker has finished."""

    def check(self) -> None:
        """Raise `UnavailableError` if the queue could not take a screening now."""
