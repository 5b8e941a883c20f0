"""This module removes noise and background, by two masks on one spectrogram."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from epivox.audio import Floats

Spectra = NDArray[np.complex64]
Separator = Callable[[Floats], Floats]
"""A separator takes `band_levels`, and returns the share of each band that is voice.

Both arrays are frames by `BANDS`.
"""

BANDS = 96
_SIZE = 512
_HOP = _SIZE // 2
_WINDOW = np.sqrt(np.hanning(_SIZE + 1)[:-1]).astype(np.float32)


def clean(samples: Floats, *, denoise: bool, separator: Separator | None) -> Floats:
    """Take out steady noise, and then whatever the separator does not hear as voice."""
    if not denoise and separator is None:
        return samples
    spectra = stft(samples)
    if denoise:
        spectra *= _noise_mask(_power(spectra))
    if separator:
        spectra *= separator(band_levels(spectra)) @ band_shapes()
    return istft(spectra)[: len(samples)]


def stft(samples: Floats) -> Spectra:
    """Return the short-time Fourier transform: frames by frequencies."""
    padded = np.pad(samples, (_HOP, _HOP + -len(samples) % _HOP))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _SIZE)[::_HOP] * _WINDOW
    return np.asarray(np.fft.rfft(frames, norm="ortho"), np.complex64)


def istft(spectra: Spectra) -> Floats:
    frames = np.asarray(np.fft.irfft(spectra, norm="ortho") * _WINDOW, np.float32)
    return (frames[:-1, _HOP:] + frames[1:, :_HOP]).ravel()


def band_levels(spectra: Spectra) -> Floats:
    """Return the log power: frames by bands.

    It is relative to the recording's own mean, so that the level does not matter.
    """
    power = _power(spectra) @ band_shapes().T
    return np.asarray(np.log10(power / (power.mean() + 1e-12) + 1e-5) / 2 + 1, np.float32)


@cache
def band_shapes() -> Floats:
    """Return the weight of each frequency in each band: bands by frequencies.

    Up to 2 kHz each frequency is a band of its own, so that harmonics stay apart.
    """
    centres = np.r_[0:64, np.geomspace(64, _SIZE // 2, BANDS - 64)]
    shapes = [np.interp(np.arange(_SIZE // 2 + 1), centres, one) for one in np.eye(BANDS)]
    return np.array(shapes, np.float32)


def _noise_mask(power: Floats) -> Floats:
    """Return gains that subtract the spectrum of the pauses, by at most 15 dB.

    `power` is frames by frequencies. A held vowel has no pause, and is left alone: its noise is the
    hoarseness to be judged.
    """
    loudness = power.sum(axis=1)
    quiet, loud = np.quantile(loudness, [0.1, 0.9])
    if loud < 4 * quiet:
        return np.ones(1, np.float32)
    noise = power[loudness <= quiet].mean(axis=0)
    smooth = power.copy()  # unless the power is smoothed over time, the noise left would warble
    smooth[1:-1] = (power[:-2] + 2 * power[1:-1] + power[2:]) / 4
    return np.asarray(np.sqrt(np.maximum(1 - 2 * noise / (smooth + 1e-12), 0.03)), np.float32)


def _power(spectra: Spectra) -> Floats:
    return spectra.real**2 + spectra.imag**2
