"""Format 1 had the Redis keys that begin with `epivox:`."""

from collections.abc import Iterator
from typing import Any

from epivox.store.changes import Count, Put
from epivox.store.migrations.format1 import Row
from epivox.store.redis import RedisStore, scan

# The earlier release reads the later format at its start, and stops. Where it still runs, it finds
# strings in place of its hashes. It takes that for an outage, so it waits and loses nothing.
_FREEZE = """#!lua
local meta = 'epivox:documents:meta'
if redis.call('HGET', meta, 'format') ~= '2' and redis.call('EXISTS', 'epivox:kinds') == 1 then
  redis.call('HSET', meta, 'format', '1')
  redis.call('COPY', meta, 'epivox:frozen:meta')
  for _, kind in ipairs(ARGV) do
    local name = 'epivox:documents:' .. kind
    if redis.call('EXISTS', name) == 1 then redis.call('RENAME', name, 'epivox:frozen:' .. kind) end
    redis.call('SET', name, 'upgraded')
  end
  redis.call('SET', 'epivox:dumping', 'upgraded')
end
redis.call('HSET', meta, 'format', '2')
"""
_KINDS = (
    *("attempts", "call", "call-used", "caller", "caller-key", "delivery", "device", "episodes"),
    *("exclusions", "heartbeat", "held", "lab", "marker", "model", "outline", "pass", "queue"),
    *("referral", "region", "rejection", "result", "rolled-up", "sending", "shadow", "standings"),
    *("token", "turn", "webhook", "withdrawal", "worker"),
)
_PAGE = 5000


class Format1Redis:
    def __init__(self, store: RedisStore) -> None:
        self._store = store

    def exists(self) -> bool:
        with self._store.connection() as client:
            return bool(client.exists("epivox:kinds"))

    def is_in_use(self) -> bool:
        return self._format() != b"2" and self.exists()

    def freeze(self) -> bool:
        with self._store.connection() as client:
            if self._format() != b"2":
                client.eval(_FREEZE, 0, *_KINDS)
            return bool(client.exists("epivox:frozen:meta"))

    def rows(self) -> Iterator[Row]:
        with self._store.connection() as client:
            for index in sorted({name for b in scan(client, "epivox:periods:*") for name in b}):
                yield from _counts(client, index.removeprefix("epivox:periods:"))
            for kind in "meta", *_KINDS:
                yield from _documents(client, kind)

    def delete(self) -> None:
        with self._store.connection() as client:
            for part in "counts", "periods", "expiry":
                for names in filter(None, scan(client, f"epivox:{part}:*")):
                    client.unlink(*names)
            client.unlink("epivox:kinds", *(f"epivox:frozen:{kind}" for kind in ("meta", *_KINDS)))

    def _format(self) -> object:
        with self._store.connection() as client:
            return client.hget("epivox:documents:meta", "format")


def _counts(client: Any, series: str) -> Iterator[Count]:
    periods = [period.decode() for period in client.zrange(f"epivox:periods:{series}", 0, -1)]
    pipeline = client.pipeline(transaction=False)
    for period in periods:
        pipeline.hgetall(f"epivox:counts:{series}/{period}")
    for period, rows in zip(periods, pipeline.execute(), strict=True):
        for key, numbers in sorted(rows.items()):
            yield Count.parse(series, period, key.decode(), numbers.decode())


def _documents(client: Any, kind: str) -> Iterator[Put]:
    index = f"epivox:expiry:{kind}"
    for start in range(0, client.zcard(index), _PAGE):
        ends = dict(client.zrange(index, start, start + _PAGE - 1, withscores=True))
        texts = client.hmget(f"epivox:frozen:{kind}", list(ends)) if ends else []
        for (key, expires), text in zip(ends.items(), texts, strict=True):
            if text is not None:
                yield Put(kind, key.decode(), text.decode(), expires)
