"""One device's volume neither hides a wave nor makes one."""

import numpy as np
import pytest

from epivox.epi.detection import DeviceSums, detect
from epivox.epi.floods import limit_floods
from epivox.epi.prevalence import calibrate
from epivox.epi.simulation import DAILY_WOBBLE, Scores, visitors

LEAD, DAYS, RUNS = 90, 104, 40
DAY = np.arange(DAYS) - LEAD
KIOSKS = np.full((10, 1), 50)
WAVE = np.where(DAY >= 0, 0.08, 0.01)
LOWEST, HIGHEST = 0, -1


def region(seed, prevalence=0.01, per_day=KIOSKS, copies=0, score_bin=LOWEST):
    """Return one stratum's sums. `copies` of one score are added, by devices and days."""
    rng, scores = np.random.default_rng(seed), Scores()
    model = scores.model(rng, {"kiosk": 0})
    weights, _ = calibrate(model, "kiosk", "speech")
    n, shift = visitors(rng, per_day, DAYS), rng.normal(0, DAILY_WOBBLE, DAYS)
    bins = scores.draw(rng, model.bin_edges, n, prevalence, shift)
    bins[..., score_bin] += copies
    return np.array([bins.sum(axis=-1), bins @ weights, bins @ weights**2])


def flood(since, kiosks=1, among=10):
    return 1440 * np.outer(np.arange(among) < kiosks, since <= DAY)


def signals(**case):
    series = (DeviceSums.of_one_region([region(seed, **case)]) for seed in range(RUNS))
    return [detect(one, 1, start=LEAD - 14)[0] for one in series]


def watched(found):
    return np.mean([any(w.ended is None or w.ended > LEAD for w in one.watches) for one in found])


def limited(sums):
    devices = np.arange(sums.shape[1])
    return limit_floods(sums, 0 * devices, devices, 0 * devices)


@pytest.mark.parametrize(
    "case",
    [
        {"copies": flood(0)},
        {"copies": flood(-14)},
        {"copies": flood(-60)},
        {"copies": flood(0, among=11), "per_day": np.vstack([0, KIOSKS])},
    ],
    ids=["with the wave", "two weeks before", "two months before", "a new device"],
)
def test_a_flood_of_one_healthy_score_is_a_fault_and_hides_no_wave(case):
    found = signals(prevalence=WAVE, **case)
    assert watched(found) >= watched(signals(prevalence=WAVE)) - 0.05 >= 0.9
    assert all(one.faults[0][-1].ended is None for one in found)


def test_a_flood_hides_no_wave_while_the_other_kiosks_are_closed():
    per_day = KIOSKS * (np.arange(DAYS) % 7 < 5)
    assert watched(signals(prevalence=WAVE, per_day=per_day, copies=flood(0))) >= 0.9


def test_floods_of_one_flagged_score_from_two_kiosks_are_faults_and_no_alert():
    found = signals(copies=flood(0, kiosks=2), score_bin=HIGHEST)
    assert np.mean([bool(one.alerts) for one in found]) <= 0.1
    assert all({0, 1} <= one.faults.keys() for one in found)


def test_a_real_crowd_at_the_only_busy_device_still_shows_a_wave():
    per_day = np.array([np.where(DAY >= 0, 3000, 500), np.full(DAYS, 3)])
    assert watched(signals(prevalence=WAVE, per_day=per_day)) >= 0.9


@pytest.mark.parametrize(
    "per_day",
    [
        KIOSKS,
        KIOSKS / 50,
        np.array([[2000], [50], [5]]),
        np.array([[2000], [50], [50]]) * np.where(DAY >= 0, 6, 1),
        np.where(DAY >= 0, 1500, 50)[None],
    ],
    ids=["equal", "quiet", "unequal", "a surge everywhere", "one device"],
)
def test_ordinary_volumes_are_untouched(per_day):
    for seed in range(RUNS):
        sums = region(seed, per_day=per_day)
        assert np.array_equal(limited(sums)[0], sums)


def test_later_days_and_other_regions_change_nothing():
    flooded, busy = region(0, copies=flood(0)), region(1, per_day=40 * KIOSKS)
    alone, odd = limited(flooded)
    assert np.array_equal(odd, flood(0) > 0)
    for days in 1, 28, 29, LEAD, LEAD + 3:
        assert np.array_equal(limited(flooded[..., :days])[0], alone[..., :days])
    home = np.repeat([0, 1], 10)
    together, _ = limit_floods(np.hstack([busy, flooded]), home, np.arange(20), home)
    assert np.array_equal(together, np.hstack([busy, alone]))
