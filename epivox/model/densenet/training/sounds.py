"""This module makes sounds other than speech, and the rooms and lines that speech goes through."""

import io
import math
from collections.abc import Sequence

import av
import numpy as np
import scipy.fft
import scipy.signal
import soxr
from numpy.random import Generator

from epivox.audio import RATE_HZ, Floats, Pcm, Waveform
from epivox.audio.clean import clean
from epivox.audio.codec import decode
from epivox.model.datasets.corpus import random_window

_SPEEDS = (0.9, 0.95, 1.0, 1.05, 1.1)
_CONTAINERS = {"libopus": "ogg", "libmp3lame": "mp3"}
CALL_CODECS = ("pcm_mulaw", 8000), ("pcm_alaw", 8000), ("libopus", 8000), ("libopus", 16000)


class Sounds:
    """This draws from groups of recorded backgrounds and from made-up sounds, a group at a time."""

    def __init__(self, backgrounds: Sequence[Sequence[Pcm]], rng: Generator) -> None:
        self._backgrounds = backgrounds
        self._recorded = [sound for group in backgrounds for sound in group]
        self._rng = rng

    def background(self, length: int) -> Waveform:
        """Draw a sound with no voice in it, at unit power."""
        rng = self._rng
        if not self._backgrounds or rng.random() < 0.55:
            return unit((_noise, _notes, _engine, _knocks)[rng.integers(4)](length, rng))
        group = self._backgrounds[int(rng.integers(len(self._backgrounds)))]
        sound = group[int(rng.integers(len(group)))]
        positions = rng.uniform(0, len(sound)) + np.arange(length) * 2 ** rng.uniform(-1.2, 0.8)
        before, part = positions.astype(int), positions % 1
        left, right = (sound[(before + i) % len(sound)] for i in (0, 1))
        return unit(left * (1 - part) + right * part)

    def microphone(self, frequencies: int, spread_db: float) -> Floats:
        """Draw an uneven frequency response, as a gain for each frequency."""
        return _response(frequencies, self._rng.normal(0, spread_db, 8)).astype(np.float32)

    def room(self, signal: Waveform | Floats) -> Waveform:
        """Return the signal at unit power, most often with echoes added."""
        dry = np.asarray(signal, np.float64)
        return unit(_reverberate(dry, self._rng) if self._rng.random() < 0.6 else dry)

    def non_speech(self, length: int) -> Pcm:
        """Draw a background as a microphone might hear it."""
        if self._recorded and self._rng.random() < 0.3:
            whole = self._recorded[int(self._rng.integers(len(self._recorded)))]
            return random_window(whole, length, self._rng)
        sound = to_pcm(self.background(length))
        return self.degrade(sound) if self._rng.random() < 0.5 else sound

    def degrade(self, pcm: Pcm) -> Pcm:
        """Return the sound as if from another room and microphone, at times through a codec."""
        rng = self._rng
        signal = self.room(pcm.astype(np.float64))
        if rng.random() < 0.5:
            signal += self.background(len(signal)) * 10 ** (-rng.uniform(5, 35) / 20)
        if rng.random() < 0.6:  # steady noise is the likeliest to be taken for breath
            signal += hiss(len(signal), rng) * 10 ** (-rng.triangular(5, 10, 45) / 20)
        recorded = self.record(signal)
        return transmit(recorded, rng, CALL_CODECS) if rng.random() < 0.35 else recorded

    def record(self, signal: Waveform) -> Pcm:
        """Return the sound as some microphone and its device would record it."""
        rng = self._rng
        signal = _colour(signal, rng.normal(0, 4, 8))
        if rng.random() < 0.4:
            band = rng.uniform(80, 350), rng.uniform(3200, 7000)
            sos = scipy.signal.butter(4, band, "bandpass", fs=RATE_HZ, output="sos")
            signal = scipy.signal.sosfilt(sos, signal)
        if rng.random() < 0.2:  # what phones and browsers do to a voice unasked
            signal = clean(signal.astype(np.float32), denoise=True, separator=None).astype(float)
        if rng.random() < 0.15:
            signal = np.tanh(unit(signal) * rng.uniform(0.1, 0.6))
        return to_pcm(signal)


def change_speed(pcm: Pcm, rng: Generator) -> Pcm:
    return np.asarray(soxr.resample(pcm, RATE_HZ, round(RATE_HZ / rng.choice(_SPEEDS))))


def hiss(length: int, rng: Generator) -> Waveform:
    """Make steady noise at unit power, from white to a deep rumble."""
    return unit(_colour(rng.normal(size=length), np.linspace(0, rng.uniform(-35, 0), 8)))


