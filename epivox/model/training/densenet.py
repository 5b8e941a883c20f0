"""This module trains a DenseNet model, and validates it on people whom each network never heard."""

import hashlib
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from epivox.audio import Floats, Pcm
from epivox.audio.quality import measure_quality
from epivox.errors import InputError
from epivox.messages import ModelDescription
from epivox.model.densenet import DenseNetScreener
from epivox.model.evaluation.auc import auc
from epivox.model.folder import Manifest, Model, write_model
from epivox.model.preprocess import Preprocessor, QualityRange
from epivox.model.training.card import write_card
from epivox.model.training.fit import Mask, Material, Split, fit
from epivox.model.training.heads import fit_heads
from epivox.model.training.network import export
from epivox.model.training.provenance import write_provenance
from epivox.model.training.publishing import Naming, describe
from epivox.model.training.quantize import quantize
from epivox.model.training.recipe import NetworkRecipe
from epivox.model.training.sampler import Sampler
from epivox.model.training.study import Study
from epivox.model.training.validation import Scored, cut_points
from epivox.progress import parallel


class _Trained(NamedTuple):
    model: Model
    float_graph: bytes


@dataclass(frozen=True)
class Trainer:
    study: Study
    naming: Naming
    backgrounds: Sequence[Sequence[Pcm]]
    separator: bytes | None
    accelerator: str
    folder: Path

    def train(self, recipes: Sequence[NetworkRecipe], keep_folds: Path | None) -> str:
        """Write the model's folder, and return its card.

        With several recipes, some folds choose one, and only the other folds validate it.
        """
        recipe, folds = recipes[0], list(range(recipes[0].folds))
        if len(recipes) > 1:
            if len(folds) < 3:
                raise InputError("a search needs at least 3 folds")
            judge, folds = folds[0], folds[-(len(folds) // 2) :]
            recipe = max(recipes, key=lambda candidate: self._try(candidate, judge, folds))

        *trained, (final, _) = self._models(recipe, [*([fold] for fold in folds), []])
        by_fold = dict(zip(folds, trained, strict=True))
        scores = self._scores({fold: one.model for fold, one in by_fold.items()})
        tested = self.study.studied & np.isin(self.study.fold, folds)
        final = self._validated(final, recipe, scores, tested)

        study, description = self.study, final.manifest.description
        card = write_card(description, recipe.describe(len(folds)), self.naming.notes)
        write_provenance(self.folder, study.examples, scores, study.sounds)
        write_model(self.folder, final, card)
        if keep_folds:
            for fold, (model, float_graph) in by_fold.items():
                write_model(keep_folds / str(fold), _like(final, model), card)
                (keep_folds / str(fold) / "float.onnx").write_bytes(float_graph)
                heard = study.fold != fold
                examples = list(compress(study.examples, heard))
                sounds = list(compress(study.sounds, heard))
                write_provenance(keep_folds / str(fold), examples, sounds=sounds)
        shutil.rmtree(self.folder / "checkpoints")
        return card

    def _try(self, recipe: NetworkRecipe, judge: int, unseen: list[int]) -> float:
        """Return a recipe's AUC on one fold. A recording that it refuses counts as a coin toss."""
        [(model, _)] = self._models(recipe, [[judge, *unseen]])
        members = self.study.studied & (self.study.fold == judge)
        scores = np.array(self._scores({judge: model}), float)[members]
        positive, judged = self.study.positive[members], ~np.isnan(scores)
        pairs = judged[positive].mean() * judged[~positive].mean() if len(set(positive)) > 1 else 0
        area = 0.5 + (pairs and pairs * ((auc(positive[judged], scores[judged]) or 0.5) - 0.5))
        print(f"AUC {area:.3f} with {recipe.searched()}", file=sys.stderr)
        return float(area)

    def _models(self, recipe: NetworkRecipe, left_out: Sequence[list[int]]) -> list[_Trained]:
        study, mel = self.study, recipe.preprocessing.mel
        material = study.material(recipe)
        splits = [study.split(folds, recipe, material) for folds in left_out]
        sampler = Sampler(
            recipe, Preprocessor(recipe.preprocessing, self.separator), self.backgrounds
        )
        sizes = [list(map(len, group)) for group in (study.audio, *self.backgrounds)]
        run = _digest(
            f"{recipe!r}{left_out}{study.examples}{study.positive.tolist()}{study.fold.tolist()}{sizes}".encode()
        )
        networks = fit(
            material,
            splits,
            sampler,
            self.accelerator,
            self.folder / "checkpoints" / f"{run[:16]}.pt",
        )
        fit_heads(networks, splits, material, sampler)

        description = ModelDescription(
            **self.naming._asdict(),
            **_tasks(recipe),
            version="unvalidated",
            threshold=0.5,
            bin_edges=[],
            validation=[],
        )
        models = []
        for network, split in zip(tqdm(networks, "Exporting"), splits, strict=True):
            graph = exact = export(
                network, torch.zeros(2, 3, mel.bands, mel.frames), {0: "segments"}
            )
            if recipe.quantized:
                graph = quantize(exact, _calibration(material, split, sampler))
            manifest = Manifest(
                format=1,
                kind="densenet",
                description=description,
                preprocessing=recipe.preprocessing,
                validated=recipe.preprocessing.usable,
                graph_sha256=_digest(graph),
            )
            models.append(_Trained(Model(manifest, graph, self.separator), exact))
        return models

    def _scores(self, models: dict[int, Model]) -> list[float | None]:
        """Score each recording with its fold's exported graph, through the serving code.

        An uncertain or unusable recording has no score.
        """
        study = self.study
        screeners = {fold: DenseNetScreener(model) for fold, model in models.items()}

        def score(index: int) -> float | None:
            if not (study.studied[index] and (screener := screeners.get(study.fold[index]))):
                return None
            verdict = screener.screen([(study.examples[index].task, study.audio[index])])
            return None if verdict.outcome == "uncertain" else verdict.score

        return list(parallel(score, range(len(study.examples)), "Validating"))

    def _validated(
        self, model: Model, recipe: NetworkRecipe, scores: list[float | None], tested: Mask
    ) -> Model:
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

        qualities = [measure_quality(study.audio[i]) for i in indices if scores[i] is not None]
        validated = QualityRange(
            min_snr_db=np.quantile([one.snr_db for one in qualities], 0.01).round(1),
            max_clipped=np.quantile([one.clipped for one in qualities], 0.99).round(3) + 0.01,
            min_bandwidth_hz=np.quantile([one.bandwidth_hz for one in qualities], 0.01).round(),
        )
        content = model.graph + repr(recipe).encode()
        description = describe(self.naming, content, scored, threshold, **_tasks(recipe))
        update = {"description": description, "validated": validated}
        return Model(model.manifest.model_copy(update=update), model.graph, model.separator)


def _calibration(material: Material, split: Split, sampler: Sampler) -> Floats:
    """Draw images of what a network will hear: its people, clean and degraded, and other sounds."""
    rng, people = sampler.rng(3), np.flatnonzero(split.train & (material.weights > 0))
    voices = [sampler.voice(material.audio[index], rng, 0.5) for index in rng.choice(people, 80)]
    return np.stack(voices + [sampler.background(rng) for _ in range(16)])


def _tasks(recipe: NetworkRecipe) -> dict[str, Any]:
    """Describe the model's tasks. They are alternatives, so a kiosk asks only for the first."""
    return {"min_seconds": recipe.min_seconds, "asks": list(recipe.min_seconds)[:1]}


def _like(final: Model, other: Model) -> Model:
    """Return the other model's graph under the final model's threshold and limits."""
    manifest = final.manifest.model_copy(update={"graph_sha256": other.manifest.graph_sha256})
    return Model(manifest, other.graph, other.separator)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
