"""This module makes log-mel spectrograms for a DenseNet at three resolutions, and for Whisper."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from epivox.audio import Floats


@dataclass(frozen=True)
class MelSettings:
    """These settings say how a segment becomes an image. A model's manifest holds them."""

    windows_ms: tuple[int, int, int] = (25, 50, 100)
    hops_ms: tuple[int, int, int] = (10, 25, 50)
    fft_ms: int = 100
    bands: int = 64
    frames: int = 128
    low_hz: float = 50.0
    high_hz: float = 3800.0
    floor: float = 1e-6


def log_mel(segments: Floats, rate_hz: int, settings: MelSettings) -> Floats:
    """Turn segments by samples into images: segments by 3 resolutions by bands by frames."""
    fft_size = rate_hz * settings.fft_ms // 1000
    filters = _mel_filters(rate_hz, fft_size, settings)
    images = np.empty((len(segments), 3, settings.bands, settings.frames), np.float32)
    for channel, (window_ms, hop_ms) in enumerate(
        zip(settings.windows_ms, settings.hops_ms, strict=True)
    ):
        size, hop = rate_hz * window_ms // 1000, rate_hz * hop_ms // 1000
        frames = np.lib.stride_tricks.sliding_window_view(segments, size, axis=1)[:, ::hop]
        # NumPy keeps to float32, which is three times as fast, only when it normalises.
        padded = np.zeros((*frames.shape[:2], fft_size), np.float32)
        np.multiply(
            frames, (np.hanning(size) * fft_size**0.5).astype(np.float32), padded[..., :size]
        )
        spectra = np.fft.rfft(padded, norm="ortho")
        energies = np.log((spectra.real**2 + spectra.imag**2) @ filters + settings.floor)
        images[:, channel] = energies.mT @ _stretch(frames.shape[1], settings.frames)
    return images


@cache
def _mel_filters(rate_hz: int, fft_size: int, settings: MelSettings) -> Floats:
    """Return triangles that are evenly spaced on the HTK mel scale: frequencies by bands."""
    edges = np.geomspace(700 + settings.low_hz, 700 + settings.high_hz, settings.bands + 2) - 700
    return _triangles(np.fft.rfftfreq(fft_size, 1 / rate_hz), edges)


@cache
def _stretch(old: int, new: int) -> Floats:
    """Return the matrix that resizes the time axis: old frames by new frames.

    It interpolates linearly, and averages where the axis shrinks.
    """
    distance = np.abs(np.arange(old)[:, np.newaxis] - np.linspace(0, old - 1, new))
    weights = np.maximum(0, 1 - distance / max(1, old / new))
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def whisper_log_mel(segments: Floats) -> Floats:
    """Turn segments by samples at 16 kHz into Whisper's input: segments by 80 bands by frames."""
    size, hop = 400, 160
    padded = np.pad(segments, ((0, 0), (size // 2, size // 2)), "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, size, axis=1)[:, :-1:hop]
    window = (np.hanning(size + 1)[:-1] * size**0.5).astype(np.float32)
    spectra = np.fft.rfft(frames * window, norm="ortho")
    power = np.maximum((spectra.real**2 + spectra.imag**2) @ _slaney_filters(), 1e-10)
    bels = np.log(power) / math.log(10)  # NumPy's log10 takes five times as long
    return np.ascontiguousarray(np.maximum(bels, bels.max((1, 2), keepdims=True) - 8).mT / 4 + 1)


@cache
def _slaney_filters() -> Floats:
    """Return Whisper's triangles of equal area: frequencies by bands.

    Their scale is linear up to 1 kHz, which is 15 mels, and logarithmic above.
    """
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * 6.4 ** ((mels - 15) / 27))
    hz = np.linspace(0, 8000, 201)
    return _triangles(hz, edges) * np.float32(2 / (edges[2:] - edges[:-2]))


def _triangles(hz: np.ndarray, edges: np.ndarray) -> Floats:
    triangles = [np.interp(hz, edges[i : i + 3], [0, 1, 0]) for i in range(len(edges) - 2)]
    return np.stack(triangles, axis=1).astype(np.float32)
