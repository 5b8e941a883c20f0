"""A cascade runs two models in a row: against the healthy first, then against other illness."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from epivox.audio import Pcm
from epivox.messages import NO_ANSWERS, Answers, ModelDescription, Task, Verdict
from epivox.model import Screener
from epivox.model.ensemble.joint import JointManifest, JointScreener

THRESHOLD = 0.5


class CascadeManifest(JointManifest, frozen=True):
    kind: Literal["cascade"] = "cascade"
    flagged: list[str]
    """These are the labels that the cascade is meant to flag. Other illness is negative."""


def cascade_score(
    models: Sequence[ModelDescription], scores: Sequence[float | None]
) -> float | None:
    """Combine the models' scores into one, which reaches 0.5 only if every model flags.

    Each score is rescaled so that its model's threshold becomes 0.5. The result is the lowest of
    them, up to the first model that does not flag.
    """
    lowest = 1.0
    for model, score in zip(models, scores, strict=False):
        if score is None:
            return None
        if score < model.threshold:
            return THRESHOLD * score / model.threshold
        above = (score - model.threshold) / max(1 - model.threshold, 1e-9)
        lowest = min(lowest, THRESHOLD + (1 - THRESHOLD) * above)
    return lowest


class CascadeScreener(JointScreener):
    def __init__(self, manifest: CascadeManifest, members: Mapping[str, Screener]) -> None:
        super().__init__(manifest, members)
        self.manifest = manifest

    def screen(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Verdict:
        """Ask the second model only if the first flags, since it never heard a healthy voice."""
        models = [self.members[role].description for role in ("first", "second")]
        verdicts = [first := self.ask("first", recordings, answers)]
        if first.score is not None and first.score >= models[0].threshold:
            verdicts.append(self.ask("second", recordings, answers))
        return self.conclude(cascade_score(models, [one.score for one in verdicts]), verdicts)

    def flagged_labels(self, labels: Collection[str]) -> list[str] | None:
        return sorted(set(labels) & set(self.manifest.flagged)) or None
