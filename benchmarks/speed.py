"""Screenings per CPU second against the stock recipe, from bytes to verdict, on one thread.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.speed CORPORA [MODEL...]
"""

import sys
import time
from functools import partial
from pathlib import Path

from benchmarks import stock
from benchmarks.recordings import countings, half_minutes
from epivox.audio.codec import decode, encode_wav
from epivox.model.loading import load_screener

ROUNDS = 2


def ours(screener, file):
    return screener.screen([("speech", decode(file, max_seconds=300))])


def compare(title, ways, inputs):
    """The ways take turns on each input, so that a busy neighbour slows them all alike."""
    spent = dict.fromkeys(ways, 0.0)
    for way in ways.values():
        way(inputs[0])
    for one in inputs * ROUNDS:
        for name, way in ways.items():
            spent[name] -= time.process_time()
            way(one)
            spent[name] += time.process_time()
    print(f"\n{title}")
    for name, seconds in spent.items():
        each_ms = 1000 * seconds / ROUNDS / len(inputs)
        print(f"  {name}: {each_ms:.1f} ms, {spent['stock'] / seconds:.1f} x", flush=True)


def main(corpora, *models):
    networks = {"stock": stock.eager(), "stock on ONNX Runtime": stock.onnx_fp32()}
    ways = {name: partial(stock.screen, network) for name, network in networks.items()}
    ways |= {name: partial(ours, load_screener(name)) for name in ("hoarseness", *models)}
    flacs = half_minutes(corpora)
    compare("30 s of read speech, FLAC", ways, flacs)
    compare("The same as WAV", ways, [encode_wav(decode(one, max_seconds=30)) for one in flacs])
    compare("Counting, about 15 s, Opus", ways, countings(corpora)[::3])


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
