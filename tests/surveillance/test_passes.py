"""A detection pass skips what has not changed, and must find what a whole pass would."""

from datetime import UTC, datetime, timedelta

import pytest

from epivox.store.base import ONLY
from epivox.store.records import Heartbeat
from epivox.surveillance.alerts import monitor
from epivox.surveillance.alerts.history import History
from epivox.surveillance.alerts.monitor import run_pass
from epivox.surveillance.region_import import import_regions
from epivox.tables import Table
from tests.surveillance.agency import CLEAR, FLAG, ago, figures


@pytest.fixture
def land(agency):
    import_regions(agency.store, Table("code,parent\nland,\nnorth,land\nsouth,land\nwest,land"))
    for region in "north", "south":
        agency.simulate([0.01] * 70, region=region, devices=3)
    agency.detect()
    return agency


@pytest.fixture
def looked_at(monkeypatch):
    codes, load = [], History.load
    monkeypatch.setattr(History, "load", lambda self, some: codes.extend(some) or load(self, some))
    return codes


def findings(agency):
    return agency.get("alerts"), agency.store.region_statuses.all()


def test_a_pass_looks_only_where_something_changed(land, looked_at):
    run_pass(land.store)
    assert looked_at == []
    land.screen(FLAG, device="north-kiosk-0")
    for _ in range(2):
        run_pass(land.store)
    assert looked_at == ["north"]
    land.count(1, 1, day=3, region="south", arrived=ago(0))
    run_pass(land.store)
    assert looked_at == ["north", "south", "land"]


def test_each_kind_of_change_gives_what_a_whole_pass_gives(land):
    store, line = land.store, land.device("line", "land", "telephone")
    old_beat = Heartbeat(at=datetime.now(UTC) - timedelta(3), version="1", backlog=0, level_dbfs=0)
    excluded = {"device": "north-kiosk-0", "from": str(ago(20))}
    for change in (
        lambda: land.screen(CLEAR, region="west", device="first"),
        lambda: land.simulate([0.3] * 9, devices=3, arrived=ago(0)),
        lambda: land.call("POST", "exclusions", json=excluded),
        lambda: store.heartbeats.put(line.name, old_beat),
        lambda: land.screen(CLEAR, region="west", device=line.name),
        lambda: import_regions(store, Table("code,name\nnorth,The North")),
        lambda: land.publish(land.model, shadow=True),
    ):
        before = findings(land)
        change()
        run_pass(store)
        quick = findings(land)
        assert quick != before
        store.pass_memory.delete(ONLY)
        run_pass(store)
        assert findings(land) == quick


def test_a_pass_that_is_overtaken_writes_nothing_stale(land, monkeypatch):
    land.simulate([0.3] * 9, devices=3)
    write = monitor._Pass._write_episodes

    def overtaken(self, found):
        monkeypatch.undo()
        for number in range(3):
            excluded = {"device": f"north-kiosk-{number}", "from": str(ago(9))}
            land.call("POST", "exclusions", json=excluded)
        run_pass(land.store)
        write(self, found)

    monkeypatch.setattr(monitor._Pass, "_write_episodes", overtaken)
    run_pass(land.store)
    assert land.get("alerts", state="open")["alerts"] == []


def test_a_new_region_reaches_the_overview_before_any_pass(land):
    land.screen(FLAG, region="west")
    for _ in "before a pass", "after it":
        found = land.get("overview", limit=1)
        assert figures(found["new"], "region", "screened", "level") == [("west", 1, "learning")]
        assert found["levels"]["learning"] == ["west"]
        assert land.get("regions/west")["level"] == "learning"
        assert land.get("overview", "viewer")["new"] == []
        land.detect()
