"""This module recognises a recording after a change of container, codec, rate or level."""

import numpy as np

from epivox.audio import RATE_HZ, Pcm

BYTES = 32
_SLICES = 9
_BANDS_HZ = np.linspace(300, 2000, 34)  # narrow enough to tell two pitches apart
_BLOCK = 16
_MOST_DIFFERENT_BITS = 40


def fingerprint(pcm: Pcm) -> bytes:
    """Encode how the balance of neighbouring bands moves through the sound, in `BYTES` bytes.

    The method is Haitsma and Kalker's. Only the first minute counts, and silence gives zeros. It
    does not recognise an excerpt, and the voice cannot be rebuilt from it.
    """
    pcm = pcm[: 60 * RATE_HZ]
    blocks = pcm[: len(pcm) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    energy = np.einsum("ij,ij->i", blocks, blocks, dtype=np.float64).cumsum()
    if not energy.any():
        return bytes(BYTES)
    # Shares of the energy mark the ends, so that padding by a codec moves nothing.
    start, end = np.searchsorted(energy, energy[-1] * np.array([0.02, 0.98])) * _BLOCK
    size = int(np.clip((end - start) // 12, 1024, RATE_HZ))
    centres = np.linspace(start, end, _SLICES).astype(int)
    slices = pcm.take(centres[:, np.newaxis] + np.arange(size) - size // 2, mode="clip")
    power = np.abs(np.fft.rfft(slices * np.hanning(size))) ** 2
    bands = np.add.reduceat(power, (_BANDS_HZ * size / RATE_HZ).astype(int), axis=1)[:, :-1]
    levels = np.log(bands + bands.mean() * 1e-4 + 1e-9)
    return np.packbits(np.diff(np.diff(levels, axis=0), axis=1) > 0).tobytes()


def find_same(wanted: bytes, known: bytes | memoryview) -> int | None:
    """Return the position of the same sound among joined fingerprints. Silence matches none."""
    if not known or not any(wanted):
        return None
    rows = np.frombuffer(known, np.uint64).reshape(-1, BYTES // 8)
    distances = np.bitwise_count(rows ^ np.frombuffer(wanted, np.uint64)).sum(axis=1)
    return int(distances.argmin()) if distances.min() <= _MOST_DIFFERENT_BITS else None
