"""This module finds where a recording's sound starts and ends, however long the wait around it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from epivox.audio import RATE_HZ, Floats, Pcm

_FRAME = RATE_HZ // 100


@dataclass(frozen=True)
class TrimSettings:
    silence_dbfs: float = -65.0
    range_db: float = 50.0
    over_noise_db: float = 6.0
    """Sound is within `range_db` of the loud frames, and this far above the quiet ones."""
    core_range_db: float = 30.0
    core_over_noise_db: float = 15.0
    """Each stretch of sound must pass these stricter limits for 30 ms. Clicks and rumble fail."""


class Sound(NamedTuple):
    start: int
    end: int
    seconds: float
    """This is the sound's length without the pauses inside it."""
    snr_db: float

    def cut(self, margin_ms: int) -> slice:
        margin = margin_ms * RATE_HZ // 1000
        return slice(max(0, self.start - margin), self.end + margin)


def find_sound(pcm: Pcm | Floats, settings: TrimSettings) -> Sound | None:
    """Find the sound in a recording, or return None if there is only silence and clicks.

    Floats are on the scale of `Pcm`.
    """
    frames = pcm[: len(pcm) // _FRAME * _FRAME].reshape(-1, _FRAME)
    squares = np.einsum("ij,ij->i", frames, frames, dtype=np.float64) / _FRAME
    variances = squares - frames.mean(axis=1, dtype=np.float64) ** 2
    levels = 10 * np.log10(variances / 32768**2 + 1e-10)
    if not (levels > settings.silence_dbfs).any():
        return None
    # The fifth loudest frame: a click cannot set it, and a cough after a long wait still does.
    ordered = np.sort(levels)
    noise, loud = ordered[len(ordered) // 20], ordered[-5:][0]
    # In a recording without a pause the quiet frames are sound too, so both limits have a cap.
    edge = max(loud - settings.range_db, min(noise + settings.over_noise_db, loud - 10))
    core = max(loud - settings.core_range_db, min(noise + settings.core_over_noise_db, loud - 7))
    stretches = np.cumsum(levels <= edge)
    held = np.convolve(levels > core, [1, 1, 1])[1:-1] == 3
    found = np.flatnonzero((levels > edge) & np.isin(stretches, stretches[held]))
    if not len(found):
        return None
    seconds = len(found) * _FRAME / RATE_HZ
    return Sound(found[0] * _FRAME, (found[-1] + 1) * _FRAME, seconds, loud - noise)
