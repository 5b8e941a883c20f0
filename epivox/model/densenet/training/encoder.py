"""This module exports the first blocks of a Whisper model's encoder (Radford et al., 2022).

Those blocks hear the voice. Deeper ones hear the words, and flag people for what they say.
"""

import logging
import math
from pathlib import Path
from tempfile import TemporaryDirectory

import huggingface_hub
import onnx
import torch
from onnxruntime.quantization import quantize_dynamic
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn
from torch.nn import functional

from epivox.errors import InputError
from epivox.model.densenet.training.network import export

BLOCKS = 2
LONGEST_SEGMENT_S = 10
_TOKENS_PER_S = 50
_HEAD_WIDTH = 64
_FILE, _PREFIX = "model.safetensors", "model.encoder."


class Encoder(nn.Module):
    """This pools each block's output over the louder half of a segment's tokens.

    Its layers have Whisper's names, so that Whisper's weights load into them. The convolutions are
    matrix products here, which are quicker in 8 bits.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = nn.Linear(3 * 80, width), nn.Linear(3 * width, width)
        self.embed_positions = nn.Embedding(LONGEST_SEGMENT_S * _TOKENS_PER_S, width)
        self.layers = nn.ModuleList(_Block(width) for _ in range(BLOCKS))

    def forward(self, mel: Tensor) -> Tensor:
        """Turn one segment, 1 by bands by frames, into its means and deviations: 1 by features."""
        frames = functional.gelu(self.conv1(_neighbours(mel.mT, stride=1)))
        tokens = functional.gelu(self.conv2(_neighbours(frames, stride=2)))[0]
        tokens = tokens + self.embed_positions(torch.arange(tokens.shape[0]))
        power = (mel * (4 * math.log(10))).exp().sum(dim=1)
        loud = functional.avg_pool1d(power, 2)[0].topk(tokens.shape[0] // 2).indices
        outputs = []
        for block in list(self.layers)[:-1]:
            tokens = block(tokens, tokens)
            outputs.append(tokens[loud])
        outputs.append(self.layers[-1](tokens[loud], tokens))  # nothing reads its quiet tokens
        joined = torch.cat(outputs, dim=1)
        mean = joined.mean(dim=0)
        return torch.cat([mean, (joined - mean).square().mean(dim=0).sqrt()])[None]


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.self_attn = nn.ModuleDict(
            {f"{name}_proj": nn.Linear(width, width, name != "k") for name in (*"qkv", "out")}
        )
        self.fc1, self.fc2 = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, tokens: Tensor, context: Tensor) -> Tensor:
        """Update some tokens by attending to all. Both arrays are tokens by width."""
        tokens, context = tokens[None], context[None]  # the exporter then keeps products apart
        query, key, value = (
            self.self_attn[f"{name}_proj"](self.self_attn_layer_norm(source))
            .unflatten(2, (-1, _HEAD_WIDTH))
            .transpose(1, 2)
            for name, source in zip("qkv", (tokens, context, context), strict=True)
        )
        heard = (query @ key.mT / _HEAD_WIDTH**0.5).softmax(dim=-1) @ value
        tokens = tokens + self.self_attn["out_proj"](heard.transpose(1, 2).flatten(2))
        update = self.fc2(functional.gelu(self.fc1(self.final_layer_norm(tokens))))
        return torch.add(tokens, update)[0]


def _neighbours(frames: Tensor, stride: int) -> Tensor:
    """Join each frame to the ones before and after it. The axes are 1 by frames by channels."""
    padded = functional.pad(frames, (0, 0, 1, 1))
    return torch.cat([padded[:, tap : tap + frames.shape[1] : stride] for tap in range(3)], dim=2)


def load_encoder(name_or_folder: str) -> Encoder:
    """Load a Whisper model's first blocks, from a folder or by its name on huggingface.co."""
    try:
        path = Path(name_or_folder, _FILE)
        if not path.parent.is_dir():
            path = Path(huggingface_hub.hf_hub_download(name_or_folder, _FILE))
        with safe_open(path, "pt") as file:
            encoder = Encoder(len(file.get_tensor(f"{_PREFIX}conv1.bias")))
            found = {
                key: file.get_tensor(_PREFIX + key)[: len(own)]  # the position table is longer
                for key, own in encoder.state_dict().items()
            }
        flat = {key: one.mT.flatten(1) for key, one in found.items() if one.ndim == 3}
        encoder.load_state_dict(found | flat)
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"cannot load {name_or_folder} as a Whisper model: {error}") from None
    return encoder.eval()


def export_encoder(encoder: Encoder) -> bytes:
    """Export it with most weights in 7 bits, because AVX2 saturates with more."""
    graph = export(encoder, torch.zeros(1, 80, 250), {2: torch.export.Dim.DYNAMIC})
    model = onnx.load_from_string(graph)
    del model.graph.value_info[:]  # the quantiser infers the shapes again
    weights = {one.name for one in model.graph.initializer}
    products = [n.name for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in weights]
    # The first convolution, and the first block's values and their projection, would cause most of
    # the rounding error.
    exact = [products[0], *products[4:6]]
    logging.disable(logging.WARNING)  # it advises steps that this graph does not need
    try:
        with TemporaryDirectory() as folder:
            path = Path(folder, "encoder.onnx")
            quantize_dynamic(
                model, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=exact
            )
            return path.read_bytes()
    finally:
        logging.disable(logging.NOTSET)
