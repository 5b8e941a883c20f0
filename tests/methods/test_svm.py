import csv
import json
import random
import shutil
import sys
from itertools import combinations

import httpx
import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from epivox.audio.codec import read_audio
from epivox.audio.trimming import find_sound
from epivox.errors import InputError
from epivox.model.datasets.manifest import Example, plan_classes, read_manifests
from epivox.model.evaluation.auc import auc
from epivox.model.evaluation.channels import with_waiting
from epivox.model.loading import load_screener
from epivox.model.svm.training.fit import (
    MeasuredVisit,
    SvmRecipe,
    cross_validate,
    fit,
    measure_visits,
)
from epivox.model.svm.training.selection import select_by_correlation
from epivox.model.svm.trials import (
    FeatureSet,
    Measured,
    TrialSettings,
    measure,
    open_feature_set,
    prepare,
)
from epivox.model.svm.voting import THRESHOLD, vote
from epivox.model.training.cross_validation import deal_folds
from epivox.streams.visit.script import plan_steps
from tests.methods.voices import CLASSES, TASKS, record
from tests.support.builders import hiss, wav
from tests.support.deployments import Cluster, SingleMachine, bearer
from tests.support.programs import epivox, redis_server

TWO = SvmRecipe(["healthy", "ill"], ["ill"], {"vowel": 0.5})


def test_voting_gives_the_published_verdicts(corpora):
    with (corpora.parent / "reference" / "three_way_votes.csv").open() as file:
        rows = list(csv.DictReader(file))
    verdicts = [
        vote(
            {
                (a, b): {task: 1 if row[f"{b}v{a}_{task}"] == b else -1 for task in TASKS}
                for a, b in combinations("HRP", 2)
            },
            ["P"],
        ).label
        or "uncertain"
        for row in rows
    ]
    assert verdicts == [row["published_verdict"] for row in rows]
    right = [row["truth"] for row, v in zip(rows, verdicts, strict=True) if v == row["truth"]]
    assert [right.count(name) for name in "HPR"] == [8, 10, 6]


@given(st.data(), st.integers(2, 5), st.integers(1, 3))
def test_the_score_is_on_the_side_of_the_class_that_won(data, classes, tasks):
    names = list("abcde"[:classes])
    flagged = data.draw(st.sets(st.sampled_from(names[1:]), min_size=1))
    sizes = st.integers(-30, 30).map(lambda tenths: tenths / 10)
    margins = {p: {t: data.draw(sizes) for t in TASKS[:tasks]} for p in combinations(names, 2)}
    label, score = vote(margins, flagged)
    assert 0 <= score <= 1
    assert label is None or (score >= THRESHOLD) == (label in flagged)


@pytest.mark.parametrize(
    ("margins", "label"),
    [([0.1, 0.1, -9], "b"), ([0.2, -0.9], "a"), ([0.9, -0.2], "b"), ([0.5, -0.5], None)],
)
def test_the_majority_wins_and_a_tie_goes_to_the_surer_task(margins, label):
    assert vote({("a", "b"): dict(zip(TASKS, margins, strict=False))}, ["b"]).label == label


def test_waiting_and_level_do_not_change_a_trial():
    pcm, room = record("healthy", "cough", 0), (hiss(20) / 375).astype(np.int16)
    plain, late, loud = (
        prepare("cough", one, 0.1, TrialSettings()).samples
        for one in (pcm, np.concatenate([room, pcm, room]), pcm * 3)
    )
    assert abs(len(late) - len(plain)) < 1600
    assert len(plain) < len(pcm) - 4000
    assert loud == pytest.approx(plain, abs=1e-5)
    assert 20 * np.log10(plain.std()) == pytest.approx(-26, abs=0.01)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("below_db", [15, 30, 45])
