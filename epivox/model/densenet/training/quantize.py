"""This module converts a DenseNet's convolutions to 8 bits.

ONNX Runtime's own quantiser gives a tensor one scale, which wastes bits where a DenseNet joins
channels of very different size. Here each channel gets its own, folded into the weights around it.
Then every joined tensor has the same scale, and joining is a plain copy.
"""

from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from epivox.audio import Floats
from epivox.model.densenet.runtime import Graph

_LARGEST_WEIGHT = 63  # AVX2 adds pairs of products in 16 bits, and 8-bit weights would saturate
_HEADROOM = 1.1


class _Seen(NamedTuple):
    """This holds the peak and the mean of each channel of a tensor, over the real images."""

    peak: Floats
    mean: Floats


class _Coded(NamedTuple):
    """A channel's value is (byte - zero) * step."""

    steps: Floats
    zero: int


def quantize(graph: bytes, images: Floats) -> bytes:
    """Return a DenseNet's graph with 8-bit convolutions. No other kind of graph will do.

    `images` are real ones, segments by 3 by bands by frames, which set each channel's range. The
    last normalisation, the pooling and the heads stay in floating point.
    """
    model = onnx.load_from_string(graph)
    nodes = list(model.graph.node)
    first = next(i for i, node in enumerate(nodes) if node.op_type == "Conv")
    end = max(i for i, node in enumerate(nodes) if node.op_type == "BatchNormalization")
    body, source, result = nodes[first:end], nodes[first].input[0], nodes[end].input[0]
    names = [source, *(node.output[0] for node in body)]

    writer = _Writer(model, _observe(graph, names, images), body)
    writer.begin(source)
    for node in body:
        writer.convert(node)
    writer.end(result)

    kept = [*nodes[:first], *writer.nodes, *nodes[end:]]
    used = {name for node in kept for name in node.input}
    tensors = [numpy_helper.from_array(v, k) for k, v in writer.constants.items() if k in used]
    ends = model.graph.input, model.graph.output
    model.graph.CopyFrom(helper.make_graph(kept, "densenet", *ends, tensors))
    return bytes(model.SerializeToString())


def _observe(graph: bytes, names: list[str], images: Floats) -> dict[str, _Seen]:
    model = onnx.load_from_string(graph)
    model.graph.output.extend(map(helper.make_empty_tensor_value_info, names))
    session = Graph(model.SerializeToString()).session
    found = [
        [(np.abs(x).max((0, 2, 3)), x.mean((0, 2, 3))) for x in session.run(names, {"input": one})]
        for one in images[:, np.newaxis]
    ]
    stacked = (np.array(pairs) for pairs in zip(*found, strict=True))
    return {
        name: _Seen(pairs[:, 0].max(axis=0), pairs[:, 1].mean(axis=0))
        for name, pairs in zip(names, stacked, strict=True)
    }


