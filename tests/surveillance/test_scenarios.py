"""What an epidemiologist must be able to do, through the API and on both stores."""

import base64
import csv
import hmac
import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from epivox.messages import Validation
from epivox.store.records import Region
from epivox.surveillance.alerts.monitor import run_pass
from epivox.surveillance.figures.accuracy import recalibrated
from epivox.surveillance.reader import Reader
from epivox.surveillance.record_result import ModelVerdict, record_result
from epivox.surveillance.region_import import import_regions
from epivox.tables import Table
from epivox.workers.delivery import deliver
from tests.support.builders import hiss, screening, wav
from tests.surveillance.agency import CLEAR, FLAG, SCORES, ago, figures

QUIET = [0.01] * 70
WAVE = QUIET + [0.1] * 14
RISE = {("watch", "north", None), ("alert", "north", None)}


def test_1_trust_the_morning_number(agency):
    table = Validation(
        task="speech",
        channel="kiosk",
        negatives=[243, 57],
        positives=[42, 258],
        unusable=0,
        auc=None,
        local=True,
    )
    agency.model = agency.publish(
        agency.model, version="2", threshold=0.5, bin_edges=[0.5], validation=[table]
    )
    agency.count(447, 1553)
    [row] = agency.rows()
    assert row["rate"] == 447 / 2000
    # From R's asht::prevSeSp
    check = row["rogan_gladen"], row["rogan_gladen_low"], row["rogan_gladen_high"]
    assert check == pytest.approx((0.05, 0, 0.1137059439))
    assert row["prevalence"] == pytest.approx(0.05)
    assert (row["prevalence_low"], row["prevalence_high"]) == pytest.approx((0, 0.114), abs=0.005)
    assert (row["screened"], row["model_version"], row["revised"]) == (2000, "2", str(ago(1)))
    assert row["detects"] == "a simulated illness"

    agency.count(0, 500, day=2)
    assert figures(agency.rows(to=ago(2)), "prevalence", "status") == [
        (None, "learning_baseline+does_not_fit")
    ]


def test_2_an_alert_for_a_wave_and_none_for_a_busy_day(agency):
    agency.simulate(QUIET + [0.1] * 70)
    agency.simulate([0.01] * 84, [500] * 80 + [5000] * 4, region="busy")
    agency.simulate([0.01] * 84, 40, region="small")
    agency.simulate([0.2] * 10, region="new")
    assert agency.detect() == RISE

    north, busy, small, new = map(agency.card, ("north", "busy", "small", "new"))
    assert agency.get("overview")["cards"][0] == north
    # Ten weeks on, the wave has still not become the baseline.
    assert north["last_7_days"]["change_low"] < 0.09 < north["last_7_days"]["change_high"]
    assert north["last_7_days"]["change_low"] > 0.05
    assert (new["level"], new["last_7_days"]["status"]) == ("learning", "learning_baseline")
    assert 0.01 < busy["detectable"] < 0.05 < small["detectable"]


def test_3_isolate_a_broken_microphone(agency):
    shifts = np.zeros((10, 84))
    shifts[3, -10:] = 1.5
    agency.simulate([0.01] * 84, devices=10, shifts=shifts)
    broken = "north-kiosk-3"
    agency.screen(FLAG, device=broken, audio=wav(np.sign(hiss(0.1)) * 0.9))
    assert agency.detect() == {("watch", "north", None), ("fault", "north", broken)}
    assert agency.card()["level"] == "fault"
    report = agency.get("devices")["devices"][0]
    assert (report["name"], report["state"], report["audio"]["clipped"]) == (broken, "fault", 1)

    before = agency.rows(region="north")
    agency.call("POST", "exclusions", json={"device": broken, "from": str(ago(10))})
    agency.call("POST", "exclusions", json={"device": broken, "from": str(ago(3))}, status=422)
    after = agency.rows(region="north")
    assert after[:74] == before[:74]
    assert all(
        a["screened"] < b["screened"] for a, b in zip(after[74:], before[74:84], strict=True)
    )
    assert agency.rows(region="north", as_of=ago(1)) == before[:84]
    assert abs(agency.card()["last_7_days"]["change"]) < 0.03
    assert agency.detect() == set()
    assert figures(agency.get("alerts")["alerts"], "kind", "state") == [
        ("watch", "retracted"),
        ("fault", "resolved"),
    ]

    agency.call("DELETE", "exclusions", params={"device": broken})
    assert figures(agency.rows(region="north")) == figures(before)
    assert ("fault", "north", broken) in agency.detect()


