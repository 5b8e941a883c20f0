"""This module computes the contours of energy, spectral shape, MFCC and RASTA."""

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from epivox.audio import RATE_HZ, Floats

HOP = RATE_HZ // 100
_WINDOW = np.hamming(400).astype(np.float32)
_FFT = 512
_HZ = np.fft.rfftfreq(_FFT, 1 / RATE_HZ).astype(np.float32)
_BANDS = 26
_CEPSTRA = 14
_FLOOR = 1e-7

_EDGES = np.geomspace(700 + 20, 700 + RATE_HZ / 2, _BANDS + 2) - 700
_MEL = np.array([np.interp(_HZ, _EDGES[i : i + 3], [0, 1, 0]) for i in range(_BANDS)], np.float32)
_DCT = scipy.fft.dct(np.eye(_BANDS, dtype=np.float32), axis=0, norm="ortho")[1 : _CEPSTRA + 1]
_RANGES_HZ = ((0, 250), (250, 650), (650, 1000), (1000, 2000), (2000, 4000), (4000, 8001))
_RANGES = np.array([(low <= _HZ) & (high > _HZ) for low, high in _RANGES_HZ], np.float32)
_POWERS = (_HZ / 1000) ** np.arange(1, 5, dtype=np.float32)[:, np.newaxis]
# Hermansky and Morgan's band-pass, 0.1 (2 + 1/z - 1/z^3 - 2/z^4) / (1 - 0.94/z), as a response.
_RASTA = np.convolve([0.2, 0.1, 0, -0.1, -0.2], 0.94 ** np.arange(120)).astype(np.float32)


def frames(samples: Floats, size: int) -> Floats:
    """Return a view of frames by samples, a frame per `HOP`. All sizes have the same centres."""
    return sliding_window_view(np.pad(samples, size // 2), size)[2 * HOP : -2 * HOP : HOP]


def power_spectra(windowed: Floats, size: int) -> Floats:
    """Turn frames by samples into power: frames by frequencies."""
    return np.asarray(np.square(np.abs(scipy.fft.rfft(windowed, size))))


def spectral_contours(samples: Floats) -> dict[str, Floats]:
    """Return each contour by its name, with one value per frame."""
    short = frames(samples, len(_WINDOW))
    power = power_spectra(short * _WINDOW, _FFT) + _FLOOR / 10
    total = power.sum(axis=1)
    share = power / total[:, np.newaxis]
    log_share, magnitude = np.log(share), np.sqrt(share)
    bands = _MEL @ power.T + _FLOOR
    log_bands = np.log(bands)
    filtered, loudness = rasta(log_bands), np.exp(log_bands / 3)

    centroid, second, third, fourth = (_POWERS @ magnitude.T) / magnitude.sum(axis=1)
    variance = np.maximum(second - centroid**2, 1e-4)
    skewness = (third - 3 * centroid * variance - centroid**3) / variance**1.5
    kurtosis = fourth - 4 * centroid * third + 6 * centroid**2 * second - 3 * centroid**4
    likeness = np.vecdot(magnitude[1:], magnitude[:-1])
    changes = _RANGES @ np.square(np.diff(np.sqrt(power), axis=0)).T
    changes = np.pad(changes, ((0, 0), (1, 0)), "edge") + 10 * _FLOOR
    change = changes.sum(axis=0)
    below = share.cumsum(axis=1)
    crossings = frames((np.diff(samples > 0, prepend=False)).astype(np.float32), len(_WINDOW))
    return {
        "energy": np.log(total),
        "rms": np.sqrt(total),
        "loudness": loudness.sum(axis=0),
        "zero_crossings": crossings.mean(axis=1),
        "centroid": centroid,
        "spread": np.sqrt(variance),
        "spectral_skewness": skewness,
        "spectral_kurtosis": np.log1p(np.abs(kurtosis) / variance**2),
        "entropy": -np.vecdot(share, log_share),
        "flatness": log_share.mean(axis=1),
        "tilt": log_share @ (_HZ - _HZ.mean()) / 1e6,
        "flux": np.sqrt(np.maximum(1 - np.concatenate([likeness[:1], likeness]), 0)),
        "magnitude_flux": np.sqrt(change),
        "log_flux": np.log(change),
        **_by_range("flux", np.log(changes)),
        **{f"rolloff{p}": np.log1p((below > p / 100).argmax(axis=1)) for p in (25, 50, 75, 90)},
        **_by_range("share", np.log(_RANGES @ share.T)),
        "rasta_loudness": np.exp(filtered / 3).mean(axis=0),
        **_numbered("band", log_bands),
        **_numbered("loudness", loudness),
        **_numbered("mfcc", _DCT @ log_bands),
        **_numbered("rasta", filtered),
    }


def rasta(log_bands: Floats) -> Floats:
    """Keep each band's changes at the pace of speech. Both arrays are bands by frames.

    A fixed microphone response drops out.
    """
    length = log_bands.shape[1]
    size = scipy.fft.next_fast_len(length + len(_RASTA), real=True)
    spectra = scipy.fft.rfft(log_bands - log_bands[:, :1], size) * scipy.fft.rfft(_RASTA, size)
    return np.asarray(scipy.fft.irfft(spectra, size)[:, :length])


def _numbered(name: str, rows: Floats) -> dict[str, Floats]:
    return {f"{name}{number}": row for number, row in enumerate(rows, 1)}


def _by_range(name: str, rows: Floats) -> dict[str, Floats]:
    return {f"{name}_from_{low}hz": row for (low, _), row in zip(_RANGES_HZ, rows, strict=True)}
