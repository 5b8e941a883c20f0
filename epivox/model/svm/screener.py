"""The SVM screener measures each task's features, and lets the classifiers vote."""

from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path

from epivox.audio import Pcm
from epivox.errors import InputError
from epivox.messages import NO_ANSWERS, Answers, Task, Verdict
from epivox.model import Screener
from epivox.model.explanation import Explanation, Features
from epivox.model.folder import read_file, read_manifest
from epivox.model.svm.manifest import WEIGHTS, SvmManifest
from epivox.model.svm.panel import Panel
from epivox.model.svm.trials import Measured, measure, open_feature_set
from epivox.model.svm.voting import vote


class SvmScreener(Screener):
    def __init__(self, folder: Path) -> None:
        self._manifest = manifest = read_manifest(folder, SvmManifest)
        self.description = manifest.description
        self._feature_set = open_feature_set(manifest.features)
        if self._feature_set.version != manifest.features_version:
            raise InputError(f"{folder} has features of another epivox version: train it again")
        weights = read_file(folder, WEIGHTS, manifest.weights_sha256)
        pairs = list(combinations(self.description.classes, 2))
        self.panel = Panel.unpack(weights, pairs, self.description.asks)

    def screen(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Verdict:
        return self._judge(self._measure(recordings))

    def explain(
        self, recordings: Sequence[tuple[Task, Pcm]], answers: Answers = NO_ANSWERS
    ) -> Explanation:
        measured, features = self._measure(recordings), {}
        for task, trials in measured.features.items():
            scaler = self.panel.scalers[task]
            standardised = scaler.standardise(trials).mean(axis=0)
            for pair, by_task in self.panel.classifiers.items():
                top = by_task[task].features
                features[pair, task] = Features(
                    names=[self._feature_set.names[position] for position in top],
                    standardised=standardised[top],
                    raw=standardised[top] * scaler.scale[top] + scaler.mean[top],
                )
        return Explanation(self._judge(measured), self.panel.margins(measured.features), features)

    def judges_visits(self) -> bool:
        return True

    def flagged_labels(self, labels: Collection[str]) -> list[str] | None:
        knows_all = set(labels) <= set(self.description.classes)
        return sorted(set(labels) & set(self._manifest.flagged)) if knows_all else None

    def _measure(self, recordings: Sequence[tuple[Task, Pcm]]) -> Measured:
        least, settings = self.description.min_seconds, self._manifest.trials
        return measure(recordings, least, settings, self._feature_set)

    def _judge(self, measured: Measured) -> Verdict:
        """Let the usable tasks vote, and name the missing ones in a caution."""
        asks, features = self.description.asks, measured.features
        if not features:
            reasons = (
                f"{t}: {why}" if len(asks) > 1 else why for t, why in measured.reasons.items()
            )
            return self.description.verdict(reason="; ".join(reasons))
        familiar = self.panel.is_familiar(features)
        label, score = vote(self.panel.margins(features), self._manifest.flagged)
        verdict = self.description.verdict(score)
        if not familiar or label is None:
            reason = "no class won the vote" if familiar else "unlike the sounds it was trained on"
            return verdict.model_copy(update={"outcome": "uncertain", "reason": reason})
        missing = [task for task in asks if task not in features]
        caution = f"judged without a usable {' or '.join(missing)}" if missing else None
        return verdict.model_copy(update={"label": label, "caution": caution})
