import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit

from epivox.errors import InputError
from epivox.model.datasets.manifest import Example, read_manifests
from epivox.model.ensemble.cascade import cascade_score
from epivox.model.ensemble.training.cascade import train_cascade
from epivox.model.ensemble.training.fusion import train_fusion
from epivox.model.evaluation.report import evaluate
from epivox.model.folder import SHIPPED
from epivox.model.loading import load_screener
from epivox.model.provenance import read_provenance
from epivox.model.training.provenance import write_provenance
from epivox.model.training.publishing import Naming
from tests.methods.voices import CLASSES, record
from tests.support.builders import speak
from tests.support.programs import epivox


@pytest.fixture(scope="module")
def members(nine, people, tmp_path_factory):
    """Copies whose stored scores are made up: weak, with errors of their own."""
    folder, rng = tmp_path_factory.mktemp("members"), np.random.default_rng(0)
    examples = read_manifests([people / "train.csv", people / "new.csv"])
    paths = {}
    for role, source in {"densenet": SHIPPED / "hoarseness", "svm": nine}.items():
        errors = {one.person: rng.normal() for one in examples}
        scores = [expit(2 * (one.label == "positive") + errors[one.person]) for one in examples]
        paths[role] = shutil.copytree(source, folder / role)
        write_provenance(paths[role], examples, scores)
    return paths


@pytest.fixture(scope="module")
def fused(members, people):
    options = "--densenet", members["densenet"], "--svm", members["svm"], "--out", "fused"
    epivox("train", "fusion", "train.csv", "new.csv", *options, cwd=people)
    return people / "fused"


def test_weights_come_from_the_stored_out_of_fold_scores(fused):
    lines = (fused / "card.md").read_text().splitlines()
    areas = [float(line.split("|")[2]) for line in lines if line.endswith(" ms |")]
    assert max(areas[:2]) < areas[2] < 1  # the SVM itself would give its training people 1


def test_a_fusions_provenance_lies_beside_its_folder(fused):
    assert not list(fused.rglob("*provenance*"))
    assert read_provenance(fused).members.keys() == {"densenet", "svm"}


def test_the_score_weighs_both_members_and_needs_both(fused, members):
    recordings = [("sentence", speak(0)), ("vowel", record("positive", "vowel", 99))]
    manifest, screen = (
        json.loads((fused / "manifest.json").read_text()),
        load_screener(str(fused)).screen,
    )
    total = manifest["intercept"] + sum(
        manifest["weights"][role] * logit(load_screener(str(path)).screen(recordings).score)
        for role, path in members.items()
    )
    assert screen(recordings).score == pytest.approx(expit(total), abs=1e-3)
    alone = screen(recordings[1:])
    assert alone.outcome == "unusable"
    assert "sentence was recorded" in alone.reason


def test_a_members_training_people_are_refused_too(members, people, generated, tmp_path):
    examples, out = read_manifests([people / "new.csv"]), tmp_path / "both"
    one = Example(path=generated[0], person="only in a member", task="sentence", label="healthy")
    write_provenance(svm := shutil.copytree(members["svm"], out / "second"), [one])
    for _ in range(2):  # the second time, the member's record comes from the ensemble's
        train_cascade(examples, members["svm"], svm, ["positive"], Naming("a", "b", "c"), out)
        assert not list(out.rglob("*provenance*"))
        with pytest.raises(InputError, match="only in a member"):
            evaluate(str(out), [one])


def test_a_member_is_never_scored_on_its_own_training(members, people, tmp_path):
    examples = read_manifests([people / "train.csv"])
    write_provenance(bare := shutil.copytree(members["svm"], tmp_path / "svm"), examples)
    with pytest.raises(InputError, match="a score from every model, and has 0"):
        train_fusion(
            examples, members | {"svm": bare}, ["positive"], 0.85, Naming("a", "b", "c"), tmp_path
        )


@given(st.lists(st.integers(0, 100).map(lambda percent: percent / 100), min_size=4, max_size=4))
def test_a_cascade_flags_just_when_both_models_do(numbers):
    models, scores = [SimpleNamespace(threshold=one) for one in numbers[:2]], numbers[2:]
    score = cascade_score(models, scores)
    assert 0 <= score <= 1
    assert (score >= 0.5) == (scores[0] >= numbers[0] and scores[1] >= numbers[1])


def test_a_cascades_second_model_clears_the_other_illness(people, tmp_path):
    manifest = people / "train.csv"
    for out, options in {
        "first": ["--cohort", "healthy", "--cohort", "ill=positive+recovered"],
        "second": ["--cohort", "positive+recovered", "--negative", "recovered"],
    }.items():
        epivox("train", "svm", manifest, "--task", "vowel", "--out", tmp_path / out, *options)
    options = "--first", "first", "--second", "second", "--positive", "Positive", "--out", "both"
    card = epivox("train", "cascade", manifest, *options, cwd=tmp_path).stdout
    assert "| positive | 10 | 10 | 10 |\n| recovered | 10 | 10 | 0 |" in card
    report = evaluate(str(tmp_path / "both"), read_manifests([people / "new.csv"]), simulate=False)
    assert report.positive_labels == ["positive"]
    assert [report.confusion[label]["flagged"] for label in CLASSES] == [0, 6, 0]
    assert report.confusion["healthy"]["not_flagged"] == 6

    shutil.copytree(tmp_path / "first", tmp_path / "both" / "second", dirs_exist_ok=True)
    with pytest.raises(InputError, match="second folder of both has been replaced"):
        load_screener(str(tmp_path / "both"))
