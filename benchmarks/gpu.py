"""`--device cuda` against eager PyTorch on the same card, and against the CPU.

python -m benchmarks.gpu CORPORA [MODEL...]
"""

import json
import statistics
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import timm
import torch

from benchmarks.recordings import half_minutes
from epivox.model.densenet.manifest import read_densenet
from epivox.model.densenet.runtime import open_graph
from epivox.model.folder import model_folder
from epivox.progress import cores
from tests.support.programs import epivox

FILES = 2000


def segments_per_second(run, images, threads=1, calls=64):
    """From the host's memory and back to it. The median of five rounds, after one to warm up."""
    rates = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(6):
            start = time.perf_counter()
            list(pool.map(run, [images] * calls))
            rates.append(calls * len(images) / (time.perf_counter() - start))
    return statistics.median(rates[1:])


def in_batches(graph, images):
    return [graph(images[n : n + graph.batch]) for n in range(0, len(images), graph.batch)]


def networks(models):
    rng = np.random.default_rng(0)
    stock = timm.create_model("densenet121", num_classes=2).eval().cuda()

    @torch.inference_mode()
    def eager(images):
        return stock(torch.from_numpy(images).cuda()).cpu()

    def rates(run, bands, frames):
        images = rng.normal(-3, 3, (128, 3, bands, frames)).astype(np.float32)
        ways = (images[:8], 1), (images[:8], 2), (images, 1, 8)
        return np.array([segments_per_second(run, *way) for way in ways])

    print("Segments a second: 8 at a time; the same from two threads; 128 at a time")
    base = rates(eager, 128, 250)
    print("  Eager DenseNet-121:", base.round(), flush=True)
    for name in models:
        model = read_densenet(model_folder(name))
        mel = model.manifest.preprocessing.mel
        found = rates(
            partial(in_batches, open_graph(model.weights.graph, "cuda")), mel.bands, mel.frames
        )
        print(f"  {name}:", found.round(), (found / base).round(1), "x", flush=True)


def screen(files, model, device, *options):
    """The verdicts, and the wall seconds."""
    start = time.perf_counter()
    done = epivox("screen", *files, "--model", model, "--device", device, "--json", *options)
    return [json.loads(line) for line in done.stdout.splitlines()], time.perf_counter() - start


def agreement(files, model):
    (cpu, _), (gpu, _) = (screen(files, model, device) for device in ("cpu", "cuda"))
    pairs = list(zip(cpu, gpu, strict=True))
    same = sum(a["outcome"] == b["outcome"] for a, b in pairs)
    gaps = [abs(a["score"] - b["score"]) for a, b in pairs if a["score"] and b["score"]]
    print(
        f"{model}: the CPU's verdict on {same} of {len(files)}; scores differ by"
        f" {statistics.median(gaps):.4f} in the median, and at most {max(gaps):.4f}",
        flush=True,
    )


def throughput(files, model):
    """With the start included."""
    for device in "cpu", "cuda":
        for jobs, count in (1, 1), (1, FILES // 20), (cores(), FILES):
            seconds = screen(files[:count], model, device, "--jobs", jobs)[1]
            print(f"screen on {device}, --jobs {jobs}, {count} files: {seconds:.1f} s", flush=True)


def main(corpora, *others):
    print(torch.cuda.get_device_name())
    networks(["hoarseness", *others])
    for model in "hoarseness", *others:
        agreement(sorted(corpora.glob("pvqd/audio/*speech*")), model)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.flac") for number in range(FILES)]
        for path, file in zip(files, cycle(half_minutes(corpora, 50))):
            path.write_bytes(file)
        throughput(files, others[0] if others else "hoarseness")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), *(str(Path(name).resolve()) for name in sys.argv[2:]))
