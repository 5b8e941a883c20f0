"""This module builds the network in torch, and exports it."""

import logging
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn

from epivox.audio.mel import MelSettings
from epivox.errors import InputError


class Backbone(nn.Module):
    """This is an ImageNet network without its head, for log-mel images."""

    def __init__(
        self, name: str, blocks: int | None, weights: Path | None, mel: MelSettings
    ) -> None:
        super().__init__()
        self.layers = _layers(name, blocks, weights, mel)

    def forward(self, mel: Tensor) -> Tensor:
        """Turn images, segments by 3 by bands by frames, into segments by features."""
        image = (mel + 3) / 3  # the log-mel of levelled speech is about -3 ± 3
        found: Tensor = self.layers(image.contiguous(memory_format=torch.channels_last))
        return found.float()


class Network(nn.Module):
    """This is a backbone under two linear heads: the score, and whether it is a voice."""

    def __init__(
        self, backbone: str, blocks: int | None, weights: Path | None, mel: MelSettings
    ) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, blocks, weights, mel)
        with torch.no_grad():
            width = self.eval().backbone(torch.zeros(1, 3, mel.bands, mel.frames)).shape[1]
        self.score = nn.Linear(width, 1)
        self.gate = nn.Linear(width, 1)
        nn.init.zeros_(self.score.weight)

    def forward(self, mel: Tensor) -> Tensor:
        features = self.backbone(mel)
        return torch.cat([self.score(features), self.gate(features)], dim=1).sigmoid()


class _PoolZones(nn.Module):
    """This averages over time and within each frequency zone.

    Pitch is not like position in a photograph, so the zones may be kept apart.
    """

    def __init__(self, zones: int) -> None:
        super().__init__()
        self._zones = zones

    def forward(self, maps: Tensor) -> Tensor:
        return torch.unflatten(maps, 2, (self._zones, -1)).mean((3, 4)).flatten(1)


def _layers(name: str, blocks: int | None, weights: Path | None, mel: MelSettings) -> nn.Module:
    if not timm.is_model(name):
        raise InputError(f"timm has no backbone named {name}")
    options: dict[str, Any] = {"pretrained_cfg_overlay": weights and {"file": str(weights)}}
    config = timm.get_pretrained_cfg(name)
    padding = 0, -mel.frames % 32, 0, -mel.bands % 32  # to whole patches
    if in_patches := bool(config and config.fixed_input_size):
        options["img_size"] = mel.bands + padding[3], mel.frames + padding[1]
    try:
        whole: nn.Module = timm.create_model(name, pretrained=True, num_classes=0, **options)
    except (OSError, RuntimeError) as error:
        raise InputError(f"cannot load the weights of {name}; try --weights: {error}") from None
    if in_patches:
        return nn.Sequential(nn.ZeroPad2d(padding), whole)
    if not name.startswith("densenet"):
        return whole
    layers = dict(whole.get_submodule("features").named_children())
    for transition in (layer for key, layer in layers.items() if key.startswith("transition")):
        # Pooling before the 1 x 1 convolution gives the same result, for a quarter of the work.
        convolution = transition.get_submodule("conv")
        del transition.conv
        transition.add_module("conv", convolution)
    if blocks in (None, 4):
        return nn.Sequential(*layers.values(), _PoolZones(1))
    kept = list(layers.values())[: list(layers).index(f"transition{blocks}")]
    return nn.Sequential(*kept, layers[f"transition{blocks}"].get_submodule("norm"), _PoolZones(4))


def choose_accelerator(name: str | None) -> str:
    if name not in (None, "cpu") and not torch.cuda.is_available():
        raise InputError(f"the device {name} is not available; use cpu")
    return name or ("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(accelerator: torch.device) -> AbstractContextManager[object]:
    """Compute in bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if accelerator.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(accelerator.type, torch.bfloat16, enabled=native)


def export(network: nn.Module, example: Tensor, dynamic: Mapping[int, object]) -> bytes:
    """Export an ONNX graph with one input, named `input`, whose `dynamic` axes may vary."""
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.cpu().eval(),
            (example,),
            input_names=["input"],
            dynamic_shapes=(dynamic,),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # stack traces, with the training machine's paths
    return bytes(model.SerializeToString())
