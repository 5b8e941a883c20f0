"""This module lets a voice be heard as it would be in daily life: in a hall, among other people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.signal
from numpy.random import Generator

from epivox.audio import RATE_HZ, Pcm, Waveform
from epivox.model.densenet.training.sounds import (
    CALL_CODECS,
    Sounds,
    change_speed,
    hiss,
    to_pcm,
    transmit,
    unit,
)

# Each corpus has its own codec, which would give its labels away unless any voice may have any.
_CODECS = (*CALL_CODECS[1:], *[("libopus", 16000)] * 3, *[("libmp3lame", 16000)] * 4)


@dataclass(frozen=True)
class Surroundings:
    backgrounds: Sequence[Sequence[Pcm]]
    rooms: Sequence[Pcm]
    """These are measured impulse responses."""
    bystanders: Sequence[Pcm]
    """Babble is mixed from these voices."""

    def hear(self, pcm: Pcm, rng: Generator) -> Pcm:
        """Return the sound in a noisy hall or a quiet room, through some microphone and codec."""
        sounds, in_hall = Sounds(self.backgrounds, rng), rng.random() < 0.45
        signal = change_speed(pcm, rng).astype(np.float64)
        if rng.random() < (0.9 if in_hall else 0.55):
            signal = self._room(signal, rng)
        snr_db = rng.uniform(6, 18) if in_hall else rng.uniform(18, 45)
        signal = unit(signal) + self._noise(len(signal), rng) * 10 ** (-snr_db / 20)
        signal += hiss(len(signal), rng) * 10 ** (-rng.uniform(25, 60) / 20)
        recorded = sounds.record(signal)
        return transmit(recorded, rng, _CODECS) if rng.random() < 0.65 else recorded

    def babble(self, length: int, voices: int, rng: Generator) -> Waveform:
        """Mix so many bystanders, at unit power."""
        chosen = rng.integers(len(self.bystanders), size=voices)
        mixed = np.sum([_loop(self.bystanders[index], length, rng) for index in chosen], axis=0)
        return unit(self._room(mixed, rng))

    def _room(self, signal: Waveform, rng: Generator) -> Waveform:
        if not self.rooms or rng.random() < 0.35:
            return Sounds(self.backgrounds, rng).room(signal)
        response = self.rooms[int(rng.integers(len(self.rooms)))].astype(np.float64)
        return np.asarray(scipy.signal.oaconvolve(signal, response)[: len(signal)])

    def _noise(self, length: int, rng: Generator) -> Waveform:
        kind = rng.random()
        if kind < 0.35 and self.bystanders:
            return self.babble(length, int(rng.integers(3, 12)), rng)
        if kind < 0.55 and (recorded := [one for group in self.backgrounds for one in group]):
            return _loop(recorded[rng.integers(len(recorded))], length, rng)
        return Sounds(self.backgrounds, rng).background(length) if kind < 0.7 else hiss(length, rng)


def in_single_words(speech: Waveform, rng: Generator) -> Pcm:
    """Cut speech that has no pauses into scraps as long as a word, and put pauses between them.

    A model that has heard only fluent sentences takes halting speech for illness.
    """
    parts = []
    for _ in range(9):
        length = min(len(speech), round(rng.uniform(0.25, 0.6) * RATE_HZ))
        start = rng.integers(len(speech) - length + 1)
        parts.append(speech[start : start + length] * scipy.signal.windows.tukey(length, 0.4))
        parts.append(np.zeros(round(rng.uniform(0.1, 0.5) * RATE_HZ)))
    return to_pcm(np.concatenate(parts))


def _loop(pcm: Pcm, length: int, rng: Generator) -> Waveform:
    positions = (rng.integers(len(pcm)) + np.arange(length)) % len(pcm)
    return unit(pcm[positions].astype(np.float64))
