"""A cluster keeps its store in Redis. The scripts in `lua/` make each step atomic.

epivox2:documents:KIND       hash        key -> text
epivox2:expiry:KIND          sorted set  key, by expiry time
epivox2:kinds                set         KIND
epivox2:.KIND:KEY            string      a compressed document of a kind in `PER_SCREENING`
epivox2:marker:BUCKET        sorted set  a screening's key in 16 bytes, by its day of expiry
epivox2:rows:SERIES/PERIOD   hash        key -> numbers
epivox2:periods:SERIES       sorted set  each PERIOD that has rows, in text order
epivox2:blocks:SERIES        hash        period -> block
epivox2:sweep                hash        how far the hourly expiry has come
epivox2:dumping              string      set while a backup reads; counting waits for it
epivox2:barrier              string      written only to find out how far the replicas have come
"""

import secrets
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import msgpack
import redis

from epivox.errors import UnavailableError
from epivox.store.base import PER_SCREENING, Store, StoredSeries
from epivox.store.changes import Block, Change, Count, Marker, Put
from epivox.store.compression import compress, decompress
from epivox.store.redis_primary import Primary

_SCRIPTS = {
    # The first line makes a full Redis refuse the whole script, instead of stopping it halfway.
    "commit": ("#!lua", "markers.lua", "commit.lua"),
    "counts": ("#!lua flags=no-writes", "counts.lua"),
    "are_marked": ("#!lua flags=no-writes", "markers.lua", "are_marked.lua"),
    "find_markers": ("#!lua flags=no-writes", "markers.lua", "find_markers.lua"),
    "drop_counts": ("#!lua flags=allow-oom", "drop_counts.lua"),
    "expire": ("#!lua flags=allow-oom", "expire.lua"),
}
_RENEW = """
return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('EXPIRE', KEYS[1], ARGV[2])
"""
_DUMPING, _DUMPING_S = "epivox2:dumping", 30
_SAFE = {"appendonly": "yes", "appendfsync": "always", "maxmemory-policy": "noeviction"}
_NEARLY_FULL = 0.98


