"""This module holds an SVM model's trained classifiers, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from epivox.audio import Floats
from epivox.messages import Task
from epivox.model.explanation import Margins

_CLIP = 3  # standard deviations


class Scaler(NamedTuple):
    mean: Floats
    scale: Floats
    limit: Floats
    """This holds one number: the `strangeness` past which a sound is unlike those of training."""

    def standardise(self, rows: Floats) -> Floats:
        """Standardise and clip rows of trials by features. A missing value counts as the mean."""
        return np.nan_to_num((rows - self.mean) / self.scale).clip(-_CLIP, _CLIP)

    def strangeness(self, rows: Floats) -> Floats:
        """Return each trial's mean squared distance from training, in standard deviations."""
        return np.asarray(np.square(self.standardise(rows)).mean(axis=1))


class Classifier(NamedTuple):
    """A classifier is an SVM with a radial basis function kernel."""

    features: NDArray[np.int64]
    """These are positions in the feature set, the highest ranked first."""
    vectors: Floats
    weights: Floats
    intercept: Floats
    gamma: Floats

    def margins(self, standardised: Floats) -> Floats:
        """Return a margin for each row of trials by all features."""
        distances = np.square(standardised[:, np.newaxis, self.features] - self.vectors).sum(axis=2)
        return np.asarray(np.exp(-self.gamma * distances) @ self.weights + self.intercept)


@dataclass(frozen=True)
class Panel:
    """A panel holds a scaler for each task, and a classifier for each pair of classes and task."""

    scalers: dict[Task, Scaler]
    classifiers: dict[tuple[str, str], dict[Task, Classifier]]

    def margins(self, features: Mapping[Task, Floats]) -> Margins:
        """Return each classifier's mean margin, from each task's array of trials by features."""
        rows = {task: self.scalers[task].standardise(features[task]) for task in features}
        return {
            pair: {task: float(by_task[task].margins(rows[task]).mean()) for task in rows}
            for pair, by_task in self.classifiers.items()
        }

    def is_familiar(self, features: Mapping[Task, Floats]) -> bool:
        """Say whether the sounds are like those of training. Far from them, an SVM has one answer.

        One strange task is enough to say no: all tasks share a room, which a vowel is slow to show.
        """
        return all(
            self.scalers[task].strangeness(rows).mean() <= self.scalers[task].limit[0]
            for task, rows in features.items()
        )

    def pack(self) -> bytes:
        parts: dict[str, Scaler | Classifier] = {f"{t}.all": s for t, s in self.scalers.items()}
        for number, by_task in enumerate(self.classifiers.values()):
            parts |= {f"{task}.{number}": one for task, one in by_task.items()}
        return safetensors.numpy.save(
            {
                f"{prefix}.{field}": np.ascontiguousarray(array)
                for prefix, part in parts.items()
                for field, array in part._asdict().items()
            }
        )

    @classmethod
    def unpack(cls, data: bytes, pairs: list[tuple[str, str]], tasks: list[Task]) -> Self:
        arrays = safetensors.numpy.load(data)
        return cls(
            {t: Scaler._make(arrays[f"{t}.all.{f}"] for f in Scaler._fields) for t in tasks},
            {
                pair: {
                    t: Classifier._make(arrays[f"{t}.{number}.{f}"] for f in Classifier._fields)
                    for t in tasks
                }
                for number, pair in enumerate(pairs)
            },
        )
