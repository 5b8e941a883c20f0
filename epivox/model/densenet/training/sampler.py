"""This module draws random training images. The seed settles each one, so a run can resume."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from epivox.audio import RATE_HZ, Floats, Pcm, piece_bounds
from epivox.model.datasets.corpus import random_window
from epivox.model.densenet.preprocess import Preprocessor
from epivox.model.densenet.training.recipe import TuningRecipe
from epivox.model.densenet.training.sounds import Sounds, change_speed


@dataclass(frozen=True)
class Sampler:
    """A sampler draws images of voices and backgrounds: 3 resolutions by bands by frames."""

    recipe: TuningRecipe
    preprocessor: Preprocessor
    backgrounds: Sequence[Sequence[Pcm]]

    def rng(self, *stream: int) -> Generator:
        return np.random.default_rng([self.recipe.seed, *stream])

    def voice(self, pcm: Pcm, rng: Generator, degraded_share: float) -> Floats:
        """Draw the image of a random window of a recording. One in a pause is drawn again."""
        for _ in range(20):
            window = random_window(pcm, self._window, rng)
            if rng.random() < degraded_share:
                window = Sounds(self.backgrounds, rng).degrade(change_speed(window, rng))
            if (image := self._image(window, rng, self._least_s)) is not None:
                return image
        pieces = (self._image(pcm[a:b], rng, 0) for a, b in piece_bounds(len(pcm)))
        return next(image for image in pieces if image is not None)  # none is wholly silent

    def background(self, rng: Generator) -> Floats:
        """Draw the image of a sound with nobody in it that passes the voice activity detector."""
        while True:
            length = int(self._window * rng.uniform(0.2, 1))
            sound = Sounds(self.backgrounds, rng).non_speech(length)
            if (image := self._image(sound, rng, self._least_s)) is not None:
                return image

    @property
    def _least_s(self) -> float:
        return min(0.5, *self.recipe.min_seconds.values())

    @property
    def _window(self) -> int:
        """Return a window's length. It is longer than a segment, since its pauses will go."""
        return round(1.3 * self.recipe.preprocessing.speech.segment_s * RATE_HZ)

    def _image(self, pcm: Pcm, rng: Generator, least_s: float) -> Floats | None:
        activity, speech = self.preprocessor.activity(pcm), self.recipe.preprocessing.speech
        if activity.seconds <= least_s:
            return None
        size, found = round(speech.segment_s * speech.rate_hz), len(activity.samples)
        start = rng.integers(found - size + 1 if found >= size else found)
        segment = np.resize(np.roll(activity.samples, -start), (1, size))
        image: Floats = self.preprocessor.images(segment)[0]
        return image


def spec_augment(image: Floats, rng: Generator) -> Floats:
    """Blank a random stretch of frequencies and one of time, each up to an eighth of the image."""
    masked = image.copy()
    for view in masked, masked.mT:
        width = rng.integers(view.shape[1] // 8 + 1)
        start = rng.integers(view.shape[1] - width + 1)
        view[:, start : start + width] = image.mean()
    return masked
