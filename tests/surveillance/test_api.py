import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from epivox.dashboards import exports
from epivox.errors import InputError
from epivox.store.records import Heartbeat
from epivox.surveillance.region_import import import_outlines, import_regions
from epivox.tables import Table
from tests.surveillance.agency import CLEAR, FLAG, ago, figures

LAND = "code,name,parent,time_zone\nland,The Land,,europe/oslo\nnorth,North,LAND\nsouth,,land,UTC"


def test_a_row_pools_devices_and_leaves_unusable_out_of_the_rate(agency):
    for score in FLAG, CLEAR, None, None:
        agency.screen(score)
    agency.screen(CLEAR, device="other", verdict={"outcome": "uncertain"})
    agency.screen(None, region="south")
    query = "region=&model=&channel=&from=&to=&as_of=&resolution=day&format=json"
    north, south = agency.call("GET", f"rates?{query}").json()["rows"]
    assert figures([north], "screened", "unusable", "uncertain", "rate") == [(3, 2, 1, 1 / 3)]
    assert (south["rate"], south["status"]) == (None, "none_usable")


def test_filters(agency):
    agency.count(1, 0, day=5)
    agency.count(2, 0, day=5, arrived=ago(2))
    agency.count(4, 0, day=5, model=agency.publish(agency.model, version="2"))
    agency.count(8, 0, day=4, model=agency.publish(agency.model, name="x"), arrived=ago(1))
    for query, expected in {
        "": [3, 4, 8],
        "channel=telephone": [],
        f"as_of={ago(3)}": [1, 4],
        "model=x": [8],
        f"from={ago(4):%Y%m%d}": [8],
        f"to={ago(5)}": [3, 4],
        "from=0001-01-01&to=9999-12-31&resolution=week&model=x": [8],
        "region=south": [],
    }.items():
        rows = agency.call("GET", f"rates?{query}").json()["rows"]
        assert [row["flagged"] for row in rows] == expected, query


def test_ages_and_sexes_are_filtered_and_grouped(agency):
    import_regions(agency.store, Table(LAND))
    agency.count(1, 10)
    agency.count(2, 20, age="65+", sex="female")
    agency.count(4, 40, age="65+", sex="male", region="south")
    agency.count(8, 80, age="0-17", sex="female", region="south")
    for _ in "as rows", "packed":
        assert figures(agency.rows(region="land")) == [(165, 15)]
        assert figures(agency.rows(region="land", by="age"), "age", "flagged") == [
            ("0-17", 8),
            ("65+", 6),
            ("unknown", 1),
        ]
        rows = agency.call("GET", "rates?age=65+&by=sex").json()["rows"]
        assert figures(rows, "region", "sex", "flagged") == [
            ("north", "female", 2),
            ("south", "male", 4),
        ]
        agency.detect()
    assert '"sex","status"' in agency.call("GET", "rates?by=sex&format=csv").text
    agency.call("POST", "exclusions", json={"device": "south-k", "from": str(ago(9))})
    assert figures(agency.rows(region="land", sex="female")) == [(22, 2)]
    for query in "age=unknown", "sex=male", "by=age":
        agency.call("GET", f"rates?{query}", "viewer", status=403)


def test_a_long_answer_is_whole_across_its_pieces(agency, monkeypatch):
    agency.simulate([0.01] * 9)
    formats = "json", "csv", "delphi"
    whole = [agency.call("GET", f"rates?format={one}").text for one in formats]
    monkeypatch.setattr(exports, "_ROWS_A_PIECE", 2)
    assert [agency.call("GET", f"rates?format={one}").text for one in formats] == whole


def test_a_bad_query_is_refused_with_its_cause(agency):
    for query, cause in {
        "from=2/3/26": "from: ",
        "from=2026-03-02&to=2026-03-01": "from is later than to",
        "regoin=x": "regoin",
        "format=delphi&resolution=iso_week": "day or mmwr_week",
    }.items():
        assert cause in agency.call("GET", f"rates?{query}", status=422).json()["detail"]


def test_classes_have_their_shares(agency):
    agency.model = agency.publish(agency.model, classes=["healthy", "positive", "recovered"])
    for label in "healthy", "recovered", "recovered":
        agency.screen(CLEAR, verdict={"label": label})
    agency.screen(CLEAR, verdict={"outcome": "uncertain"})
    shares = {"healthy": 0.25, "positive": 0, "recovered": 0.5, "uncertain": 0.25}
    assert agency.rows()[0]["classes"] == agency.card()["last_7_days"]["classes"] == shares
    assert "class_recovered" in agency.call("GET", "rates?format=csv").text


def test_totals_follow_the_tree_also_for_the_past(agency):
    agency.count(1, 0)
    agency.count(2, 0, region="south")
    import_regions(agency.store, Table(LAND))
    agency.count(4, 0, region="land")
    agency.count(8, 0, region="south")
    assert figures(agency.rows(region="land")) == [(15, 15)]
    assert figures(agency.rows(), "region", "flagged") == [("land", 4), ("north", 1), ("south", 10)]
    zones = figures(agency.get("regions")["regions"], "timezone")
    assert zones == [("Europe/Oslo",), ("UTC",), ("UTC",)]  # north keeps the days that it had

    import_regions(agency.store, Table("code;parent\nsouth;isle\nisle;"))
    assert [agency.rows(region=code)[0]["flagged"] for code in ("land", "isle")] == [5, 10]
    agency.call("POST", "exclusions", json={"device": "north-k", "from": str(ago(9))})
    assert figures(agency.rows(region="land")) == [(4, 4)]


