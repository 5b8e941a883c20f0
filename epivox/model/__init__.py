"""This package holds the screeners, their folders on disk, their training and their evaluation."""

import os
from collections.abc import Collection, Sequence
from typing import Protocol

from epivox.audio import Pcm
from epivox.messages import NO_ANSWERS, Answers, ModelDescription, Task, Verdict
from epivox.model.explanation import Explanation

# ONNX Runtime reports to its maker unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

NOT_ANSWERED = "the question about symptoms was not answered"


class Screener(Protocol):
    """A screener turns one screening's recordings and answers into a verdict.

    Only evaluation needs the members that have defaults.
    """

    description: ModelDescription

    def screen(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Verdict:
        """Judge a screening that the model `takes`. What it has no use for is ignored.

        This blocks on one core, and may be called from several threads. Sound that cannot be judged
        gives the outcome `unusable`, not an exception.
        """

    def explain(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Explanation:
        """Judge as `screen` does, and add what the model can show of how it decided."""
        return Explanation(self.screen(recordings, answers))

    def judges_visits(self) -> bool:
        """Return whether the model was validated on whole visits, and not on single recordings."""
        return len(self.description.asks) > 1

    def flagged_labels(self, labels: Collection[str]) -> list[str] | None:
        """Return which of these labels the model is meant to flag, or None if it cannot say."""
        return None
