"""This module fits a model's heads on frozen networks, whose features all the folds share.

The features come from the exported 8-bit graphs, so the heads learn from just what is served.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge

from epivox.audio import RATE_HZ, Floats
from epivox.errors import InputError
from epivox.model.densenet.manifest import ENCODER, Weights
from epivox.model.densenet.networks import Heads, Networks
from epivox.model.densenet.training.balance import grades_of
from epivox.model.densenet.training.copies import Copier, Copy
from epivox.model.densenet.training.encoder import LONGEST_SEGMENT_S, export_encoder, load_encoder
from epivox.model.densenet.training.heads import fit_linear
from epivox.model.densenet.training.network import Backbone, export
from epivox.model.densenet.training.quantize import quantize
from epivox.model.densenet.training.recipe import DENSENET, FrozenRecipe
from epivox.model.densenet.training.study import Study
from epivox.model.training.cross_validation import Mask
from epivox.progress import parallel, progress_bar

# Targets are log odds. The negatives' mean is at -_REACH, and the positives' at _REACH.
_REACH = 2.0
_EVERYDAY_TARGET = -0.85 * _REACH  # nobody examined them, and a few are not healthy
_GRADED_WEIGHT = 2.5
_ORIGINAL_SHARE = 0.3  # of a recording's weight; its degraded copies share the rest
_CALIBRATION_COPIES = 96


class Table(NamedTuple):
    """Each array has a row for each copy of a recording or other sound."""

    fold: NDArray[np.int64]
    source: NDArray[np.int64]
    is_voice: Mask
    is_original: Mask
    one_segment: Floats
    mean: Floats
    """These are the features of one of the copy's segments, and their mean over its segments."""


def fit_frozen(study: Study, recipe: FrozenRecipe, left_out: Sequence[list[int]]) -> list[Weights]:
    """Return a model's weights for each set of folds that it is not to hear."""
    copier = Copier(study, recipe)
    rng, voices = np.random.default_rng(recipe.seed), list(copier.voices())
    others = list(copier.other_sounds(max(300, len(voices) // 3), rng))
    frozen = export_networks(copier, [*voices, *others])
    table = measure(copier, frozen, voices, others)
    return [
        replace(frozen, heads=fit_heads(table, study, recipe, ~np.isin(table.fold, folds)).pack())
        for folds in progress_bar(left_out, "Fitting the heads")
    ]


def export_networks(copier: Copier, copies: Sequence[Copy]) -> Weights:
    recipe, encoder = copier.recipe, None
    speech, mel = recipe.preprocessing.speech, recipe.preprocessing.mel
    if speech.rate_hz != RATE_HZ or speech.segment_s > LONGEST_SEGMENT_S:
        raise InputError(f"this recipe takes segments of up to {LONGEST_SEGMENT_S} s, at 16 kHz")
    if recipe.with_encoder:
        name = recipe.encoder
        encoder = export_encoder(load_encoder(name)) if name else ENCODER.read_bytes()
    backbone = Backbone(DENSENET, recipe.blocks, recipe.weights, mel)
    graph = export(backbone, torch.zeros(2, 3, mel.bands, mel.frames), {0: "segments"})
    if recipe.int8:  # these images only set each channel's range, and carry no label
        rng = np.random.default_rng([recipe.seed, 1])
        drawn = rng.integers(len(copies), size=_CALIBRATION_COPIES)
        found = (copier.segments(copies[index], rng) for index in drawn)
        segments = np.stack([some[0] for some in found if some is not None])
        graph = quantize(graph, copier.preprocessor.images(segments))
    return Weights(graph, recipe.separator(), encoder)


def measure(copier: Copier, frozen: Weights, voices: list[Copy], others: list[Copy]) -> Table:
    networks, copies = Networks(copier.preprocessor, frozen.graph, frozen.encoder), voices + others

    def row(number: int) -> tuple[object, ...] | None:
        copy, rng = copies[number], np.random.default_rng([copier.recipe.seed, 2, number])
        if (segments := copier.segments(copy, rng)) is None:
            return None
        features = networks(segments)
        marks = copy.fold, copy.source or 0, number < len(voices), copy.kind == "original"
        return *marks, features[rng.integers(len(features))].copy(), features.mean(axis=0)

    rows = filter(None, parallel(row, range(len(copies)), "Features of the copies"))
    return Table(*map(np.array, zip(*rows, strict=True)))


def fit_heads(table: Table, study: Study, recipe: FrozenRecipe, heard: Mask) -> Heads:
    """Fit the score and the gate on the marked copies."""
    labelled = (study.studied | study.everyday)[table.source]
    score = _fit_score(table, study, recipe, heard & table.is_voice & labelled)
    # With few rows the penalty is weaker, so that the gate still gives sure answers.
    estimator = LogisticRegression(C=max(0.03, 300 / heard.sum()), max_iter=1000)
    gate = fit_linear(estimator, table.one_segment[heard], table.is_voice[heard], None)
    slopes, biases = (np.array(pair, np.float32) for pair in zip(score, gate, strict=True))
    return Heads(np.ascontiguousarray(slopes.T), biases)


def _fit_score(
    table: Table, study: Study, recipe: FrozenRecipe, rows: Mask
) -> tuple[Floats, float]:
    """Regress the targets on the copies, with their differences from one another magnified.

    That is the same as adding a loss that holds a recording's score equal across its copies.
    """
    sources, source = np.unique(table.source[rows], return_inverse=True)
    if len(set(study.positive[sources[study.studied[sources]]])) < 2:
        raise InputError("a fold has only one class left to learn from; add people")
    degraded = ~table.is_original[rows]
    each = (1 - _ORIGINAL_SHARE) / np.maximum(np.bincount(source, degraded), 1)
    share = np.where(degraded, each[source], _ORIGINAL_SHARE)
    share /= np.bincount(source, share)[source]
    features = table.mean[rows]
    centres = np.zeros((len(sources), features.shape[1]), np.float32)
    np.add.at(centres, source, features * share.astype(np.float32)[:, np.newaxis])
    magnified = centres[source] + (features - centres[source]) * (1 + recipe.steadiness) ** 0.5
    targets, weights = _targets_and_weights(study, recipe, sources)
    weights, spread = weights[source] * share, features.std(axis=0)
    return fit_linear(Ridge(recipe.penalty), magnified, targets[source], weights, spread)


def _targets_and_weights(
    study: Study, recipe: FrozenRecipe, sources: NDArray[np.int64]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return each recording's target, and its part of its speaker's weight."""
    examples = [study.examples[source] for source in sources]
    positive, everyday = study.positive[sources], study.everyday[sources]
    targets = np.where(everyday, _EVERYDAY_TARGET, np.where(positive, _REACH, -_REACH))
    recordings = Counter(one.person for one in examples)
    weights = np.array([1 / recordings[one.person] for one in examples])
    if recipe.grade_column:
        grades = grades_of(examples, positive.tolist(), recipe.grade_column)
        graded = ~np.isnan(grades)
        low, high = grades[graded & ~positive].mean(), grades[graded & positive].mean()
        targets[graded] = (_REACH * (2 * (grades[graded] - low) / (high - low) - 1)).clip(-4, 4)
        weights[graded] *= _GRADED_WEIGHT
    if everyday.any():
        odds = recipe.everyday_share / (1 - recipe.everyday_share)
        weights[everyday] *= odds * weights[~everyday].sum() / weights[everyday].sum()
    return targets, weights
