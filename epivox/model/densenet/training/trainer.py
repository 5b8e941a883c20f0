"""This module trains a DenseNet model, and validates it on people whom each fold never heard."""

import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from epivox.audio.quality import measure_quality
from epivox.errors import InputError
from epivox.messages import ModelDescription
from epivox.model.densenet.manifest import DenseNetManifest, DenseNetModel, Weights, write_densenet
from epivox.model.densenet.preprocess import QualityRange
from epivox.model.densenet.screener import DenseNetScreener
from epivox.model.densenet.training.frozen import fit_frozen
from epivox.model.densenet.training.recipe import FrozenRecipe, Recipe, TuningRecipe
from epivox.model.densenet.training.study import Study
from epivox.model.densenet.training.tuning import fine_tune
from epivox.model.evaluation.auc import auc
from epivox.model.evaluation.false_flags import count_flags, flags_in_markdown
from epivox.model.folder import CHECKPOINTS
from epivox.model.training.card import write_card
from epivox.model.training.cross_validation import Mask
from epivox.model.training.provenance import write_provenance
from epivox.model.training.publishing import Naming, describe
from epivox.model.training.validation import Scored, cut_points
from epivox.progress import parallel


class _Trained(NamedTuple):
    weights: Weights
    float_graph: bytes | None = None


