import numpy as np
import parselmouth
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from parselmouth.praat import call
from scipy import signal, stats

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.audio.features import MIN_SAMPLES, extract, feature_names
from epivox.audio.features.spectrum import rasta
from epivox.audio.features.summary import STATISTICS, summarise
from tests.methods.voices import pulses


def named(samples):
    return dict(zip(feature_names(), extract(samples), strict=True))


def voice_measures(samples):
    values = named(samples)
    means = (values[f"{name}.mean"] for name in ("hnr", "jitter", "shimmer", "cpp"))
    return [27.5 * 2 ** (values["pitch.p50"] / 12), *means]


def praat_measures(samples):
    sound = parselmouth.Sound(samples.astype(float), RATE_HZ)
    cycles = call(sound, "To PointProcess (periodic, cc)", 63, 500)
    cepstra = call(sound, "To PowerCepstrogram", 60, 0.01, 5000, 50)
    trend = "Parabolic", 0.001, 0, "Straight", "Least squares"
    return [
        call(sound.to_pitch(None, 63, 500), "Get quantile", 0, 0, 0.5, "Hertz"),
        call(sound.to_harmonicity_cc(), "Get mean", 0, 0),
        call(cycles, "Get jitter (local)", 0, 0, 1e-4, 0.02, 1.3),
        call([sound, cycles], "Get shimmer (local)", 0, 0, 1e-4, 0.02, 1.3, 1.6),
        call(cepstra, "Get CPPS", "no", 0.02, 0.0005, 60, 330, 0.05, *trend),
    ]


def praat_agreement(paths):
    """On the middle 1.5 s of each vowel: each measure's rank correlation and median ratio."""
    rows = []
    for pcm in map(read_audio, paths):
        middle = pcm[max(0, len(pcm) // 2 - 12000) :][:24000].astype(np.float32)
        middle *= 0.05 / middle.std()
        rows.append([voice_measures(middle), praat_measures(middle)])
    ours, praats = np.transpose(rows, (1, 2, 0))
    return {
        name: (stats.spearmanr(a, b, nan_policy="omit").statistic, np.nanmedian(a / b))
        for name, a, b in zip(
            ("pitch", "hnr", "jitter", "shimmer", "cpp"), ours, praats, strict=True
        )
    }


def test_voice_measures_agree_with_praat_on_real_vowels(corpora):
    vowels = sorted(corpora.glob("pvqd/audio/*-vowel.opus"))[::4]
    for name, (correlation, ratio) in praat_agreement(vowels).items():
        assert correlation > 0.88, name
        assert 0.75 < ratio < 1.25, name


@pytest.mark.parametrize("hz", [70, 123, 210, 390])
def test_a_made_voice_gives_back_its_pitch_and_noise(hz):
    pitch, hnr, *_ = voice_measures(pulses(2, hz, noise=0.1))
    assert pitch == pytest.approx(hz, rel=0.005)
    assert hnr == pytest.approx(20, abs=2)


@pytest.mark.parametrize("spread", [0.004, 0.015])
def test_a_made_voice_gives_back_its_jitter_and_shimmer(spread):
    _, _, jitter, shimmer, _ = voice_measures(pulses(8, 130, spread, 4 * spread))
    mean_difference = 2 * spread / np.sqrt(np.pi)  # of two normal draws
    assert jitter == pytest.approx(mean_difference, rel=0.15)
    assert shimmer == pytest.approx(4 * mean_difference, rel=0.15)


def test_flux_rises_only_in_the_band_that_wavers():
    time = np.arange(RATE_HZ) / RATE_HZ
    low, high = (0.05 * np.sin(2 * np.pi * hz * time) for hz in (400, 3000))
    steady, wavering = (
        named((low + high * (1 + depth * np.sin(40 * time))).astype(np.float32))
        for depth in (0, 0.3)
    )
    rise = {hz: wavering[n := f"flux_from_{hz}hz.p50"] - steady[n] for hz in (250, 2000)}
    assert abs(rise[250]) < 1 < 5 < rise[2000]


def test_rasta_is_the_published_filter_and_ignores_the_microphone():
    bands = np.random.default_rng(0).normal(size=(3, 400)).astype(np.float32)
    expected = signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.94], bands - bands[:, :1])
    assert rasta(bands + np.float32([[5], [-3], [0]])) == pytest.approx(expected, abs=1e-3)


def test_statistics_agree_with_scipy():
    contour = np.random.default_rng(0).gamma(2, size=401).astype(np.float32)
    values = dict(zip(STATISTICS, summarise(contour[np.newaxis]), strict=True))
    assert np.sinh(values["skewness"]) == pytest.approx(stats.skew(contour), rel=1e-3)
    assert np.expm1(values["kurtosis"]) == pytest.approx(stats.kurtosis(contour) + 3, rel=1e-3)
    assert values["iqr"] == pytest.approx(stats.iqr(contour))
    assert values["slope"] == pytest.approx(
        np.polyfit(np.linspace(-1, 1, 401), contour, 1)[0], 1e-3
    )


@pytest.mark.filterwarnings("error")
@settings(max_examples=60)
@given(arrays(np.int16, st.integers(1, 400)), st.integers(MIN_SAMPLES, 6000))
def test_any_sound_gives_every_feature(pattern, length):
    values = named(np.resize(pattern, length).astype(np.float32) / 32768)
    assert not np.isinf(list(values.values())).any()
    assert np.isfinite([values["mfcc1.mean"], values["cpp.sd"], values["centroid.p50"]]).all()