def test_4_upgrade_a_model_without_an_alert(agency):
    old = agency.model
    new = agency.publish(old, shadow=True, version="2")
    agency.simulate(QUIET, last=15)
    agency.simulate([0.01] * 40, last=15, model=new, shifts=0.6)
    visit = agency.screen(FLAG, shadows=[new], region="elsewhere")
    assert [e.verdict.model_version for e in agency.store.results.get(visit.key).entries] == ["1"]
    assert {row["model_version"] for row in agency.rows()} == {"1"}
    assert figures(agency.rows(region="elsewhere", model_version="2")) == [(1, 1)]

    agency.publish(new)
    agency.simulate([0.01] * 14, model=new, shifts=0.6)
    assert agency.detect() == set()
    card = agency.card()
    assert card["level"] == "usual"  # it learned its own baseline in shadow
    assert card["last_7_days"]["change_low"] < 0 < card["last_7_days"]["change_high"]
    assert card["last_7_days"]["rate"] > 0.3 > agency.rows(model_version="1")[60]["rate"]


def test_a_model_in_shadow_raises_no_alert(agency):
    agency.simulate(WAVE, model=agency.publish(agency.model, shadow=True, version="2"))
    assert agency.detect() == set()
    assert agency.card(model_version="2")["level"] == "alert"


def test_5_mix_phones_and_kiosks(agency):
    exact = SCORES.model(agency.rng, {"kiosk": 0, "telephone": 0.5}, per_class=20_000)
    agency.model = agency.publish(exact)
    phones = np.array([0.2] * 70 + [0.8] * 14)
    agency.simulate([0.05] * 84, 2000 * (1 - phones))
    agency.simulate([0.05] * 84, 2000 * phones, channel="telephone", shifts=0.5)
    assert agency.detect() == set()
    rows = agency.rows()

    def move(name):
        return np.mean([r[name] for r in rows[70:]]) - np.mean([r[name] for r in rows[40:70]])

    assert move("rate") > 0.07
    assert abs(move("change")) < 0.015
    assert abs(move("prevalence")) < 0.015

    agency.simulate(WAVE, 2000, channel="browser", shifts=-0.1)
    browser, mixed = agency.rows(channel="browser")[-1], agency.rows()[-1]
    assert (browser["prevalence"], browser["status"]) == (None, "not_validated")
    assert np.mean([row["change"] for row in agency.rows(channel="browser")[70:]]) > 0.05
    assert mixed["prevalence_screened"] == mixed["screened"] - browser["screened"]


def test_6_take_late_data(agency):
    agency.simulate([0.01] * 35, devices=1, last=4)
    kiosk = "north-kiosk-0"
    assert agency.detect() == {("silent", "north", kiosk)}
    assert agency.rows(first=ago(3)) == []
    agency.simulate([0.01] * 35, region="gone", last=8)
    agency.detect()
    assert agency.card("gone")["level"] == "no_data"
    for name in agency.store.devices.all().keys() - {kiosk}:
        agency.store.devices.delete(name)
    known = agency.rows(as_of=ago(1))

    now = datetime.now(UTC)
    for _, days in np.ndindex(2, 3):
        agency.screen(0.0, device=kiosk, id=f"late{days}", recorded_at=now - timedelta(days + 1))
    late = agency.rows(first=ago(3))
    assert figures(late, "period", "screened") == [(str(ago(days)), 1) for days in (3, 2, 1)]
    assert agency.rows(as_of=ago(1)) == known
    assert agency.detect() == set()

    for year in 1970, 9999:
        agency.screen(CLEAR, device=kiosk, recorded_at=datetime(year, 12, 31, 23, tzinfo=UTC))
    assert agency.rows(first=ago(3)) == late
    keep, drop = (one["key"] for one in agency.get("held")["held"])
    agency.call("POST", "held", json={"keys": [keep], "day": "2001-01-01"}, status=422)
    for _ in range(2):
        agency.call("POST", "held", json={"keys": [keep], "day": str(ago(2))})
    agency.call("POST", "held", json={"keys": [drop], "day": None})
    assert figures(agency.rows(first=ago(3))) == [(1, 0), (2, 0), (1, 0)]
    assert agency.get("held")["held"] == []


