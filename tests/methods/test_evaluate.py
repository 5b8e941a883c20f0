import json
import sys

import numpy as np
import pytest
import soxr

from epivox.audio.codec import encode_flac, read_audio
from epivox.audio.fingerprint import find_same, fingerprint
from epivox.errors import InputError
from epivox.model.datasets.manifest import Example, read_manifests
from epivox.model.evaluation.rendering import render_page, render_summary
from epivox.model.evaluation.report import evaluate
from epivox.model.training.provenance import fingerprints, speaker_groups
from tests.support.builders import speak, wav
from tests.support.programs import epivox

MARKUP = "<script>alert($x$)</script>"


@pytest.fixture(scope="module")
def listed(people):
    """One person gives only a cough that was cut short. A wait leaves the others' scores alone."""
    (people / "cut.wav").write_bytes(wav(read_audio(people / "positive15-cough.wav")[4000:16_000]))
    rows = (people / "new.csv").read_text().replace("positive15-cough", "cut").splitlines()
    (people / "cut.csv").write_text("\n".join(r for r in rows if not r.startswith("positive15-")))
    return people / "cut.csv"


@pytest.fixture(scope="module")
def written(nine, listed, tmp_path_factory):
    """The command's output and its folder, from a run in which torch cannot be imported."""
    out = tmp_path_factory.mktemp("evaluation")
    script = (
        "import sys; from epivox.cli import main\n"
        "try: main()\n"
        "finally: assert 'torch' not in sys.modules"
    )
    options = "--model", nine, "--out", out, "--json", "--prevalence", "0.02"
    done = epivox("evaluate", listed, *options, command=[sys.executable, "-c", script])
    return json.loads(done.stdout), out


def test_the_report_of_nine_classifiers(written):
    report, out = written
    assert report == json.loads((out / "report.json").read_text())
    assert (report["unit"], report["positive_labels"]) == ("visits", ["positive"])
    overall = report["overall"]
    assert (overall["positives"], overall["negatives"], overall["auc"]["value"]) == (6, 12, 1)
    assert overall["auc"]["low"] < 0.8
    assert report["confusion"]["recovered"] == {
        "healthy": 0,
        "positive": 0,
        "recovered": 6,
        "uncertain": 0,
        "unusable": 0,
    }
    assert list(report["by_task"]) == ["cough", "sentence (scripted)", "vowel"]
    assert report["baselines"]["symptoms"]["value"] == 1
    assert report["baselines"]["age"]["value"] > 0.8
    assert 0 < report["matched"]["positives"] == report["matched"]["negatives"] < 6
    assert len(report["simulated"]) == 4
    assert all(one != overall for one in report["simulated"].values())
    assert len(report["classes"]["pairs"]) == 9
    for profile in report["classes"]["profiles"]:
        assert profile["differences"]["healthy"] == [0] * 20
        first, second = (np.array(profile["differences"][name]) for name in profile["pair"])
        assert np.abs(first - second).mean() > 0.5


def test_the_page_shows_every_chart_without_another_file(written, page):
    page.set_content((written[1] / "report.html").read_text())
    widths = page.eval_on_selector_all("img", "images => images.map(one => one.naturalWidth)")
    assert len(widths) == 2 + 3 + 9
    assert all(widths)
    assert "at a prevalence of 2 %" in page.inner_text("body")


def test_four_columns_one_class_and_a_task_that_the_model_does_not_take(generated, tmp_path):
    rows = [
        f"{path},p{i // 2},{'speech' if i else 'cough'},Healthy"
        for i, path in enumerate(generated[8:])
    ]
    (tmp_path / "list.csv").write_text("\n".join(["path,person,task,label", *rows]))
    report = evaluate("hoarseness", read_manifests([tmp_path / "list.csv"]), simulate=False)
    assert (report.skipped, report.overall.negatives, report.overall.people) == ({"cough": 1}, 5, 3)
    assert report.overall.auc is report.overall.sensitivity is None
    assert report.confusion["healthy"]["unusable"] >= 2
    for text in (render_page(report), render_summary(report)):
        assert "Everyone here counts as negative" in text


def test_users_text_stays_text(nine, people):
    examples = [
        one.model_copy(update={"label": MARKUP, "site": MARKUP}) if one.label == "positive" else one
        for one in read_manifests([people / "new.csv"])
        if one.task == "vowel"
    ]
    page = render_page(evaluate(str(nine), examples, simulate=False))
    assert "<script" not in page
    assert "&lt;script&gt;alert($x$)" in page


def test_labels_without_the_negative_one_are_not_guessed(generated):
    examples = [
        Example(path=path, person=label, task="speech", label=label)
        for path, label in zip(generated, ["case", "control"], strict=False)
    ]
    with pytest.raises(InputError, match="--negative"):
        evaluate("hoarseness", examples)


def test_a_person_from_training_is_refused(nine, people):
    [one, *_] = read_manifests([people / "new.csv"])
    with pytest.raises(InputError, match="1 of these people, such as healthy3"):
        evaluate(str(nine), [one.model_copy(update={"person": "healthy3"})])


@pytest.mark.parametrize(
    "rewrite",
    [wav, encode_flac, lambda pcm: wav(soxr.resample(np.pad(pcm, 900) // 2, 16000, 44100), 44100)],
)
def test_a_sound_from_training_is_refused_in_any_form(nine, people, tmp_path, rewrite):
    original, copy = people / "positive3-cough.wav", tmp_path / "renamed"
    copy.write_bytes(rewrite(read_audio(original)))
    examples = [Example(path=p, person=p.stem, task="cough", label="ill") for p in (copy, original)]
    with pytest.raises(InputError, match=r"1 of these sounds.*renamed"):
        evaluate(str(nine), examples[:1])
    assert speaker_groups(examples, fingerprints(examples)) == ["renamed", "renamed"]


def test_one_text_at_one_pace_in_other_voices_is_not_one_sound():
    sounds = [fingerprint(speak(seed)) for seed in range(0, 300, 58)]
    assert all(find_same(one, b"".join(sounds[:i])) is None for i, one in enumerate(sounds))
