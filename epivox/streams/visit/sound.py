"""These measures of 16-bit samples need no NumPy, and are cheap enough to run during a call."""

import audioop
import math
from itertools import pairwise
from statistics import mean, median, quantiles

FRAME_S = 0.04

_LOW_BAND_HZ = 500
_LEAST_CHANGE_DB = 1.1
_MOST_FALLING = 0.7
_LEAST_LOW_BAND_DB = -7
_LOUD_RANGE_DB = 9
_LEAST_FRAMES = 10


def level_dbfs(pcm: bytes) -> float:
    """Return the level of 16-bit samples, without the DC offset that cheap sound cards add."""
    power = audioop.rms(pcm, 2) ** 2 - audioop.avg(pcm, 2) ** 2
    return 10 * math.log10(max(power, 0.1) / 32768**2)


def is_unlike_speech(pcm: bytes, rate_hz: int, threshold_dbfs: float) -> bool:
    """Return whether the frames above the threshold are plainly something other than talking.

    Speech changes its level from frame to frame, rises about as often as it falls, and has vowels
    with much power at a low pitch. Music holds its notes or lets them die away, and a cry or a bark
    is high. A model makes the finer judgement.
    """
    size = 2 * round(rate_hz * FRAME_S)
    starts, low = range(0, len(pcm) - size + 1, size), _low_band(pcm, rate_hz)
    levels = [level_dbfs(pcm[start : start + size]) for start in starts]
    changes = [b - a for a, b in pairwise(levels) if min(a, b) >= threshold_dbfs]
    if len(changes) < _LEAST_FRAMES:
        return False
    loud_dbfs = sorted(levels)[-_LEAST_FRAMES] - _LOUD_RANGE_DB
    low_shares = [
        level_dbfs(low[start : start + size]) - level
        for start, level in zip(starts, levels, strict=True)
        if level >= loud_dbfs
    ]
    holds = median(map(abs, changes)) < _LEAST_CHANGE_DB
    dies_away = mean(change < 0 for change in changes) > _MOST_FALLING
    return holds or dies_away or quantiles(low_shares, n=10)[-1] < _LEAST_LOW_BAND_DB


def _low_band(pcm: bytes, rate_hz: int) -> bytes:
    """Filter twice with one pole, which is what `ratecv` does when it is given weights."""
    new = round(1000 * (1 - math.exp(-2 * math.pi * _LOW_BAND_HZ / rate_hz)))
    for _ in range(2):
        pcm = audioop.ratecv(pcm, 2, 1, rate_hz, rate_hz, None, new, 1000 - new)[0]
    return pcm
