"""This package computes the acoustic feature set: contours every 10 ms, and statistics of each."""

from functools import cache
from itertools import combinations

import numpy as np

from epivox.audio import Floats
from epivox.audio.features.spectrum import spectral_contours
from epivox.audio.features.summary import STATISTICS, correlations, summarise
from epivox.audio.features.voice import measure_voice

VERSION = 2
"""The version rises with any change to the values or to trimming.

Models that were trained on an earlier version are then refused.
"""
MIN_SAMPLES = 1600
_PAIRED = ("energy", *(f"mfcc{number}" for number in range(1, 15)))


def extract(samples: Floats) -> Floats:
    """Return a value for each of `feature_names`, from at least `MIN_SAMPLES` levelled samples.

    A sound with no voiced frame has NaN for what only a voice has.
    """
    groups = _contours(samples)
    summaries = [summarise(np.array(list(group.values()))) for group in groups]
    return np.concatenate([*summaries, correlations(np.array([groups[0][n] for n in _PAIRED]))])


@cache
def feature_names() -> list[str]:
    groups = _contours(np.sin(np.arange(MIN_SAMPLES, dtype=np.float32) / 10))
    return [
        *(f"{name}.{statistic}" for group in groups for name in group for statistic in STATISTICS),
        *(f"{first}.with_{second}" for first, second in combinations(_PAIRED, 2)),
    ]


def _contours(samples: Floats) -> list[dict[str, Floats]]:
    """Return the contours by name, in groups whose members have the same length."""
    voice = measure_voice(samples)
    return [spectral_contours(samples) | voice.all_frames, voice.voiced_frames, voice.cycles]
