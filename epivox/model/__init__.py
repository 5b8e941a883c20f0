"""This package holds the screeners, their folders on disk, their training and their evaluation."""

import os
from collections.abc import Sequence
from typing import Protocol

from epivox.audio import Pcm
from epivox.messages import ModelDescription, Task, Verdict

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class Screener(Protocol):
    """A screener turns one screening's recordings into a verdict."""

    @property
    def description(self) -> ModelDescription: ...

    def screen(self, recordings: Sequence[tuple[Task, Pcm]]) -> Verdict:
        """Judge the recordings whose task the model accepts. There must be one.

        This blocks on one core, and may be called from several threads. Sound that cannot be judged
        gives the outcome `unusable`, not an exception.
        """
