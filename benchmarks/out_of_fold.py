"""What the accuracy benchmarks share: the corpora, unheard halls, and a model's folds."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from epivox.audio.codec import read_audio
from epivox.model.datasets.manifest import read_manifests
from epivox.model.densenet.manifest import SEPARATOR, DenseNetModel, read_densenet
from epivox.model.densenet.screener import DenseNetScreener
from epivox.model.densenet.training.recipe import TUNED
from epivox.model.evaluation.channels import (
    reverberate,
    through_room,
    through_telephone,
    with_noise,
    with_waiting,
)
from epivox.model.provenance import read_provenance
from epivox.progress import parallel

recording = cache(read_audio)


def examples(corpora, corpus, task):
    return [e for e in read_manifests([corpora / corpus / "manifest.csv"]) if e.task == task]


class Channels:
    """Each method takes a recording and a seed. Training heard none of these rooms and noises."""

    def __init__(self, corpora):
        def read(pattern):
            return [recording(path) for path in sorted(corpora.glob(pattern))]

        self._rooms, self._noises = read("rooms/*_meeting_*"), read("noise/*-1-[4-9]*")
        self._readers = read("long-speech/*.flac")
        self.by_name = {
            "as recorded": lambda pcm, _: pcm,
            "G.711": lambda pcm, _: through_telephone(pcm),
            "room, noise at 10 dB": self.noisy_room,
            "room, babble at 10 dB": self.crowded_room,
            "simulated room, pink noise at 10 dB": lambda pcm, seed: through_room(pcm, 10, seed),
            "with a wait": with_waiting,
        }

    def room(self, pcm, seed):
        return reverberate(pcm, self._rooms[seed % len(self._rooms)])

    def noisy_room(self, pcm, seed):
        return with_noise(self.room(pcm, seed), 10, seed, self._noises)

    def crowded_room(self, pcm, seed):
        rng = np.random.default_rng(seed)
        talk = (np.resize(np.roll(one, rng.integers(len(one))), len(pcm)) for one in self._readers)
        babble = self.room(sum(one / one.std() for one in talk), seed + 1)
        return with_noise(self.room(pcm, seed), 10, seed, [babble])


def screener(folder, changes=None, in_floats=False):
    model = read_densenet(folder)
    weights = replace(model.weights, separator=SEPARATOR.read_bytes())
    if in_floats:
        weights = replace(weights, graph=(folder / "float.onnx").read_bytes())
    recipe = TUNED.changed({"preprocessing": model.manifest.preprocessing.model_dump()})
    update = {"preprocessing": recipe.changed(changes or {}).preprocessing}
    return DenseNetScreener(DenseNetModel(model.manifest.model_copy(update=update), weights))


class Judged(NamedTuple):
    """Each array has a value for each recording. One that was not judged has the score NaN."""

    outcomes: np.ndarray
    scores: np.ndarray

    def flagged(self, among=True):
        judged = ~np.isnan(self.scores) & among
        return f"{100 * np.mean(self.outcomes[judged] == 'flagged'):.1f} %"

    def not_judged(self):
        return f"{np.isnan(self.scores).sum()} of {len(self.scores)} not judged"


def judge(screener_for, listed, channel=lambda pcm, _: pcm):
    def verdict(seed):
        one = listed[seed]
        return screener_for(one).screen([(one.task, channel(recording(one.path), seed))])

    verdicts = list(parallel(verdict, range(len(listed)), "Screening"))
    outcomes = np.array([one.outcome for one in verdicts])
    scores = np.array([one.score for one in verdicts], float)
    return Judged(outcomes, np.where(outcomes == "uncertain", np.nan, scores))


def strangers(folds, changes=None, in_floats=False):
    """Return a function that picks, for a person, a fold's model that never heard them."""
    models = [
        (read_provenance(f), screener(f, changes, in_floats)) for f in sorted(folds.glob("*/"))
    ]

    def pick(example):
        unaware = (model for record, model in models if not record.has_person(example.person))
        return next(unaware, models[0][1])  # every gate heard the messenger coughs, unlabelled

    return pick
