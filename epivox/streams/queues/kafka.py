"""A cluster keeps its queue and its journal in two Kafka topics."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from epivox.messages import Screening
from epivox.streams.queues.topic import Topic


class Partition(NamedTuple):
    """Three offsets describe a partition.

    `first` is the oldest message left, `scored` is the first that no worker has committed, and
    `end` is where the next message will go. A committed offset may stem from an earlier life of the
    topic, so `scored` proves nothing.
    """

    first: int
    scored: int
    end: int

    @property
    def waiting(self) -> int:
        return self.end - max(self.first, self.scored)


class Progress(NamedTuple):
    topic_id: str
    partitions: dict[int, Partition]

    @property
    def waiting(self) -> int:
        return sum(part.waiting for part in self.partitions.values())


@dataclass(frozen=True)
class KafkaQueue:
    """This queue writes screenings to Kafka, and tells how far the workers have come.

    Each `put` waits for its own delivery, so the number of calling threads bounds the audio that is
    held in memory.
    """

    topic: Topic

    @property
    def group(self) -> str:
        return f"{self.topic.name}-workers"

    def put(self, screening: Screening) -> str:
        return self.put_message(screening.key.encode(), screening.pack())

    def put_message(self, key: bytes | None, message: bytes) -> str:
        return "{}:{}".format(*self.topic.send(key, message))

    def missing(self, places: Collection[str]) -> set[str]:
        spans = {str(n): span for n, span in self.topic.spans().offsets.items()} if places else {}
        parts = ((place, *place.partition(":")[::2]) for place in places)
        return {place for place, n, at in parts if n not in spans or int(at) not in spans[n]}

    def waiting(self) -> int:
        return self.progress().waiting

    def check(self) -> None:
        self.topic.check()

    def progress(self) -> Progress:
        with self.topic.brokers.client(KafkaAdminClient) as admin:
            found = admin.list_group_offsets(self.group)[self.group]
        committed = {
            p.partition: at.offset for p, at in found.items() if p.topic == self.topic.name
        }
        topic_id, spans = self.topic.spans()  # last, so that no valid commit lies past the end
        partitions = {}
        for number, span in spans.items():
            scored = committed.get(number, 0)
            partitions[number] = Partition(
                span.start, scored if scored <= span.stop else 0, span.stop
            )
        return Progress(topic_id, partitions)

    def assignments(self) -> dict[str, set[int] | None]:
        """Return each worker's partitions by its client id, or None while they are shared out."""
        with self.topic.brokers.client(KafkaAdminClient) as admin:
            group = admin.describe_groups([self.group])[self.group]
            if group["error"] and "GroupIdNotFound" not in group["error"]:
                raise KafkaError(group["error"])
        stable = group["group_state"] == "Stable"
        return {
            one["client_id"]: _assigned(one["member_assignment"]) if stable else None
            for one in group["members"]
        }

    def tick(self) -> None:
        """Write a message without a value to each partition. Workers skip it.

        Kafka removes deleted messages from disk a closed file at a time, and closes a file only
        on a write. Without this, a quiet partition would keep its last voices for ever.
        """
        for partition in self.topic.spans().offsets:
            self.topic.send(b"tick", None, partition)


@dataclass(frozen=True)
class KafkaJournal:
    """This journal is a topic with one partition."""

    topic: Topic

    def append(self, page: bytes) -> None:
        self.topic.send(None, page, 0)

    def read(self, start: int) -> Iterator[tuple[int, bytes]]:
        span = self.topic.spans().offsets[0]
        for one in self.topic.read({0: range(max(start, span.start), span.stop)}):
            yield one.offset, one.value or b""

    def delete_before(self, position: int) -> None:
        self.topic.delete_before({0: position})


def _assigned(assignment: dict[str, list[dict[str, list[int]]]] | None) -> set[int]:
    topics = assignment["assigned_partitions"] if assignment else []
    return {number for topic in topics for number in topic["partitions"]}
