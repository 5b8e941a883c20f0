"""Tables of answers, the symptoms model, fusions that use the answers, and what a voice adds."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit

import epivox as package
from epivox.errors import InputError
from epivox.messages import SYMPTOMS, Answers, write_symptoms
from epivox.model.datasets.answers import read_answers
from epivox.model.datasets.manifest import Example, Labelled, read_manifests
from epivox.model.datasets.symptoms import OTHER_NAMES, SymptomReader
from epivox.model.ensemble.training.fusion import train_fusion
from epivox.model.evaluation.added_value import added_value
from epivox.model.evaluation.metrics import Case
from epivox.model.evaluation.rendering import render_page, render_summary
from epivox.model.evaluation.report import evaluate
from epivox.model.folder import SHIPPED, read_version
from epivox.model.loading import load_screener
from epivox.model.provenance import read_provenance
from epivox.model.symptoms.training import train_symptoms
from epivox.model.training.provenance import write_provenance
from epivox.model.training.publishing import Naming
from epivox.model.transport import load_from_files, read_files
from tests.support.builders import speak, wav
from tests.support.programs import ROOT, epivox

NAMING = Naming("own", "illness", "Not a diagnosis.")


def simulated_answers(rng, ill):
    return [name for name in SYMPTOMS if rng.random() < (0.4 if ill else 0.03)]


def read(tmp_path, *lines):
    (tmp_path / "table.csv").write_text("\n".join(lines), encoding="utf-16")
    return [one.symptoms for one in read_answers([tmp_path / "table.csv"])]


@settings(max_examples=40, derandomize=True)
@given(
    st.lists(st.sets(st.sampled_from(SYMPTOMS)), min_size=1, max_size=4).filter(any),
    st.sampled_from([("Yes", "No"), ("1", "0"), ("TRUE", ""), ("x", ""), ("Checked", "Unchecked")]),
    st.sampled_from([0, 1]),
)
def test_a_column_for_each_symptom_says_what_a_list_says(people, words, spelling):
    names = {name: (name, *OTHER_NAMES[name])[spelling] for name in SYMPTOMS}
    cells = [{names[name]: words[name not in has] for name in SYMPTOMS} for has in people]
    wide = [{name: cell for name, cell in row.items() if cell} for row in cells]
    lists = [{"symptoms": write_symptoms(names[name].title() for name in has)} for has in people]
    for rows in wide, lists:
        assert [set(SymptomReader(rows).read(row)) for row in rows] == people


def test_tables_as_people_save_them(tmp_path):
    assert read(
        tmp_path,
        "Clinic export, March",
        "Patient ID;PCR result;Symptoms",
        '1;Positive;"Fever; shortness of breath and headache"',
        "2;negative;None",
        "2;negative;None",
        "3;negative;",
        "4;negative;N/A",
    ) == [["fever", "short_of_breath"], []]
    lines = "label,Fever,Sore throat", "a,yes,", "a,no,no", "a,no,no", "a,,"
    assert read(tmp_path, *lines) == [["fever"], [], []]
    for lines, cause in {
        ("label,symptoms", "a,cough", "a,feverr"): "line 3: the symptoms must be .* not feverr",
        ("label,fever", "a,38.5"): "line 2: fever must be yes, no or empty",
        ("label,age", "a,30"): "no row has answers",
    }.items():
        with pytest.raises(InputError, match=cause):
            read(tmp_path, *lines)


def test_a_manifest_shares_a_visits_answer_and_survives_free_text(people, caplog):
    rows = "healthy0-vowel.wav,a,vowel,x,none", "healthy0-cough.wav,a,cough,x,"
    rows += ("healthy1-cough.wav,b,cough,x,felt odd",)
    (people / "free.csv").write_text("\n".join(["path,person,task,label,symptoms", *rows]))
    assert [one.symptoms for one in read_manifests([people / "free.csv"])] == [[], [], None]
    assert "line 4" in caplog.text


def test_a_sites_own_model_from_a_table(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f'{n},{label},"{write_symptoms(simulated_answers(rng, label == "pos"))}"'
        for n, label in enumerate(["pos", "neg", "neg", "neg"] * 100)
    ]
    (tmp_path / "a.csv").write_text("\n".join(["id,result,symptoms", *rows]))
    epivox("train", "symptoms", "a.csv", "--negative", "neg", "--out", "own", cwd=tmp_path)
    screener = load_from_files(read_files(str(tmp_path / "own")), "cpu")
    model = screener.description
    [table] = model.validation
    assert (sum(table.positives), sum(table.negatives), table.local) == (100, 300, False)
    assert table.auc > 0.9
    assert sum(table.negatives[model.score_bin(model.threshold) :]) <= 0.17 * 300
    outcomes = [screener.screen([], Answers(symptoms=s)).outcome for s in ([], SYMPTOMS, None)]
    assert outcomes == ["not_flagged", "flagged", "unusable"]
    assert model.score_bin(screener.screen([], Answers(symptoms=[])).score) == 0


def test_answers_that_tell_nothing_get_no_credit_from_a_persons_other_visits(tmp_path):
    rng = np.random.default_rng(0)
    visits = [
        Labelled(person=str(n), label="ab"[n % 2], symptoms=simulated_answers(rng, True))
        for n in range(200)
    ]
    train_symptoms(visits * 3, ["a"], 0.85, NAMING, tmp_path / "own")
    assert load_screener(str(tmp_path / "own")).description.validation[0].auc < 0.58
    with pytest.raises(InputError, match="10 people of each class, and has 4"):
        train_symptoms(visits[:8] * 9, ["a"], 0.85, NAMING, tmp_path / "few")
    same = [one.model_copy(update={"symptoms": []}) for one in visits]
    with pytest.raises(InputError, match="do not tell the classes apart"):
        train_symptoms(same, ["a"], 0.85, NAMING, tmp_path / "same")


def test_the_recipe_gives_the_shipped_model(corpora, tmp_path):
    recipe = (ROOT / "recipes/rebuild.sh").read_text().split("  symptoms)")[1].split('"$@"')[0]
    words = shlex.split(recipe.replace("\\\n", "").replace("$corpora", str(corpora)))
    epivox(*words[1:], "--out", tmp_path / "again", cwd=ROOT)
    card = (tmp_path / "again/card.md").read_text()
    assert card == (SHIPPED / "symptoms/card.md").read_text()
    assert read_version(tmp_path / "again") == read_version(SHIPPED / "symptoms")
    assert load_screener("symptoms").description.validation[0].auc >= 0.82


def test_serving_it_needs_no_training_library(tmp_path):
    (tmp_path / "a.wav").write_bytes(wav(np.zeros(800)))
    script = (
        "import sys, epivox;"
        "print(epivox.screen('a.wav', model='symptoms', symptoms='Fever').outcome);"
        "assert not {'sklearn', 'scipy', 'torch'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout) == (0, b"flagged\n")
    with pytest.raises(InputError, match="only answers about symptoms"):
        package.screen(tmp_path / "a.wav", model="symptoms")


@pytest.fixture(scope="module")
def routed(people, tmp_path_factory):
    """A fusion of made-up stored scores: each DenseNet knows only its own kind of people."""
    folder, rng = tmp_path_factory.mktemp("routed"), np.random.default_rng(0)
    examples = [
        one.model_copy(update={"symptoms": ["cough"] * (n % 2 or n % 12 == 4)})
        for n, one in enumerate(
            one
            for one in read_manifests([people / "train.csv", people / "new.csv"])
            if one.task == "sentence"
        )
    ]
    folders = {}
    for role, meant_for in {"densenet": [], "symptomatic": ["cough"]}.items():
        signs = [(1 if e.label == "positive" else -1) * (e.symptoms == meant_for) for e in examples]
        folders[role] = shutil.copytree(SHIPPED / "hoarseness", folder / role)
        write_provenance(folders[role], examples, [expit(s or rng.normal(0, 3)) for s in signs])
    train_symptoms(examples, ["positive"], 0.5, NAMING, folder / "answers")
    folders["symptoms"] = folder / "answers"
    card = train_fusion(examples, folders, ["positive"], 0.85, NAMING, folder / "fused")
    return folder / "fused", card, examples


def test_a_fusion_chooses_its_densenet_by_the_answers(routed):
    folder, card, _ = routed
    *members, fusion = (float(line.split("|")[2]) for line in card.splitlines() if " ms |" in line)
    assert max(members) < 0.9 < fusion
    assert "What the voice adds to the symptoms model: 0." in card

    manifest, screener = (
        json.loads((folder / "manifest.json").read_text()),
        load_screener(str(folder)),
    )
    assert (screener.description.asks, screener.description.takes_symptoms) == (["speech"], True)
    recordings = [("sentence", speak(0))]
    for role, answers in (
        ("densenet", Answers(symptoms=[])),
        ("symptomatic", Answers(symptoms=["fever"])),
    ):
        total = manifest["intercept"] + manifest["symptomatic_intercept"] * (role == "symptomatic")
        for name in role, "symptoms":
            score = screener.members[name].screen(recordings, answers).score
            total += manifest["weights"][name] * logit(score)
        assert screener.screen(recordings, answers).score == pytest.approx(expit(total), abs=1e-3)
    assert "not answered" in screener.screen(recordings).reason


def test_a_symptoms_member_gives_its_training_people_their_out_of_fold_scores(routed):
    folder, _, examples = routed
    record = read_provenance(folder).members["symptoms"]
    stored = {record.score_of_answer(one.person, one.symptoms) for one in examples}
    assert None not in stored
    assert len(stored) > 2  # the final model has only two scores for these answers
    with pytest.raises(InputError, match="trained on 48 of these people"):
        evaluate(str(folder / "symptoms"), examples)


@pytest.mark.parametrize(("voice", "found"), [(0, range(3)), (1.5, range(19, 21))])
def test_a_voice_adds_something_only_if_it_knows_more_than_the_answers(voice, found):
    rng, gains = np.random.default_rng(0), []
    for _ in range(20):
        examples, cases = [], []
        for n in range(200):
            ill = n % 3 == 0
            symptoms = simulated_answers(rng, ill and rng.random() < 0.6)
            age = rng.normal(40 + 8 * ill, 12)
            fields = {"person": str(n), "label": "", "age": age, "symptoms": symptoms}
            examples.append(Example(path=Path(), task="speech", **fields))
            score = len(symptoms) + age / 20 + voice * ill + rng.normal()
            cases.append(Case(str(n), ill, score, None))
        gains.append(added_value(examples, cases).gain)
    assert sum(gain.low > 0 for gain in gains) in found
    assert added_value(examples[:9], cases[:9]) is None


def test_the_report_says_what_the_voice_adds(nine, people):
    listed = [one for one in read_manifests([people / "new.csv"]) if one.task == "vowel"]
    answers_alone = evaluate("symptoms", listed)
    assert (answers_alone.overall.auc.value, answers_alone.added_value) == (1, None)
    alike = [one.model_copy(update={"symptoms": [], "age": None, "sex": None}) for one in listed]
    report = evaluate(str(nine), alike, simulate=False)
    assert report.added_value.answers.value == 0.5
    assert report.added_value.gain.low > 0
    assert f"what the voice adds {report.added_value.gain}" in " ".join(
        render_summary(report).split()
    )
    assert "The voice adds to what the answers tell" in render_page(report)
