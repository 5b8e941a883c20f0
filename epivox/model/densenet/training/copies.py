"""This module makes the degraded copies of recordings that frozen networks' heads learn from."""

from collections.abc import Iterator
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from epivox.audio import PIECE, RATE_HZ, Floats, Pcm
from epivox.model.datasets.corpus import random_window
from epivox.model.densenet.training.recipe import FrozenRecipe
from epivox.model.densenet.training.sounds import Sounds, to_pcm
from epivox.model.densenet.training.study import NO_FOLD, Study
from epivox.model.densenet.training.surroundings import Surroundings, in_single_words

_WINDOW = 7 * RATE_HZ
_FEWEST, _MOST = 5, 36  # copies of a labelled recording
_OF_EVERYDAY = 3
_MOST_OTHER_SOUNDS = 4000
_SHARE_IN_WORDS = 0.2


class Copy(NamedTuple):
    kind: Literal["original", "degraded", "background", "babble"]
    fold: int
    source: int | None = None
    """This is the recording's position in the study. A background or babble has none."""


class Copier:
    def __init__(self, study: Study, recipe: FrozenRecipe) -> None:
        self.study, self.recipe, self.preprocessor = study, recipe, recipe.preprocessor()
        # Bystanders come from a copy's own fold, so that a fold's people stay unheard without it.
        self._places = {
            fold: Surroundings(
                study.backgrounds,
                study.rooms,
                bystanders=list(compress(study.audio, study.everyday & (study.fold == fold))),
            )
            for fold in {NO_FOLD, *study.fold}
        }

    def voices(self) -> Iterator[Copy]:
        """Plan each usable recording of the model's own sound, and its degraded copies."""
        study = self.study
        for source in np.flatnonzero(study.right_sound(self.recipe)).tolist():
            count = np.clip(round(study.seconds[source] * self.recipe.copies_per_s), _FEWEST, _MOST)
            yield Copy("original", study.fold[source], source)
            degraded = Copy("degraded", study.fold[source], source)
            yield from [degraded] * (count if study.studied[source] else _OF_EVERYDAY)

    def other_sounds(self, count: int, rng: Generator) -> Iterator[Copy]:
        """Plan sounds to refuse: backgrounds, a crowd without a speaker, and other tasks."""
        study = self.study
        wrong, crowds = np.flatnonzero(study.wrong_sound), np.unique(study.fold[study.everyday])
        for turn in range(min(count, _MOST_OTHER_SOUNDS)):
            if turn % 3 == 0 and len(wrong):
                source = int(rng.choice(wrong))
                yield Copy("degraded" if turn % 2 else "original", study.fold[source], source)
            elif turn % 9 == 1 and len(crowds):
                yield Copy("babble", rng.choice(crowds))
            else:
                yield Copy("background", NO_FOLD)

    def segments(self, copy: Copy, rng: Generator) -> Floats | None:
        """Make a copy and return its segments by samples, or None if no sound is found in it."""
        activity = self.preprocessor.activity(self._sound(copy, rng))
        if activity.seconds <= min(0.5, *self.recipe.min_seconds.values()):
            return None
        segments = self.preprocessor.segments(activity)
        if copy.kind == "original":
            return segments
        labelled = copy.source is not None and self.study.studied[copy.source]
        return rng.permutation(segments)[: 2 if labelled else 1]

    def _sound(self, copy: Copy, rng: Generator) -> Pcm:
        study, place = self.study, self._places[copy.fold]
        if copy.source is None:
            length = round(_WINDOW * rng.uniform(0.1, 0.5))
            if copy.kind == "babble":
                return to_pcm(place.babble(length, int(rng.integers(6, 12)), rng))
            return Sounds(study.backgrounds, rng).non_speech(length)
        if copy.kind == "original":
            return random_window(study.audio[copy.source], PIECE, rng)
        window = random_window(study.audio[copy.source], _WINDOW, rng)
        if not study.wrong_sound[copy.source] and rng.random() < _SHARE_IN_WORDS:
            speech = self.preprocessor.activity(window).samples.astype(np.float64)
            window = in_single_words(speech, rng) if len(speech) else window
        return place.hear(window, rng)
