"""The shipped model."""

import shutil

import numpy as np
import pytest

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.errors import InputError
from epivox.model.evaluation.channels import with_noise, with_waiting
from epivox.model.folder import SHIPPED
from epivox.model.loading import load_screener
from epivox.streams.visit.script import plan_steps
from tests.support.builders import hiss, speak

TIME = np.arange(20 * RATE_HZ) / RATE_HZ
NOT_SPEECH = {
    "silence": (0 * TIME, "silent"),
    "offset": (0 * TIME + 5000, "silent"),
    "one sample": (hiss(1)[:1], "silent"),
    "hiss": (hiss(20), "no speech"),
    "pulsing hiss": (hiss(20) * np.sin(2 * np.pi * 2 * TIME) ** 2, "no speech"),
    "tone": (9000 * np.sin(2 * np.pi * 440 * TIME), "no speech"),
    "buzz": (9000 * (TIME * 120 % 1), "no speech"),
    "busy signal": (9000 * np.sin(2 * np.pi * 425 * TIME) * (TIME % 1 < 0.5), "no speech"),
}


@pytest.mark.parametrize("task", ["speech", "sentence"])
@pytest.mark.parametrize("name", NOT_SPEECH)
def test_what_is_not_speech_is_unusable(screener, name, task):
    samples, reason = NOT_SPEECH[name]
    verdict = screener.screen([(task, samples.astype(np.int16))])
    assert (verdict.outcome, verdict.score) == ("unusable", None)
    assert reason in verdict.reason


def test_real_noise_and_music_are_not_judged_and_real_readers_are(screener, corpora):
    def outcomes(task, pattern):
        sounds = map(read_audio, corpora.glob(pattern))
        return [screener.screen([(task, sound)]).outcome for sound in sounds]

    others = outcomes("sentence", "noise/*.opus") + outcomes("sentence", "music/*.ogg")
    assert set(others) <= {"unusable", "uncertain"}
    assert others.count("uncertain") <= 1  # a sneeze that training never heard
    assert set(outcomes("speech", "long-speech/*.flac")) <= {"flagged", "not_flagged"}


def test_each_task_has_its_own_minimum(screener):
    short = speak()[: 3 * RATE_HZ]
    assert "too little speech" in screener.screen([("speech", short)]).reason
    assert screener.screen([("sentence", short)]).score is not None


def test_all_recordings_of_a_screening_count(screener):
    smooth, rough = ("speech", speak(6)), ("speech", speak(3))
    assert screener.screen([smooth, smooth, rough]).outcome == "not_flagged"
    assert screener.screen([smooth, rough, rough, rough]).outcome == "flagged"


def test_a_failed_trial_does_not_spoil_a_good_one(screener):
    good = ("speech", speak())
    assert screener.screen([("speech", hiss(9)), good]) == screener.screen([good])


def test_the_shipped_folder_is_small_and_consistent(screener):
    assert sum(path.stat().st_size for path in (SHIPPED / "hoarseness").iterdir()) < 15e6
    model = screener.description
    assert model.threshold in model.bin_edges
    assert model.version in (SHIPPED / "hoarseness" / "card.md").read_text()


@pytest.mark.parametrize("name", ["graph.onnx", "encoder.onnx", "heads.safetensors"])
def test_a_damaged_folder_is_refused(tmp_path, name):
    folder = shutil.copytree(SHIPPED / "hoarseness", tmp_path / "copy")
    (folder / name).write_bytes(b"cut off")
    with pytest.raises(InputError, match="damaged"):
        load_screener(str(folder))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [('"format": 2', '"format": 3', "format"), ('"densenet"', '"oracle"', "kind oracle")],
)
def test_a_folder_of_a_later_release_is_refused(tmp_path, old, new, cause):
    manifest = shutil.copytree(SHIPPED / "hoarseness", tmp_path / "copy") / "manifest.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        load_screener(str(manifest.parent))


def test_a_visit_asks_for_no_more_speech_than_its_models_use(screener):
    model = screener.description
    [step] = plan_steps([model], trials=1)
    assert step.wanted_s == model.enough_seconds["speech"] < 15
    [step] = plan_steps([model, model.model_copy(update={"enough_seconds": {}})], trials=1)
    assert step.wanted_s == 30


def test_people_on_their_own_phones_are_judged_and_few_are_flagged(screener, corpora):
    paths = corpora.glob("coswara/audio/*/counting*")
    outcomes = [screener.screen([("speech", read_audio(path))]).outcome for path in paths]
    assert outcomes.count("not_flagged") > 0.7 * len(outcomes)


def test_a_crowd_is_no_speaker_but_a_speaker_in_a_crowd_is(screener, corpora):
    readers = [read_audio(path)[: 12 * RATE_HZ] for path in sorted(corpora.glob("long-speech/*"))]
    crowd = (sum(one / one.std() for one in readers) * 800).astype(np.int16)
    assert screener.screen([("speech", crowd)]).outcome in ("unusable", "uncertain")
    for seed, path in enumerate(sorted(corpora.glob("pvqd/audio/*speech*"))[::20]):
        verdict = screener.screen([("speech", with_noise(read_audio(path), 10, seed, [crowd]))])
        assert verdict.outcome in ("flagged", "not_flagged")


def test_a_cough_in_rain_is_not_judged(corpora):
    model, rain = load_screener("covid-cough"), list(map(read_audio, corpora.glob("noise/rain*")))
    for seed, path in enumerate(sorted(corpora.glob("coswara/audio/*/cough*"))[:7]):
        cough = with_waiting(read_audio(path), seed)
        assert "noisier" not in (model.screen([("cough", cough)]).reason or "")
        assert model.screen([("cough", with_noise(cough, 10, seed, rain))]).outcome == "unusable"
