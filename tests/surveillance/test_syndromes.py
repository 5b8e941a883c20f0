"""Syndromes and groups of people, as viewers and the exports get them."""

import csv

import numpy as np
import pytest

from epivox.epi.suppression import SMALL
from epivox.model.loading import load_screener
from tests.surveillance.agency import ago, figures

MODEL = load_screener("symptoms").description


@pytest.fixture
def count(agency):
    agency.publish(MODEL)

    def count(screened, flagged, ari, ili, day=1, region="north", **group):
        bins = np.zeros((1, len(MODEL.bin_edges) + 1), int)
        bins[0, [0, -1]] = screened - flagged, flagged
        classes, device = (
            np.array([[screened - ari, ari - ili, ili]]),
            agency.device(region, region),
        )
        agency.add(device, [ago(day)], bins, MODEL, classes=classes, task="symptoms", **group)

    return count


def exported(agency, role="analyst", **query):
    text = agency.call("GET", "rates", role, params=query).text
    return list(csv.DictReader(text.removeprefix("\ufeff").splitlines()))


def test_no_small_count_follows_from_what_a_viewer_sees(agency, count):
    rng = np.random.default_rng(0)
    for day in range(1, 61):
        ili = rng.integers(0, 40)
        ari, flagged = ili + rng.integers(0, 60, 2)
        count(rng.integers(100, 200), flagged, ari, ili, day)
    rows = [row for row in agency.rows("viewer") if row["screened"]]
    shown = [row for row in rows if row["ili"] is not None]
    assert 10 < len(shown) < len(rows) - 10
    assert 0 < sum(row["ari"] is None for row in shown) < len(shown)
    for row in shown:
        [counts] = figures([row], "screened", "flagged", "ili_count", "ari_count")
        counts = [0, *filter(None, counts)]
        assert not [(a, b) for a in counts for b in counts if a - b in SMALL]
    for row in (row for row in rows if row not in shown):
        assert {value for name, value in row.items() if name[:3] in ("ili", "ari")} == {None}


def test_a_total_does_not_give_away_a_withheld_day(agency, count):
    sunday = 7 + ago(0).toordinal() % 7
    count(200, 60, 80, 20, sunday - 1)
    count(200, 60, 80, 3, sunday - 2)
    assert figures(agency.rows("viewer"), "ili_count") == [(20,), (None,)]
    assert figures(agency.rows("viewer", resolution="week"), "screened", "ili") == [(400, None)]
    assert figures(agency.rows(resolution="week"), "ili_count") == [(23,)]
    lines = [one for one in exported(agency, "viewer", format="delphi") if "ili" in one["signal"]]
    assert figures(lines, "value", "missing_value") == [("10.0", "0"), ("", "3")]


def test_every_export_carries_the_groups(agency, count):
    count(40, 20, 10, 4, age="65+", sex="female")
    count(50, 20, 10, 5, age="18-39", sex="female")
    count(60, 20, 10, 6, age="18-39", sex="male")
    agency.count(1, 1)

    def lines(format, column, name, *wanted, **query):
        rows = exported(agency, format=format, **query)
        return figures([row for row in rows if row[column].startswith(name)], *wanted)

    plain = lines("csv", "model", "symptoms", "sex", "ili_count", by="sex")
    assert plain == [("female", "9"), ("male", "6")]
    assert lines("delphi", "signal", "symptoms_ili", "signal", "sample_size", by="age") == [
        ("symptoms_ili_age_18_39", "110"),
        ("symptoms_ili_age_65_plus", "40"),
    ]
    columns = "age_group", "sex", "observation"
    hub = lines("hubverse", "target", "symptoms_ili_count", *columns, by="age", sex="female")
    assert hub == [("18-39", "female", "5"), ("65+", "female", "4")]
    dhis2 = lines("dhis2", "dataelement", "EPIVOX_SYMPTOMS_SCR", "catoptcombo", "value", by="sex")
    assert dhis2 == [("EPIVOX_SEX_FEMALE", "90"), ("EPIVOX_SEX_MALE", "60")]
    assert not lines("hubverse", "target", "simulated_ili", "observation")
    agency.call("GET", "rates?format=dhis2&by=age", "viewer", status=403)


def test_a_wave_of_symptoms_raises_an_alert_and_blames_no_device(agency):
    agency.publish(MODEL)
    [table], rng = MODEL.validation, np.random.default_rng(0)
    well, ill = (np.array(n) / sum(n) for n in (table.negatives, table.positives))
    prevalence = np.array([0.01] * 70 + [0.06] * 21)[:, None]
    days = [ago(back) for back in range(len(prevalence), 0, -1)]
    for number in range(40):
        bins = rng.multinomial(10, (1 - prevalence) * well + prevalence * ill)
        agency.add(agency.device(f"k{number}"), days, bins, MODEL, task="symptoms")
    assert agency.detect() == {("watch", "north", None), ("alert", "north", None)}
    assert not [one for one in agency.get("alerts")["alerts"] if one["kind"] == "fault"]