@dataclass(frozen=True)
class Trainer:
    study: Study
    naming: Naming
    accelerator: str
    folder: Path

    def train(self, recipes: Sequence[Recipe], keep_folds: Path | None) -> str:
        """Write the model's folder, and return its card.

        With several recipes, some folds choose one, and only the other folds validate it.
        """
        study, recipe, folds = self.study, recipes[0], list(range(recipes[0].folds))
        if len(recipes) > 1:
            if len(folds) < 3:
                raise InputError("a search needs at least 3 folds")
            judge, folds = folds[0], folds[-(len(folds) // 2) :]
            recipe = max(recipes, key=lambda candidate: self._try(candidate, judge, folds))

        *trained, final = self._fit(recipe, [*([fold] for fold in folds), []])
        by_fold = dict(zip(folds, trained, strict=True))
        scores, tested = self._scores(recipe, by_fold), np.isin(study.fold, folds)
        manifest = self._validate(recipe, final.weights, scores, tested & study.studied)
        method = (
            f"{recipe.describe()} The counts come from {len(folds)} of {recipe.folds} folds by"
            " person, each scored as in service by a model that never heard it."
        )
        everyday = self._everyday_notes(manifest.description, scores, tested & study.everyday)
        card = write_card(manifest.description, method, everyday + self.naming.notes)
        write_densenet(self.folder, DenseNetModel(manifest, final.weights), card)
        write_provenance(self.folder, study.examples, scores, study.sounds)
        if keep_folds:
            for fold, one in by_fold.items():
                write_densenet(keep_folds / str(fold), DenseNetModel(manifest, one.weights), card)
                self._add_fold_files(keep_folds / str(fold), one, study.fold != fold)
        shutil.rmtree(self._checkpoints, ignore_errors=True)
        return card

    @property
    def _checkpoints(self) -> Path:
        return self.folder / CHECKPOINTS

    def _fit(self, recipe: Recipe, left_out: Sequence[list[int]]) -> list[_Trained]:
        if isinstance(recipe, FrozenRecipe):
            return list(map(_Trained, fit_frozen(self.study, recipe, left_out)))
        assert isinstance(recipe, TuningRecipe)
        tuned = fine_tune(self.study, recipe, left_out, self.accelerator, self._checkpoints)
        return list(map(_Trained._make, tuned))

    def _try(self, recipe: Recipe, judge: int, unseen: list[int]) -> float:
        """Return a recipe's AUC on one fold. A recording that it refuses counts as a coin toss."""
        [trained] = self._fit(recipe, [[judge, *unseen]])
        members = self.study.studied & (self.study.fold == judge)
        scores = np.array(self._scores(recipe, {judge: trained}), float)[members]
        positive, judged = self.study.positive[members], ~np.isnan(scores)
        pairs = judged[positive].mean() * judged[~positive].mean() if len(set(positive)) > 1 else 0
        area = 0.5 + (pairs and pairs * ((auc(positive[judged], scores[judged]) or 0.5) - 0.5))
        print(f"AUC {area:.3f} with {recipe.searched()}", file=sys.stderr)
        return float(area)

    def _scores(self, recipe: Recipe, by_fold: Mapping[int, _Trained]) -> list[float | None]:
        """Score each recording with its fold's exported graphs, through the serving code.

        An uncertain or unusable recording has no score.
        """
        study, blank = self.study, {"threshold": 0.5, "bin_edges": [], "validation": []}
        least = {"min_seconds": study.least_seconds(recipe), "asks": []}
        description = ModelDescription(**self.naming._asdict(), version="0", **least, **blank)
        settings = recipe.preprocessing
        manifest = DenseNetManifest(
            description=description, preprocessing=settings, validated=settings.usable
        )
        screeners = {
            fold: DenseNetScreener(DenseNetModel(manifest, one.weights))
            for fold, one in by_fold.items()
        }

        def score(index: int) -> float | None:
            screener = screeners.get(study.fold[index])
            if not (screener and (study.studied[index] or study.everyday[index])):
                return None
            verdict = screener.screen([(study.examples[index].task, study.audio[index])])
            return None if verdict.outcome == "uncertain" else verdict.score

        return list(parallel(score, range(len(study.examples)), "Validating"))

    def _validate(
        self, recipe: Recipe, weights: Weights, scores: list[float | None], tested: Mask
    ) -> DenseNetManifest:
        study, indices = self.study, np.flatnonzero(tested).tolist()
        examples, positive = study.examples, study.positive.tolist()
        scored = [
            Scored(examples[i].task, examples[i].channel, positive[i], scores[i]) for i in indices
        ]
        if len({one.positive for one in scored if one.score is not None}) < 2:
            raise InputError("no recording of one class could be judged, so nothing is validated")
        threshold = cut_points(scored, recipe.specificity)[0] if recipe.specificity else 0.5
        first_task = next(iter(recipe.min_seconds))
        found = [s.score for s in scored if s.positive and s.task == first_task and s.score]
        if recipe.min_sensitivity and found:
            cut = np.quantile(found, 1 - recipe.min_sensitivity, method="lower")
            threshold = min(threshold, float(cut))

        judged = (audio for audio, one in zip(study.audio, scores, strict=True) if one is not None)
        qualities = list(map(measure_quality, judged))
        validated = QualityRange(
            min_snr_db=np.quantile([one.snr_db for one in qualities], 0.01).round(1),
            max_clipped=np.quantile([one.clipped for one in qualities], 0.99).round(3) + 0.01,
            min_bandwidth_hz=np.quantile([one.bandwidth_hz for one in qualities], 0.01).round(),
        )
        content = b"".join(filter(None, astuple(weights))) + repr(recipe).encode()
        return DenseNetManifest(
            description=describe(self.naming, content, scored, threshold, **_tasks(recipe)),
            preprocessing=recipe.preprocessing,
            validated=validated,
        )

    def _everyday_notes(
        self, model: ModelDescription, scores: list[float | None], tested: Mask
    ) -> str:
        if not tested.any():
            return ""
        flagged = [None if one is None else one >= model.threshold for one in scores]
        flags = count_flags([*compress(self.study.examples, tested)], [*compress(flagged, tested)])
        return (
            "## Everyday speakers\n\nNobody examined these people, so some of the flags may be"
            " right. Each was scored by a model that never heard them.\n\n"
            f"{flags_in_markdown(flags)}\n\n"
        )

    def _add_fold_files(self, folder: Path, trained: _Trained, heard: Mask) -> None:
        examples, sounds = self.study.examples, self.study.sounds
        write_provenance(folder, [*compress(examples, heard)], sounds=[*compress(sounds, heard)])
        if trained.float_graph:
            (folder / "float.onnx").write_bytes(trained.float_graph)


def _tasks(recipe: Recipe) -> dict[str, Any]:
    """Describe the model's tasks. They are alternatives, so a kiosk asks only for the first."""
    settings, least = recipe.preprocessing.speech, recipe.min_seconds
    fields: dict[str, Any] = {"min_seconds": least, "asks": list(least)[:1]}
    if settings.most_segments and "speech" in least:
        fields["enough_seconds"] = {"speech": settings.most_segments * settings.segment_s}
    return fields
