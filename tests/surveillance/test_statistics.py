import csv
from collections import Counter
from datetime import UTC, date

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from epivox.epi.accuracy import Tested as LabResults
from epivox.epi.detection import DeviceSums, detect
from epivox.epi.periods import period_of, whole
from epivox.epi.prevalence import Calibration, prevalence, rogan_gladen
from epivox.epi.rates import wilson
from epivox.epi.silence import silent_since
from epivox.epi.simulation import QUANTILES, Scores
from epivox.epi.suppression import Part, is_disclosive, release


@pytest.fixture
def reference(corpora):
    return lambda name: csv.DictReader(
        (corpora.parent / "reference" / name).read_text().split("\n")
    )


@given(st.integers(0, 5000), st.integers(0, 5000))
def test_wilson_agrees_with_scipy(hits, misses):
    if hits + misses:
        expected = binomtest(hits, hits + misses).proportion_ci(method="wilson")
        assert wilson(hits, hits + misses) == pytest.approx(tuple(expected))


def test_rogan_gladen_agrees_with_r(reference):
    for row in reference("rogan_gladen_lang_reiczigel.csv"):
        tp, positives, tn, negatives = (int(row[f"val_{n}"]) for n in ("tp", "pos", "tn", "neg"))
        calibration = Calibration.fit([tn, negatives - tn], [positives - tp, tp], flagged=1)
        found = rogan_gladen([(calibration, float(row["n"]), float(row["positives"]))])
        value, low, high = (float(row[name]) for name in ("rg_unclipped", "lr_lower", "lr_upper"))
        expected = [np.nan] * 3 if low > high else [max(value, 0), low, high]
        assert found == pytest.approx(expected, nan_ok=True)


def test_weeks_agree_with_r(reference):
    for row in reference("weeks.csv"):
        for system in "mmwr", "iso":
            label = f"{row[f'{system}_year']}-W{int(row[f'{system}_week']):02}"
            assert period_of(row["date"], f"{system}_week", UTC).label == label


@given(st.dates(date(2020, 1, 1), date(2040, 1, 1)), st.sampled_from(["mmwr_week", "iso_week"]))
def test_a_widened_day_is_its_week(day, weeks):
    first, last = whole(day, day, weeks)
    assert (last - first).days == 6
    assert (
        period_of(str(day), weeks, UTC).start
        == period_of(str(last), weeks, UTC).start
        == str(first)
    )


_BINS = st.lists(st.integers(0, 200), min_size=5, max_size=5)


@given(_BINS, _BINS, _BINS)
def test_a_prevalence_lies_within_its_interval(negatives, positives, screened):
    calibration = Calibration.fit(negatives, positives, flagged=3)
    if calibration and any(screened):
        assert calibration.weights @ negatives == pytest.approx(0, abs=1e-5)
        assert calibration.weights @ positives == pytest.approx(sum(positives))
        found = prevalence([(calibration, sum(screened), calibration.weights @ screened)])
        value, low, high = found
        assert np.isnan(found).all() or 0 <= low <= value <= high <= 1


def test_the_interval_of_two_channels_covers():
    rng, scores, covered = np.random.default_rng(0), Scores(), 0
    edges = scores.quantiles(QUANTILES)
    for _ in range(500):
        groups = []
        for n, shift in (300, 0), (2000, 0.5):
            one = Calibration.fit(*scores.draw(rng, edges, 150, [0, 1], shift).tolist(), flagged=5)
            groups.append((one, n, one.weights @ scores.draw(rng, edges, n, 0.1, shift)))
        _, low, high = prevalence(groups)
        covered += low <= 0.1 <= high
    assert 0.92 <= covered / 500 <= 0.985


def test_sensitivity_survives_testing_mostly_the_flagged():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(500):
        people = rng.multinomial(5000, [0.9 * 0.8, 0.9 * 0.2, 0.1 * 0.3, 0.1 * 0.7]).reshape(2, 2)
        negatives, positives = rng.binomial(people, [0.1, 0.8])
        _, low, high = LabResults(negatives, positives, people.sum(axis=0), 1).sensitivity()
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 500 <= 0.99


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(40, 149))
def test_later_days_never_change_a_signal(seed, cut):
    rng = np.random.default_rng(seed)
    n = rng.poisson(60, (4, 150))
    mean = rng.normal(0.1 * (np.sin(np.arange(150) / 12) < -0.7), 1 / np.sqrt(n))
    sums = np.array([n, n * mean, n * (1 + mean**2)])
    full, early = (detect(DeviceSums.of_one_region([sums[..., :end]]), 1)[0] for end in (150, cut))
    for runs, seen in (full.watches, early.watches), (full.alerts, early.alerts):
        assert [run.found for run in runs if run.found < cut] == [run.found for run in seen]


@settings(max_examples=10)
@given(st.integers(0, 1000))
def test_regions_together_give_what_each_gives_alone(seed):
    rng, regions = np.random.default_rng(seed), []
    for devices in rng.integers(1, 5, 6):
        n = rng.poisson(60, (2, devices, 150)) * (np.arange(150) >= rng.integers(40))
        wave = 0.15 * (np.sin(np.arange(150) / rng.uniform(8, 30)) < -0.7)
        mean = rng.normal(wave * rng.integers(4, size=(devices, 1)), 1 / np.sqrt(n + 1))
        sums = np.stack([n, n * mean, n * (1 + mean**2)], axis=1)
        regions.append(DeviceSums.of_one_region(sums))
    numbered = (one._replace(region=one.region + number) for number, one in enumerate(regions))
    together = DeviceSums(*map(np.hstack, zip(*numbered, strict=True)))
    for found, region in zip(detect(together, 1), regions, strict=True):
        [alone] = detect(region, 1)
        assert found[:3] == alone[:3]
        assert found[3:] == pytest.approx(alone[3:])


def test_identical_scores_raise_nothing():
    n = np.full((3, 100), 50.0)
    [found] = detect(DeviceSums.of_one_region([np.array([n, n * 0.3, n * 0.09])]), 1)
    assert (found.watches, found.faults) == ([], {})


def test_a_weekend_is_not_silence():
    weeks = [40, 40, 40, 40, 40, 0, 0] * 4
    assert silent_since(np.array([*weeks, 0, 0])) is None
    assert silent_since(np.array([*weeks, 0, 0, 0])) == (26, 29)
    assert silent_since(np.array([1, 0] * 14 + [0] * 7)) is None


_PARTS = st.tuples(st.integers(0, 9), st.integers(0, 4), st.integers(0, 25), st.integers(0, 25))


@given(st.lists(_PARTS, max_size=30), st.integers(0, 15))
def test_no_sum_or_difference_of_published_counts_is_small(drawn, earlier):
    parts = [Part(day, day + lag, flagged + others, flagged) for day, lag, flagged, others in drawn]
    batches = release(parts, today=20)
    assert set(Counter(part for batch in batches for part in batch.parts).values()) <= {1}
    for batch in batches:
        members = [parts[number] for number in batch.parts]
        assert not is_disclosive(sum(p.screened for p in members), sum(p.flagged for p in members))
        days = {part.day for part in members}
        # Ordinal 0 stands for a Sunday: a pool lies in one week that starts then, or on Monday.
        assert len({(d // 7, (d - 1) // 7) if batch.pooled else d for d in days}) == 1

    def contents(batches, parts):
        return Counter((b.pooled, *sorted(parts[number] for number in b.parts)) for b in batches)

    known = [part for part in parts if part.arrived < earlier]
    assert contents(release(known, earlier), known) <= contents(batches, parts)
