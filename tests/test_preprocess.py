import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st

from epivox.audio import PIECE, RATE_HZ, piece_bounds
from epivox.audio.clean import clean
from epivox.audio.codec import read_audio
from epivox.audio.quality import measure_quality
from epivox.model.densenet.manifest import SEPARATOR
from epivox.model.densenet.preprocess import Preprocessing, Preprocessor
from tests.support.builders import hiss, si_sdr, speak


@pytest.fixture(scope="module")
def every_stage():
    return Preprocessor(Preprocessing(denoise=True, separate=True), SEPARATOR.read_bytes())


@given(st.integers(1, 3000))
def test_an_open_mask_changes_nothing(length):
    samples = hiss(1)[:length].astype(np.float32)
    assert clean(samples, denoise=False, separator=np.ones_like) == pytest.approx(samples, abs=0.05)


@given(st.integers(1, 100 * PIECE))
def test_pieces_join_up_and_stay_short(length):
    starts, stops = np.array(piece_bounds(length)).T
    assert [*starts, length] == [0, *stops]
    assert (stops - starts).max() <= PIECE


@pytest.mark.parametrize("length", [1, 300, 5000])
def test_any_length_passes_every_stage(every_stage, length):
    assert len(every_stage.clean(hiss(1)[:length])) == length


@pytest.mark.parametrize(("stage", "gain_db"), [("denoise", 3), ("separate", 5)])
def test_each_stage_takes_noise_out_of_speech(stage, gain_db):
    voice = speak()
    mixed = voice + np.resize(hiss(9), len(voice)) * (voice.std() / 3000)
    cleaned = Preprocessor(Preprocessing(**{stage: True}), SEPARATOR.read_bytes()).clean(mixed)
    assert si_sdr(cleaned, voice) > si_sdr(mixed, voice) + gain_db


@pytest.mark.parametrize("pattern", ["vowel*", "cough*"])
def test_real_vowels_and_coughs_survive_every_stage(every_stage, corpora, pattern):
    plain, kept = Preprocessor(Preprocessing(), None), []
    for path in sorted(corpora.glob(f"coswara/audio/*/{pattern}"))[::3]:
        pcm = read_audio(path)
        if before := plain.activity(pcm).seconds:
            kept.append(
                (every_stage.activity(pcm).seconds / before, si_sdr(every_stage.clean(pcm), pcm))
            )
    seconds, ratio_db = np.median(kept, axis=0)
    assert seconds > 0.85
    assert ratio_db > 12


def test_quality_follows_what_was_done_to_the_sound():
    voice = speak()
    good = measure_quality(voice)
    assert measure_quality(voice // 10).level_dbfs == pytest.approx(good.level_dbfs - 20, abs=0.3)
    noisy = measure_quality(voice // 2 + np.resize(hiss(9), len(voice)) // 30)
    noise_dbfs = 20 * np.log10(100 / 32768)
    assert noisy.level_dbfs - noisy.snr_db == pytest.approx(noise_dbfs, abs=1.5)
    assert good.clipped < 0.01 < 0.2 < measure_quality(voice.clip(-1500, 1500)).clipped
    narrow = soxr.resample(soxr.resample(voice, RATE_HZ, 8000), 8000, RATE_HZ)
    assert 3400 < measure_quality(narrow).bandwidth_hz < 4200 < good.bandwidth_hz
