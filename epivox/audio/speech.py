"""This module cuts a recording into equal segments of levelled sound without pauses."""

import math
from dataclasses import dataclass

import numpy as np
import soxr
import webrtcvad

from epivox.audio import RATE_HZ, Floats, Pcm
from epivox.audio.trimming import TrimSettings, find_sound

_FRAME_MS = 30  # the longest that the detector takes


@dataclass(frozen=True)
class SpeechSettings:
    """These settings say how speech is found and cut. A model's manifest holds them."""

    trim: TrimSettings | None = None
    """If set, the recording is trimmed to its sound first.

    The detector stays active for a while after a sound, which matters if the sound is short.
    """
    rate_hz: int = 8000
    silence_dbfs: float = -65.0
    level_dbfs: float = -23.0
    vad_mode: int = 2
    vad_range_db: float = 35.0
    margin_ms: int = 90
    segment_s: float = 2.5
    spare_s: float = 0.0
    """Up to this much sound is left out, rather than covered by one more segment."""
    most_segments: int | None = None
    """If more would be needed, so many are spread over the sound."""


@dataclass(frozen=True)
class Activity:
    """Activity is what is left of a recording without its long pauses. It need not be speech."""

    samples: Floats
    seconds: float
    """This is the active time, without the margins and short pauses that `samples` keeps."""


def find_activity(pcm: Pcm | Floats, settings: SpeechSettings) -> Activity:
    """Resample, level, and drop the pauses that WebRTC's Gaussian mixtures find.

    Floats are on the scale of `Pcm`.
    """
    if settings.trim and (sound := find_sound(pcm, settings.trim)):
        pcm = pcm[sound.cut(settings.margin_ms)]
    samples = soxr.resample(pcm.astype(np.float32) / 32768, RATE_HZ, settings.rate_hz)
    size = settings.rate_hz * _FRAME_MS // 1000
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    power = frames.var(axis=1)
    audible = power > _power(settings.silence_dbfs)
    if not audible.any():
        return Activity(np.zeros(0, np.float32), 0.0)

    frames -= frames.mean()  # cheap sound cards add an offset

    # The detector's verdict depends on level, so level first. A quantile ignores knocks.
    loud = np.quantile(power[audible], 0.9)
    leveled = (frames * (32768 * np.sqrt(_power(-20) / loud))).clip(-32768, 32767).astype(np.int16)
    vad = webrtcvad.Vad(settings.vad_mode)
    active = np.array([vad.is_speech(frame.tobytes(), settings.rate_hz) for frame in leveled])
    active &= power > loud * _power(-settings.vad_range_db)
    if not active.any():
        return Activity(np.zeros(0, np.float32), 0.0)

    margin = settings.margin_ms // _FRAME_MS
    kept = np.convolve(active, np.ones(2 * margin + 1))[margin : margin + len(active)] > 0
    gain = math.sqrt(_power(settings.level_dbfs) / power[active].mean())
    return Activity(frames[kept].ravel() * gain, int(active.sum()) * _FRAME_MS / 1000)


def cut_segments(samples: Floats, settings: SpeechSettings) -> Floats:
    """Cover the samples with the fewest segments, and return segments by samples.

    The segments overlap evenly. Sound shorter than a segment is repeated: padding with zeros would
    reveal its length.
    """
    size = round(settings.segment_s * settings.rate_hz)
    if len(samples) <= size:
        return np.resize(samples, (1, size))
    needed = max(1, math.ceil((len(samples) - settings.spare_s * settings.rate_hz) / size))
    count = min(needed, settings.most_segments or needed)
    starts = np.linspace(0, len(samples) - size, count).round()
    return np.stack([samples[start : start + size] for start in starts.astype(int)])


def _power(decibels: float) -> float:
    return math.pow(10, decibels / 10)