def test_a_wait_in_rumble_with_a_click_is_trimmed_away(task, below_db):
    voice = record("healthy", task, 0)[4000:-4000].astype(float)
    rumble = scipy.signal.lfilter([1], [1, -0.95], np.random.default_rng(0).normal(size=80_000))
    heard = rumble * voice.std() / rumble.std() * 10 ** (-below_db / 20)
    heard[8000:8040] += 8000
    heard[32_000:48_000] += voice
    trial = prepare(task, heard.astype(np.int16), 0.1, TrialSettings())
    assert 0.3 * len(voice) < len(trial.samples) < 1.05 * len(voice)


@given(st.lists(st.tuples(st.integers(0, 3000), st.integers(0, 30_000)), max_size=6), st.booleans())
def test_any_sound_found_lies_inside_the_recording(bursts, offset):
    signs = np.random.default_rng(0).choice([-1, 1], 18_000)
    sizes = np.repeat([size for _, size in bursts], [length for length, _ in bursts])
    pcm = (sizes * signs[: len(sizes)] + 2000 * offset).astype(np.int16)
    sound = find_sound(pcm, TrialSettings())
    if any(length >= 1000 and size >= 10_000 for length, size in bursts):
        assert sound
    if sound:
        assert 0 <= sound.start < sound.end <= len(pcm)
        assert 0.03 <= sound.seconds <= (sound.end - sound.start) / 16_000


def test_a_real_model_flags_the_same_share_after_a_wait(corpora):
    examples = read_manifests([corpora / "svd/manifest.csv"])
    recipe = SvmRecipe(*plan_classes(examples, "healthy", []), {"sentence": 0.5})
    panel, features = fit(measure_visits(examples[::3], recipe), recipe), open_feature_set("epivox")

    def flagged(pcm):
        found = measure([("sentence", pcm)], recipe.min_seconds, recipe.trials, features).features
        return vote(panel.margins(found), recipe.flagged).score >= THRESHOLD

    healthy = [read_audio(one.path) for one in examples[1::3] if one.label == "healthy"]
    plain, waited = np.mean([(flagged(p), flagged(with_waiting(p, 0))) for p in healthy], axis=0)
    assert abs(waited - plain) < 0.07 < plain < 0.4


def test_the_least_noisy_vowel_and_every_cough_are_kept():
    clean = record("healthy", "vowel", 0)
    noisy = clean + hiss(1.5) // 20
    trials = [
        (task, pcm) for task in ("vowel", "cough") for pcm in (noisy, clean, 0 * clean, noisy)
    ]
    start = FeatureSet("", [], lambda samples: samples[:800].std(keepdims=True))
    features = measure(trials, {"vowel": 0.5, "cough": 0.1}, TrialSettings(), start).features
    first, second, third = features["cough"].tolist()
    assert first == third != second
    assert features["vowel"].tolist() == [second]


def test_selection_is_the_greedy_search_on_halls_merit():
    rng = np.random.default_rng(0)
    labels = rng.random(200) < 0.5
    rows = rng.normal(size=(200, 12)) + np.outer(labels, rng.random(12))
    rows[:, :4] += 2 * rng.normal(size=(200, 1))
    r = np.abs(np.corrcoef(np.column_stack([rows, labels]).T))

    def merit(members):
        return r[members, -1].sum() / np.sqrt(r[np.ix_(members, members)].sum())

    expected = []
    for _ in range(12):
        expected.append(max(set(range(12)) - set(expected), key=lambda i: merit([*expected, i])))
    assert select_by_correlation(rows.astype(np.float32), labels, 12).tolist() == expected


def noise_visits(count, repeats=1):
    """Features that say who a person is, and nothing of the label."""
    rng, made = np.random.default_rng(0), []
    for person in map(str, range(count)):
        one = Example(path=person, person=person, task="vowel", label=TWO.classes[int(person) % 2])
        voice = rng.normal(size=(1, 2000))
        for _ in range(repeats):
            rows = (voice + rng.normal(0, 0.1, voice.shape)).astype(np.float32)
            made.append(MeasuredVisit([one], [b""], person, Measured({"vowel": rows}, {})))
    return made


