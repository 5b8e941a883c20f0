"""This module simulates ways for a voice to reach a model. It shares no code with augmentation."""

from collections.abc import Sequence

import numpy as np
import scipy.signal
import soxr

from epivox.audio import RATE_HZ, Pcm, Waveform

_LINE_HZ = 8000
_SOUND_M_PER_S = 343.0


def through_telephone(pcm: Pcm) -> Pcm:
    """Simulate a landline: 300 to 3,400 Hz, a level of -26 dBFS, and G.711 mu-law at 8 kHz."""
    band = scipy.signal.butter(4, (300, 3400), "bandpass", fs=_LINE_HZ, output="sos")
    narrow = soxr.resample(np.pad(pcm, (0, 2)).astype(np.float64), RATE_HZ, _LINE_HZ)
    line = scipy.signal.sosfilt(band, narrow)
    line *= min(32768 * 10 ** (-26 / 20) / _rms(line), 32000 / max(np.abs(line).max(), 1e-9))
    heard = soxr.resample(mu_law(line), _LINE_HZ, RATE_HZ)[: len(pcm)]
    return np.asarray(np.rint(heard).clip(-32768, 32767), np.int16)


def mu_law(samples: Waveform) -> Waveform:
    """Pass 16-bit samples through G.711's encoder and decoder: eight segments of sixteen steps."""
    biased = np.minimum(np.abs(samples), 32635) + 132
    step = 2 ** (np.floor(np.log2(biased)) - 4)
    return np.asarray(np.sign(samples) * ((np.floor(biased / step) + 0.5) * step - 132))


def with_noise(pcm: Pcm, snr_db: float, seed: int, noises: Sequence[Pcm] = ()) -> Pcm:
    """Add pink noise, or one of `noises`. The ratio is of mean powers over the whole recording."""
    return _add_noise(pcm.astype(np.float64), snr_db, np.random.default_rng(seed), noises)


def with_waiting(pcm: Pcm, seed: int) -> Pcm:
    """Add a second before and after, as a live line does, of noise like the quietest 50 ms."""
    size = min(len(pcm), RATE_HZ // 20)
    frames = pcm[: len(pcm) // size * size].reshape(-1, size)
    quiet = frames[frames.var(axis=1).argmin()]
    spectrum = np.abs(np.fft.rfft((quiet - quiet.mean()) * np.hanning(size), 2 * RATE_HZ))
    phases = np.exp(2j * np.pi * np.random.default_rng(seed).random(len(spectrum)))
    noise = np.fft.irfft(spectrum * phases)
    wait = np.rint(noise * (quiet.std() / _rms(noise)) + quiet.mean()).clip(-32768, 32767)
    return np.concatenate([wait[:RATE_HZ], pcm, wait[RATE_HZ:]]).astype(np.int16)


def through_room(
    pcm: Pcm, snr_db: float, seed: int, noises: Sequence[Pcm] = (), rt60_s: float = 0.5
) -> Pcm:
    """Speak half a metre from the microphone in a room that `seed` draws, then add noise."""
    rng = np.random.default_rng(seed)
    heard = scipy.signal.oaconvolve(pcm.astype(np.float64), room_response(rt60_s, rng))
    return _add_noise(heard[: len(pcm)], snr_db, rng, noises)


def reverberate(pcm: Pcm, response: Pcm) -> Pcm:
    """Pass a recording through a measured impulse response, with its peak at half of full scale."""
    heard = scipy.signal.oaconvolve(pcm.astype(np.float64), response.astype(np.float64))[: len(pcm)]
    return np.asarray(np.rint(heard * (16384 / max(np.abs(heard).max(), 1e-9))), np.int16)


def room_response(rt60_s: float, rng: np.random.Generator) -> Waveform:
    """Return a box-shaped room's impulse response, by Allen and Berkley's image method.

    It starts at the direct sound. Reflections take random signs, and the decay is imposed, so that
    it is the one asked for.
    """
    room = rng.uniform((4, 3, 2.5), (8, 6, 3.5))
    mouth = rng.uniform(1, room - 1)
    angle = rng.uniform(0, 2 * np.pi)
    microphone = mouth + 0.5 * np.array([np.cos(angle), np.sin(angle), 0])
    offsets = []
    for size, source, listener in zip(room, mouth, microphone, strict=True):
        reach = int(_SOUND_M_PER_S * rt60_s / size / 2) + 1
        walls = 2 * size * np.arange(-reach, reach + 1)
        offsets.append(np.concatenate([walls + source, walls - source]) - listener)
    x, y, z = np.ix_(*offsets)
    metres = np.sqrt(x**2 + y**2 + z**2).ravel()
    metres = np.sort(metres[metres < _SOUND_M_PER_S * rt60_s])
    delays_s = (metres - metres[0]) / _SOUND_M_PER_S
    gains = metres[0] / metres * 10 ** (-3 * delays_s / rt60_s)
    gains[1:] *= rng.choice([-1, 1], len(gains) - 1)
    return np.asarray(np.bincount(np.rint(delays_s * RATE_HZ).astype(int), gains), np.float64)


def _add_noise(
    signal: Waveform, snr_db: float, rng: np.random.Generator, noises: Sequence[Pcm]
) -> Pcm:
    if noises:
        source = noises[int(rng.integers(len(noises)))].astype(np.float64)
    else:
        hz = np.fft.rfftfreq(2**17, 1 / RATE_HZ)
        phases = np.exp(2j * np.pi * rng.random(len(hz)))
        source = np.fft.irfft(phases * (hz >= 50) / np.sqrt(np.maximum(hz, 50)))
    noise = np.resize(np.roll(source, rng.integers(len(source))), len(signal))
    mixed = signal + noise * (_rms(signal) / _rms(noise) * 10 ** (-snr_db / 20))
    return np.asarray(np.rint(mixed * (32767 / max(np.abs(mixed).max(), 32767))), np.int16)


def _rms(signal: Waveform) -> float:
    return max(float(signal.std()), 1e-9)
