"""This module is the training loop.

All folds learn side by side, since preparing an image costs about as much as learning from it.
"""

import copy
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from epivox.audio import Pcm
from epivox.model.densenet.training.network import Network, mixed_precision
from epivox.model.densenet.training.recipe import TuningRecipe
from epivox.model.densenet.training.sampler import Sampler, spec_augment
from epivox.model.training.cross_validation import Mask

_SAVE_EVERY_S = 60
_CHECK_IMAGES = 128


@dataclass(frozen=True)
class Material:
    """This holds the recordings, with each one's chance of being drawn and its target."""

    audio: Sequence[Pcm]
    weights: NDArray[np.float64]
    targets: NDArray[np.float64]
    right_sound: NDArray[np.int64]
    wrong_sound: NDArray[np.int64]
    """These two hold the indices of recordings that the model should take, and should refuse."""


@dataclass(frozen=True)
class Split:
    """A split marks the recordings that one network learns from, and those that time its stop."""

    train: Mask
    stop: Mask


def fit(
    material: Material,
    splits: Sequence[Split],
    sampler: Sampler,
    accelerator: str,
    checkpoint: Path,
) -> list[Network]:
    """Train a network for each split, going on from `checkpoint` if it exists."""
    recipe = sampler.recipe
    torch.manual_seed(recipe.seed)
    start = Network(recipe.backbone, recipe.blocks, recipe.weights, recipe.preprocessing.mel)
    learners = [_Learner(start, split, material, sampler, accelerator) for split in splits]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, map_location=accelerator, weights_only=True)
        for learner, state in zip(learners, states, strict=True):
            learner.restore(state)

    steps = range(done, recipe.steps)
    workers = 0 if accelerator == "cpu" else torch.get_num_threads()
    batches = DataLoader(
        _Batches(material, splits, sampler), None, sampler=steps, num_workers=workers
    )
    saved_at = time.monotonic()
    with tqdm(desc="Training", initial=done, total=recipe.steps, mininterval=2) as bar:
        for step, (indices, images) in zip(steps, batches, strict=True):
            going = [learner for learner in learners if not learner.stopped]
            if not going:
                break
            losses = [
                learner.learn(step, indices.numpy(), images.to(accelerator)) for learner in going
            ]
            bar.set_postfix_str(f"loss {np.mean(losses):.3f}", refresh=False)
            bar.update()
            if time.monotonic() > saved_at + _SAVE_EVERY_S:
                _save(checkpoint, step + 1, learners)
                saved_at = time.monotonic()
    _save(checkpoint, recipe.steps, learners)
    return [learner.best() for learner in learners]


class _Batches(Dataset[tuple[Tensor, Tensor]]):
    """This draws, for each step, just enough images for every split to fill its batch."""

    def __init__(self, material: Material, splits: Sequence[Split], sampler: Sampler) -> None:
        self._material, self._sampler = material, sampler
        self._members = np.array([split.train for split in splits])

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        recipe, rng = self._sampler.recipe, self._sampler.rng(0, step)
        weights = self._material.weights * self._members.any(axis=0)
        indices: list[int] = []
        while (self._members[:, indices].sum(axis=1) < recipe.batch).any():
            indices.append(rng.choice(len(weights), p=weights / weights.sum()))
        audio = self._material.audio
        images = [
            self._sampler.voice(audio[index], rng, recipe.degraded_share) for index in indices
        ]
        if recipe.spec_augment:
            images = [spec_augment(image, rng) for image in images]
        return torch.tensor(indices), torch.tensor(np.stack(images))


class _Learner:
    def __init__(
        self, start: Network, split: Split, material: Material, sampler: Sampler, accelerator: str
    ) -> None:
        self._recipe = recipe = sampler.recipe
        self._members = split.train
        self._targets = torch.tensor(material.targets, dtype=torch.float32, device=accelerator)
        self._network = copy.deepcopy(start).to(accelerator, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._network.backbone.requires_grad_(not recipe.head_only)
        parts = self._network.backbone, self._network.score
        groups = [{"params": part.parameters()} for part in parts]
        self._optimizer = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)
        self._stopping: dict[str, Any] = {"loss": math.inf, "misses": 0, "weights": None}
        if recipe.patience:
            rng, weights = sampler.rng(1), material.weights * split.stop
            self._held = rng.choice(len(weights), _CHECK_IMAGES, p=weights / weights.sum())
            images = [sampler.voice(material.audio[index], rng, 0) for index in self._held]
            self._held_images = torch.tensor(np.stack(images), device=accelerator)

    @property
    def stopped(self) -> bool:
        return bool(self._stopping["misses"] == self._recipe.patience)

    def learn(self, step: int, indices: NDArray[np.int64], images: Tensor) -> float:
        recipe = self._recipe
        mine = np.flatnonzero(self._members[indices])[: recipe.batch]
        rate = recipe.learning_rate * _schedule(recipe, step)
        for group, factor in zip(
            self._optimizer.param_groups, (1, recipe.head_rate_factor), strict=True
        ):
            group["lr"] = rate * factor
        self._network.train(not recipe.head_only)
        loss = self._loss(images[mine], indices[mine])
        self._optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimizer.step()
        if recipe.patience and (step + 1) % recipe.check_every == 0:
            self._check()
        return loss.item()

    def best(self) -> Network:
        if self._stopping["weights"]:
            self._network.load_state_dict(self._stopping["weights"])
        network: Network = self._network.eval()
        return network

    def state(self) -> list[dict[str, Any]]:
        return [self._network.state_dict(), self._optimizer.state_dict(), self._stopping]

    def restore(self, state: list[dict[str, Any]]) -> None:
        self._network.load_state_dict(state[0])
        self._optimizer.load_state_dict(state[1])
        self._stopping = state[2]

    def _loss(self, images: Tensor, indices: NDArray[np.int64]) -> Tensor:
        with mixed_precision(images.device):
            features = self._network.backbone(images)
        logits = self._network.score(features)[:, 0]
        return binary_cross_entropy_with_logits(logits, self._targets[indices])

    @torch.no_grad()
    def _check(self) -> None:
        self._network.eval()
        loss = self._loss(self._held_images, self._held).item()
        if loss < self._stopping["loss"]:
            weights = copy.deepcopy(self._network.state_dict())
            self._stopping = {"loss": loss, "misses": 0, "weights": weights}
        else:
            self._stopping["misses"] += 1


def _schedule(recipe: TuningRecipe, step: int) -> float:
    """Return the share of the learning rate that a step uses.

    It is constant under early stopping. Otherwise it rises briefly, then falls as half a cosine.
    """
    if recipe.patience:
        return 1.0
    progress = (step + 1) / recipe.steps
    return min(progress / 0.1, 1) * (1 + math.cos(math.pi * progress)) / 2


def _save(checkpoint: Path, step: int, learners: Sequence[_Learner]) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial")
    torch.save((step, [learner.state() for learner in learners]), partial)
    partial.replace(checkpoint)
