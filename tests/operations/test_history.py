"""Withdrawal, ageing and backups, on both stores."""

import gzip
import io
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import msgpack
import pytest
import redis

from epivox.errors import InputError, UnavailableError
from epivox.messages import referral_code, screening_key
from epivox.store import Change, migrations
from epivox.store.backup import restore_backup, write_backup
from epivox.store.cells import Cells
from epivox.store.counts import UNSEEN_SERIES, CellQuery, read_cells
from epivox.store.redis import RedisStore
from epivox.store.sqlite import SqliteStore
from epivox.surveillance.ageing import age_counts
from epivox.surveillance.record_result import ModelVerdict, record_result
from epivox.surveillance.region_import import import_regions
from epivox.surveillance.results import record
from epivox.surveillance.withdrawal import withdraw
from epivox.tables import Table
from tests.support.builders import result, screening
from tests.support.deployments import Cluster, SingleMachine
from tests.support.programs import redis_server
from tests.surveillance.agency import CLEAR, FLAG, Agency, ago, figures


@pytest.fixture
def agency(store):
    with Agency(store) as agency:
        import_regions(store, Table("code,parent\ncountry\nnorth,country\nsouth,country"))
        yield agency


def counts(store):
    """Every row and every packed cell of the history, added up."""
    found = Counter()
    for change in store.dump():
        rows = [(one.series, one.key, one.numbers) for one in change.counts]
        for block in change.blocks:
            cells = Cells.unpack([block.data])
            pairs = zip(cells.keys(), cells.counts, strict=True)
            rows += [(block.series, key.encode(), numbers) for key, numbers in pairs]
        for series, key, numbers in rows:
            found.update({(series, key, place): n for place, n in enumerate(numbers)})
    return {where: n for where, n in found.items() if n and where[0] != UNSEEN_SERIES}


def documents(store):
    return {put[:3] for change in store.dump() for put in change.puts}


def lab(agency, *codes):
    table = "\n".join(["referral_code,result", *(f"{code},positive" for code in codes)])
    return agency.call("POST", "lab", content=table).json()


def test_a_withdrawal_leaves_the_counts_as_if_nobody_had_come(agency):
    lab(agency, agency.screen(CLEAR).code)
    before = counts(agency.store)
    visit = agency.screen(FLAG)
    assert lab(agency, visit.code)["added"] == 1
    for _ in range(2):
        assert withdraw(agency.store, visit.code)
        agency.screen(FLAG, id=visit.id)
        assert counts(agency.store) == before
    assert lab(agency, visit.code)["added"] == 0
    assert not agency.store.results.get(visit.key).entries


def test_a_withdrawal_may_come_first_and_reaches_only_its_region(agency):
    for name, region in ("a", None), ("b", "country"), ("c", "south"):
        assert not withdraw(agency.store, referral_code(screening_key("k0", name)), region)
        visit = agency.screen(FLAG, id=name)
    assert not withdraw(agency.store, visit.code, "south")
    assert figures(agency.rows(region="country")) == [(1, 1)]


def test_a_later_withdrawal_is_a_correction_of_that_day(agency):
    agency.count(20, 80, day=3)
    then = datetime.now(UTC) - timedelta(3)
    visit, model = screening(device="north-k", recorded_at=then), agency.model
    record_result(agency.store, visit, [ModelVerdict(model, model.verdict(FLAG))], None, then)
    assert withdraw(agency.store, referral_code(visit.key))
    assert figures(agency.rows(region="country")) == [(100, 20)]
    assert figures(agency.rows(region="north", as_of=str(ago(1)))) == [(101, 21)]
    assert agency.rows(region="north", resolution="hour") == []


def test_a_held_screening_can_be_withdrawn(agency):
    visit = agency.screen(FLAG, recorded_at=datetime(1970, 1, 1, tzinfo=UTC))
    agency.store.expire(time.time() + 99 * 86_400)
    assert withdraw(agency.store, visit.code)
    assert (agency.get("held")["held"], counts(agency.store)) == ([], {})


def test_old_counts_lose_their_devices_and_no_rate_changes(agency):
    agency.simulate([0.01] * 30, 200, last=420, devices=10)
    agency.count(3, 40, day=440, arrived=ago(435))
    agency.call("POST", "exclusions", json={"device": "north-kiosk-0", "from": str(ago(460))})

    def everything():
        asked = [{}, {"region": "country"}, {"as_of": str(ago(437))}]
        return [agency.rows(role, **query) for role in ("analyst", "viewer") for query in asked]

    def size():
        return len(read_cells(agency.store, CellQuery(["north"], by={"device"})))

    before, cells = everything(), size()
    for _ in range(2):
        age_counts(agency.store, ago(-60))
    assert everything() == before
    assert size() == cells - 30 * 8  # nine devices have become one
    late = {"device": "north-kiosk-1", "from": str(ago(430))}
    assert "no longer name" in agency.call("POST", "exclusions", status=422, json=late).text


