"""This module is the one path from a recording to images, for training and for serving."""

import numpy as np
from pydantic import BaseModel

from epivox.audio import Floats, Pcm
from epivox.audio.clean import clean
from epivox.audio.mel import MelSettings, log_mel
from epivox.audio.speech import Activity, SpeechSettings, cut_segments, find_activity
from epivox.messages import Quality
from epivox.model.densenet.runtime import Graph


class QualityRange(BaseModel, frozen=True):
    min_snr_db: float = 6.0
    max_clipped: float = 0.1
    min_bandwidth_hz: float = 1500.0

    def fault(self, quality: Quality) -> str | None:
        """Say what puts a recording outside the range, such as "noisier", or return None."""
        if quality.clipped > self.max_clipped:
            return "more clipped"
        if quality.snr_db < self.min_snr_db:
            return "noisier"
        if quality.bandwidth_hz < self.min_bandwidth_hz:
            return "more muffled"
        return None


class Preprocessing(BaseModel, frozen=True):
    """This holds every stage's settings, in the order in which they apply."""

    usable: QualityRange = QualityRange()
    denoise: bool = False
    separate: bool = False
    speech: SpeechSettings = SpeechSettings()
    mel: MelSettings = MelSettings()
    min_voice_share: float = 1 / 3
    """At least this share of the segments must be a voice. In a long noise, a few may pass."""


class Preprocessor:
    def __init__(self, settings: Preprocessing, separator: bytes | None) -> None:
        self.settings = settings
        self._unet = Graph(separator) if separator and settings.separate else None

    def clean(self, pcm: Pcm) -> Floats:
        separator = self._separate if self._unet else None
        return clean(pcm.astype(np.float32), denoise=self.settings.denoise, separator=separator)

    def activity(self, pcm: Pcm) -> Activity:
        return find_activity(self.clean(pcm), self.settings.speech)

    def segments(self, activity: Activity) -> Floats:
        """Cut out the segments to score: segments by samples."""
        return cut_segments(activity.samples, self.settings.speech)

    def images(self, segments: Floats) -> Floats:
        """Turn segments by samples into images: segments by 3 resolutions by bands by frames."""
        return log_mel(segments, self.settings.speech.rate_hz, self.settings.mel)

    def _separate(self, levels: Floats) -> Floats:
        assert self._unet
        frames = len(levels)
        extra = max(16 - frames, -frames % 8)  # the U-Net halves time three times
        return self._unet(np.pad(levels, ((0, extra), (0, 0)), "edge")[np.newaxis])[0, :frames]
