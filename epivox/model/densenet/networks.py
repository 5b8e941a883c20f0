"""This module runs a model's networks on segments of sound."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import safetensors.numpy

from epivox.audio import Floats
from epivox.audio.mel import whisper_log_mel
from epivox.model.densenet.preprocess import Preprocessor
from epivox.model.densenet.runtime import Graph, open_graph


class Networks:
    """These are a DenseNet, and the first blocks of a speech encoder if the model has them.

    The encoder stays on the CPU, since CUDA has no kernels for its 8-bit steps.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        densenet: bytes,
        encoder: bytes | None,
        accelerator: str = "cpu",
    ) -> None:
        self._preprocessor, self._densenet = preprocessor, open_graph(densenet, accelerator)
        self._encoder = Graph(encoder) if encoder else None

    def __call__(self, segments: Floats) -> Floats:
        """Turn segments by samples into segments by outputs, the DenseNet's first."""
        size = self._densenet.batch
        batches = np.split(segments, range(size, len(segments), size))
        outputs = np.concatenate([self._densenet(self._preprocessor.images(b)) for b in batches])
        if not self._encoder:
            return outputs
        # The encoder scales each call's values to 8 bits, so a batch would change its answers.
        encoded = [self._encoder(whisper_log_mel(one)) for one in segments[:, np.newaxis]]
        return np.hstack([outputs, np.concatenate(encoded)])


@dataclass(frozen=True)
class Heads:
    """Two linear heads turn frozen networks' features into a score and the chance of a voice."""

    weights: Floats
    """The axes are features by the two heads."""
    biases: Floats

    def __call__(self, features: Floats) -> Floats:
        return np.asarray((1 + np.tanh((features @ self.weights + self.biases) / 2)) / 2)

    def pack(self) -> bytes:
        return safetensors.numpy.save(vars(self))

    @classmethod
    def unpack(cls, content: bytes) -> Self:
        return cls(**safetensors.numpy.load(content))
