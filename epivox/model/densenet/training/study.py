"""This module sorts the people of a training run: who is positive, usable, and in which fold."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from epivox.audio import Pcm, piece_bounds
from epivox.audio.fingerprint import fingerprint
from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.datasets.corpus import map_audio
from epivox.model.datasets.manifest import Example
from epivox.model.densenet.training.recipe import Recipe
from epivox.model.training.cross_validation import Mask, deal_folds
from epivox.model.training.provenance import speaker_groups
from epivox.progress import parallel

NO_FOLD = -1


class Unlabelled(NamedTuple):
    """A training run may have these besides its labelled recordings."""

    backgrounds: Sequence[Sequence[Pcm]] = ()
    rooms: Sequence[Pcm] = ()
    everyday: Sequence[Example] = ()
    """These are recordings of ordinary people, whom nobody examined."""


def _sound(task: Task) -> Task:
    return "speech" if task == "sentence" else task


class Study:
    """A study holds a training run's recordings, with a value per recording in each array.

    Labelled recordings of the model's tasks are studied, and everyday ones show it the public. The
    rest teach it what to take or refuse.
    """

    def __init__(
        self,
        labelled: Sequence[Example],
        flagged: Collection[str],
        tasks: Collection[Task],
        recipe: Recipe,
        unlabelled: Unlabelled,
    ) -> None:
        self.backgrounds, self.rooms, everyday = unlabelled
        self.examples = examples = [*labelled, *everyday]
        is_labelled = np.arange(len(examples)) < len(labelled)
        self._alike = np.isin([_sound(one.task) for one in examples], list(map(_sound, tasks)))
        studied = [one.task in tasks and recipe.channel in (None, one.channel) for one in examples]
        self.studied: Mask = is_labelled & studied
        self.everyday: Mask = ~is_labelled & self._alike
        self.positive: Mask = is_labelled & [one.label in flagged for one in examples]
        self._flagged = " or ".join(flagged)
        self.people = np.array([one.person for one in examples])
        self._require_people(self.studied, recipe.folds, "")
        preprocessor = recipe.preprocessor()

        def active_seconds(pcm: Pcm) -> float:
            return sum(preprocessor.activity(pcm[a:b]).seconds for a, b in piece_bounds(len(pcm)))

        self.audio = map_audio([one.path for one in examples])
        self.seconds = np.array(list(parallel(active_seconds, self.audio, "Listening")))
        self.wrong_sound: Mask = (self.seconds > 0) & ~self._alike
        self.sounds = list(map(fingerprint, self.audio))
        self.people = np.array(speaker_groups(examples, self.sounds))
        self.fold = self._folds(recipe)
        """Each recording has a fold. It is `NO_FOLD` for people who gave only other sounds."""

    def usable(self, recipe: Recipe) -> Mask:
        """Mark the studied recordings that have enough sound. Raise `InputError` if too few do."""
        needed = [recipe.min_seconds.get(one.task, 0) for one in self.examples]
        usable: Mask = self.studied & (self.seconds > 0) & (self.seconds >= needed)
        self._require_people(usable, recipe.folds, " and enough sound (see --min-seconds)")
        return usable

    def least_seconds(self, recipe: Recipe) -> dict[Task, float]:
        """Return the least sound by task. Everyday speakers may have a task that is not studied."""
        tasks = {one.task for one in compress(self.examples, self.everyday)}
        return dict.fromkeys(tasks, min(recipe.min_seconds.values())) | recipe.min_seconds

    def right_sound(self, recipe: Recipe) -> Mask:
        """Mark the recordings that the model should take."""
        return self.usable(recipe) | ((self.seconds > 0) & self._alike & ~self.studied)

    def _folds(self, recipe: Recipe) -> NDArray[np.int64]:
        """Deal everyday speakers by language, if there are enough, and the others by person."""
        public = self.people[self.everyday].tolist()
        languages = [one.language or "" for one in compress(self.examples, self.everyday)]
        groups = languages if len(set(languages)) >= 2 * recipe.folds else public
        dealt = deal_folds(groups, [()] * len(groups), recipe.folds, recipe.seed)
        fold = dict(zip(public, dealt, strict=True))

        people = self.people[self.studied].tolist()
        strata = [(e.task, e.channel, e.label) for e in compress(self.examples, self.studied)]
        fold |= zip(people, deal_folds(people, strata, recipe.folds, recipe.seed), strict=True)
        return np.array([fold.get(person, NO_FOLD) for person in self.people])

    def _require_people(self, among: Mask, count: int, condition: str) -> None:
        for members, word in (self.positive, "with"), (~self.positive, "without"):
            if (found := len(set(self.people[among & members]))) < count:
                raise InputError(
                    f"training needs {count} people {word} the label {self._flagged}{condition},"
                    f" and has {found}"
                )