class _Writer:
    """This writes the 8-bit nodes, one float node at a time. The bytes of NAME are in NAME/8."""

    def __init__(self, model: onnx.ModelProto, seen: dict[str, _Seen], body: list[NodeProto]):
        self.nodes: list[NodeProto] = []
        self.constants: dict[str, NDArray[Any]] = {
            tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer
        }
        self.constants |= {"one": np.array(1, np.float32), "no offset": np.array(0, np.int8)}
        self.constants |= {f"zero {n}": np.array(n, np.uint8) for n in (0, 128)}
        self._seen = seen
        self._coded: dict[str, _Coded] = {}
        self._rectified = {one.input[0]: one.output[0] for one in body if one.op_type == "Relu"}

    def begin(self, name: str) -> None:
        peak = self._seen[name].peak
        step = np.array(peak.max() * _HEADROOM / 127, np.float32)
        self._coded[name] = _Coded(np.full_like(peak, step), 128)
        self._add("QuantizeLinear", [name, self._constant(step), "zero 128"], f"{name}/8")

    def end(self, name: str) -> None:
        steps, zero = self._coded[name]
        self._add("DequantizeLinear", [f"{name}/8", "one", f"zero {zero}"], f"{name}/steps")
        self._add("Mul", [f"{name}/steps", self._constant(steps[:, None, None])], name)

    def convert(self, node: NodeProto) -> None:
        inputs, [output] = list(node.input), node.output
        options = {one.name: helper.get_attribute_value(one) for one in node.attribute}
        if node.op_type == "BatchNormalization":  # as a convolution of each channel by itself
            scale, shift, mean, variance = (self.constants[name] for name in inputs[1:])
            gain = scale / np.sqrt(variance + options.get("epsilon", 1e-5))
            weights, bias = gain.reshape(-1, 1, 1, 1), shift - mean * gain
            self._convolve(inputs[0], output, weights, bias, {"group": len(gain)})
        elif node.op_type == "Conv":
            weights, *bias = (self.constants[name] for name in inputs[1:])
            self._convolve(inputs[0], output, weights, sum(bias, np.float32(0)), options)
        else:
            self._pass_on(node.op_type, inputs, output, options)

    def _pass_on(self, kind: str, inputs: list[str], output: str, options: dict[str, Any]) -> None:
        parts = [self._coded[name] for name in inputs]
        sources, zero = [f"{name}/8" for name in inputs], parts[-1].zero
        for number, part in enumerate(parts):
            if part.zero != zero:  # the stem's output has no sign, and joins others that have
                signed = f"{output}/signed"
                self._add("DequantizeLinear", [sources[number], "one", "zero 0"], f"{signed}/f")
                two = self._constant(np.array(2, np.float32))
                self._add("QuantizeLinear", [f"{signed}/f", two, "zero 128"], signed)
                sources[number], parts[number] = signed, _Coded(2 * part.steps, zero)
        self._coded[output] = _Coded(np.concatenate([part.steps for part in parts]), zero)
        if kind == "AveragePool":  # the runtime fuses the next three nodes into one
            self._add("DequantizeLinear", [*sources, "one", f"zero {zero}"], f"{output}/wide")
            self._add(kind, [f"{output}/wide"], output, **options)
            self._add("QuantizeLinear", [output, "one", f"zero {zero}"], f"{output}/8")
        else:  # bytes that start at zero are rectified already
            self._add("Identity" if kind == "Relu" else kind, sources, f"{output}/8", **options)

    def _convolve(
        self, source: str, output: str, weights: Floats, bias: Any, options: dict[str, Any]
    ) -> None:
        rectified = self._rectified.get(output)
        peak = self._seen[rectified or output].peak
        peak = np.maximum(peak, 0.02 * peak.mean()) * _HEADROOM  # a quiet channel may wake up
        coded = self._coded[output] = (
            _Coded(peak / 255, 0) if rectified else _Coded(peak / 127, 128)
        )

        steps, zero = self._coded[source]
        shape = (-1, 1, 1, 1) if options.get("group", 1) > 1 else (1, -1, 1, 1)
        exact = weights * steps.reshape(shape)
        least = np.abs(bias) / 2**28 + 1e-20  # the bias must fit 32 bits
        unit = np.maximum(np.abs(exact).max((1, 2, 3)) / _LARGEST_WEIGHT, least)
        # Neighbouring pixels are alike, so each tap's rounding error is passed on to the next.
        taps = (exact / unit[:, None, None, None]).reshape(*exact.shape[:2], -1)
        rounded = np.diff(np.rint(taps.cumsum(axis=2)), prepend=0).reshape(exact.shape)
        # On average, the bias makes up for what rounding took from the weights.
        lost = exact - rounded * unit[:, None, None, None]
        bias = bias + (lost * (self._seen[source].mean / steps).reshape(shape)).sum((1, 2, 3))
        inputs = [f"{source}/8", "one", f"zero {zero}", self._constant(rounded.astype(np.int8))]
        inputs += [self._constant((unit / coded.steps).astype(np.float32)), "no offset"]
        inputs += [
            "one",
            f"zero {coded.zero}",
            self._constant(np.rint(bias / unit).astype(np.int32)),
        ]
        self._add("QLinearConv", inputs, f"{output}/8", **options)

    def _constant(self, value: NDArray[Any]) -> str:
        self.constants[name := f"constant {len(self.constants)}"] = value
        return name

    def _add(self, kind: str, inputs: list[str], output: str, **options: Any) -> None:
        self.nodes.append(helper.make_node(kind, inputs, [output], **options))
