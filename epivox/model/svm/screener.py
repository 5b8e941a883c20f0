"""This module reads an SVM model's folder, and screens with it."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from epivox.audio import Pcm
from epivox.errors import InputError
from epivox.messages import ModelDescription, Task, Verdict
from epivox.model.svm.panel import Panel
from epivox.model.svm.trials import (
    FeatureSetName,
    Measured,
    TrialSettings,
    measure,
    open_feature_set,
)
from epivox.model.svm.voting import vote

WEIGHTS = "weights.safetensors"


class SvmManifest(BaseModel, frozen=True):
    format: Literal[1]
    kind: Literal["svm"]
    description: ModelDescription
    flagged: list[str]
    """These classes give the outcome `flagged`."""
    features: FeatureSetName
    features_version: str
    trials: TrialSettings
    weights_sha256: str


class SvmScreener:
    def __init__(self, manifest: SvmManifest, folder: Path) -> None:
        self.manifest, self.description = manifest, manifest.description
        self.feature_set = open_feature_set(manifest.features)
        if self.feature_set.version != manifest.features_version:
            raise InputError(f"{folder} has features of another epivox version: train it again")
        weights = (folder / WEIGHTS).read_bytes()
        if hashlib.sha256(weights).hexdigest() != manifest.weights_sha256:
            raise InputError(f"{folder / WEIGHTS} is damaged, or belongs to another manifest")
        pairs = list(combinations(self.description.classes, 2))
        self.panel = Panel.unpack(weights, pairs, self.description.asks)

    def measure(self, recordings: Iterable[tuple[Task, Pcm]]) -> Measured:
        return measure(
            recordings, self.description.min_seconds, self.manifest.trials, self.feature_set
        )

    def screen(self, recordings: Sequence[tuple[Task, Pcm]]) -> Verdict:
        return self.judge(self.measure(recordings))

    def judge(self, measured: Measured) -> Verdict:
        """Let the usable tasks vote, and name the missing ones in a caution."""
        asks, features = self.description.asks, measured.features
        if not features:
            reasons = (
                f"{t}: {why}" if len(asks) > 1 else why for t, why in measured.reasons.items()
            )
            return self.description.verdict(reason="; ".join(reasons))
        familiar = self.panel.is_familiar(features)
        label, score = vote(self.panel.margins(features), self.manifest.flagged)
        verdict = self.description.verdict(score)
        if not familiar or label is None:
            reason = "no class won the vote" if familiar else "unlike the sounds it was trained on"
            return verdict.model_copy(update={"outcome": "uncertain", "reason": reason})
        missing = [task for task in asks if task not in features]
        caution = f"judged without a usable {' or '.join(missing)}" if missing else None
        return verdict.model_copy(update={"label": label, "caution": caution})
