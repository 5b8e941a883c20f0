"""This module fine-tunes a network for each fold, and exports it."""

from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from epivox.audio import Floats
from epivox.errors import InputError
from epivox.model.densenet.manifest import Weights
from epivox.model.densenet.training.balance import draw_weights, targets
from epivox.model.densenet.training.fit import Material, Split, fit
from epivox.model.densenet.training.heads import fit_heads
from epivox.model.densenet.training.network import export
from epivox.model.densenet.training.quantize import quantize
from epivox.model.densenet.training.recipe import TuningRecipe
from epivox.model.densenet.training.sampler import Sampler
from epivox.model.densenet.training.study import Study
from epivox.model.folder import digest

_STOPPING_SHARE = 0.15


def fine_tune(
    study: Study,
    recipe: TuningRecipe,
    left_out: Sequence[list[int]],
    accelerator: str,
    checkpoints: Path,
) -> list[tuple[Weights, bytes]]:
    """Return a model's weights for each set of folds that it is not to hear.

    With each comes its graph in floating point.
    """
    if study.everyday.any() or study.rooms:
        raise InputError("--everyday and --rooms are for --recipe frozen, which tunes no network")
    material, mel = gather_material(study, recipe), recipe.preprocessing.mel
    splits = [split_without(folds, study, recipe, material) for folds in left_out]
    sampler = Sampler(recipe, recipe.preprocessor(), study.backgrounds)
    sizes = [list(map(len, group)) for group in (study.audio, *study.backgrounds)]
    run = [recipe, left_out, study.examples, study.positive.tolist(), study.fold.tolist(), sizes]
    checkpoint = checkpoints / f"{digest(repr(run).encode())[:16]}.pt"
    networks = fit(material, splits, sampler, accelerator, checkpoint)
    fit_heads(networks, splits, material, sampler)

    exported = []
    for network, split in zip(tqdm(networks, "Exporting"), splits, strict=True):
        graph = exact = export(network, torch.zeros(2, 3, mel.bands, mel.frames), {0: "segments"})
        if recipe.quantized:
            graph = quantize(exact, _calibration(material, split, sampler))
        exported.append((Weights(graph, recipe.separator()), exact))
    return exported


def gather_material(study: Study, recipe: TuningRecipe) -> Material:
    usable = study.usable(recipe)
    chosen, positive = list(compress(study.examples, usable)), study.positive[usable].tolist()
    weights, wanted = np.zeros((2, len(usable)))
    weights[usable] = draw_weights(chosen, positive, recipe.balance)
    wanted[usable] = targets(chosen, positive, recipe.grade_column)
    right, wrong = np.flatnonzero(study.right_sound(recipe)), np.flatnonzero(study.wrong_sound)
    return Material(study.audio, weights, wanted, right, wrong)


def split_without(
    folds: Collection[int], study: Study, recipe: TuningRecipe, material: Material
) -> Split:
    """Train on everyone outside these folds, less some of each class to time an early stop."""
    inside = ~np.isin(study.fold, list(folds))
    stop = np.zeros_like(inside)
    if recipe.patience:
        rng = np.random.default_rng(recipe.seed)
        for members in study.positive, ~study.positive:
            people = np.unique(study.people[inside & members & (material.weights > 0)])
            count = int(np.ceil(_STOPPING_SHARE * len(people)))
            stop |= np.isin(study.people, rng.choice(people, count, replace=False))
    if len(set(study.positive[inside & ~stop & (material.weights > 0)])) < 2:
        raise InputError("a fold has only one class left to learn from; add people")
    return Split(inside & ~stop, stop)


def _calibration(material: Material, split: Split, sampler: Sampler) -> Floats:
    """Draw images of what a network will hear: its people, clean and degraded, and other sounds."""
    rng, people = sampler.rng(3), np.flatnonzero(split.train & (material.weights > 0))
    voices = [sampler.voice(material.audio[index], rng, 0.5) for index in rng.choice(people, 80)]
    return np.stack(voices + [sampler.background(rng) for _ in range(16)])