class RedisStore(Store):
    """This store needs Redis 7, with `appendfsync always` and `maxmemory-policy noeviction`."""

    def __init__(
        self,
        url: str,
        sentinels: list[str] | None = None,
        sentinel_password: str | None = None,
        *,
        may_forget: bool = False,
    ) -> None:
        super().__init__()
        self._primary, self._may_forget = Primary(url, sentinels, sentinel_password), may_forget
        self.connection = self._primary.connection
        with self.connection() as client:
            self._scripts = {name: client.register_script(_script(name)) for name in _SCRIPTS}

    def commit(self, change: Change) -> bool:
        # Two builds of zlib may compress a text differently, so the script expects what is there.
        expects = [one for one in change.expects if one.kind in PER_SCREENING]
        present = [_string_name(*one[:2]) for one in expects if one.text is not None]
        values = dict(zip(present, self._get(present), strict=True))
        string_expects = [(name := _string_name(*one[:2]), values.get(name)) for one in expects]
        if [_text(value) for _, value in string_expects] != [one.text for one in expects]:
            return False
        fields: dict[str, Sequence[Sequence[object]]] = {
            "expects": [one for one in change.expects if one.kind not in PER_SCREENING],
            "string_expects": string_expects,
            "puts": [
                (*one[:3], str(one.expires)) for one in change.puts if one.kind not in PER_SCREENING
            ],
            "string_puts": [
                (_string_name(kind, key), None if text is None else compress(text, expires))
                for kind, key, text, expires in change.puts
                if kind in PER_SCREENING
            ],
            "blocks": change.blocks,
            "markers": [(bytes.fromhex(one.key), *one[1:]) for one in change.markers],
        }
        for_lua = {
            name: [[False if value is None else value for value in row] for row in rows]
            for name, rows in fields.items()
        }
        return bool(self._run("commit", for_lua | {"counts": change.counts}))

    def are_marked(self, keys: Sequence[str]) -> list[bool]:
        return list(map(bool, self._run("are_marked", list(map(bytes.fromhex, keys)))))

    def marked_keys(self, prefix: str) -> list[str]:
        found = (key.hex() for key in self._run("find_markers", bytes.fromhex(prefix[:14])))
        return [key for key in found if key.startswith(prefix)]

    def counts(
        self, series: Sequence[str], first: str, last: str, *, blocks: bool = True
    ) -> list[StoredSeries]:
        found = []
        reply = self._run("counts", [list(series), first, last, blocks])
        for text, packed in msgpack.unpackb(reply, raw=True):
            lines = text.decode().split("\n")
            rows = list(zip(lines[::3], lines[1::3], lines[2::3], strict=False))
            periods = map(bytes.decode, packed[::2])
            found.append(StoredSeries(rows, dict(zip(periods, packed[1::2], strict=True))))
        return found

    def drop_counts(self, series: Sequence[str], before: str) -> None:
        self._run("drop_counts", [list(series), before])

    def read(self, kind: str, keys: Sequence[str]) -> list[str | None]:
        if kind in PER_SCREENING:
            return list(map(_text, self._get([_string_name(kind, key) for key in keys])))
        with self.connection() as client:
            texts = client.hmget(f"epivox2:documents:{kind}", keys) if keys else []
        return [None if text is None else text.decode() for text in texts]

    def read_all(self, kind: str, limit: int | None, oldest_first: bool) -> dict[str, str]:
        assert kind not in PER_SCREENING
        with self.connection() as client:
            index = f"epivox2:expiry:{kind}"
            keys = _decoded(client.zrange(index, 0, (limit or 0) - 1, desc=not oldest_first))
        pairs = zip(keys, self.read(kind, keys), strict=True)
        return {key: text for key, text in pairs if text is not None}

    def count(self, kind: str) -> int:
        assert kind not in PER_SCREENING
        with self.connection() as client:
            return int(client.hlen(f"epivox2:documents:{kind}"))

    def dump(self) -> Generator[Change]:
        """Yield the store while counting is held up, since a client cannot read a snapshot."""
        mine = secrets.token_hex(8)
        with self.connection() as client:
            if not client.set(_DUMPING, mine, nx=True, ex=_DUMPING_S):
                raise UnavailableError(f"another backup is running, or did within {_DUMPING_S} s")
            try:
                for part in self._dump_counts, self._dump_screenings, self._dump_documents:
                    for change in part(client):
                        if not client.eval(_RENEW, 1, _DUMPING, mine, _DUMPING_S):
                            raise UnavailableError("the backup stalled, and counting went on")
                        yield change
            finally:
                client.eval(_RENEW, 1, _DUMPING, mine, 0)

    def _dump_counts(self, client: Any) -> Iterator[Change]:
        names: set[str] = set()  # a scan may give a name twice, and rows would then add up
        for batch in scan(client, "epivox2:[pb]*"):
            names.update(name.split(":", 2)[2] for name in batch)
            yield Change()
        series = sorted(names)
        for start in range(0, len(series), 40):
            some = series[start : start + 40]
            found = dict(zip(some, self.counts(some, "", "~"), strict=True))
            yield Change(
                counts=[Count.parse(name, *row) for name, one in found.items() for row in one.rows],
                blocks=[Block(name, *b) for name, one in found.items() for b in one.blocks.items()],
            )

    def _dump_screenings(self, client: Any) -> Iterator[Change]:
        for names in scan(client, "epivox2:marker:*"):
            pipeline = client.pipeline(transaction=False)
            for name in names:
                pipeline.zrange(name, 0, -1, withscores=True)
            pairs = (pair for bucket in pipeline.execute() for pair in bucket)
            yield Change(markers=[Marker(key.hex(), int(day)) for key, day in pairs])
        for names in scan(client, "epivox2:.*"):
            places = (name.removeprefix("epivox2:.").partition(":")[::2] for name in names)
            found = zip(places, self._get(names), strict=True)
            yield Change([Put(*place, *decompress(value)) for place, value in found if value])

    def _dump_documents(self, client: Any) -> Iterator[Change]:
        for kind in _decoded(client.smembers("epivox2:kinds")):
            cursor = None
            while cursor != 0:  # it may give a document twice, which does no harm
                cursor, ends = client.zscan(f"epivox2:expiry:{kind}", cursor or 0, count=2000)
                keys = _decoded([key for key, _ in ends])
                found = zip(keys, self.read(kind, keys), ends, strict=True)
                yield Change([Put(kind, key, text, end) for key, text, (_, end) in found if text])

    def expire(self, now: float) -> None:
        memory = self.server_state()
        urgent = 0 < memory["maxmemory"] * _NEARLY_FULL < memory["used_memory"]
        while self._run("expire", [now, urgent]):
            urgent = False

    def await_replicas(self) -> None:
        self._primary.await_replicas()

    def require_safe(self) -> None:
        if not self._may_forget and (unsafe := self.unsafe_settings()):
            fact = "Redis can forget counted screenings"
            raise UnavailableError(fact, f"set {', '.join(unsafe)}")

    def unsafe_settings(self) -> list[str]:
        """Return the settings to change. Where a host hides CONFIG, `appendfsync` is unknown."""
        info = self.server_state()
        found = {
            "appendonly": "yes" if info["aof_enabled"] else "no",
            "maxmemory-policy": info["maxmemory_policy"],
        }
        with self.connection() as client, suppress(redis.ResponseError):
            found |= client.config_get("appendfsync")
        return [f"{name} {safe}" for name, safe in _SAFE.items() if found.get(name, safe) != safe]

    def server_state(self) -> dict[str, Any]:
        """Return Redis's own INFO."""
        with self.connection() as client:
            return dict(client.info())

    def _get(self, names: Sequence[str]) -> list[bytes | None]:
        with self.connection() as client:
            return list(client.mget(names)) if names else []

    def _run(self, script: str, argument: object) -> Any:
        packed = msgpack.packb(argument, use_bin_type=False)  # Redis's has no type for bytes
        return self._primary.call(
            lambda client: self._scripts[script](args=[packed], client=client)
        )


def scan(client: Any, pattern: str) -> Iterator[list[str]]:
    """Yield the names of matching keys, a batch at a time. A name may come twice."""
    cursor = None
    while cursor != 0:
        cursor, names = client.scan(cursor or 0, pattern, 2000)
        yield _decoded(names)


@cache
def _script(name: str) -> str:
    first_line, *files = _SCRIPTS[name]
    folder = Path(__file__).parent / "lua"
    return "\n".join([first_line, *((folder / file).read_text("utf-8") for file in files)])


def _string_name(kind: str, key: str) -> str:
    return f"epivox2:.{kind}:{key}"


def _text(value: bytes | None) -> str | None:
    return None if value is None else decompress(value)[0]


def _decoded(values: Sequence[bytes]) -> list[str]:
    return [value.decode() for value in values]
