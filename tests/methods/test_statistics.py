import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score

from epivox.audio import RATE_HZ
from epivox.model.datasets.manifest import Example
from epivox.model.evaluation import metrics
from epivox.model.evaluation.auc import auc, matched_auc
from epivox.model.evaluation.channels import (
    mu_law,
    room_response,
    through_room,
    through_telephone,
    with_noise,
    with_waiting,
)
from epivox.model.evaluation.cohorts import describe_cohorts, dunn
from epivox.model.evaluation.metrics import Case
from epivox.model.evaluation.shortcuts import matched_cases
from tests.support.builders import hiss

maybe = st.none() | st.integers(0, 12)
rows = st.lists(st.tuples(st.booleans(), maybe, maybe, st.sampled_from("fm")), min_size=1)


def person(name, label, age, sex):
    return Example(path=name, person=name, task="vowel", label=label, age=age, sex=sex)


@given(rows)
def test_matched_auc_counts_the_pairs_that_are_alike(rows):
    known = [row for row in rows if None not in row]
    pairs = [
        (a[1] > b[1]) + (a[1] == b[1]) / 2
        for a in known
        for b in known
        if a[0] and not b[0] and abs(a[2] - b[2]) <= 5 and a[3] == b[3]
    ]
    positive, scores, ages, sexes = zip(*rows, strict=True)
    expected = pytest.approx(np.mean(pairs)) if pairs else None
    assert matched_auc(positive, scores, ages, 5, sexes) == expected


@given(rows)
def test_every_interval_holds_its_value(rows):
    cases = [Case(f"{who}", side, s and s / 12, s and s > 5) for side, s, who, _ in rows]
    measured = metrics.measure(cases)
    estimates = [measured.auc, measured.sensitivity, measured.specificity, measured.accuracy]
    for one in filter(None, [*estimates, *metrics.predictive_values(measured, 0.05)]):
        assert 0 <= one.low <= one.value <= one.high <= 1
        assert one.low < one.high


@pytest.mark.parametrize("repeats", [1, 5])
def test_intervals_cover_the_truth_when_people_repeat(repeats):
    rng, covered = np.random.default_rng(0), []
    spread = np.hypot(1, 0.3)
    for _ in range(300):
        positive = np.repeat(np.arange(60) < 25, repeats)
        scores = 1.2 * positive + rng.normal(size=60).repeat(repeats)
        scores += rng.normal(0, 0.3, len(scores))
        cases = [Case(str(i // repeats), positive[i], s, s > 0.6) for i, s in enumerate(scores)]
        measured = metrics.measure(cases)
        covered.append(
            [
                measured.auc.low < stats.norm.cdf(1.2 / spread / 2**0.5) < measured.auc.high,
                measured.sensitivity.low < stats.norm.cdf(0.6 / spread) < measured.sensitivity.high,
            ]
        )
    assert measured.auc.value == pytest.approx(roc_auc_score(positive, scores))
    area, sensitivity = np.mean(covered, axis=0)
    assert 0.92 < area < 0.985
    assert sensitivity > 0.92


def test_the_paired_gain_tells_a_better_score_from_an_equal_one():
    rng, positive, people = np.random.default_rng(0), np.arange(400) < 200, list(range(400))
    first, second = positive + rng.normal(size=(2, 400))
    assert metrics.auc_gain(positive, first + second, first, people).low > 0
    equal = metrics.auc_gain(positive, first, second, people)
    assert equal.low < 0 < equal.high
    assert equal.value == pytest.approx(auc(positive, first) - auc(positive, second))


def test_predictive_values_cut_off_and_calibration_by_hand():
    cases = [Case(f"p{i}", True, 0.9 if i < 8 else 0.1, i < 8) for i in range(10)]
    cases += [Case(f"n{i}", False, 0.9 if i < 1 else 0.1, i < 1) for i in range(10)]
    positive, negative = metrics.predictive_values(metrics.measure(cases), 0.1)
    assert (positive.value, negative.value) == pytest.approx((8 / 17, 81 / 83))
    cut = metrics.best_cut_off(metrics.roc_curve(cases))
    assert (cut.score, cut.sensitivity, cut.specificity) == (0.9, 0.8, 0.9)
    assert [one.positive_share.value for one in metrics.calibration(cases)] == [2 / 11, 8 / 9]


def test_pairing_needs_the_same_sex_and_a_close_age():
    people = [
        person("a", "ill", 60, "female"),
        person("b", "ill", 30, "male"),
        person("c", "ill", 62, "female"),
        person("d", "well", 58, "female"),
        person("e", "well", 30, "female"),
        person("f", "well", None, "male"),
    ]
    cases = [Case(one.person, one.label == "ill", 0.5, True) for one in people]
    assert [case.person for case in matched_cases(people, cases)] == ["a", "d"]


@given(*[st.lists(st.integers(0, 20), min_size=2, unique=True)] * 2)
def test_dunn_on_two_groups_is_kruskal_wallis(first, second):
    expected = stats.kruskal(first, second).pvalue
    assert dunn({"a": first, "b": second})["a", "b"] == pytest.approx(expected, abs=1e-6)


def test_the_cohort_table_counts_people_and_corrects_for_three_pairs():
    people = [
        person(f"{label}{i}", label, age + i, "male" if label == "c" or i % 2 else "female")
        for label, age in [("a", 20), ("b", 21), ("c", 60)]
        for i in range(21)
    ]
    cohorts = describe_cohorts(people * 2)
    assert (cohorts.classes[0].people, cohorts.classes[0].age_quartiles) == (21, (25, 30, 35))
    p = {(one.variable, *one.labels): one.p for one in cohorts.comparisons}
    assert p["age", "a", "b"] == 1
    assert p["age", "a", "c"] < 1e-6
    assert p["sex", "a", "c"] == pytest.approx(3 * stats.fisher_exact([[11, 10], [0, 21]]).pvalue)
    assert len(cohorts.warnings) == 2
    assert not describe_cohorts(people[:42]).warnings


def test_the_telephone_has_g711s_levels_and_band():
    levels = np.unique(mu_law(np.arange(-32768.0, 32768)))
    assert (len(levels), levels[-1], levels[128]) == (255, 32124, 8)
    power = np.abs(np.fft.rfft(through_telephone(hiss(1)))) ** 2
    assert power[4100:].mean() < power[:100].mean() < power[500:3000].mean() / 100


def test_noise_has_the_stated_ratio_and_the_room_its_decay():
    pcm = hiss(4)
    added = with_noise(pcm, 10, seed=1).astype(float) - pcm
    assert 20 * np.log10(pcm.std() / added.std()) == pytest.approx(10, abs=0.05)
    left = np.cumsum(room_response(0.5, np.random.default_rng(0))[::-1] ** 2)[::-1]
    assert 10 * np.log10(left[RATE_HZ // 20] / left[RATE_HZ * 3 // 10]) == pytest.approx(30, abs=3)
    assert np.array_equal(through_room(pcm, 10, 1), through_room(pcm, 10, 1))
    assert not np.array_equal(through_room(pcm, 10, 1), through_room(pcm, 10, 2))


def test_a_wait_is_as_quiet_as_the_pause_and_leaves_the_sound_alone():
    pause = hiss(0.2) // 50
    pcm = np.concatenate([hiss(1), pause])
    before, middle, after = np.split(with_waiting(pcm, 1), [RATE_HZ, -RATE_HZ])
    assert np.array_equal(middle, pcm)
    assert [before.std(), after.std()] == pytest.approx([pause.std()] * 2, rel=0.1)
    assert len(with_waiting(pcm[:1], 1)) == 2 * RATE_HZ + 1
