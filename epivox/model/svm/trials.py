"""This module turns the recordings of a visit into the features of each task."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from epivox.audio import RATE_HZ, Floats, Pcm, features
from epivox.audio.quality import measure_quality
from epivox.audio.trimming import TrimSettings, find_sound
from epivox.errors import InputError
from epivox.messages import Task

FeatureSetName = Literal["epivox", "compare"]


@dataclass(frozen=True)
class TrialSettings(TrimSettings):
    """These settings say how a recording is checked, trimmed and levelled.

    A model's manifest holds them.
    """

    most_clipped: float = 0.25
    least_snr_db: float = 6.0
    """A vowel need not reach this, since it may have no pause to show the noise."""
    margin_ms: int = 0
    """There is no margin by default, or a model would learn how much silence its files had."""
    level_dbfs: float = -26.0
    longest_s: float = 60.0


class FeatureSet(NamedTuple):
    version: str
    names: list[str]
    extract: Callable[[Floats], Floats]


class Trial(NamedTuple):
    samples: Floats
    snr_db: float


class Measured(NamedTuple):
    features: dict[Task, Floats]
    """Each task has an array of the trials that were kept by features."""
    reasons: dict[Task, str]
    """This says why a task that was recorded has no trial left."""


def open_feature_set(name: FeatureSetName) -> FeatureSet:
    if name == "epivox":
        return FeatureSet(str(features.VERSION), features.feature_names(), features.extract)
    try:
        import opensmile
    except ModuleNotFoundError:
        raise InputError(
            "ComParE features need the compare extra, whose openSMILE is licensed for research"
            ' only. In a checkout of epivox, run: pip install ".[compare]"'
        ) from None
    smile = opensmile.Smile(opensmile.FeatureSet.ComParE_2016, opensmile.FeatureLevel.Functionals)
    # openSMILE goes through 16 bits, so a cough's peak needs more headroom.
    return FeatureSet(
        f"2016.{features.VERSION}",
        smile.feature_names,
        lambda x: smile((x / 4).clip(-0.999, 0.999), RATE_HZ).ravel(),
    )


def measure(
    recordings: Iterable[tuple[Task, Pcm]],
    min_seconds: Mapping[Task, float],
    settings: TrialSettings,
    feature_set: FeatureSet,
) -> Measured:
    """Extract the features of every usable cough, and of each other task's least noisy trial."""
    kept: defaultdict[Task, list[Trial]] = defaultdict(list)
    reasons: dict[Task, str] = {}
    for task, pcm in recordings:
        if task not in min_seconds:
            continue
        trial = prepare(task, pcm, min_seconds[task], settings)
        if isinstance(trial, str):
            reasons.setdefault(task, trial)
        elif task == "cough":
            kept[task].append(trial)
        else:
            kept[task] = [max([*kept[task], trial], key=lambda one: one.snr_db)]
    return Measured(
        {task: np.array([feature_set.extract(t.samples) for t in kept[task]]) for task in kept},
        {task: reason for task, reason in reasons.items() if task not in kept},
    )


def prepare(task: Task, pcm: Pcm, min_seconds: float, settings: TrialSettings) -> Trial | str:
    """Return the sound trimmed of silence and at a fixed RMS level, or why it is discarded."""
    if not (sound := find_sound(pcm, settings)):
        return "silent"
    needed = max(min_seconds, features.MIN_SAMPLES / RATE_HZ)
    if sound.seconds < needed:
        return f"too little sound: {sound.seconds:g} s, and {needed:g} s are needed"
    if task != "vowel" and sound.snr_db < settings.least_snr_db:
        return "steady noise, with no sound that stands out from it"

    trimmed = pcm[sound.cut(settings.margin_ms)][: round(settings.longest_s * RATE_HZ)]
    if measure_quality(trimmed).clipped > settings.most_clipped:
        return "too loud: the sound is clipped"
    samples = trimmed.astype(np.float32)
    samples -= samples.mean()
    samples *= 10 ** (settings.level_dbfs / 20) / max(float(samples.std()), 1e-3)
    return Trial(samples, sound.snr_db)
