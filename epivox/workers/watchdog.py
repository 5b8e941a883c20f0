"""A watchdog asks Kafka whether a worker is still doing its share.

Faust can lose its place in the group without a word. It also drops every message below the offset
that it has reached, which is wrong once the topic has been replaced or has gone back.
"""

import secrets
from collections import Counter

from epivox.streams.queues.kafka import KafkaQueue, Progress

_LOOKS = 6
"""A fault that may pass by itself must be seen this many times in a row."""


class Watchdog:
    """The worker sets `busy` and `read`, and another thread calls `find_fault` now and then."""

    def __init__(self, queue: KafkaQueue, start: Progress) -> None:
        self.client_id = f"epivox-{secrets.token_hex(6)}"
        self.busy = False
        self.read: dict[int, int] = {}
        """In each partition, the worker has read up to this offset."""
        self._queue, self._topic_id = queue, start.topic_id
        self._seen: Counter[tuple[str, int]] = Counter()

    def find_fault(self) -> str | None:
        """Return why the worker must start afresh, if it must. It raises while Kafka is down."""
        read = dict(self.read)
        topic_id, parts = self._queue.progress()
        if topic_id != self._topic_id:
            return "the topic was replaced"
        if any(part.end < read.get(number, 0) for number, part in parts.items()):
            return "the topic has gone back"
        doubts = self._doubts(Progress(topic_id, parts))
        # A busy worker may be waiting for the store, which a new start would not mend.
        self._seen = Counter({one: self._seen[one] + (not self.busy) for one in doubts})
        return self._lasting(_LOOKS)

    @property
    def suspicion(self) -> str | None:
        """This fault has lasted long enough to be reported, though it may still pass."""
        return self._lasting(_LOOKS // 2)

    def _lasting(self, looks: int) -> str | None:
        return next((fault for (fault, _), n in self._seen.items() if n >= looks), None)

    def _doubts(self, progress: Progress) -> list[tuple[str, int]]:
        """List what looks wrong, each with a number that changes when there is progress."""
        members = self._queue.assignments()
        if self.client_id not in members:
            return [("it has no place in the workers' group", 0)]
        if (mine := members[self.client_id]) is None:
            return []
        if progress.partitions.keys() - {n for some in members.values() for n in some or ()}:
            return [("the workers' group has left out some partitions", 0)]
        return [
            (f"it makes no progress in partition {number}", part.scored)
            for number, part in progress.partitions.items()
            if number in mine and part.waiting
        ]
