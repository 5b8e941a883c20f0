"""The record of who was in training stays beside a model's folder, and never enters it."""

import json
import shutil

import pytest

from epivox.model.datasets.manifest import read_manifests
from epivox.model.evaluation.report import evaluate
from epivox.model.folder import SHIPPED, shipped_names
from epivox.model.provenance import plain_hash, provenance_path, read_provenance
from epivox.model.training.provenance import write_provenance
from tests.support.programs import epivox


def test_the_folder_names_nobody_and_the_file_is_private(nine, people):
    examples, record = read_manifests([people / "train.csv"]), read_provenance(nine)
    assert {one.name for one in nine.iterdir()} == {
        "card.md",
        "manifest.json",
        "weights.safetensors",
    }
    inside = b"".join(one.read_bytes() for one in nine.iterdir())
    beside = people / "nine.provenance.json"
    assert beside.stat().st_mode & 0o777 == 0o600
    assert len(record.people) == 30
    for one in examples:
        assert record.has_person(one.person)
        for trace in one.person, one.path.name, plain_hash(one.person):
            assert trace.encode() not in inside + beside.read_bytes()
    assert not any(trace.encode() in inside for trace in record.people + record.sounds)


def test_two_records_of_the_same_people_share_no_hash(nine, people, tmp_path):
    copy = shutil.copytree(nine, tmp_path / "copy")
    write_provenance(copy, read_manifests([people / "train.csv"])[:6])
    assert set(read_provenance(copy).people).isdisjoint(read_provenance(nine).people)


@pytest.mark.parametrize("stale", [False, True])
def test_a_missing_or_stale_record_is_said(nine, people, tmp_path, stale):
    copy = shutil.copytree(nine, tmp_path / "copy")
    if stale:
        record = read_provenance(nine).model_copy(update={"version": "earlier"})
        provenance_path(copy).write_text(record.model_dump_json())
    report = evaluate(str(copy), read_manifests([people / "train.csv"])[:1], simulate=False)
    assert "copy.provenance.json" in report.warnings[0]
    assert "overlap was not checked" in report.warnings[0]


def test_training_again_deletes_the_record_inside_and_says_where_the_new_one_is(people, tmp_path):
    (out := tmp_path / "old.v1").mkdir()
    (out / "provenance.json").write_text(json.dumps({"format": 2, "people": []}))
    options = "--task", "vowel", "--folds", "2", "--out", "."
    done = epivox("train", "svm", people / "train.csv", *options, cwd=out)
    assert f"{out}.provenance.json records who was in training" in done.stderr
    assert not (out / "provenance.json").exists()
    assert read_provenance(out).has_person("healthy3")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_has_its_record_beside_it(name):
    assert not list((SHIPPED / name).glob("*provenance*"))
    assert read_provenance(SHIPPED / name).people
