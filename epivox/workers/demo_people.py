"""The demonstration's invented visitors have an age band, a sex and symptoms."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import compress, product
from typing import Any

import numpy as np

from epivox.epi import Floats, Ints
from epivox.epi.syndromes import syndrome_class
from epivox.messages import SYMPTOMS, Answers
from epivox.model import Screener
from epivox.store.cells import Cells
from epivox.store.records import Device
from epivox.workers.simulated import simulated_cells

_AGES = {"0-17": 0.1, "18-39": 0.36, "40-64": 0.3, "65+": 0.16}
_SEXES = {"female": 0.55, "male": 0.45}
_GROUPS = [*({"age": age, "sex": sex} for age, sex in product(_AGES, _SEXES)), {}]
"""The last group skipped both questions."""
_SHARES = np.array([*(a * s for a, s in product(_AGES.values(), _SEXES.values())), 0.08])
_OLDER = np.array([*np.repeat([-1, -0.5, 0.3, 1], len(_SEXES)), 0])

_ANSWERS = np.array(list(product((False, True), repeat=len(SYMPTOMS))))
"""The axes are every possible answer by symptoms."""
_IF_WELL, _IF_ILL = [0.015, 0.06, 0.03, 0.05, 0.02, 0.005], [0.45, 0.6, 0.3, 0.4, 0.15, 0.2]
_ANSWERING = 0.9


class People:
    def __init__(self, seed: int, symptoms: Screener | None) -> None:
        """The `symptoms` model scores their answers. Without it, they are not asked."""
        self._rng, self._screener = np.random.default_rng(seed), symptoms
        if symptoms:
            model = symptoms.description
            answers = [list(compress(SYMPTOMS, has)) for has in _ANSWERS]
            scores = (symptoms.screen([], Answers(symptoms=one)).score for one in answers)
            # These have a row for each answer, with a 1 in its score bin or in its class.
            self._bins = np.eye(len(model.bin_edges) + 1, dtype=int)[
                [model.score_bin(score) or 0 for score in scores]
            ]
            self._classes = np.eye(3, dtype=int)[list(map(syndrome_class, answers))]

    def split(self, counts: Ints, ageing: float = 0) -> Iterator[tuple[dict[str, Any], Ints]]:
        """Deal counts, days by columns, among the groups. `ageing` makes later columns older."""
        chances = _SHARES * np.exp(ageing * np.outer(np.linspace(-1, 1, counts.shape[1]), _OLDER))
        dealt = self._rng.multinomial(counts, chances / chances.sum(axis=1, keepdims=True))
        pairs = zip(_GROUPS, np.moveaxis(dealt, -1, 0), strict=True)
        return ((group, mine) for group, mine in pairs if mine.any())

    def answer(
        self, device: Device, days: Sequence[date], n: Ints, prevalence: Floats, hour: str
    ) -> list[Cells]:
        """Return the symptoms model's cells for `n` visitors on each day."""
        if not self._screener:
            return []
        well, ill = (
            np.where(_ANSWERS, chance, np.subtract(1, chance)).prod(axis=1)
            for chance in (_IF_WELL, _IF_ILL)
        )
        chances = np.outer(1 - prevalence, well) + np.outer(prevalence, ill)
        given = self._rng.multinomial(self._rng.binomial(n, _ANSWERING), chances)  # days by answers
        return [
            simulated_cells(
                self._screener.description,
                device,
                days,
                mine @ self._bins,
                classes=mine @ self._classes,
                task="symptoms",
                hour=hour,
                **group,
            )
            for group, mine in self.split(given)
        ]
