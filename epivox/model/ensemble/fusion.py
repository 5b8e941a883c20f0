"""A fusion weighs its members' scores into one: a DenseNet's, an SVM's and a symptoms model's.

A second DenseNet, in the role `symptomatic`, takes the first one's place for people with symptoms.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit

from epivox.audio import Pcm
from epivox.messages import NO_ANSWERS, Answers, Task, Verdict
from epivox.model import NOT_ANSWERED, Screener
from epivox.model.ensemble.joint import JointManifest, JointScreener


class FusionManifest(JointManifest, frozen=True):
    kind: Literal["fusion"] = "fusion"
    weights: dict[str, float]
    intercept: float
    symptomatic_intercept: float = 0
    """This is added when the `symptomatic` member judges, since its scores have their own scale."""


def consulted(roles: Collection[str], has_symptoms: bool) -> list[str]:
    """Return the roles of the members that judge a person."""
    left_out = "densenet" if has_symptoms and "symptomatic" in roles else "symptomatic"
    return [role for role in roles if role != left_out]


def log_odds(scores: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(logit(np.clip(np.asarray(scores, float), 1e-4, 1 - 1e-4)))


class FusionScreener(JointScreener):
    def __init__(self, manifest: FusionManifest, members: Mapping[str, Screener]) -> None:
        super().__init__(manifest, members)
        self.manifest = manifest

    def screen(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Verdict:
        """Weigh the members' scores. All are needed, since the threshold was validated on all."""
        manifest, verdicts = self.manifest, []
        if self.description.takes_symptoms and answers.symptoms is None:
            return self.description.verdict(reason=NOT_ANSWERED)
        roles = consulted(manifest.weights, bool(answers.symptoms))
        total = manifest.intercept + manifest.symptomatic_intercept * ("symptomatic" in roles)
        for role in roles:
            verdicts.append(verdict := self.ask(role, recordings, answers))
            if verdict.score is None:
                return self.conclude(None, verdicts)
            total += manifest.weights[role] * float(log_odds(verdict.score))
        return self.conclude(float(expit(total)), verdicts)