def transmit(pcm: Pcm, rng: Generator, codecs: Sequence[tuple[str, int]]) -> Pcm:
    """Pass the sound through a real encoder and decoder: one of these, by name and rate."""
    name, rate_hz = codecs[int(rng.integers(len(codecs)))]
    file = io.BytesIO()
    with av.open(file, "w", format=_CONTAINERS.get(name, "wav")) as container:
        quickest = {"compression_level": "7" if name == "libmp3lame" else "0"}
        stream = container.add_stream(name, rate_hz, quickest, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.bit_rate = int(rng.integers(12_000, 32_000)) * (2 if name == "libmp3lame" else 1)
        frame = av.AudioFrame.from_ndarray(pcm[np.newaxis], format="s16", layout="mono")
        frame.sample_rate = RATE_HZ
        container.mux(stream.encode(frame) + stream.encode(None))
    return decode(file.getvalue(), max_seconds=math.inf)


def _noise(length: int, rng: Generator) -> Waveform:
    """Make hiss, rumble or wind that is steady, or comes in swells and bursts."""
    tilt_db = np.linspace(0, rng.uniform(-45, 15), 8) + rng.normal(0, rng.uniform(0, 8), 8)
    swells = _wander(length, rng.uniform(1, 14), rng) * rng.choice([0, 0.5, 2])
    return np.asarray(_colour(rng.normal(size=length), tilt_db) * np.exp(swells))


def _notes(length: int, rng: Generator) -> Waveform:
    """Make hum, beeps, sirens, held vowels or tunes from one to three voices of pitched notes."""
    signal = np.zeros(length)
    note = round(RATE_HZ * 2 ** rng.uniform(-3.5, 3))
    count = length // note + 1
    since_onset = np.arange(length) % note / note
    for _ in range(rng.integers(1, 4)):
        octaves = np.repeat(rng.normal(0, rng.choice([0, 0.4]), count), note)[:length]
        octaves += _wander(length, rng.uniform(0.5, 8), rng) * rng.choice([0, 0.01, 0.3])
        hz = 2 ** (rng.uniform(5.5, 10.5) + octaves)
        harmonics = np.arange(1, min(rng.choice([2, 6, 30]), RATE_HZ / 2 / hz.max() + 1))
        timbre = np.exp(rng.normal(0, 0.8, len(harmonics))) / harmonics
        cycle = np.fft.irfft(np.r_[0, timbre] * 2048j, 4096)
        signal += cycle.take((np.cumsum(hz) * 4096 / RATE_HZ).astype(int) % 4096)
    envelope = np.exp(-since_onset * rng.choice([0, 2, 8])) * (since_onset < rng.uniform(0.4, 1.6))
    return np.asarray(signal * envelope + rng.normal(0, 10 ** rng.uniform(-4, -1), length))


def _engine(length: int, rng: Generator) -> Waveform:
    """Make bangs at a wandering rate, through a rough resonance, with noise that follows them."""
    octaves = rng.uniform(3.5, 8) + _wander(length, rng.uniform(0.3, 2), rng) * rng.uniform(0, 0.4)
    turns = np.cumsum(2**octaves) / RATE_HZ
    bangs = np.diff(np.floor(turns), prepend=0) * rng.normal(1, rng.uniform(0, 0.5), length)
    body = scipy.signal.oaconvolve(bangs, _ring(rng.uniform(0.003, 0.05), rng))[:length]
    rush = rng.normal(size=length) * np.exp(-3 * (turns % 1)) * 10 ** rng.uniform(-1.5, 0.3)
    return _colour(unit(body) + rush, np.linspace(0, rng.uniform(-30, 5), 8) + rng.normal(0, 5, 8))


def _knocks(length: int, rng: Generator) -> Waveform:
    """Make ticks, steps, drums or clatter, in time or at random."""
    gap = round(RATE_HZ * 2 ** rng.uniform(-4, 0))
    times = np.cumsum(gap * rng.uniform(1 - rng.choice([0, 0.9]), 1, 2 * length // gap + 1))
    hits = np.zeros(length)
    hits[(times + rng.integers(length)).astype(int) % length] = rng.lognormal(0, 0.4, len(times))
    sound = scipy.signal.oaconvolve(hits, _ring(2 ** rng.uniform(-7, -1), rng))[:length]
    sound = unit(sound) + rng.normal(0, 10 ** rng.uniform(-3, -0.5), length)
    return _colour(sound, rng.normal(0, 10, 8))


def _ring(seconds: float, rng: Generator) -> Waveform:
    """Make noise that dies away by 60 dB in this time."""
    length = round(seconds * RATE_HZ)
    return rng.normal(size=length) * np.geomspace(1, 1e-3, length)


def _wander(length: int, turns_per_s: float, rng: Generator) -> Waveform:
    knots = rng.normal(size=int(length / RATE_HZ * turns_per_s) + 2)
    return np.interp(np.linspace(0, len(knots) - 1, length), np.arange(len(knots)), knots)


def _colour(signal: Waveform, gains_db: Waveform) -> Waveform:
    size = scipy.fft.next_fast_len(len(signal), real=True)
    spectrum = np.fft.rfft(signal, size)
    return np.fft.irfft(spectrum * _response(len(spectrum), gains_db), size)[: len(signal)]


def _response(frequencies: int, gains_db: Waveform) -> Waveform:
    """Interpolate a gain for each frequency, from points that are evenly spaced in pitch."""
    hz = np.linspace(0, RATE_HZ / 2, frequencies)
    return np.interp(hz, np.geomspace(80, RATE_HZ / 2, len(gains_db)), 10 ** (gains_db / 20))


def _reverberate(signal: Waveform, rng: Generator) -> Waveform:
    tail = _ring(rng.uniform(0.1, 0.7), rng)
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-20, 2) / 20)
    response[0] = 1
    return np.asarray(scipy.signal.oaconvolve(signal, response)[: len(signal)])


def unit(signal: Waveform) -> Waveform:
    return signal / max(float(signal.std()), 1e-9)


def to_pcm(signal: Waveform) -> Pcm:
    return (signal * (16000 / max(float(np.abs(signal).max()), 1e-9))).astype(np.int16)
