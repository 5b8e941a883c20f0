"""One suite runs on both stores."""

import math
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epivox.errors import InputError
from epivox.messages import referral_code
from epivox.store import migrations
from epivox.store.base import ONLY
from epivox.store.changes import Block, Change, Count, Expect, Marker, Put
from epivox.store.compression import compress, decompress
from epivox.store.records import Attempts, Device, Grant
from epivox.store.redis import RedisStore
from epivox.surveillance.access import find_grant, issue_token, revoke_tokens
from epivox.surveillance.devices import register_device
from epivox.surveillance.results import find_by_referral_code, record
from tests.support.builders import outcomes_by_cell, result

DAY_S = 86_400
KEY = "ab" * 16


def test_racing_writers_count_each_key_once(store):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: record(store, f"{n // 8:032x}", result()), range(200)))
    assert outcomes_by_cell(store) == [{"flagged": 25}]


def test_the_first_result_stands(store):
    record(store, KEY, result("unusable"))
    record(store, KEY, result("flagged"))
    assert store.results.get(KEY) == result("unusable")
    assert outcomes_by_cell(store) == [{"unusable": 1}]


def test_counts_add_up_and_are_read_and_dropped_by_period(store):
    key = 'a "/"\té'
    counts = [Count(name, f"0{d}", key, [d, -(10**15)]) for d in range(4) for name in ("a", "ab")]
    blocks = [Block("a", f"0{d}", bytes([d, 255])) for d in range(4)]
    store.commit(Change(counts=counts + counts[:4], blocks=blocks))
    found, nothing = store.counts(["a", "none"], "01", "02")
    assert found.rows == [("01", key, f"2,{-2 * 10**15}"), ("02", key, f"2,{-(10**15)}")]
    assert (found.blocks, nothing) == ({"01": b"\1\xff", "02": b"\2\xff"}, ([], {}))
    store.drop_counts(["a"], before="03")
    left = store.counts(["a", "ab"], "", "~")
    assert [(len(one.rows), len(one.blocks)) for one in left] == [(1, 1), (4, 0)]


@pytest.mark.parametrize("kind", ["listed", "result"])
def test_a_change_is_made_whole_or_not_at_all(store, kind):
    writes = Change([Put(kind, "a", "new")], counts=[Count("s", "1", "", [1])])
    store.commit(Change([Put(kind, "a", "old")], markers=[Marker(KEY, 99_999)]))
    for obstacle in (
        Change(expects=[Expect(kind, "a", "other")]),
        Change(expects=[Expect(kind, "a", None)]),
        Change(expects=[Expect(kind, "b", "old")]),
        Change(blocks=[Block("s", "1", b"new", replaces=b"absent")]),
        Change(markers=[Marker(KEY, 99_999, must_be_new=True)]),
    ):
        assert not store.commit(writes + obstacle)
    assert (store.read(kind, ["a"]), store.counts(["s"], "0", "9")) == (["old"], [([], {})])
    assert store.commit(writes + Change(expects=[Expect(kind, "a", "old")]))
    assert store.read(kind, ["a", "b"]) == ["new", None]
    assert store.counts(["s"], "0", "9")[0].rows == [("1", "", "1")]


def test_racing_updates_lose_nothing(store):
    def add(name):
        def revise(old):
            return Attempts(ids=(old.ids if old else frozenset()) | {name}), Change()

        store.attempts.update("key", revise)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, map(str, range(40))))
    assert len(store.attempts.get("key").ids) == 40


def test_a_result_expires_before_its_marker_and_counts_never(store):
    record(store, KEY, result())
    store.expire(time.time() + 29.9 * DAY_S)
    assert find_by_referral_code(store, referral_code(KEY)) == (KEY, result())
    store.expire(time.time() + 30.1 * DAY_S)
    assert store.results.get(KEY) is find_by_referral_code(store, referral_code(KEY)) is None
    store.expire(time.time() + 399.9 * DAY_S)
    record(store, KEY, result())
    store.expire(time.time() + 401 * DAY_S)
    assert not store.is_marked(KEY)
    assert outcomes_by_cell(store) == [{"flagged": 1}]


