"""Test audio and messages."""

import io
import subprocess
import wave
from datetime import UTC, datetime

import numpy as np

from epivox.audio import RATE_HZ
from epivox.audio.codec import decode
from epivox.messages import Screening, Verdict
from epivox.store import migrations
from epivox.store.base import ONLY
from epivox.store.cell_key import OUTCOMES, CellKey
from epivox.store.counts import CellQuery, read_cells
from epivox.store.records import Bookmark, Entry, Result
from tests.support.programs import program

TEXT = (
    "We walked down to the harbour early in the morning, and watched the boats come in. "
    "Later on it began to rain, so everyone went home and made a large pot of soup."
)


def wav(samples, rate_hz=RATE_HZ):
    """From floats within ±1 or from integers, as (samples,) or (samples, channels)."""
    samples = np.asarray(samples)
    if samples.dtype.kind == "f":
        samples = (samples * 32767).round()
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((samples.shape[1] if samples.ndim > 1 else 1, 2, rate_hz, 0, "NONE", ""))
        out.writeframes(samples.astype("<i2").tobytes())
    return file.getvalue()


def speak(seed=0, text=TEXT):
    """Synthetic speech: a different voice for each seed, and a rough one for odd seeds."""
    variant = ["m1", "f2", "m3", "f4", "m7"][seed % 5]
    voice = ["-v", f"en+{variant}", "-p", str(30 + seed * 7 % 41), "-s", str(140 + seed % 29)]
    said = subprocess.run([program("espeak-ng"), *voice, "--stdout", text], capture_output=True)
    pcm = decode(said.stdout, max_seconds=600)
    if seed % 2 == 0:
        return pcm
    rng, time = np.random.default_rng(seed), np.arange(len(pcm))
    jitter = np.interp(time, time[::80], rng.normal(0, 6, len(time[::80])))
    shimmer = np.interp(time, time[::40], rng.normal(1, 0.5, len(time[::40])))
    return (np.interp(time + jitter, time, pcm) * shimmer / 3).astype(np.int16)


def hiss(seconds, seed=0):
    return np.random.default_rng(seed).normal(0, 3000, round(seconds * RATE_HZ)).astype(np.int16)


def variant(pcm, number):
    """A WAV file of the sound, which ends in a few quiet samples that only this number gives."""
    return wav(np.append(pcm, [int(bit) for bit in f"{number:024b}"]))


def new_store(store):
    """A store as a site's first start leaves it."""
    migrations.prepare(store)
    store.bookmark.add(ONLY, Bookmark())
    return store


def screening(audio=b"audio", task="speech", **fields):
    defaults = {
        "id": "visit-1",
        "device": "kiosk-1",
        "region": "north",
        "channel": "kiosk",
        "recorded_at": datetime.now(UTC),
        "consent": True,
        "recordings": [{"task": task, "audio": audio}],
    }
    return Screening(**defaults | fields)


def cell(**fields):
    return CellKey("2026-03-02", "north", "2026-03-02", "kiosk-1", "kiosk", "m", "1")._replace(
        **fields
    )


def result(outcome="flagged", **place):
    verdict = Verdict(model="m", model_version="1", outcome=outcome)
    score_bin = None if outcome == "unusable" else 3
    entry = Entry(verdict=verdict, cell=cell(**place), score_bin=score_bin)
    return Result(entries=[entry])


def outcomes_by_cell(store):
    rows = read_cells(store, CellQuery(["north"], nested=True)).counts
    return [{name: n for name, n in zip(OUTCOMES, row, strict=False) if n} for row in rows]


def si_sdr(estimate, truth):
    """The scale-invariant ratio of signal to distortion, in dB."""
    truth = np.asarray(truth, float)
    target = truth * (estimate @ truth) / (truth @ truth)
    return 10 * np.log10((target @ target) / np.sum((estimate - target) ** 2))
