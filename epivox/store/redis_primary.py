"""This module finds Redis's primary, also after a failover, and waits for its replicas."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

from epivox.errors import InputError, UnavailableError

_OPTIONS: dict[str, Any] = {
    "socket_timeout": 10,
    "socket_connect_timeout": 5,
    "retry": Retry(NoBackoff(), 1),  # replaces a connection that a restart closed
}
_SENTINEL_PORT, _SENTINEL_TIMEOUT_S = 26379, 2
_REPLICA_TIMEOUT_MS = 3000
# WAIT covers only its own connection's writes. One more write there follows all the earlier ones.
_WRITE = "#!lua flags=allow-oom\nreturn redis.call('SET', 'epivox2:barrier', '')"


class Primary:
    """With `sentinels`, the URL's host is the name under which they know the primary."""

    def __init__(
        self, url: str, sentinels: list[str] | None = None, sentinel_password: str | None = None
    ) -> None:
        self._sentinel: Any = None  # redis-py's own types mix its sync and async clients
        try:
            self._options = _OPTIONS | parse_url(url)  # type: ignore[no-untyped-call]
            if sentinels:
                self._name = urlsplit(url).netloc.rpartition("@")[2]  # `host` is in lower case
                self._named = self._through(sentinels, sentinel_password)
            else:
                self._named = self._at()
        except ValueError:
            raise InputError("the Redis URL must look like redis://:PASSWORD@HOST:6379") from None
        self._client = self._named

    @contextmanager
    def connection(self) -> Iterator[Any]:
        """Lend a client. Its failures become `UnavailableError`, each with its remedy."""
        client = self._client
        try:
            yield client
        except redis.ReadOnlyError as error:
            self._leave_replica()
            remedy = "promote it, point redis_url to the primary, or set redis_sentinels"
            raise UnavailableError("Redis is a read-only replica", remedy) from error
        except redis.OutOfMemoryError as error:
            raise UnavailableError("Redis is full", "raise its maxmemory") from error
        except redis.RedisError as error:
            if isinstance(error, redis.ConnectionError | redis.TimeoutError):
                self._client = self._named
            remedy = "start Redis, or correct redis_url: its host, password, and rediss:// for TLS"
            raise UnavailableError(f"Redis failed: {error}", remedy) from error

    def call(self, request: Callable[[Any], Any]) -> Any:
        """Make a request with a client. If a replica refuses it, make it to the primary."""
        with self.connection() as client:
            with suppress(redis.ReadOnlyError):
                return request(client)
            self._leave_replica()
            return request(self._client)

    def await_replicas(self) -> None:
        """Return once each replica that could be promoted has every write made so far."""
        with self.connection() as client:
            promotable = len(self._sentinel.discover_slaves(self._name)) if self._sentinel else 0
            state = client.info("replication")
            if state["role"] != "master":
                raise redis.ReadOnlyError
            if self._sentinel:  # this closes the connections to a primary that was replaced
                client.connection_pool.get_master_address()
            if wanted := max(promotable, state["connected_slaves"]):
                both = client.pipeline(transaction=False).eval(_WRITE, 0)
                _, copies = both.wait(wanted, _REPLICA_TIMEOUT_MS).execute()
                if copies < wanted:
                    fact = f"{wanted - copies} of Redis's {wanted} replicas lag behind"
                    raise UnavailableError(fact, "mend those replicas, or stop them")

    def _at(self, **address: Any) -> Any:
        return redis.Redis.from_pool(redis.ConnectionPool(**self._options | address))

    def _through(self, sentinels: list[str], password: str | None) -> Any:
        options = {k: v for k, v in self._options.items() if k not in ("host", "port")}
        options["ssl"] = options.pop("connection_class", None) is redis.SSLConnection
        own = {name: value for name, value in options.items() if name.startswith("ssl")}
        own |= {"password": password, "socket_timeout": _SENTINEL_TIMEOUT_S}
        parts = [urlsplit(f"//{address}") for address in sentinels]
        addresses = [(str(one.hostname), one.port or _SENTINEL_PORT) for one in parts]
        self._sentinel = Sentinel(addresses, sentinel_kwargs=own, **options)
        return self._sentinel.master_for(self._name)

    def _leave_replica(self) -> None:
        """Connect anew, since the URL may lead to the new primary. If not, the replica names it."""
        self._client = self._named
        self._named.connection_pool.disconnect(inuse_connections=False)
        with suppress(redis.RedisError):
            state = self._named.info("replication")
            if state["role"] != "master" and not self._sentinel:
                self._client = self._at(host=state["master_host"], port=state["master_port"])
