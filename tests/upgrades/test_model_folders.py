"""Model folders that the release trained keep their verdicts and their provenance."""

import json
import re
import subprocess

import pytest
import timm
import torch
from safetensors.torch import save_file

from epivox.audio import RATE_HZ
from epivox.errors import InputError
from epivox.messages import Verdict
from epivox.model.datasets.manifest import read_manifests
from epivox.model.evaluation.report import evaluate
from epivox.model.loading import load_screener
from epivox.model.provenance import read_provenance
from epivox.model.recalibration import write_recalibrated
from epivox.model.transport import load_from_files, read_files
from tests.support.builders import hiss, speak, wav
from tests.support.deployments import SingleMachine
from tests.support.programs import ROOT, epivox

TRAININGS = {
    "densenet": "--weights backbone.safetensors --head-only --steps 10 --min-seconds 1"
    " --set blocks=1 --set folds=2 --set batch=2 --set ridge=5",
    "svm": "--folds 2",
    "fusion": "--densenet densenet --svm svm",
    "cascade": "--first densenet --second svm --positive rough",
}
MODELS = [*TRAININGS, "recalibrated"]
NEW_FILES = ["14.wav", "15.wav", "16.wav", "17.wav", "silence.wav"]

# The release runs this, with its own test agency, to fill a store with laboratory results.
LABORATORY = """
from pathlib import Path
from epivox.model.loading import load_screener
from epivox.store.lab import import_results
from epivox.store.sqlite import SqliteStore
from tests.surveillance.agency import Agency

with Agency(SqliteStore(Path("epivox.sqlite"))) as agency:
    agency.model = agency.publish(load_screener("densenet").description)
    cases = [(1.0, "pos")] * 24 + [(1.0, "neg"), (0.0, "pos")] * 6 + [(0.0, "neg")] * 24
    rows = [f"{agency.screen(score).code},{result}" for score, result in cases]
    import_results(agency.store, "\\n".join(["referral_code,result", *rows]), "densenet")
"""


def write_people(manifest, seeds):
    rows = ["path,person,task,label"]
    for seed in seeds:
        voice = speak(seed)[seed * 999 :][: 4 * RATE_HZ]
        (manifest.parent / f"{seed}.wav").write_bytes(wav(voice))
        rows.append(f"{seed}.wav,P{seed},speech,{('healthy', 'rough')[seed % 2]}")
    manifest.write_text("\n".join(rows))


@pytest.fixture(scope="module")
def folder(released, tmp_path_factory):
    """A folder in which the release wrote each of `MODELS`."""
    folder = tmp_path_factory.mktemp("released-models")
    write_people(folder / "train.csv", range(14))
    write_people(folder / "new.csv", range(14, 18))
    (folder / "silence.wav").write_bytes(wav(0 * hiss(2)))
    torch.manual_seed(0)
    save_file(timm.create_model("densenet121").state_dict(), folder / "backbone.safetensors")

    def run(line):
        epivox(*line.split(), command=released, cwd=folder)

    for kind, options in TRAININGS.items():
        run(f"train {kind} train.csv --out {kind} {options}")
    epivox("-c", LABORATORY, command=released[: released.index("-m")], cwd=folder)
    run("lab recalibrate densenet --out recalibrated --data .")
    return folder


def test_the_verdicts_are_the_releases(released, folder):
    """Both run as commands: a script has more BLAS threads, which round an SVM's last digits."""
    line = ["screen", "--json", *NEW_FILES, *(f"--model={model}" for model in MODELS)]
    then, now = (
        [Verdict(**json.loads(verdict)) for verdict in done.stdout.splitlines()]
        for done in (epivox(*line, command=released, cwd=folder), epivox(*line, cwd=folder))
    )
    assert now == then
    for first in range(len(MODELS)):  # or a model that refuses everything would pass
        assert len({one.score for one in now[first :: len(MODELS)]}) > 2


@pytest.mark.parametrize("model", MODELS)
def test_evaluation_still_knows_whom_a_model_was_trained_on(folder, model):
    path, [trained, *_] = str(folder / model), read_manifests([folder / "train.csv"])
    with pytest.raises(InputError, match="trained on 1 of these people"):
        evaluate(path, [trained])
    with pytest.raises(InputError, match="trained on 1 of these sounds"):
        evaluate(path, [trained.model_copy(update={"person": "renamed"})])
    assert evaluate(path, read_manifests([folder / "new.csv"]), simulate=False).overall.people == 4


@pytest.mark.parametrize("model", MODELS)
def test_a_model_reaches_another_worker_whole_and_without_its_provenance(folder, model):
    files, recordings = read_files(str(folder / model)), [("speech", speak(9))]
    assert not any("provenance" in name for name in files)
    here = load_screener(str(folder / model)).screen(recordings)
    assert here.score is not None
    assert load_from_files(files, "cpu").screen(recordings) == here


@pytest.mark.parametrize("model", MODELS)
def test_a_recalibrated_copy_has_the_releases_provenance_beside_it(folder, model, tmp_path):
    source, out = folder / model, tmp_path / "local"
    new = load_screener(str(source)).description.model_copy(update={"version": "local"})
    write_recalibrated(str(source), new, out)
    assert not list(out.rglob("*provenance*"))
    record = read_provenance(out)
    assert len(record.members) == len(list(source.glob("*/provenance.json")))
    for one in record, *record.members.values():
        assert (one.has_person("p0"), one.has_person("p14")) == (True, False)


def test_a_site_changes_to_the_new_hoarseness_as_the_changelog_says(released, generated, tmp_path):
    [export] = re.findall("^git archive .*", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)
    subprocess.run(f"{export} -C {tmp_path}", shell=True, cwd=ROOT, check=True)
    old = tmp_path / "hoarseness-0.1"
    line = "screen", "--json", *generated[:4], "--model"
    then = epivox(*line, "hoarseness", command=released, cwd=tmp_path).stdout
    assert epivox(*line, old).stdout == then

    with SingleMachine(tmp_path) as site:
        site.env |= {"EPIVOX_MODELS": f"{old},covid-cough", "EPIVOX_SHADOW_MODELS": "hoarseness"}
        token = site.start().add_device("clinic", "north")

        def answering(file):
            [answer] = site.answers(token, site.send(token, [file]))
            return [verdict["model_version"] for verdict in answer["results"]]

        new = load_screener("hoarseness").description.version
        assert answering(generated[0]) == ["a930bc2f"]
        site.cli("model", "promote", "hoarseness")
        assert answering(generated[1]) == [new]
        [row] = site.get("/v1/rates", region="north", model_version=new)["rows"]
        assert row["screened"] == 2
