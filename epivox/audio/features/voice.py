"""This module measures pitch, harmonics-to-noise ratio, cepstral peak, jitter and shimmer."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from epivox.audio import RATE_HZ, Floats
from epivox.audio.features.spectrum import HOP, frames, power_spectra

_FFT = 1024
_WINDOW = np.hanning(768).astype(np.float32)  # three of the longest periods
_SHORTEST, _LONGEST = RATE_HZ // 500, 254  # periods in samples: 500 down to 63 Hz
_LAGS = np.arange(_LONGEST + 2)
_WINDOW_CORRELATION = scipy.fft.irfft(power_spectra(_WINDOW, _FFT))[_LAGS] / (_WINDOW**2).sum()
_RADIANS = np.linspace(0, np.pi, _FFT // 2 + 1, dtype=np.float32)
_BANDS_HZ = (0, 500, 1000, 2000, 3000, 4000, 8000)
_VOICED = 0.45
_SILENT = 0.03
_SEARCH = 10  # samples either side of the expected period

Indices = NDArray[np.intp]


class VoiceContours(NamedTuple):
    """These contours have a value per frame, per voiced frame, or per sampled cycle."""

    all_frames: dict[str, Floats]
    voiced_frames: dict[str, Floats]
    cycles: dict[str, Floats]


def measure_voice(samples: Floats) -> VoiceContours:
    long = frames(samples, len(_WINDOW))
    power = power_spectra((long - long.mean(axis=1, keepdims=True)) * _WINDOW, _FFT) + 1e-9
    period, strength = _periods(power)
    level = np.sqrt(power.sum(axis=1))
    voiced = np.flatnonzero((strength > _VOICED) & (level > _SILENT * level.max()))
    prominence = _cepstral_peak_prominence(power)
    period, spectra = period[voiced], power[voiced]
    return VoiceContours(
        {"voicing": strength, "cpp": prominence},
        {
            "pitch": 12 * np.log2(RATE_HZ / period / 27.5),  # semitones above A0
            "voiced_cpp": prominence[voiced],
            **_harmonics_to_noise(spectra, period),
            **_first_harmonics(spectra, period),
        },
        _perturbation(samples, (voiced[::2] + 2) * HOP, period[::2]),
    )


def _periods(power: Floats) -> tuple[Floats, Floats]:
    """Return each frame's period and the height of its peak, from frames by frequencies.

    The method is Boersma's (1993) autocorrelation, divided by the window's. In place of his path
    search, a second choice leans to the median of the frames around.
    """
    correlation = scipy.fft.irfft(power)[:, : len(_LAGS)]
    correlation /= correlation[:, :1] * _WINDOW_CORRELATION
    before, at, after = (correlation[:, _SHORTEST + i : _LONGEST + 1 + i] for i in (-1, 0, 1))
    shift, height = _vertex(before, at, after)
    peaks = np.where((at > before) & (at >= after), np.minimum(height, 1), np.float32(-1))
    octaves = np.log2(_LAGS[_SHORTEST:-1], dtype=np.float32)
    rows = np.arange(len(power))
    best = (peaks - 0.03 * octaves).argmax(axis=1)
    if len(clear := np.flatnonzero(peaks[rows, best] > _VOICED)):
        around = sliding_window_view(np.pad(octaves[best[clear]], 15, "symmetric"), 31)
        usual = np.interp(rows, clear, np.sort(around)[:, 15]).astype(np.float32)
        best = (peaks - 0.2 * np.abs(octaves - usual[:, np.newaxis])).argmax(axis=1)
    period = (best + _SHORTEST + shift[rows, best]).astype(np.float32)
    return period, np.maximum(peaks[rows, best], 0)


def _harmonics_to_noise(power: Floats, period: Floats) -> dict[str, Floats]:
    """Return the ratio in dB, overall and by band, from the autocorrelation at one period.

    `power` is frames by frequencies, and `period` has each frame's, in samples.
    """
    periodic = power * np.cos(period[:, np.newaxis] * _RADIANS)
    edges = np.array(_BANDS_HZ[:-1]) * _FFT // RATE_HZ
    repeated, total = (np.add.reduceat(part, edges, axis=1).T for part in (periodic, power))
    window = np.interp(period, _LAGS, _WINDOW_CORRELATION)
    shares = np.vstack([repeated.sum(axis=0) / total.sum(axis=0), repeated / total]) / window
    shares = np.minimum(shares, 1 / np.maximum(shares, 1)).clip(0.02, 0.9999)
    names = ["hnr", *(f"hnr_{low}_{high}hz" for low, high in pairwise(_BANDS_HZ))]
    return dict(zip(names, 10 * np.log10(shares / (1 - shares)), strict=True))


def _first_harmonics(power: Floats, period: Floats) -> dict[str, Floats]:
    """Return, in dB, the first harmonic over the second, and the gaps beside them over both."""
    bins = np.rint(np.outer(_FFT / period, [1, 2, 1.5, 2.5])).astype(int)
    first, second, *gaps = 10 * np.log10(np.take_along_axis(power, bins, axis=1)).T
    return {"h1_h2": first - second, "subharmonics": (gaps[0] + gaps[1] - first - second) / 2}


def _cepstral_peak_prominence(power: Floats) -> Floats:
    """Return Hillenbrand and Houde's smoothed measure for each frame, in dB, below 4 kHz."""
    cepstra = np.square(scipy.fft.irfft(np.log(power[:, : _FFT // 4 + 1]))[:, 7:201])
    cepstra = np.pad(cepstra[:, :-2] + cepstra[:, 1:-1] + cepstra[:, 2:], ((1, 1), (0, 0)), "edge")
    levels = 10 * np.log10(cepstra[:-2] + cepstra[1:-1] + cepstra[2:] + 1e-12)  # 1 to 25 ms
    peak = 8 + levels[:, 8:126].argmax(axis=1)  # 500 to 60 Hz
    quefrency = np.linspace(-1, 1, levels.shape[1], dtype=np.float32)
    trend = levels.mean(axis=1) + levels @ quefrency / (quefrency @ quefrency) * quefrency[peak]
    return np.asarray(levels[np.arange(len(levels)), peak] - trend)


def _perturbation(samples: Floats, centres: Indices, period: Floats) -> dict[str, Floats]:
    """Measure jitter and shimmer: how a cycle's length and strength differ from the last one's.

    The cycle at each centre is matched, by its waveform, to the one before and the one after.
    """
    margin = 3 * _LONGEST
    padded = np.pad(samples, margin)
    size = 128 if len(period) and np.median(period) < 110 else 256
    offsets = np.arange(size, dtype=np.float32) - size // 2
    cycles = sliding_window_view(padded, size)
    inside = (np.abs(offsets) <= period[:, np.newaxis] / 2).astype(np.float32)
    starts = centres + margin - size // 2
    starts += np.abs(cycles[starts] * inside).argmax(axis=1) - size // 2  # centre on the pulse
    cycle, whole, rows = (
        cycles[starts] * inside,
        np.rint(period).astype(int),
        np.arange(len(period)),
    )
    energy = np.vecdot(cycle, cycle) + 1e-12

    lengths, strengths, matches = [], [], []
    for direction in (-1, 1):
        first = starts + direction * whole - _SEARCH
        span = sliding_window_view(padded, size + 2 * _SEARCH)[first]
        energies = np.vecdot(sliding_window_view(span**2, size, axis=1), inside[:, np.newaxis])
        match = np.vecdot(sliding_window_view(span, size, axis=1), cycle[:, np.newaxis])
        match /= np.sqrt(energies * energy[:, np.newaxis]) + 1e-12
        best = 1 + match[:, 1:-1].argmax(axis=1)
        shift, height = _vertex(*(match[rows, best + i] for i in (-1, 0, 1)))
        lengths.append(whole + direction * (best + shift - _SEARCH))
        strengths.append(_strength(span, size // 2 + best + shift, period))
        matches.append(height)

    own = _strength(cycle, np.full(len(cycle), size // 2), period)
    jitter = np.abs(lengths[1] - lengths[0]) / period
    shimmer = 2 * np.abs(strengths[1] - own) / (strengths[1] + own)
    # Against the mean of both neighbours, so that a steady swell or fade counts for nothing.
    unsteadiness = np.abs(np.log(strengths[0] * strengths[1] / own**2))
    return {
        "jitter": jitter,
        "shimmer": shimmer,
        "log_jitter": np.log(jitter + 1e-3),
        "log_shimmer": np.log(shimmer + 5e-3),
        "log_shimmer3": np.log(unsteadiness + 5e-3),
        "cycle_mismatch": np.log(np.maximum(1 - (matches[0] + matches[1]) / 2, 1e-4)),
    }


def _strength(rows: Floats, pulse: Floats, period: Floats) -> Floats:
    """Return the RMS around the pulse in each row of cycles by samples.

    It is taken under a Hann window that reaches a fifth of a period either side of the pulse.
    """
    positions = np.arange(rows.shape[1], dtype=np.float32) - pulse.astype(np.float32)[:, np.newaxis]
    window = 1 + np.cos(np.pi * (5 * positions / period[:, np.newaxis]).clip(-1, 1))
    return np.asarray(np.sqrt(np.square(rows * window).sum(axis=1) / period + 1e-12))


def _vertex(before: Floats, at: Floats, after: Floats) -> tuple[Floats, Floats]:
    """Return the offset and height of the top of a parabola through three neighbours."""
    rise = (after - before) / 2
    shift = (rise / np.maximum(2 * at - before - after, 1e-9)).clip(-0.5, 0.5)
    return shift, at + rise * shift / 2