def test_markers_are_exact_however_many_come_and_go(store):
    """Half of the keys differ only in their last bits, and so share every bucket in Redis."""
    rng = random.Random(0)
    keys = [f"{rng.getrandbits(128):032x}" for _ in range(2000)] + [
        f"{n:032x}" for n in range(2000)
    ]
    rng.shuffle(keys)
    early, late, later, never = keys[:1500], keys[1500:3000], keys[3000:3500], keys[3500:]
    for some, day in (early, 10), (late, 20), (late[:99], 5), (early[:99], 20):
        store.commit(Change(markers=[Marker(key, day) for key in some]))
    store.expire(10 * DAY_S)
    assert store.commit(Change(markers=[Marker(key, 30, must_be_new=True) for key in later]))
    kept = {*early[:99], *late, *later}
    assert {key for key in keys if store.is_marked(key)} == kept
    assert sorted(one.key for change in store.dump() for one in change.markers) == sorted(kept)
    for key in [*late[:9], *never[:9]]:
        assert set(store.marked_keys(key[:15])) == {one for one in kept if one[:15] == key[:15]}


def test_no_redis_key_grows_with_the_screenings(shared_redis):
    store, rng = RedisStore(shared_redis.url), random.Random(0)
    with store.connection() as client:
        client.flushall()
        for _ in range(1500):
            record(store, f"{rng.getrandbits(128):032x}", result())
        assert max(client.memory_usage(name, samples=0) for name in client.scan_iter()) < 4000


@given(st.text(), st.one_of(st.just(math.inf), st.integers(0, 2**32 - 2)))
def test_a_compressed_document_comes_back(text, expires):
    assert decompress(compress(text, expires)) == (text, expires)


def test_the_compression_sample_never_changes():
    stored = bytes.fromhex("00000001c3976e6291f5d62a28c14b5300")
    assert decompress(stored) == ('{"status":"done","entries":[],"held":null} "positive"', 1)


def test_documents(store):
    assert store.caller_keys.add("a", "1", timedelta(1))
    assert not store.caller_keys.add("a", "2")
    store.caller_keys.put("b", "3")
    store.used_tickets.put("b", True)
    assert store.caller_keys.all() == {"a": "1", "b": "3"}
    assert store.caller_keys.all(limit=1) == {"b": "3"}
    store.caller_keys.delete("b")
    assert store.caller_keys.all() == {"a": "1"}


def test_one_caller_gets_the_turn(store):
    assert [store.take_turn("job", 1e9) for _ in range(3)] == [True, False, False]


def test_a_later_format_is_refused(store):
    migrations.prepare(store)
    store.format.put(ONLY, 99)
    with pytest.raises(InputError, match="format 99"):
        migrations.prepare(store)


def test_tokens_are_hashed_and_can_end(store):
    device, person = Grant(name="x", role="device"), Grant(name="x", role="admin")
    tokens = [issue_token(store, device), issue_token(store, person)]
    assert [find_grant(store, token) for token in tokens] == [device, person]
    assert not any(token in str(store.tokens.all()) for token in tokens)
    revoke_tokens(store, "x", of_device=True)
    assert [find_grant(store, token) for token in tokens] == [None, person]


def test_a_region_has_one_spelling_and_one_time_zone(store):
    oslo = ZoneInfo("Europe/Oslo")
    register_device(store, Device(name="a", region="north", channel="kiosk"), oslo)
    second = Device(name="b", region="north", channel="kiosk")
    assert register_device(store, second, None).timezone == oslo
    with pytest.raises(InputError, match="Europe/Oslo"):
        register_device(store, second, ZoneInfo("UTC"))
    with pytest.raises(InputError, match="spelled north"):
        register_device(store, Device(name="b", region="North", channel="kiosk"), None)
