"""Queues carry screenings to the workers: a folder on one machine, or Kafka in a cluster."""

from typing import Protocol

from epivox.messages import Screening


class Queue(Protocol):
    """Carries screenings to the workers, at least once each."""

    def put(self, screening: Screening) -> None:
        """Add a screening, and block until it is durable.

        After `UnavailableError` it may still arrive. Workers count by key, so send it again.
        """

    def waiting(self) -> int:
        """Count the messages that no worker has finished.

        This blocks, and may raise `UnavailableError`.
        """