@pytest.fixture
def saved(agency, tmp_path):
    agency.simulate([0.01] * 9)
    age_counts(agency.store, ago(4))
    lab(agency, agency.screen(FLAG, callers=["a-caller"]).code)
    write_backup(agency.store, tmp_path / "backup")
    return tmp_path / "backup"


@pytest.fixture(params=["to sqlite", "to redis"])
def target(request, tmp_path):
    if request.param == "to sqlite":
        return SqliteStore(tmp_path / "new.sqlite")
    url = request.getfixturevalue("shared_redis").url + "/1"
    redis.Redis.from_url(url).flushdb()
    return RedisStore(url)


def test_a_restore_that_is_cut_off_resumes_to_the_same_store(agency, saved, target, monkeypatch):
    commit, calls = target.commit, iter(range(99))

    def unanswered(change):
        done = commit(change)
        if next(calls) == 3:
            raise UnavailableError("no reply")
        return done

    monkeypatch.setattr(target, "commit", unanswered)
    with pytest.raises(UnavailableError):
        restore_backup(target, saved)
    with pytest.raises(InputError, match="half restored"):
        migrations.prepare(target)
    restore_backup(target, saved)
    migrations.prepare(target)

    assert counts(target) == counts(agency.store)
    assert [row[0] for row in documents(agency.store) - documents(target)] == ["caller"]
    assert saved.stat().st_mode & 0o77 == 0
    with pytest.raises(InputError, match="has counts already"):
        restore_backup(target, saved)


def test_a_bad_backup_changes_nothing(saved, tmp_path):
    whole, target = saved.read_bytes(), SqliteStore(tmp_path / "new.sqlite")
    header, _, rest = gzip.decompress(whole).partition(b"\n")
    header, parts = header + b"\n", list(map(msgpack.packb, msgpack.Unpacker(io.BytesIO(rest))))
    middle = len(whole) // 2
    for content, cause in [
        (b"path,person", "not an epivox backup"),
        (gzip.compress(b"{}\n"), "not an epivox backup"),
        (whole[:-9], "cut off"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (gzip.compress(b"".join([header, *parts[:-1]])), "cut off"),
        (gzip.compress(b"".join([header, *parts[1:]])), "damaged"),
        (gzip.compress(header.replace(b'"version":2', b'"version":3')), "a later epivox"),
    ]:
        saved.write_bytes(content)
        with pytest.raises(InputError, match=cause):
            restore_backup(target, saved)
    assert not list(target.dump())


def test_a_screening_counted_during_a_backup_is_in_it_whole_or_not_at_all(store):
    record(store, "a" * 32, result())
    dump = store.dump()
    first = next(dump)
    try:
        record(store, "b" * 32, result())
    except UnavailableError:  # Redis makes it wait
        assert isinstance(store, RedisStore)
    saved = Change.join([first, *dump])
    assert [marker.key for marker in saved.markers] == ["a" * 32]
    assert {count.numbers[0] for count in saved.counts} == {1}
    record(store, "b" * 32, result())


def test_a_site_moves_to_a_cluster_with_tls_and_passwords(kafka, generated, tmp_path_factory):
    old, new = tmp_path_factory.mktemp("old"), tmp_path_factory.mktemp("new")
    day = (datetime.now(UTC) - timedelta(3)).isoformat()
    with SingleMachine(old) as machine:
        token = machine.start().add_device("clinic", "north")
        options = ["--url", machine.gateway, "--token", token, "--recorded-at", day]
        machine.cli("send", *generated[:6], *options)
        answers = machine.answers(token, ids := machine.send(token, generated[:6]))
        history = machine.get("/v1/rates")
        machine.cli("backup", old / "site.epivox")

    with redis_server(new) as server, Cluster(new, kafka, server) as cluster:
        cluster.env |= {
            "EPIVOX_REDIS_URL": server.tls_url,
            "EPIVOX_KAFKA": kafka.secure_address,
            "EPIVOX_KAFKA_CA_FILE": str(kafka.ca),
            "EPIVOX_KAFKA_USERNAME": "epivox",
            "EPIVOX_KAFKA_PASSWORD": "secret",
        }
        cluster.cli("restore", old / "site.epivox")
        cluster.analyst = machine.analyst
        assert cluster.start(workers=1).get("/v1/rates") == history
        assert cluster.answers(token, ids) == answers
        cluster.answers(token, cluster.send(token, generated[:8]))
        assert cluster.counts("north")["screened"] == 8
        assert "Faults: none" in cluster.cli("doctor").stdout

        cluster.env |= {
            "EPIVOX_REDIS_URL": server.tls_url.partition("?")[0],
            "EPIVOX_KAFKA_PASSWORD": "guess",
        }
        report = cluster.cli("doctor", check=False).stdout
        assert "certificate verify failed" in report
        assert "refuses this name, password" in report
        assert "guess" not in report
        assert "secret" not in report