def cross_validated_auc(visits, recipe, chosen_by=None):
    margins = cross_validate(visits, recipe, chosen_by)
    scores = [vote(one, recipe.flagged).score if one else None for one in margins]
    return auc([visit.label in recipe.flagged for visit in visits], scores)


def test_noise_is_at_chance_unless_features_are_chosen_first():
    visits = noise_visits(150, repeats=2)
    assert 0.36 < cross_validated_auc(visits, TWO) < 0.64
    assert cross_validated_auc(visits, TWO, fit(visits, TWO)) > 0.85


def test_real_voices_are_told_apart_until_their_labels_are_shuffled(corpora):
    examples = [e for e in read_manifests([corpora / "pvqd/manifest.csv"]) if e.task == "vowel"]
    recipe = SvmRecipe(["healthy", "hoarse"], ["hoarse"], {"vowel": 0.5})
    visits = measure_visits(examples, recipe)
    assert cross_validated_auc(visits, recipe) > 0.83
    others = random.Random(0).sample(visits, len(visits))
    shuffled = [a._replace(examples=b.examples) for a, b in zip(visits, others, strict=True)]
    assert 0.38 < cross_validated_auc(shuffled, recipe) < 0.62


def test_the_stored_arrays_give_scikit_learns_margins():
    visits = noise_visits(40)
    panel = fit(visits, TWO)
    stored = type(panel).unpack(panel.pack(), [("healthy", "ill")], ["vowel"])
    classifier = stored.classifiers["healthy", "ill"]["vowel"]
    rows = stored.scalers["vowel"].standardise(
        np.vstack([visit.measured.features["vowel"] for visit in visits])
    )
    top = rows[:, classifier.features]
    expected = SVC(gamma=0.01).fit(top, [v.label for v in visits]).decision_function(top)
    assert top.shape == (40, 50)
    assert classifier.margins(rows) == pytest.approx(expected, abs=1e-4)


@given(st.lists(st.tuples(st.sampled_from("abcdefghijkl"), st.booleans())), st.integers(2, 6))
def test_a_person_is_in_one_fold(rows, count):
    people = [person for person, _ in rows]
    folds = deal_folds(people, [(label,) for _, label in rows], count, 0)
    assert len(set(zip(people, folds, strict=True))) == len(set(people))
    assert len(set(folds)) == min(count, len(set(people)))


@pytest.mark.parametrize("label", CLASSES)
def test_nine_classifiers_name_a_new_persons_class(nine, label):
    screener = load_screener(str(nine))
    assert sum(map(len, screener.panel.classifiers.values())) == 9
    verdict = screener.screen([(task, record(label, task, 99)) for task in TASKS])
    assert (verdict.label, verdict.caution) == (label, None)
    assert verdict.outcome == ("flagged" if label == "positive" else "not_flagged")


def test_missing_and_poor_tasks_have_a_defined_result(nine):
    screen, vowel = load_screener(str(nine)).screen, record("positive", "vowel", 99)
    alone = screen([("vowel", vowel), ("cough", 0 * vowel), ("speech", vowel)])
    assert (alone.label, alone.caution) == ("positive", "judged without a usable sentence or cough")
    strange = screen([("vowel", hiss(2)), ("cough", record("positive", "cough", 99))])
    assert (strange.outcome, strange.label) == ("uncertain", None)
    for task, pcm, reason in [
        ("vowel", vowel[:10], "silent"),
        ("vowel", vowel[:6000], "too little sound"),
        ("vowel", (vowel * 300.0).clip(-32768, 32767).astype(np.int16), "clipped"),
        ("sentence", hiss(2), "steady noise"),
    ]:
        verdict = screen([(task, pcm)])
        assert (verdict.outcome, verdict.score) == ("unusable", None)
        assert reason in verdict.reason


