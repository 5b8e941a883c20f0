"""This module runs an exported graph, on the CPU or on a GPU."""

import onnxruntime

from epivox.audio import Floats
from epivox.errors import InputError
from epivox.model.densenet.batching import Batched


class Graph:
    """This runs a graph with one input and one output on the CPU. Threads may share it."""

    batch = 6
    """More segments at once fall out of the CPU's cache."""

    def __init__(self, onnx: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # one recording per core beats one across all cores
        self.session = onnxruntime.InferenceSession(onnx, options, ["CPUExecutionProvider"])

    def __call__(self, values: Floats) -> Floats:
        output: Floats = self.session.run(None, {"input": values})[0]
        return output


def open_graph(onnx: bytes, accelerator: str) -> Graph | Batched:
    if accelerator == "cpu":
        return Graph(onnx)
    try:
        from epivox.model.densenet.gpu import BATCHES, TorchGraph
    except ModuleNotFoundError as error:
        raise InputError(
            f"--device {accelerator} needs the gpu extra ({error.name} is missing). "
            'In a checkout of epivox, run: pip install ".[gpu]"'
        ) from None
    return Batched(TorchGraph(onnx, accelerator), max(BATCHES))
