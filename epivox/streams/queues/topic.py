"""This module creates a Kafka topic, writes to it, reads it, and deletes from it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import (
    KafkaTimeoutError,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)

from epivox.errors import UnavailableError, UnconfirmedError
from epivox.streams.queues.kafka_clients import MAX_BATCH_BYTES, REMEDY, TIMEOUT_S, Brokers

_RETENTION_OF_0_1 = str(30 * 86_400_000)


class Message(NamedTuple):
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None


class Spans(NamedTuple):
    topic_id: str
    """A topic that is deleted and created again gets a new id."""
    offsets: dict[int, range]
    """Each partition holds the messages with these offsets."""


@dataclass(frozen=True)
class Topic:
    """Its methods block on the network, and raise `UnavailableError` when Kafka fails."""

    brokers: Brokers
    name: str
    partitions: int = 1
    """The topic gets this many when it is created."""

    def create(self) -> None:
        """Create the topic unless it exists."""
        with self.brokers.client(KafkaAdminClient) as admin, suppress(TopicAlreadyExistsError):
            if self.name in admin.list_topics():
                return
            replicas = min(3, len(admin.describe_cluster()["brokers"]))
            configs = {
                "max.message.bytes": MAX_BATCH_BYTES,
                "min.insync.replicas": max(1, replicas - 1),
                "unclean.leader.election.enable": "false",
                "retention.ms": -1,  # else a jump of a broker's clock would delete everything
                "retention.bytes": -1,
                "message.timestamp.type": "LogAppendTime",  # a producer's clock may be years out
                "segment.ms": 600_000,  # with less, a few days' backlog opens too many files
            }
            if replicas < 3:
                configs["flush.messages"] = 1  # with too few copies, write through to the disk
            options = {
                "num_partitions": self.partitions,
                "replication_factor": replicas,
                "configs": {name: str(value) for name, value in configs.items()},
            }
            admin.create_topics({self.name: options}, wait_for_metadata=True)

    def upgrade(self) -> None:
        """Lift the time limit that release 0.1.0 set, if Kafka permits that."""
        with (
            self.brokers.client(KafkaAdminClient) as admin,
            suppress(TopicAuthorizationFailedError),
        ):
            if self._configs(admin).get("retention.ms") == _RETENTION_OF_0_1:
                lifted = ConfigResource(ConfigResourceType.TOPIC, self.name, {"retention.ms": "-1"})
                admin.alter_configs([lifted], incremental=True)

    def configs(self) -> dict[str, str]:
        with self.brokers.client(KafkaAdminClient) as admin:
            return self._configs(admin)

    def check(self) -> None:
        """Raise `UnavailableError` if a partition has too few replicas to take a write."""
        with self.brokers.client(KafkaAdminClient) as admin:
            parts = self._describe(admin)["partitions"]
            needed = int(self._configs(admin).get("min.insync.replicas", 1))
        if any(one["leader_id"] < 0 or len(one["isr_nodes"]) < needed for one in parts):
            fact = f"a partition of {self.name} has fewer than {needed} replicas in sync"
            raise UnavailableError(fact, "start the brokers that are down")

    def spans(self) -> Spans:
        with self.brokers.client(KafkaAdminClient) as admin:
            topic = self._describe(admin)
            parts = [TopicPartition(self.name, p["partition_index"]) for p in topic["partitions"]]
            first, end = (
                admin.list_partition_offsets(dict.fromkeys(parts, which))
                for which in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        offsets = {one.partition: range(first[one].offset, end[one].offset) for one in parts}
        return Spans(str(topic.get("topic_id")), offsets)

    def send(
        self, key: bytes | None, value: bytes | None, partition: int | None = None
    ) -> tuple[int, int]:
        """Return the message's partition and offset, once it is durable."""
        handed_over = False
        try:
            with self.brokers.client(KafkaProducer) as producer:
                sending = producer.send(self.name, value, key, partition=partition)
                handed_over = not sending.failed()
                sent = sending.get(timeout=TIMEOUT_S + 1)
        except UnavailableError as error:
            if handed_over:
                raise UnconfirmedError(str(error), REMEDY) from error
            raise
        return sent.partition, sent.offset

    def read(self, spans: Mapping[int, range]) -> Iterator[Message]:
        """Yield those messages within some partitions' spans that have not been deleted."""
        wanted = {TopicPartition(self.name, n): span for n, span in spans.items() if span}
        if not wanted:
            return
        with self.brokers.client(KafkaConsumer) as consumer:
            consumer.assign(list(wanted))
            for part, span in wanted.items():
                consumer.seek(part, span.start)
            deadline = time.monotonic() + TIMEOUT_S
            while wanted:
                if time.monotonic() > deadline:
                    raise KafkaTimeoutError(f"{self.name} cannot be read")
                for part, records in consumer.poll(100).items():
                    for one in records:
                        if one.offset in wanted[part]:
                            yield Message(part.partition, one.offset, one.key, one.value)
                    deadline = time.monotonic() + TIMEOUT_S
                for part in [
                    p for p in wanted if (consumer.position(p, 100) or 0) >= wanted[p].stop
                ]:
                    consumer.pause(part)
                    del wanted[part]

    def delete_before(self, offsets: Mapping[int, int]) -> None:
        with self.brokers.client(KafkaAdminClient) as admin:
            admin.delete_records({TopicPartition(self.name, n): at for n, at in offsets.items()})

    def _describe(self, admin: Any) -> dict[str, Any]:
        [topic] = admin.describe_topics([self.name])
        if not topic["partitions"]:
            remedy = "start a gateway or a worker, which creates it"
            raise UnavailableError(f"Kafka has no topic {self.name}", remedy)
        return dict(topic)

    def _configs(self, admin: Any) -> dict[str, str]:
        resource = ConfigResource(ConfigResourceType.TOPIC, self.name)
        found = admin.describe_configs([resource], config_filter="all")["topic"][self.name]
        return {name: config["value"] for name, config in found.items()}
