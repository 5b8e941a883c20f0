import json
import tracemalloc

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file

from epivox.audio import RATE_HZ
from epivox.audio.codec import encode_flac
from epivox.errors import InputError
from epivox.model.datasets.corpus import map_audio
from epivox.model.datasets.manifest import Example, read_manifests
from epivox.model.densenet.manifest import read_densenet
from epivox.model.densenet.preprocess import Preprocessing, Preprocessor
from epivox.model.densenet.training import fit as fitting
from epivox.model.densenet.training.balance import draw_weights, targets
from epivox.model.densenet.training.recipe import TUNED
from epivox.model.densenet.training.sampler import Sampler
from epivox.model.densenet.training.search import SearchGrid, choose_tasks
from epivox.model.densenet.training.study import Study, Unlabelled
from epivox.model.densenet.training.tuning import gather_material, split_without
from epivox.model.densenet.training.unet import train_separator
from epivox.model.evaluation.channels import with_noise, with_waiting
from epivox.model.provenance import read_provenance
from tests.methods.voices import record
from tests.support.builders import hiss, si_sdr, speak, wav
from tests.support.programs import epivox


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Twenty listed voices and four more, and untrained backbones that need no download."""
    folder = tmp_path_factory.mktemp("training")
    for seed in range(24):
        (folder / f"{seed}.wav").write_bytes(wav(speak(seed)[seed * 999 :][: 4 * RATE_HZ]))
    rows = [f"{seed}.wav;P{seed};Sentence;{('Healthy', 'Rough')[seed % 2]}" for seed in range(20)]
    (folder / "list.csv").write_text("\n".join(["Path;Person;Task;Label", *rows]))
    torch.manual_seed(0)
    for name in "densenet121", "test_vit":
        save_file(timm.create_model(name).state_dict(), folder / f"{name}.safetensors")
    return folder


def train(folder, options, **more):
    return epivox("train", "densenet", "list.csv", *options.split(), cwd=folder, **more)


def test_a_trained_model_tells_new_rough_voices_from_smooth(folder):
    small = "--set blocks=1 --set folds=2 --set batch=8 --set degraded_share=0.2 --steps 60"
    train(folder, f"--out rough --weights densenet121.safetensors --keep-folds folds {small}")
    model = read_densenet(folder / "rough")
    [table] = model.manifest.description.validation
    assert sum(table.negatives + table.positives) + table.unusable == 20
    assert b"site-packages" not in model.weights.graph
    assert not (folder / "rough" / "checkpoints").exists()
    assert not list((folder / "rough").rglob("*provenance*"))
    assert read_provenance(folder / "rough").has_person("p0")
    records = [read_provenance(folder / "folds" / k) for k in "01"]
    first, second = ({n for n in range(60) if one.has_person(f"p{n}")} for one in records)
    assert (len(first | second), first & second) == (20, set())

    new = [f"{seed}.wav" for seed in range(20, 24)]
    done = epivox("screen", *new, "--task", "sentence", "--model", "rough", "--json", cwd=folder)
    scores = [json.loads(line)["score"] for line in done.stdout.splitlines()]
    assert max(scores[0::2]) < min(scores[1::2])


def test_folds_are_not_kept_inside_the_folder_that_is_passed_on(folder):
    done = train(folder, "--out open --keep-folds open/folds", check=False)
    assert "must lie outside --out" in done.stderr


def test_the_paper_recipe_searches_without_its_validation_people(folder):
    options = "--recipe paper --out paper --backbone test_vit --weights test_vit.safetensors"
    assert "--min-seconds" in train(folder, options, check=False).stderr

    small = "--set folds=3 --set batch=8 --set check_every=5 --steps 10 --min-seconds 1"
    done = train(folder, f"{options} {small} --learning-rate 1e-4 --learning-rate 1e-3")
    assert done.stderr.count("AUC") == 2
    model = read_densenet(folder / "paper")
    [table] = model.manifest.description.validation
    assert sum(table.negatives + table.positives) + table.unusable in (6, 7)
    assert model.manifest.description.threshold == 0.5
    assert model.weights.separator
    assert (model.manifest.preprocessing.mel.bands, model.manifest.preprocessing.mel.frames) == (
        128,
        250,
    )


def test_coughs_keep_the_backbone_frozen_and_ignore_a_wait(folder):
    (folder / "coughs.csv").write_text(
        (folder / "list.csv").read_text().replace("Sentence", "Cough")
    )
    options = "--out coughs --weights densenet121.safetensors --set blocks=1 --set folds=2"
    done = epivox("train", "densenet", "coughs.csv", *options.split(), cwd=folder)
    assert "Only the head of" in done.stdout

    path = Preprocessor(read_densenet(folder / "coughs").manifest.preprocessing, None)
    cough = with_noise(record("healthy", "cough", 0)[4000:], 20, 0)
    plain, waited = (path.activity(pcm).seconds for pcm in (cough, with_waiting(cough, 0)))
    assert 0.2 < waited == pytest.approx(plain, abs=0.04)


@pytest.fixture
def run(folder, tmp_path):
    def run(name, **changes):
        weights = folder / "densenet121.safetensors"
        recipe = TUNED.changed({"weights": weights, "blocks": 1, "batch": 2, "steps": 10} | changes)
        preprocessor = Preprocessor(recipe.preprocessing, None)
        examples = read_manifests([folder / "list.csv"])
        study = Study(examples, ["rough"], ["sentence"], recipe, Unlabelled())
        material = gather_material(study, recipe)
        split, sampler = (
            split_without([0], study, recipe, material),
            Sampler(recipe, preprocessor, []),
        )
        assert not (split.train | split.stop)[study.fold == 0].any()
        assert not (split.train & split.stop).any()
        return fitting.fit(material, [split], sampler, "cpu", tmp_path / name)[0].state_dict()

    return run


def same(first, second, prefix=""):
    return all(torch.equal(first[key], second[key]) for key in first if key.startswith(prefix))


def test_an_interrupted_run_resumes_to_the_same_weights(run, monkeypatch):
    whole, learn, steps = run("whole"), fitting._Learner.learn, []

    def interrupted(self, step, *batch):
        steps.append(step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return learn(self, step, *batch)

    monkeypatch.setattr(fitting, "_SAVE_EVERY_S", 0)
    monkeypatch.setattr(fitting._Learner, "learn", interrupted)
    with pytest.raises(KeyboardInterrupt):
        run("resumed")
    assert same(run("resumed"), whole)
    assert steps == [0, 1, 2, 3, 4, 4, 5, 6, 7, 8, 9]


def test_head_only_leaves_the_backbone_alone(run):
    first, second = run("a", head_only=True), run("b", head_only=True, seed=1)
    assert same(first, second, "backbone")
    assert not same(first, second, "score")


def test_early_stopping_keeps_the_best_check(run, monkeypatch):
    losses, loss = iter([2, 1, 3, 3]), fitting._Learner._loss
    monkeypatch.setattr(fitting, "_CHECK_IMAGES", 2)
    monkeypatch.setattr(
        fitting._Learner,
        "_loss",
        lambda *args: loss(*args) if torch.is_grad_enabled() else torch.tensor(next(losses)),
    )
    stopped = run("a", patience=2, check_every=5, steps=999)
    losses = iter([2, 1])
    assert same(stopped, run("b", patience=2, check_every=5, steps=10))


def example(number, **fields):
    return Example(path=str(number), person=str(number), task="speech", label="x", **fields)


def test_speech_is_learned_by_default_where_there_is_any():
    speech = example(0)
    cough = speech.model_copy(update={"task": "cough"})
    assert choose_tasks([speech, cough], []) == {"speech"}
    assert choose_tasks([speech, cough], ["cough"]) == choose_tasks([cough], []) == {"cough"}
    with pytest.raises(InputError, match="no recording has the task vowel"):
        choose_tasks([speech], ["vowel"])


def test_a_grid_tries_each_combination_and_keeps_the_other_settings():
    recipes = SearchGrid([0.1, 0.2], [0.0], None, [1, 2]).recipes(TUNED, ["vowel"])
    assert [(one.learning_rate, one.weight_decay, one.min_seconds) for one in recipes] == [
        (rate, 0, {"vowel": least}) for rate in (0.1, 0.2) for least in (1, 2)
    ]
    assert SearchGrid().recipes(TUNED, TUNED.min_seconds) == [TUNED]


@given(st.lists(st.integers(1, 9), min_size=4, max_size=4))
def test_full_balance_leaves_age_nothing_to_tell(sizes):
    ages, positive = np.repeat([20, 20, 70, 70], sizes), np.repeat([True, False] * 2, sizes)
    examples = [example(number, age=age) for number, age in enumerate(ages)]
    weights = draw_weights(examples, positive.tolist(), balance=1)
    assert weights[positive].sum() == pytest.approx(0.5)
    young = ages == 20
    assert weights[young & positive].sum() == pytest.approx(weights[young & ~positive].sum())


def test_grades_soften_only_the_labels_that_have_one():
    columns = [{"grade": grade} for grade in ("0", "0,9", "1.1", "3")] + [{}]
    examples = [example(number, columns=cells) for number, cells in enumerate(columns)]
    soft = targets(examples, [False, False, True, True, True], "grade")
    assert soft[0] < 0.2 < soft[1] < 0.5 < soft[2] < 0.8 < soft[3] < soft[4] == 1


def test_a_long_recording_is_read_in_bounded_memory(tmp_path):
    (tmp_path / "long.flac").write_bytes(encode_flac(np.tile(hiss(1) // 999, 1800)))
    tracemalloc.start()
    [pcm] = map_audio([tmp_path / "long.flac"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(pcm) == 1800 * RATE_HZ
    assert peak < pcm.nbytes / 3


def test_a_briefly_trained_unet_already_removes_hiss():
    graph = train_separator([("speech", speak(seed)) for seed in (0, 2)], [], steps=30, seed=0)
    voice = speak(4)
    mixed = voice + np.resize(hiss(9), len(voice)).astype(float)
    cleaned = Preprocessor(Preprocessing(separate=True), graph).clean(mixed)
    assert si_sdr(cleaned, voice) > si_sdr(mixed, voice) + 2


@pytest.mark.parametrize(
    ("changes", "cause"), [({"batch": 0}, "batch"), ({"preprocessing.mels.bands": 1}, "no setting")]
)
def test_a_bad_setting_is_named(changes, cause):
    with pytest.raises(InputError, match=cause):
        TUNED.changed(changes)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.wav,p,speech,healthy", "line 3: there is no file"),
        ("a.wav,p,song,healthy", "line 3: task"),
        ("a.wav,p,speech,hoarse", "listed twice"),
    ],
)
def test_a_bad_manifest_names_the_line(tmp_path, row, cause):
    (tmp_path / "a.wav").touch()
    (tmp_path / "list.csv").write_text(f"path,person,task,label\na.wav,p,speech,healthy\n{row}")
    with pytest.raises(InputError, match=cause):
        read_manifests([tmp_path / "list.csv"])
