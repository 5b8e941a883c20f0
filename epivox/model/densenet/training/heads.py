"""This module fits the two linear heads on the features of a network that has finished learning."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn
from tqdm import tqdm

from epivox.audio import RATE_HZ, Floats
from epivox.model.densenet.training.fit import Material, Split
from epivox.model.densenet.training.network import Network, mixed_precision
from epivox.model.densenet.training.sampler import Sampler

_BATCH = 16
_MOST_RECORDINGS = 2000
_NOBODY = -1
_DRAW = np.dtype([("source", int), ("degraded", bool)])


def fit_heads(
    networks: Sequence[Network], splits: Sequence[Split], material: Material, sampler: Sampler
) -> None:
    """Fit each network's heads on the people of its own split only.

    The gate tells the model's own kind of sound from the crying, music and machines that a voice
    activity detector passes. The score, if the recipe says so, is fitted again on whole recordings,
    whose labels are surer than those of single windows.
    """
    rng = sampler.rng(2)
    voices = _plan_voices(material, sampler, rng)
    others = np.full(min(4000, len(voices)), np.array((_NOBODY, True), _DRAW))
    if len(material.wrong_sound):
        others["source"][::3] = rng.choice(material.wrong_sound, len(others[::3]))
        others["degraded"] = rng.random(len(others)) < 0.6
    plan = np.concatenate([voices, others])

    def image(source: int, degraded: bool) -> Floats:
        if source == _NOBODY:
            return sampler.background(rng)
        return sampler.voice(material.audio[source], rng, degraded)

    features = []
    for first in tqdm(range(0, len(plan), _BATCH), "Fitting the heads", mininterval=2):
        images = np.stack([image(*draw) for draw in plan[first : first + _BATCH].tolist()])
        if sampler.recipe.head_only:  # frozen, the networks all have the same backbone
            features.append([_features(networks[0], images)] * len(networks))
        else:
            features.append([_features(network, images) for network in networks])

    is_voice = np.arange(len(plan)) < len(voices)
    for network, split, parts in zip(networks, splits, zip(*features, strict=True), strict=True):
        x, own = np.concatenate(parts), (plan["source"] == _NOBODY) | split.train[plan["source"]]
        # With few rows the penalty is weaker, so that the gate still gives sure answers.
        gate = LogisticRegression(C=max(0.1, 300 / own.sum()), max_iter=1000)
        _load(network.gate, *fit_linear(gate, x[own], is_voice[own], None))
        if ridge := sampler.recipe.ridge:
            kinds, kind = np.unique(plan[own & is_voice], return_inverse=True)
            windows = x[own & is_voice]
            means = np.stack([windows[kind == k].mean(axis=0) for k in range(len(kinds))])
            weights, wanted = material.weights[kinds["source"]], material.targets[kinds["source"]]
            fitted = fit_linear(Ridge(ridge), means, 6 * wanted - 3, weights / weights.sum())
            _load(network.score, *fitted)


def _plan_voices(material: Material, sampler: Sampler, rng: np.random.Generator) -> NDArray[Any]:
    """Plan up to four clean windows of each recording, and as many degraded but at least two."""
    segment = sampler.recipe.preprocessing.speech.segment_s * RATE_HZ
    plan = []
    for index in rng.permutation(material.right_sound)[:_MOST_RECORDINGS]:
        count = int(np.clip(len(material.audio[index]) / segment, 1, 4))
        plan += [(index, False)] * count + [(index, True)] * max(2, count)
    return np.array(plan, _DRAW)


def fit_linear(
    estimator: Any,
    x: Floats,
    y: NDArray[Any],
    weights: NDArray[Any] | None,
    spread: Floats | None = None,
) -> tuple[Floats, float]:
    """Return the slopes and the bias of a fit on `x`, which is rows by features.

    For the fit, each feature is divided by its `spread`, by default its standard deviation.
    """
    mean, spread = x.mean(axis=0), x.std(axis=0) if spread is None else spread
    scale = np.maximum(spread, 0.05 * spread.mean() + 1e-9)  # a dead feature must not be blown up
    estimator.fit((x - mean) / scale, y, weights)
    slopes = estimator.coef_.ravel() / scale
    return slopes, (estimator.intercept_ - slopes @ mean).item()


def _load(head: nn.Linear, slopes: Floats, bias: float) -> None:
    head.load_state_dict({"weight": torch.tensor(slopes[np.newaxis]), "bias": torch.tensor([bias])})


@torch.no_grad()
def _features(network: Network, images: Floats) -> Floats:
    accelerator = network.gate.weight.device
    with mixed_precision(accelerator):
        features: torch.Tensor = network.backbone(torch.tensor(images, device=accelerator))
    return features.cpu().numpy()