def test_7_confirm_by_laboratory(agency):
    def screened(score, n):
        return [agency.screen(score, channel="browser").code for _ in range(n)]

    def upload(positive, negative):
        lines = [f"{code},Positive" for code in positive] + [f"{c.lower()},neg" for c in negative]
        text = "\n".join(["Referral code,Result", *lines, "AAAA-AAAA-AAAA,positive"])
        return agency.call("POST", "lab", content=text).json()

    def local():
        [found] = [a for a in agency.get("accuracy")["accuracy"] if a["source"] == "laboratory"]
        return found

    flagged, others = screened(FLAG, 50), screened(CLEAR, 100)
    matched = upload(flagged[:40], flagged[40:])
    assert (matched["added"], matched["unknown_lines"]) == (50, [52])
    assert (local()["channel"], local()["positive_predictive_value"][0]) == ("browser", 0.8)
    assert (local()["sensitivity"], local()["specificity"]) == (None, None)

    # Half of the unflagged are tested, so each stands for two.
    upload(others[:6], others[6:50])
    matched = upload(others[:5], others[5:50])
    assert (matched["corrected"], matched["already_known"]) == (1, 49)
    value, low, high = local()["sensitivity"]
    assert low < value == pytest.approx(40 / 50) and high < 0.95  # noqa: PT018
    assert local()["specificity"][0] == pytest.approx(90 / 100)
    assert all(
        one["source"] == "validation" for one in agency.get("accuracy", "viewer")["accuracy"]
    )

    new = agency.publish(recalibrated(Reader(agency.store), agency.model))
    for score in [FLAG, CLEAR, CLEAR] * 4:
        agency.screen(score, channel="browser", model=new)
    old_row, new_row = agency.rows()
    assert old_row["prevalence"] is None
    assert new_row["model_version"].startswith("1+lab")
    assert new_row["prevalence"] is not None


def test_8_publish_safely(agency):
    import_regions(agency.store, Table("code,parent\nland\nnorth,land\nsouth,land\nwest,land"))
    sunday = 8 + ago(1).isoweekday() % 7

    def public(**query):
        return figures(agency.rows("viewer", **query), "screened", "flagged", "unusable")

    agency.count(20, 80, sunday - 1, unusable=3)
    agency.count(4, 80, sunday - 1, "south")
    agency.count(0, 50, sunday - 1, "west")
    assert public() == [(100, 20, None), (None, None, None), (50, 0, 0)]
    assert figures(agency.rows("viewer"), "status")[1] == ("suppressed",)
    # Neither the parent nor the week gives the hidden count away.
    assert public(region="land") == [(150, 20, None)]
    agency.count(30, 70, sunday - 2, "south")
    assert public(region="south", resolution="mmwr_week") == [(100, 30, 0)]
    # Small days count in their week once they are enough together.
    agency.count(8, 20, sunday - 3, "south")
    for weeks in "mmwr_week", "iso_week":
        assert public(region="south", resolution=weeks) == [(212, 42, 0)]
    assert public(region="south") == [(None, None, None), (100, 30, 0), (None, None, None)]

    # One person's result moves nothing, today or later, until a batch is full.
    before = public()
    agency.screen(FLAG)
    agency.count(1, 0, sunday - 1, arrived=ago(2))
    assert public() == before
    agency.count(10, 11, sunday - 1, arrived=ago(1))
    assert public(region="north") == [(122, 31, None)]
    assert public(region="north", as_of=ago(2)) == [(100, 20, None)]
    assert agency.card("south", role="viewer")["flagged"] == 30

    agency.count(3, 97, sunday - 1, model=agency.publish(agency.model, version="2"))
    assert public(region="north") == [(122, 31, None), (None, None, None)]
    for query in "channel=kiosk", "resolution=hour":
        agency.call("GET", f"rates?{query}", "viewer", status=403)


