"""This module creates Kafka's screenings topic, writes to it, and deletes what was scored."""

import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import NamedTuple
from urllib.parse import urlsplit

from kafka import KafkaAdminClient, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource, ConfigResourceType, OffsetSpec
from kafka.errors import KafkaError, TopicAlreadyExistsError

from epivox.errors import UnavailableError
from epivox.messages import MAX_MESSAGE_BYTES, Screening

MAX_BATCH_BYTES = MAX_MESSAGE_BYTES + 2**16
"""The producer, the topic and the consumer share this limit: a message plus Kafka's framing."""

RETENTION_MS = 30 * 86_400_000
"""This is only a backstop, since workers delete audio once it is scored."""

_TIMEOUT_MS = 10_000


@dataclass(frozen=True)
class Access:
    """These settings secure a connection to Kafka. A username and password imply TLS."""

    tls: SSLContext | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str | None = None


class Partition(NamedTuple):
    """Three offsets describe a partition.

    `first` is the oldest message left, `scored` is the first that no worker has committed, and
    `end` is where the next message will go.
    """

    first: int
    scored: int
    end: int


@dataclass(frozen=True)
class Topic:
    """This class administers one Kafka topic.

    Its methods block on the network, and raise `UnavailableError` when Kafka fails.
    """

    servers: list[str]
    name: str
    access: Access = field(default_factory=Access)

    @property
    def group(self) -> str:
        return f"{self.name}-workers"

    @property
    def client_options(self) -> dict[str, object]:
        access = self.access
        protocol = "SASL_SSL" if access.username else "SSL" if access.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": self.servers,
            "security_protocol": protocol,
            "ssl_context": access.tls,
            "sasl_mechanism": access.mechanism if access.username else None,
            "sasl_plain_username": access.username,
            "sasl_plain_password": access.password,
        }

    def create(self, partitions: int) -> None:
        """Create the topic. One that exists is left as it is."""
        with self._admin() as admin, suppress(TopicAlreadyExistsError):
            if self.name in admin.list_topics():
                return
            replicas = min(3, len(admin.describe_cluster()["brokers"]))
            configs = {
                "max.message.bytes": MAX_BATCH_BYTES,
                "min.insync.replicas": max(1, replicas - 1),
                "retention.ms": RETENTION_MS,
                "retention.bytes": -1,
                "message.timestamp.type": "LogAppendTime",  # a producer's clock may be years out
                "segment.ms": 600_000,  # with less, a few days' backlog opens too many files
            }
            if replicas < 3:
                configs["flush.messages"] = 1  # with too few copies, write through to the disk
            options = {
                "num_partitions": partitions,
                "replication_factor": replicas,
                "configs": {name: str(value) for name, value in configs.items()},
            }
            admin.create_topics({self.name: options}, wait_for_metadata=True)

    def configs(self) -> dict[str, str]:
        with self._admin() as admin:
            resource = ConfigResource(ConfigResourceType.TOPIC, self.name)
            found = admin.describe_configs([resource], config_filter="all")["topic"][self.name]
        return {name: config["value"] for name, config in found.items()}

    def partitions(self) -> dict[int, Partition]:
        with self._admin() as admin:
            [topic] = admin.describe_topics([self.name])
            parts = [TopicPartition(self.name, p["partition_index"]) for p in topic["partitions"]]
            if not parts:
                raise UnavailableError(f"Kafka has no topic {self.name}")
            # Offsets only grow, so reading them in this order keeps first <= scored <= end.
            first = admin.list_partition_offsets(dict.fromkeys(parts, OffsetSpec.EARLIEST))
            committed = admin.list_group_offsets(self.group)[self.group]
            end = admin.list_partition_offsets(dict.fromkeys(parts, OffsetSpec.LATEST))
        scored = {part: max(0, at.offset) for part, at in committed.items()}
        return {
            part.partition: Partition(first[part].offset, scored.get(part, 0), end[part].offset)
            for part in parts
        }

    def waiting(self) -> int:
        return sum(part.end - max(part.first, part.scored) for part in self.partitions().values())

    def delete_before(self, offsets: Mapping[int, int]) -> None:
        with self._admin() as admin:
            admin.delete_records({TopicPartition(self.name, n): at for n, at in offsets.items()})

    @contextmanager
    def _admin(self) -> Iterator[KafkaAdminClient]:
        try:
            admin = KafkaAdminClient(
                **self.client_options,
                bootstrap_timeout_ms=_TIMEOUT_MS,
                request_timeout_ms=_TIMEOUT_MS,
            )
        except KafkaError as error:
            raise UnavailableError(f"Kafka at {self.servers[0]}: {self._obstacle()}") from error
        with _reaching_kafka(), closing(admin):
            yield admin

    def _obstacle(self) -> str:
        """Find out why a connection failed.

        kafka-python reports the same timeout for a closed port, a bad certificate and a wrong
        password.
        """
        address = urlsplit(f"//{self.servers[0]}")
        try:
            with socket.create_connection((address.hostname, address.port or 9092), 3) as plain:
                if self.access.tls:
                    self.access.tls.wrap_socket(plain, server_hostname=address.hostname).close()
        except (OSError, ValueError) as error:
            return str(error)
        if self.access.username:
            return "it is not ready, or refuses this name, password or mechanism"
        return "it is not ready, or wants TLS or a password"


class KafkaQueue:
    """This queue writes screenings to Kafka.

    Each `put` waits for its own delivery, so the number of calling threads bounds the audio that is
    held in memory.
    """

    def __init__(self, topic: Topic) -> None:
        self._topic = topic
        with _reaching_kafka():
            self._producer = KafkaProducer(
                **topic.client_options,
                acks="all",
                allow_auto_create_topics=False,
                max_request_size=MAX_BATCH_BYTES,
                max_block_ms=_TIMEOUT_MS,
                request_timeout_ms=_TIMEOUT_MS // 2,
                delivery_timeout_ms=_TIMEOUT_MS,
                reconnect_backoff_max_ms=1000,
            )

    def put(self, screening: Screening) -> None:
        self._send(screening.key.encode(), screening.pack())

    def waiting(self) -> int:
        return self._topic.waiting()

    def tick(self) -> None:
        """Write a message without a value to each partition. Workers skip it.

        Kafka removes deleted messages from disk a closed file at a time, and closes a file only
        on a write. Without this, a quiet partition would keep its last voices for ever.
        """
        with _reaching_kafka():
            partitions = self._producer.partitions_for(self._topic.name)
        for partition in partitions:
            self._send(b"tick", None, partition)

    def _send(self, key: bytes, value: bytes | None, partition: int | None = None) -> None:
        with _reaching_kafka():
            sent = self._producer.send(self._topic.name, value, key, partition=partition)
            sent.get(timeout=_TIMEOUT_MS / 1000 + 1)


@contextmanager
def _reaching_kafka() -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise UnavailableError(f"Kafka failed: {error}") from error
