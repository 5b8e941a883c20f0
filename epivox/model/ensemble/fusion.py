"""A fusion weighs a DenseNet's score and an SVM's into one."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from epivox.audio import Pcm
from epivox.messages import Task, Verdict
from epivox.model import Screener
from epivox.model.ensemble.joint import JointManifest, JointScreener


class FusionManifest(JointManifest, frozen=True):
    kind: Literal["fusion"] = "fusion"
    weights: dict[str, float]
    intercept: float


def log_odds(scores: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(logit(np.clip(np.asarray(scores, float), 1e-4, 1 - 1e-4)))


class FusionScreener(JointScreener):
    def __init__(self, manifest: FusionManifest, members: Mapping[str, Screener]) -> None:
        super().__init__(manifest, members)
        self.manifest = manifest

    def screen(self, recordings: Sequence[tuple[Task, Pcm]]) -> Verdict:
        """Weigh the members' scores. Both are needed, since the threshold was validated on both."""
        total, verdicts = self.manifest.intercept, []
        for role, weight in self.manifest.weights.items():
            verdicts.append(verdict := self.ask(role, recordings))
            if verdict.score is None:
                return self.conclude(None, verdicts)
            total += weight * float(log_odds(verdict.score))
        return self.conclude(float(expit(total)), verdicts)