def test_9_ignore_repeat_callers(agency):
    now = datetime.now(UTC)
    agency.screen(None, callers=["a"], recorded_at=now - timedelta(9))
    agency.screen(FLAG, callers=["a"], recorded_at=now - timedelta(9))
    retry = agency.screen(CLEAR, callers=["b", "a"], recorded_at=now - timedelta(3))
    agency.screen(CLEAR, callers=["b", "a"], recorded_at=now - timedelta(1))
    assert figures(agency.rows(), "screened", "flagged", "unusable", "repeats") == [
        (1, 1, 1, 0),
        (0, 0, 0, 1),
        (1, 0, 0, 0),
    ]
    assert agency.store.results.get(retry.key).entries[0].verdict.outcome == "not_flagged"

    def call(number):
        visit = screening(id=f"race{number}", region="south", callers=["c"])
        judged = [ModelVerdict(agency.model, agency.model.verdict(FLAG))]
        record_result(agency.store, visit, judged, None, now)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(16)))
    assert figures(agency.rows(region="south"), "screened", "repeats") == [(1, 15)]
    for days, kept in (6, True), (8, False):
        agency.store.expire((now + timedelta(days)).timestamp())
        assert any(put.kind == "caller" for one in agency.store.dump() for put in one.puts) == kept


def test_10_get_days_and_weeks_right(agency):
    new_york = ZoneInfo("America/New_York")
    for code in "north", "spring", "autumn":
        agency.store.regions.put(code, Region(code=code, timezone=new_york))
    agency.screen(FLAG, recorded_at=datetime(2022, 1, 2, 4, 30, tzinfo=UTC))
    for _ in range(3):
        agency.screen(CLEAR, recorded_at=datetime(2021, 12, 27, 12, tzinfo=UTC))
    assert figures(agency.rows(), "period", "rate") == [("2021-12-27", 0), ("2022-01-01", 1)]
    week = agency.rows(resolution="mmwr_week", first="2022-01-01")
    assert figures(week, "period", "start", "rate") == [("2021-W52", "2021-12-26", 0.25)]
    agency.screen(FLAG, recorded_at=datetime(2022, 1, 2, 5, 30, tzinfo=UTC))
    for weeks, expected in {
        "mmwr_week": [("2021-W52", 4), ("2022-W01", 1)],
        "iso_week": [("2021-W52", 5)],
    }.items():
        assert figures(agency.rows(resolution=weeks), "period", "screened") == expected

    for region, month, day, hours in ("spring", 3, 13, 23), ("autumn", 11, 6, 25):
        midnight = datetime(2022, month, day, tzinfo=new_york).astimezone(UTC)
        for hour in range(hours):
            moment = midnight + timedelta(hours=hour, minutes=30)
            visit = screening(id=f"{region}{hour}", region=region, recorded_at=moment)
            judged = [ModelVerdict(agency.model, agency.model.verdict(FLAG))]
            record_result(agency.store, visit, judged, None, now=moment)
        assert figures(agency.rows(region=region)) == [(hours, hours)]
        by_hour = agency.rows(region=region, resolution="hour")
        assert figures(by_hour) == [(1, 1)] * hours
    assert [row["period"][11:] for row in by_hour[1:3]] == ["01:00-04:00", "01:00-05:00"]
    agency.detect()
    assert agency.rows(resolution="hour") == []  # they are kept for two weeks


