"""This module measures how well a recording was made, whatever the voice in it."""

import numpy as np

from epivox.audio import RATE_HZ, Pcm
from epivox.messages import Quality

_FRAME = 512
_FLOOR = 1e-10  # -100 dBFS, the rounding noise of 16 bits


def measure_quality(pcm: Pcm) -> Quality:
    """Measure the level, noise, clipping and bandwidth of a recording.

    The loud frames stand for the signal and the quiet ones for the noise. So sound without pauses,
    such as a held vowel, shows a low `snr_db` however clean it is.
    """
    frames = np.resize(pcm, (max(1, len(pcm) // _FRAME), _FRAME))
    frames = frames[:: 1 + len(frames) // 4000]  # an even sample of a long recording
    power = np.maximum(frames.var(axis=1, dtype=np.float32) / 32768**2, _FLOOR)
    noise, level = np.quantile(power, [0.05, 0.95])
    loud = frames[power >= level / 10]

    some = loud[:: 1 + len(loud) // 64].astype(np.float32)
    spectrum = (np.abs(np.fft.rfft(some * np.hanning(_FRAME))) ** 2).mean(axis=0)
    highest = np.flatnonzero(spectrum >= spectrum[3:].max() * 1e-6)[-1]

    # Clipped samples pile up at the peak, wherever a later gain has put it.
    size = np.abs(loud.astype(np.int32))
    return Quality(
        level_dbfs=round(10 * np.log10(level), 1),
        snr_db=round(10 * np.log10(level / noise), 1),
        clipped=round((size > 0.98 * size.max()).mean(), 4),
        bandwidth_hz=round(highest * RATE_HZ / _FRAME),
    )
