"""This module sorts the people of a training run: who is positive, usable, and in which fold."""

from collections.abc import Collection, Sequence
from itertools import compress

import numpy as np

from epivox.audio import Pcm, piece_bounds
from epivox.audio.fingerprint import fingerprint
from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.preprocess import Preprocessor
from epivox.model.training.balance import draw_weights, targets
from epivox.model.training.corpus import map_audio
from epivox.model.training.fit import Mask, Material, Split
from epivox.model.training.folds import deal_folds
from epivox.model.training.manifest import Example
from epivox.model.training.provenance import speaker_groups
from epivox.model.training.recipe import NetworkRecipe
from epivox.progress import parallel

_STOPPING_SHARE = 0.15


def _sound(task: Task) -> Task:
    return "speech" if task == "sentence" else task


class Study:
    """A study holds a training run's recordings, with a value per recording in each array.

    Recordings of the model's tasks are studied. The rest teach it what to take or refuse.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        flagged: Collection[str],
        tasks: Collection[Task],
        recipe: NetworkRecipe,
        preprocessor: Preprocessor,
    ) -> None:
        sounds = set(map(_sound, tasks))
        self.examples = examples
        self._alike = np.array([_sound(one.task) in sounds for one in examples], bool)
        studied = [one.task in tasks and recipe.channel in (None, one.channel) for one in examples]
        self.studied: Mask = np.array(studied, bool)
        self.positive: Mask = np.array([one.label in flagged for one in self.examples], bool)
        self._flagged = " or ".join(flagged)
        self._people = np.array([one.person for one in self.examples])
        self._require_people(self.studied, recipe.folds, "")

        def active_seconds(pcm: Pcm) -> float:
            return sum(preprocessor.activity(pcm[a:b]).seconds for a, b in piece_bounds(len(pcm)))

        self.audio = map_audio([one.path for one in self.examples])
        self._seconds = np.array(list(parallel(active_seconds, self.audio, "Listening")))
        self.sounds = list(map(fingerprint, self.audio))
        self._people = np.array(speaker_groups(self.examples, self.sounds))
        self.fold = self._folds(recipe)
        """Each recording has a fold. It is -1 for people who gave only other sounds."""

    def material(self, recipe: NetworkRecipe) -> Material:
        needed = [recipe.min_seconds.get(one.task, 0) for one in self.examples]
        audible = self._seconds > 0
        usable = self.studied & audible & (self._seconds >= needed)
        self._require_people(usable, recipe.folds, " and enough sound (see --min-seconds)")
        chosen = [one for one, keep in zip(self.examples, usable, strict=True) if keep]
        weights, wanted = np.zeros((2, len(usable)))
        weights[usable] = draw_weights(chosen, self.positive[usable].tolist(), recipe.balance)
        wanted[usable] = targets(chosen, self.positive[usable].tolist(), recipe.grade_column)
        right, wrong = usable | (audible & self._alike & ~self.studied), audible & ~self._alike
        return Material(self.audio, weights, wanted, np.flatnonzero(right), np.flatnonzero(wrong))

    def split(self, without: Collection[int], recipe: NetworkRecipe, material: Material) -> Split:
        """Train on everyone outside these folds, less some of each class to time an early stop."""
        inside = ~np.isin(self.fold, list(without))
        stop = np.zeros_like(inside)
        if recipe.patience:
            rng = np.random.default_rng(recipe.seed)
            for members in self.positive, ~self.positive:
                people = np.unique(self._people[inside & members & (material.weights > 0)])
                count = int(np.ceil(_STOPPING_SHARE * len(people)))
                stop |= np.isin(self._people, rng.choice(people, count, replace=False))
        if len(set(self.positive[inside & ~stop & (material.weights > 0)])) < 2:
            raise InputError("a fold has only one class left to learn from; add people")
        return Split(inside & ~stop, stop)

    def _folds(self, recipe: NetworkRecipe) -> np.ndarray:
        people = self._people[self.studied].tolist()
        strata = [(e.task, e.channel, e.label) for e in compress(self.examples, self.studied)]
        dealt = deal_folds(people, strata, recipe.folds, recipe.seed)
        fold = dict(zip(people, dealt, strict=True))
        return np.array([fold.get(person, -1) for person in self._people])

    def _require_people(self, among: Mask, count: int, condition: str) -> None:
        for members, word in (self.positive, "with"), (~self.positive, "without"):
            if (found := len(set(self._people[among & members]))) < count:
                raise InputError(
                    f"training needs {count} people {word} the label {self._flagged}{condition},"
                    f" and has {found}"
                )