def test_11_act_on_an_alert(agency, receiver):
    address = {"url": f"{receiver.url}/hook", "kinds": ["alert"]}
    agency.call("POST", "webhooks", json=address, status=403)
    secret = agency.call("POST", "webhooks", "admin", json=address).json()["secret"]
    agency.simulate(QUIET + [0.15] * 5, 300)
    with ThreadPoolExecutor(3) as workers:
        list(workers.map(run_pass, [agency.store] * 3))
        receiver.answer = lambda _: (503, {})
        list(workers.map(deliver, [agency.store] * 3))
        [listed] = agency.get("webhooks", "admin")["webhooks"]
        assert (listed["waiting"], listed["error"]) == (1, "HTTP 503")
        receiver.answer = lambda _: (200, {})
        list(workers.map(deliver, [agency.store] * 3, [10] * 3))
    assert agency.detect() == RISE
    deliver(agency.store, ahead_s=3600)

    refused, taken = receiver.requests
    assert (refused.headers["webhook-id"], refused.body) == (
        taken.headers["webhook-id"],
        taken.body,
    )
    signed = f"{taken.headers['webhook-id']}.{taken.headers['webhook-timestamp']}.{taken.body}"
    digest = hmac.digest(base64.b64decode(secret[6:]), signed.encode(), "sha256")
    assert taken.headers["webhook-signature"] == f"v1,{base64.b64encode(digest).decode()}"
    episode = json.loads(taken.body)["data"]

    path = f"alerts/{episode['id']}"
    agency.call("PATCH", path, "viewer", json={"acknowledged": True}, status=403)
    agency.call("PATCH", path, json={"acknowledged": True, "note": "Tests sent"})
    agency.detect()
    seen, public = (agency.get("alerts", role)["alerts"][0] for role in ("analyst", "viewer"))
    assert (seen["acknowledged_by"], seen["notes"][0]["text"]) == ("analyst", "Tests sent")
    assert (public["id"], public["notes"]) == (episode["id"], [])

    # Many healthy people of the same days come in late.
    agency.simulate([0] * 5, 9000, shifts=-0.1, arrived=ago(0))
    assert agency.detect() == set()
    deliver(agency.store)
    retraction = json.loads(receiver.requests[-1].body)
    assert (retraction["type"], retraction["data"]["id"]) == ("episode.retracted", episode["id"])

    agency.call("PATCH", path, json={"muted_until": str(ago(-7))})
    agency.simulate([0.5] * 5, 9000, arrived=ago(0))
    assert agency.detect() == RISE
    deliver(agency.store)
    assert len(receiver.requests) == 3


def test_an_episode_resolves_when_the_wave_has_passed(agency, receiver):
    agency.call("POST", "webhooks", "admin", json={"url": receiver.url, "kinds": ["watch"]})
    agency.simulate(WAVE + [0.0] * 30)
    assert agency.detect(days_ago=30) == RISE
    assert agency.detect() == set()
    deliver(agency.store)
    events = [json.loads(request.body)["type"] for request in receiver.requests]
    assert events == ["episode.opened", "episode.resolved"]


def test_12_export(agency):
    agency.model = agency.publish(agency.model, detects='=HYPERLINK("x")')
    day = (ago(0) - datetime(2022, 1, 1, tzinfo=UTC).date()).days
    agency.count(30, 70, day, "06001")
    agency.count(3, 70, day + 1, "06001", arrived=ago(day - 1))

    def table(layout, role="viewer", **query):
        reply = agency.call("GET", "rates", role, params={"format": layout, **query})
        return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))

    for role in "analyst", "viewer":
        for line, row in zip(table("csv", role), agency.rows(role), strict=True):
            assert line.pop("detects") == "'" + row["detects"]
            assert line == {name: "" if row[name] is None else str(row[name]) for name in line}
            assert line["region"] == "06001"

    hidden, shown = (row for row in table("delphi") if row["signal"] == "simulated_rate")
    assert figures([hidden, shown], "time_value", "issue", "lag", "value", "missing_value") == [
        ("20211231", "20220102", "2", "", "3"),
        ("20220101", "20220101", "0", "30.0", "0"),
    ]
    assert {row["time_value"] for row in table("delphi", as_of="2022-01-01")} == {"20220101"}
    assert {row["time_value"] for row in table("delphi", resolution="mmwr_week")} == {"202152"}

    flagged = [row for row in table("hubverse") if row["target"] == "simulated_flagged"]
    assert figures(flagged, "date", "location", "observation") == [
        ("2021-12-31", "06001", ""),
        ("2022-01-01", "06001", "30"),
    ]

    first = table("dhis2", resolution="mmwr_week")[0]
    assert ",".join(first) == "dataelement,period,orgunit,catoptcombo,attroptcombo,value"
    assert ",".join(first.values()) == "EPIVOX_SIMULATED_SCREENED,2021SunW52,06001,,,100"
    assert {row["period"] for row in table("dhis2")} == {"20220101"}
