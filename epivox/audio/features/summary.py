"""This module computes statistics of contours. None of them grows with a recording's length."""

import numpy as np

from epivox.audio import Floats

_PERCENTILES = np.array([2, 25, 50, 75, 98])
_SPREAD = ("mean", "sd", "skewness", "kurtosis", *(f"p{p}" for p in _PERCENTILES), "iqr", "range")
STATISTICS = (
    *_SPREAD,
    *(f"delta_{name}" for name in _SPREAD),
    *("slope", "curvature", "smoothness", "delta_size"),
)


def summarise(contours: Floats) -> Floats:
    """Turn contours by frames into one flat array, with each contour's `STATISTICS` in turn.

    With fewer than three frames, every value is NaN.
    """
    count, length = contours.shape
    if length < 3:
        return np.full(count * len(STATISTICS), np.nan, np.float32)
    contours = contours.astype(np.float32, copy=False)
    deltas = contours[:, 2:] - contours[:, :-2]
    values, changes = _spread(contours), _spread(deltas)
    time = np.linspace(-1, 1, length, dtype=np.float32)
    shapes = np.array([time, time**2 - (time**2).mean()])
    slope, curvature = (contours @ shapes.T / (shapes**2).sum(axis=1)).T
    smoothness = np.log((values[1] + 1e-6) / (changes[1] + 1e-6))
    columns = [*values, *changes, slope, curvature, smoothness, np.abs(deltas).mean(axis=1)]
    return np.array(columns, np.float32).T.ravel()


def correlations(contours: Floats) -> Floats:
    """Correlate each pair of rows of contours by frames, in the order of `combinations`."""
    centred = contours - contours.mean(axis=1, keepdims=True)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
    return np.asarray((centred @ centred.T)[np.triu_indices(len(contours), 1)], np.float32)


def _spread(rows: Floats) -> list[Floats]:
    """Turn contours by frames into the statistics of `_SPREAD`, each with a value per contour."""
    length = rows.shape[1]
    mean = rows.mean(axis=1)
    centred = rows - mean[:, np.newaxis]
    sd = np.sqrt(np.vecdot(centred, centred) / length)
    centred /= sd[:, np.newaxis] + 1e-6
    squares = centred * centred
    skewness = np.vecdot(squares, centred) / length
    kurtosis = np.vecdot(squares, squares) / length
    low, q1, median, q3, high = np.sort(rows)[:, (_PERCENTILES * (length - 1) + 50) // 100].T
    # Both moments have long tails over recordings, which would swamp a correlation.
    moments = np.arcsinh(skewness), np.log1p(kurtosis)
    return [mean, sd, *moments, low, q1, median, q3, high, q3 - q1, high - low]
