"""This module runs a DenseNet's exported graph on a GPU, through torch.

It is the graph that was validated, in 16-bit floats. An 8-bit tensor is held as its distance from
its zero point, clipped as the bytes would be but not rounded.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.nn import functional

from epivox.audio import Floats
from epivox.errors import InputError

BATCHES = 8, 16, 32
_Step = Callable[..., Tensor]


class TorchGraph:
    """This runs a graph for one thread at a time, on at most `max(BATCHES)` images a call."""

    def __init__(self, graph: bytes, accelerator: str) -> None:
        on_gpu = accelerator != "cpu"
        if on_gpu and not torch.cuda.is_available():
            raise InputError("torch finds no GPU here: leave out --device")
        model = onnx.load_from_string(graph).graph
        constants = {
            one.name: torch.tensor(onnx.numpy_helper.to_array(one), device=accelerator)
            for one in model.initializer
        }
        self._steps = []
        for node in model.node:
            options = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
            given = [constants[name] for name in node.input if name in constants]
            step = _step(node.op_type, given, options, torch.half if on_gpu else torch.float)
            self._steps.append(
                (step, [n for n in node.input if n not in constants], node.output[0])
            )
        shape = [axis.dim_value for axis in model.input[0].type.tensor_type.shape.dim[1:]]
        self._inputs = [torch.zeros(size, *shape, device=accelerator) for size in BATCHES]
        self._runs = [
            _replaying(self._run, x) if on_gpu else partial(self._run, x) for x in self._inputs
        ]

    def __call__(self, images: Floats) -> Floats:
        which = next(number for number, size in enumerate(BATCHES) if size >= len(images))
        self._inputs[which][: len(images)] = torch.from_numpy(images)
        return self._runs[which]()[: len(images)].cpu().numpy()

    def _run(self, images: Tensor) -> Tensor:
        values = {"input": images.contiguous(memory_format=torch.channels_last)}
        last_use = {name: n for n, (_, inputs, _) in enumerate(self._steps) for name in inputs}
        for number, (step, inputs, output) in enumerate(self._steps):
            values[output] = step(*(values[name] for name in inputs))
            values = {name: x for name, x in values.items() if last_use.get(name) != number}
        return values[output]


def _replaying(run: Callable[[Tensor], Tensor], images: Tensor) -> Callable[[], Tensor]:
    """Record the kernels once. Launching them one by one from Python takes longer than they do."""
    run(images)  # cuDNN sets itself up, which cannot be recorded
    torch.cuda.synchronize()
    recording = torch.cuda.CUDAGraph()
    with torch.cuda.graph(recording):
        output = run(images)

    def replay() -> Tensor:
        recording.replay()
        return output

    return replay


def _step(kind: str, given: list[Tensor], options: Mapping[str, Any], dtype: torch.dtype) -> _Step:
    """Return the function that computes one node of the graph.

    `given` are the node's constant inputs, and the function takes the others.
    """
    strides, pads = options.get("strides", 1), options.get("pads", [0, 0])[:2]

    def convolution(weights: Tensor, bias: Tensor | None = None) -> _Step:
        weights = weights.to(dtype).contiguous(memory_format=torch.channels_last)
        bias = weights.new_zeros(len(weights)) if bias is None else bias.to(dtype)
        if options.get("group", 1) > 1:  # a normalisation
            return lambda x: torch.addcmul(bias[:, None, None], x, weights[:, 0])
        return lambda x: functional.conv2d(x.to(dtype), weights, bias, strides, pads)

    def clipped(step: _Step, zero: Tensor) -> _Step:
        low = -int(zero)
        return lambda x: step(x).clamp_(low, low + 255)

    match kind, given:
        case "QLinearConv", [_, _, weights, scale, _, _, zero, bias]:
            return clipped(convolution(weights * scale[:, None, None, None], bias * scale), zero)
        case "QuantizeLinear", [scale, zero]:
            return clipped(lambda x: (x / scale).to(dtype), zero)
        case "DequantizeLinear" | "Identity", _:  # the scale is always 1
            return lambda x: x
        case "Conv", _:
            return convolution(*given)
        case "BatchNormalization", [scale, shift, mean, variance]:
            gain = (scale / (variance + options.get("epsilon", 1e-5)).sqrt())[:, None, None]
            offset = shift[:, None, None] - mean[:, None, None] * gain
            return lambda x: torch.addcmul(offset, x, gain)
        case "MaxPool" | "AveragePool", _:
            pool = functional.max_pool2d if kind == "MaxPool" else functional.avg_pool2d
            return lambda x: pool(x, options["kernel_shape"], strides, pads)
        case "Concat", []:
            return lambda *parts: torch.cat(parts, options["axis"])
        case "Reshape", [shape]:
            return partial(torch.reshape, shape=shape.tolist())
        case "ReduceMean", [axes]:
            return partial(torch.mean, dim=axes.tolist(), keepdim=bool(options.get("keepdims", 1)))
        case "Gemm", [weights, bias]:
            return lambda x: functional.linear(x, weights, bias)
        case "Add" | "Mul" | "Div" | "Relu" | "Sigmoid", _:
            function: _Step = getattr(torch, kind.lower())
            return lambda x: function(x, *given)
    raise InputError(f"only a DenseNet runs on a GPU, and this model has a step of the kind {kind}")