def test_small_regions_pool_their_evidence(agency):
    import_regions(
        agency.store, Table("code,parent\nland\n" + "\n".join(f"r{n},land" for n in range(40)))
    )
    for number in range(40):
        agency.simulate([0.01] * 70 + [0.05] * 14, 30, region=f"r{number}", devices=1)
    found = agency.detect()
    assert ("alert", "land", None) in found
    assert len(found) < 20  # most of them cannot see it alone


def test_a_large_total_holds_just_what_its_parts_show(agency):
    import_regions(
        agency.store, Table("code,parent\nland\n" + "\n".join(f"r{n},land" for n in range(60)))
    )
    for number in range(60):
        agency.count(number, 50, region=f"r{number}")
    parts = [row["flagged"] or 0 for row in agency.rows("viewer")]
    assert sum(parts) == sum(range(11, 60))
    for _ in range(2):
        [row] = agency.rows("viewer", region="land")
        assert (row["flagged"], row["status"].split("+")[-1]) == (sum(parts), "partial")
    import_regions(agency.store, Table("code\nr59"))
    assert agency.rows("viewer", region="land")[0]["flagged"] == sum(parts) - 59


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("code,parent\na,b\nb,a", "within itself"),
        ("code,parent\n06001,6\n06,", "line 2: the parent 6 is not"),
        ("code,timezone\na,CEST", "line 2: CEST is not a time zone"),
        ("code,name\na,x\nA,y", "already on line 2"),
        ("code\nok\nnot ok", "line 3: code"),
    ],
)
def test_a_bad_table_of_regions_changes_nothing(store, table, cause):
    with pytest.raises(InputError, match=cause):
        import_regions(store, Table(table))
    assert not store.regions.all()


def test_outlines(agency):
    def geojson(ring):
        geometry = {"type": "MultiPolygon", "coordinates": [[ring]]}
        features = [{"properties": {"RGN21CD": "north"}, "geometry": geometry}, {"id": "south"}]
        return json.dumps({"type": "FeatureCollection", "features": features})

    import_regions(agency.store, Table(LAND))
    ring = [[0, 50], [1, 50], [1, 51], [0, 50]]
    import_outlines(agency.store, geojson(ring))
    assert agency.get("outlines")["outlines"] == {"north": {"rings": [ring]}}
    for text, cause in (geojson([[530_000, 180_000]]), "longitudes"), ("[]", "FeatureCollection"):
        with pytest.raises(InputError, match=cause):
            import_outlines(agency.store, text)


def test_a_bad_laboratory_table_counts_nothing(agency):
    code = agency.screen(FLAG).code
    for rows, cause in {
        f"{code},maybe": "line 2: the result",
        f"{code},+\n{code},negative": "line 3 contradicts line 2",
    }.items():
        reply = agency.call("POST", "lab", content=f"referral_code,result\n{rows}", status=422)
        assert cause in reply.json()["detail"]
    agency.publish(agency.model, name="other")
    reply = agency.call("POST", "lab", content=f"referral_code,result\n{code},+", status=422)
    assert "other, simulated" in reply.json()["detail"]
    assert {one["source"] for one in agency.get("accuracy")["accuracy"]} == {"validation"}


def test_a_lost_heartbeat_is_a_notice(agency):
    for name, hours in ("off-at-night", 14), ("gone", 30):
        at = datetime.now(UTC) - timedelta(hours=hours)
        beat = Heartbeat(at=at, version="1", backlog=0, level_dbfs=-50)
        agency.store.heartbeats.put(agency.device(name).name, beat)
    assert agency.detect() == {("silent", "north", "gone")}
    assert agency.get("alerts", "viewer")["alerts"] == []


def test_every_described_route_checks_the_role(agency):
    description = agency.get("openapi.json")
    assert description["components"]["schemas"]["Rate"]["properties"]["prevalence_low"]
    for_viewers = set()
    for path, methods in description["paths"].items():
        for method in methods if path != "/healthz" else ():
            url = re.sub(r"{.*}", "x", path)
            assert agency.client.request(method, url).status_code == 401, path
            if path != "/v1/openapi.json":
                agency.call(method, url[4:], "device", status=403)
            headers = {"Authorization": f"Bearer {agency.tokens['viewer']}"}
            if agency.client.request(method, url, headers=headers).status_code != 403:
                for_viewers.add(f"{method} {url[4:]}")
    readable = "rates overview regions regions/x outlines models accuracy me alerts openapi.json"
    assert for_viewers == {f"get {name}" for name in readable.split()}


def test_a_handful_of_screenings_give_no_prevalence(agency):
    agency.count(1, 8, day=2)
    agency.count(1, 9, day=1)
    few, enough = agency.rows()
    assert (few["prevalence"], few["status"]) == (None, "learning_baseline+too_few")
    assert enough["prevalence_screened"] == 10
