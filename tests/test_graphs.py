"""8-bit graphs, and the GPU path: on a GPU where there is one, and always on the CPU."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import timm
import torch
from safetensors.torch import save_file

from epivox.errors import InputError
from epivox.model.densenet import gpu, networks
from epivox.model.densenet.batching import Batched
from epivox.model.densenet.manifest import SEPARATOR, read_densenet
from epivox.model.densenet.preprocess import Preprocessor
from epivox.model.densenet.runtime import Graph
from epivox.model.densenet.training.network import Network, export
from epivox.model.densenet.training.quantize import quantize
from epivox.model.densenet.training.recipe import TUNED
from epivox.model.folder import SHIPPED
from tests.support.builders import speak
from tests.support.programs import epivox, eventually


@pytest.fixture(scope="module")
def images():
    path = Preprocessor(TUNED.preprocessing, None)
    return path.images(np.concatenate([path.segments(path.activity(speak(n))) for n in range(6)]))


@pytest.fixture(params=["cpu", "cuda"])
def accelerator(request):
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a GPU")
    return request.param


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(gpu, "BATCHES", (2, 6))


def test_eight_bits_keep_a_trained_networks_scores_on_new_images(images):
    exact = read_densenet(SHIPPED / "covid-cough").weights.graph
    small = quantize(exact, images[6:])
    expected, found = (Graph(graph)(images[:6])[:, 0] for graph in (exact, small))
    assert np.abs(found - expected).max() < 0.05 < np.ptp(expected)
    assert len(small) < len(exact) / 3


@pytest.mark.parametrize("name", ["graph.onnx", "encoder.onnx"])
def test_no_shipped_weight_can_saturate_avx2(name):
    tensors = onnx.load(SHIPPED / "hoarseness" / name).graph.initializer
    weights = [w for w in map(onnx.numpy_helper.to_array, tensors) if w.dtype == np.int8]
    assert 2 * 255 * max(np.abs(w.astype(int)).max() for w in weights) < 2**15


@pytest.mark.parametrize("name", ["hoarseness", "covid-cough"])
def test_torch_gives_the_scores_of_onnx_runtime(name, accelerator, monkeypatch):
    def open_on_torch(graph, _):
        return Batched(gpu.TorchGraph(graph, accelerator), max(gpu.BATCHES))

    def scores():
        model = read_densenet(SHIPPED / name)
        path, weights = Preprocessor(model.manifest.preprocessing, None), model.weights
        run = networks.Networks(path, weights.graph, weights.encoder)
        outputs = run(np.concatenate([path.segments(path.activity(speak(n))) for n in range(2)]))
        return (networks.Heads.unpack(weights.heads)(outputs) if weights.heads else outputs)[:, 0]

    expected = scores()
    monkeypatch.setattr(networks, "open_graph", open_on_torch)
    assert scores() == pytest.approx(expected, abs=0.02)


def test_all_four_blocks_keep_their_features_through_every_form(images, accelerator, tmp_path):
    torch.manual_seed(0)
    whole = timm.create_model("densenet121").eval()
    save_file(whole.state_dict(), weights := tmp_path / "densenet.safetensors")
    network = Network("densenet121.tv_in1k", None, weights, TUNED.preprocessing.mel)
    torch.nn.init.normal_(network.score.weight, std=0.1)
    with torch.no_grad():
        some = torch.tensor(images[:4])
        published = whole.forward_head(whole.forward_features((some + 3) / 3), pre_logits=True)
        assert torch.allclose(network.backbone(some), published, atol=1e-3)
        expected = network(some).numpy()
    graph = quantize(export(network, some, {0: "segments"}), images[4:])
    for run in Graph(graph), gpu.TorchGraph(graph, accelerator):
        assert run(images[:4]) == pytest.approx(expected, abs=0.03)


def test_what_cannot_run_on_a_gpu_is_refused(generated):
    with pytest.raises(InputError, match="only a DenseNet"):
        gpu.TorchGraph(SEPARATOR.read_bytes(), "cpu")
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    done = epivox("screen", generated[0], "--device", "cuda", env=hidden, check=False)
    assert "no GPU" in done.stderr


def test_screenings_that_wait_share_a_batch_and_get_their_own_rows():
    sizes, first_may_end = [], threading.Event()

    def run(rows):
        sizes.append(len(rows))
        first_may_end.wait()
        return -rows

    batched, asked = Batched(run, most=8), [np.full((3, 1), n) for n in range(1, 6)]
    with ThreadPoolExecutor(5) as pool:
        answers = [pool.submit(batched, asked[0])]
        eventually(lambda: sizes)
        answers += [pool.submit(batched, one) for one in asked[1:]]
        eventually(lambda: len(batched._waiting) == 4)
        first_may_end.set()
    assert sizes == [3, 6, 6]
    assert np.array_equal([one.result() for one in answers], -np.array(asked))
