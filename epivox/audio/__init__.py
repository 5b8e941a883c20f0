"""This package processes signals. It takes arrays and returns arrays."""

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 16_000
"""Every recording is decoded to this rate, and travels at it."""

Pcm = NDArray[np.int16]
"""A decoded recording is one channel of 16-bit samples at `RATE_HZ`."""

Floats = NDArray[np.float32]

Waveform = NDArray[np.float64]
"""A waveform holds samples at any level, while they are mixed and filtered."""

PIECE = 60 * RATE_HZ
"""Long recordings are worked through in pieces of at most this many samples."""


def piece_bounds(length: int) -> list[tuple[int, int]]:
    """Return the start and end of each of the fewest equal pieces that `PIECE` allows."""
    count = max(1, -(-length // PIECE))
    return [(i * length // count, (i + 1) * length // count) for i in range(count)]
