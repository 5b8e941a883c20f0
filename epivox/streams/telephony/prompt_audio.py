"""This module loads the recorded prompts that callers hear."""

from pathlib import Path

import numpy as np
import soxr

from epivox.audio import RATE_HZ, Pcm
from epivox.audio.codec import read_audio
from epivox.streams.visit.prompt_files import find_prompt_files
from epivox.streams.visit.prompts import read_prompts


class PromptAudio:
    """This class reads a folder of recordings, each named after its prompt, in any format.

    It raises `InputError` if a recording is lacking, or does not match its text.
    """

    def __init__(self, folder: Path) -> None:
        self.files = find_prompt_files(folder, read_prompts(folder))
        self._by_rate: dict[int, dict[str, bytes]] = {}

    def at(self, rate_hz: int) -> dict[str, bytes]:
        """Return every prompt, and `beep`, as 16-bit samples at this rate.

        The first call for a rate blocks while it decodes the files.
        """
        if rate_hz not in self._by_rate:
            sounds = {key: read_audio(path) for key, path in self.files.items()}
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
