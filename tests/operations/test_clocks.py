"""The clock of a server or of a device is wrong."""

from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from epivox.messages import referral_code
from epivox.store import clock
from epivox.store.base import ONLY
from epivox.store.records import Result
from tests.operations.clinic import Clinic
from tests.operations.faults import wrong_clock
from tests.support.builders import hiss, wav
from tests.support.deployments import Cluster, SingleMachine
from tests.support.programs import epivox, eventually, redis_server
from tests.test_gateway import Gateway

YEAR = timedelta(365)


@pytest.fixture(scope="module", params=["serve", "cluster"])
def site(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clock")
    if request.param == "serve":
        with SingleMachine(folder) as machine:
            machine.env |= {"EPIVOX_MODELS": "hoarseness", "EPIVOX_JOBS": "1"}
            yield machine.start()
        return
    kafka = request.getfixturevalue("kafka")
    with redis_server(folder) as redis, Cluster(folder, kafka, redis) as cluster:
        cluster.env |= {"EPIVOX_MODELS": "hoarseness"}
        yield cluster.start(workers=1)


def boot(site, days):
    """Restart what writes with a clock that is this far ahead, and let it expire documents."""
    site.env |= wrong_clock(days)
    for process in site.processes[:2]:
        process.popen.terminate()
        process.popen.wait(30)
    site.store.used_tickets.put("overdue", True, timedelta(days=-9999))
    if isinstance(site, Cluster):  # else results would not be looked at again within the hour
        site.redis.client.delete("epivox2:sweep")
    for process in site.processes[:2]:
        process.start()
    eventually(lambda: not site.store.used_tickets.get("overdue"))


def test_a_jump_either_way_erases_nothing_and_doubles_nothing(site):
    clinic, today = Clinic(site, "jumps"), datetime.now(UTC).isoformat()
    clinic.send(range(3))
    clinic.send([3], recorded_at="2001-01-01T00:00Z")
    clinic.await_count(3)
    for number, days in (4, 730), (6, -1095):
        boot(site, days)
        clinic.send([number], recorded_at=today)
        clinic.send([number + 1])  # only the wrong clock dates this one
        site.answers(clinic.token, [number, number + 1])
        assert "correct the clock" in site.readiness()
    assert "correct the clock" in site.doctor()
    boot(site, 0)

    clinic.send(range(8))
    assert all(clinic.ask("GET", number).json()["results"] for number in range(8))
    site.cli("withdraw", clinic.codes[6])
    assert (clinic.counted(), len(site.get("/v1/held")["held"])) == (4, 3)
    assert len(site.get("/v1/rates", region="jumps")["rows"]) <= 2  # a run may pass midnight
    eventually(lambda: not site.readiness())


@pytest.mark.parametrize("site", ["serve"], indirect=True)
def test_days_of_downtime_need_nobody_and_months_need_a_word(site):
    clinic = Clinic(site, "downtime")
    clinic.send([0])
    clinic.await_count(1)
    site.store.results.put("week", Result(), timedelta(days=7))
    boot(site, 10)
    assert site.store.results.get("week") is None
    clinic.send([1])
    clinic.await_count(2)

    boot(site, 100)
    assert "epivox clock --confirm" in site.workers[0].log.read_text()
    clinic.send([2])
    site.answers(clinic.token, [2])
    assert (clinic.counted(), site.cli("clock", check=False).returncode) == (2, 1)
    assert "now count: 1" in site.cli("clock", "--confirm").stdout
    eventually(lambda: not site.readiness())
    clinic.send([3])
    clinic.await_count(4)
    boot(site, 100)
    assert clinic.ask("GET", 0).status_code == 200  # the jump does not count as its age


def test_the_stores_time_goes_on_once_however_many_processes_doubt_their_clock(store, monkeypatch):
    start, elapsed = datetime.now(UTC) + 2 * YEAR, [0]
    clocks = [clock.Clock(store) for _ in range(3)]
    clocks[0]._states.put(ONLY, clock.ClockState(seen=start))
    monkeypatch.setattr(clock, "time", type("Time", (), {"monotonic": lambda: elapsed[0]}))
    for elapsed[0] in range(0, 101, 10):
        for one in clocks:
            one.tick()
    assert clocks[0].has_jumped()
    assert clocks[0].now() - start == timedelta(seconds=100)


@pytest.mark.parametrize(
    ("fields", "slow", "claimed_ago", "counted_ago"),
    [
        ({"channel": "kiosk"}, 5 * YEAR, 5 * YEAR + timedelta(hours=2), timedelta(hours=2)),
        ({"channel": "kiosk"}, 5 * YEAR, timedelta(hours=2), timedelta(hours=2)),  # it rebooted
        ({"channel": "kiosk"}, timedelta(0), timedelta(40), None),  # its clock was set meanwhile
        ({"channel": "kiosk"}, None, 5 * YEAR, None),  # the released kiosk sends no Date
        ({}, None, 5 * YEAR, None),
        ({"channel": "upload"}, 5 * YEAR, 5 * YEAR, None),
        ({"channel": "upload"}, timedelta(0), 5 * YEAR, 5 * YEAR),  # an archive
    ],
)
def test_a_live_visit_is_dated_right_or_held(
    tmp_path, screener, fields, slow, claimed_ago, counted_ago
):
    gateway, now = Gateway(tmp_path, screener), datetime.now(UTC)
    for backlog in 0, 1:
        gateway.client.post("/v1/heartbeat", json={"level_dbfs": -40, "backlog": backlog})
    if slow is not None:
        gateway.client.headers["Date"] = format_datetime(now - slow, usegmt=True)
    gateway.post(recorded_at=(now - claimed_ago).isoformat(), **fields)
    [message] = gateway.queued()
    gateway.scorer.handle(message.pack())
    assert bool(gateway.store.held.count()) == (counted_ago is None)
    if counted_ago:
        assert abs(now - counted_ago - message.recorded_at) < timedelta(minutes=1)


def test_the_client_tells_its_time(tmp_path, single_machine):
    token = single_machine.add_device("slow", "slow")
    (tmp_path / "call.wav").write_bytes(wav(hiss(1)))
    options = "--url", single_machine.gateway, "--token", token, "--recorded-at", "now"
    epivox("send", tmp_path / "call.wav", *options, env=wrong_clock(-100))
    [held] = eventually(lambda: single_machine.get("/v1/held")["held"])
    single_machine.cli("withdraw", referral_code(held["key"]))
    assert held["device"] == "slow"
