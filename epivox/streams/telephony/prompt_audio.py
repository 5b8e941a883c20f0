"""This module loads the recorded prompts that callers hear."""

from pathlib import Path

import numpy as np
import soxr

from epivox.audio import RATE_HZ, Pcm
from epivox.audio.codec import read_audio
from epivox.errors import InputError
from epivox.streams.visit.script import ENGLISH, read_prompts


class PromptAudio:
    """This class reads a folder of recordings, each named after its prompt, in any format."""

    def __init__(self, folder: Path) -> None:
        english, own = read_prompts(ENGLISH), read_prompts(folder)
        keys = (english.spoken.keys() & own.spoken.keys()) | english.telephone.keys()
        self._files = {path.stem: path for path in folder.iterdir() if path.stem in keys}
        self._lacking = sorted(keys - self._files.keys())
        self._folder = folder
        self._by_rate: dict[int, dict[str, bytes]] = {}

    def at(self, rate_hz: int) -> dict[str, bytes]:
        """Return every prompt, and `beep`, as 16-bit samples at this rate.

        The first call for a rate blocks while it decodes the files.
        """
        if self._lacking:
            raise InputError(f"{self._folder} has no recording of {', '.join(self._lacking)}")
        if rate_hz not in self._by_rate:
            sounds = {key: read_audio(path) for key, path in self._files.items()}
            self._by_rate[rate_hz] = {
                key: soxr.resample(pcm, RATE_HZ, rate_hz).tobytes()
                for key, pcm in (sounds | {"beep": _beep()}).items()
            }
        return self._by_rate[rate_hz]


def _beep() -> Pcm:
    """Make the beep. The silence after it lets the line's echo die before recording begins."""
    time = np.arange(RATE_HZ // 4) / RATE_HZ
    tone = 8000 * np.sin(2 * np.pi * 1000 * time) * np.hanning(len(time))
    return np.pad(tone, (0, RATE_HZ // 5)).astype(np.int16)
