"""A symptoms model is a logistic regression, so its manifest holds all of it."""

from collections.abc import Iterable
from typing import Literal

from pydantic import FiniteFloat

from epivox.messages import Symptom
from epivox.model.explanation import to_score
from epivox.model.folder import ModelManifest


class SymptomsManifest(ModelManifest, frozen=True):
    kind: Literal["symptoms"] = "symptoms"
    intercept: FiniteFloat
    weights: dict[Symptom, FiniteFloat]
    """Each symptom adds this to the log odds."""

    def score(self, symptoms: Iterable[Symptom]) -> float:
        log_odds = self.intercept + sum(self.weights.get(one, 0) for one in symptoms)
        return round(to_score(log_odds / 2), 6)
