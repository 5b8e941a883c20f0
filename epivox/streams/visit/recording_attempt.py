"""A recording attempt collects samples, measures their speech, and finds faults in them."""

import audioop
import io
import math
import wave
from bisect import bisect_left, insort
from typing import Literal

from epivox.streams.visit.script import Step
from epivox.streams.visit.sound import FRAME_S, is_unlike_speech, level_dbfs

Fault = Literal["silent", "clipped", "noisy", "not_a_voice", "interrupted", "short"]

MAX_SILENCE_S = 8
"""An attempt ends after this long without speech."""

_LONGEST_SPEECH_S = 60  # three attempts at every task together stay within MAX_SECONDS
_LONGEST_OTHER_S = 12
_CLOSING_PAUSE_S = 1.2
_LOST_PACKETS_S = 0.5
_JUDGED_AFTER_S = 10  # bad sound ends an attempt here, so nobody talks on in vain
_VOICE_CHECKED_EVERY_S = 6  # of sound, not of the recording
_AUDIBLE_DBFS = -55
_ABOVE_NOISE_DB = 6
_RANGE_DB = 30
_MIN_SNR_DB = 12
_CLIPPED_PEAK = 32000  # mu-law stops at 32124
_MAX_CLIPPED = {"speech": 0.25, "sentence": 0.25, "vowel": 0.5, "cough": 0.75}


class RecordingAttempt:
    """An attempt is one try at one task, and decides by itself when it has finished.

    Any sound well above the attempt's own noise counts as speech. With `needs_voice`, free speech
    ends early if it is plainly something else. Time is counted in samples, so a slow network and a
    fast replay give the same result.
    """

    def __init__(self, step: Step, rate_hz: int, needs_voice: bool = False) -> None:
        self.step, self.rate_hz = step, rate_hz
        self.level_dbfs = -100.0
        self.finished = False
        self._pcm = bytearray()
        self._frame_bytes = 2 * round(rate_hz * FRAME_S)
        self._measured_bytes = 0
        self._levels: list[float] = []  # of the frames, sorted
        self._clipped = 0
        self._quiet_s = 0.0
        self._interrupted = False
        can_check = needs_voice and rate_hz > 8000  # a telephone cuts the low pitch that it needs
        self._voice_check_at_s = _VOICE_CHECKED_EVERY_S if can_check else math.inf
        self._unlike_speech = False
        longest_s = _LONGEST_SPEECH_S if step.task == "speech" else _LONGEST_OTHER_S
        self._most_bytes = 2 * rate_hz * longest_s

    @property
    def seconds(self) -> float:
        return len(self._pcm) / 2 / self.rate_hz

    @property
    def speech_s(self) -> float:
        return (len(self._levels) - bisect_left(self._levels, self._threshold())) * FRAME_S

    @property
    def usable(self) -> bool:
        return self.speech_s >= self.step.least_s and not self._sound_fault()

    @property
    def fault(self) -> Fault | None:
        """Say why the person should try again. A short or interrupted attempt may be usable."""
        if fault := self._sound_fault():
            return fault
        if self.speech_s >= self.step.wanted_s:
            return None
        if self._interrupted:
            return "interrupted"
        return "short" if self.speech_s > 3 * FRAME_S else "silent"

    def add(self, pcm: bytes) -> None:
        """Append 16-bit samples, in pieces of any size. Any that come after the end are dropped."""
        if self.finished:
            return
        self._pcm += pcm
        while (end := self._measured_bytes + self._frame_bytes) <= len(self._pcm):
            self._measure(bytes(self._pcm[self._measured_bytes : end]))
            self._measured_bytes = end
            if self._is_over():
                self.finished = True
                del self._pcm[end:]
        self.finished |= self._measured_bytes >= self._most_bytes  # gaps alone can fill it

    def skip(self, seconds: float) -> None:
        """Fill a gap in the audio with silence, so that its time is kept.

        A long gap counts as a pause, since some lines send nothing while the caller is silent. A
        short gap is a lost packet, and is left out of the estimate of the room's noise.
        """
        if self.finished or not self._pcm:
            return
        silence = bytes(2 * round(min(seconds, MAX_SILENCE_S) * self.rate_hz))
        if seconds < _LOST_PACKETS_S:
            self._measured_bytes += len(silence)
        self.add(silence)

    def interrupt(self) -> None:
        self._interrupted = self.finished = True

    def wav(self) -> bytes:
        file = io.BytesIO()
        with wave.open(file, "wb") as out:
            out.setparams((1, 2, self.rate_hz, 0, "NONE", ""))
            out.writeframes(self._pcm[: len(self._pcm) // 2 * 2])
        return file.getvalue()

    def _measure(self, frame: bytes) -> None:
        self.level_dbfs = level_dbfs(frame)
        insort(self._levels, self.level_dbfs)
        self._clipped += audioop.max(frame, 2) >= _CLIPPED_PEAK
        self._quiet_s = 0 if self.level_dbfs >= self._threshold() else self._quiet_s + FRAME_S

    def _is_over(self) -> bool:
        if self._quiet_s >= MAX_SILENCE_S or self._measured_bytes >= self._most_bytes:
            return True
        speech_s = self.speech_s
        if self.step.task != "speech":
            return speech_s >= self.step.wanted_s and self._quiet_s >= _CLOSING_PAUSE_S
        judged = len(self._levels) * FRAME_S >= _JUDGED_AFTER_S
        if speech_s >= self._voice_check_at_s:
            heard = bytes(self._pcm[: self._measured_bytes])
            self._unlike_speech = is_unlike_speech(heard, self.rate_hz, self._threshold())
            self._voice_check_at_s += _VOICE_CHECKED_EVERY_S
        if self._unlike_speech or speech_s >= self.step.wanted_s:
            return True
        return judged and self._sound_fault() is not None

    def noise_and_signal(self) -> tuple[float, float]:
        """Estimate the levels of the background and of the voice, in dBFS.

        A cough fills few frames, so in a short attempt the signal is the third loudest frame.
        """
        levels = self._levels or [-100.0]
        return levels[len(levels) // 20], levels[-min(len(levels), 3 + len(levels) // 100)]

    def _threshold(self) -> float:
        noise, signal = self.noise_and_signal()
        return max(_AUDIBLE_DBFS, noise + _ABOVE_NOISE_DB, signal - _RANGE_DB)

    def _sound_fault(self) -> Fault | None:
        noise, signal = self.noise_and_signal()
        if signal < _AUDIBLE_DBFS + _ABOVE_NOISE_DB:
            return None
        if self._clipped * FRAME_S > _MAX_CLIPPED[self.step.task] * max(self.speech_s, 1):
            return "clipped"
        if signal - noise < _MIN_SNR_DB:
            return "noisy"
        return "not_a_voice" if self._unlike_speech else None