def test_a_kiosk_asks_for_the_models_tasks(nine):
    steps = plan_steps([load_screener(str(nine)).description], trials=3)
    assert [(step.task, step.trials) for step in steps] == [(task, 3) for task in TASKS]


def test_the_card_shows_the_optimistic_figure_and_warns_of_age(nine):
    card = (nine / "card.md").read_text()
    assert card.count(" against ") == 9
    assert "Optimistic AUC" in card
    assert "differ in age" in card
    assert "differ in sex" not in card


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("weights.safetensors", b"vowel", b"vowal", "damaged"),
        ("manifest.json", b'"features_version": "', b'"features_version": "0', "train it again"),
        ("manifest.json", b'"format": 2', b'"format": 3', "format"),
    ],
)
def test_a_changed_folder_is_refused(nine, tmp_path, file, old, new, cause):
    path = shutil.copytree(nine, tmp_path / "copy") / file
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_screener(str(path.parent))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--negative", "control"], "no recording has the label control"),
        (["--task", "speech"], "one of the manifest's tasks"),
        (["--task", "vowel=5"], "too little sound"),
        (["--cohort", "healthy"], "a label to flag"),
    ],
)
def test_training_names_what_it_lacks(people, tmp_path, options, cause):
    done = epivox("train", "svm", people / "new.csv", "--out", tmp_path, *options, check=False)
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_serving_needs_no_training_package(nine, people):
    absent = "dict.fromkeys(['sklearn', 'torch', 'matplotlib', 'opensmile', 'joblib'])"
    script = f"import sys; sys.modules.update({absent}); from epivox.cli import main; main()"
    options = "--task", "vowel", "--model", nine, "--json"
    done = epivox(
        "screen", people / "positive12-vowel.wav", *options, command=[sys.executable, "-c", script]
    )
    assert json.loads(done.stdout)["label"] == "positive"


def test_compare_features_train_and_screen(people, tmp_path):
    pytest.importorskip("opensmile", reason="needs the compare extra")
    options = "--features", "compare", "--task", "vowel", "--out", tmp_path
    assert "research only" in epivox("train", "svm", people / "train.csv", *options).stdout
    screener = load_screener(str(tmp_path))
    assert len(screener.feature_set.names) == 6373
    assert screener.screen([("vowel", record("positive", "vowel", 99))]).label == "positive"


def test_compare_without_its_extra_names_it_and_its_licence(monkeypatch):
    monkeypatch.setitem(sys.modules, "opensmile", None)
    with pytest.raises(InputError, match=r"research.*\[compare\]"):
        open_feature_set("compare")


@pytest.fixture(params=["single machine", "cluster"])
def serving_nine(request, nine, tmp_path):
    deployment = SingleMachine(tmp_path)
    with deployment as stack:
        if request.param == "cluster":
            redis = stack.enter_context(redis_server(tmp_path))
            cluster = Cluster(tmp_path, request.getfixturevalue("kafka"), redis)
            deployment = stack.enter_context(cluster)
        deployment.env["EPIVOX_MODELS"] = str(nine)
        yield deployment.start()


def test_visits_of_three_tasks_are_classified_and_counted(serving_nine):
    token = serving_nine.add_device("booth", "north")
    ids = [
        httpx.post(
            f"{serving_nine.gateway}/v1/screenings",
            headers=bearer(token),
            data={"consent": "true"},
            timeout=60,
            files=[(t, wav(record(label, t, 50 + i))) for t in TASKS for i in range(3)],
        ).json()["id"]
        for label in CLASSES
    ]
    answers = serving_nine.answers(token, ids)
    assert [answer["results"][0]["label"] for answer in answers] == list(CLASSES)
    [row] = serving_nine.get("/v1/rates", region="north", model="nine")["rows"]
    assert (row["screened"], row["flagged"]) == (3, 1)
