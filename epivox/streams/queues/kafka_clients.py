"""This module connects to Kafka, and connects anew after any failure.

A client that has met a failure is never used again. It remembers leaders and their epochs, and so
would disbelieve a broker that was replaced, or restored from an earlier copy.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Any
from urllib.parse import urlsplit

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError

from epivox.errors import UnavailableError
from epivox.messages import MAX_MESSAGE_BYTES

MAX_BATCH_BYTES = MAX_MESSAGE_BYTES + 2**16
"""The producer, the topic and the consumer share this limit: a message plus Kafka's framing."""
TIMEOUT_S = 10
REMEDY = "start Kafka's brokers, or correct kafka, kafka_ca_file and kafka_password"

_OPTIONS: dict[type, dict[str, object]] = {
    KafkaAdminClient: {},
    KafkaProducer: {
        "acks": "all",
        "allow_auto_create_topics": False,
        # A restored broker hands out producers' ids again, and would drop messages as repeats.
        "enable_idempotence": False,
        "max_request_size": MAX_BATCH_BYTES,
        "max_block_ms": 1000 * TIMEOUT_S,
        "delivery_timeout_ms": 1000 * TIMEOUT_S,
    },
    KafkaConsumer: {
        "allow_auto_create_topics": False,
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "fetch_max_wait_ms": 10,
    },
}


@dataclass(frozen=True)
class Access:
    """These settings secure a connection to Kafka. A username and password imply TLS."""

    tls: SSLContext | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str | None = None


class Brokers:
    """This class lends clients, each to one thread at a time.

    Their failures become `UnavailableError`.
    """

    def __init__(self, servers: list[str], access: Access | None = None) -> None:
        self.servers, self.access = servers, access or Access()
        self.answering = servers[0]
        """This server took the latest connection."""
        self._idle: dict[type, list[Any]] = {KafkaAdminClient: [], KafkaProducer: []}

    @contextmanager
    def client(self, kind: type) -> Iterator[Any]:
        """Lend a client of one of kafka-python's classes.

        A consumer is always a new one, since another might hold what it fetched earlier.
        """
        idle = self._idle.get(kind, [])
        try:
            client = idle.pop()
        except IndexError:
            client = self._connect(kind)
        reusable = False
        try:
            yield client
            reusable = kind in self._idle
        except KafkaError as error:
            self.close()
            raise UnavailableError(f"Kafka failed: {error}", REMEDY) from error
        finally:
            (idle.append if reusable else _close)(client)

    def close(self) -> None:
        """Close the clients that are not in use."""
        for idle in self._idle.values():
            with suppress(IndexError):
                while True:
                    _close(idle.pop())

    def _connect(self, kind: type) -> Any:
        """Try one server at a time, since a client that is given all waits for a silent one."""
        timeout_s = max(3, TIMEOUT_S // len(self.servers))
        for server in dict.fromkeys([self.answering, *self.servers]):
            with suppress(KafkaError):
                client = kind(**self._options(server, timeout_s), **_OPTIONS[kind])
                self.answering = server
                return client
        raise UnavailableError(f"Kafka at {self.servers[0]}: {self._obstacle()}", REMEDY)

    def _options(self, server: str, timeout_s: int) -> dict[str, object]:
        access = self.access
        protocol = "SASL_SSL" if access.username else "SSL" if access.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": server,
            "security_protocol": protocol,
            "ssl_context": access.tls,
            "sasl_mechanism": access.mechanism if access.username else None,
            "sasl_plain_username": access.username,
            "sasl_plain_password": access.password,
            "bootstrap_timeout_ms": 1000 * timeout_s,
            "request_timeout_ms": 1000 * TIMEOUT_S // 2,
            "reconnect_backoff_max_ms": 1000,
        }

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


def _close(client: Any) -> None:
    """Close a client at once. A producer then sends nothing more."""
    with suppress(KafkaError):
        client.close(**{"timeout": 0} if isinstance(client, KafkaProducer) else {})
