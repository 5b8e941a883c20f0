"""Scores are simulated for the demonstration, the benchmarks and the tests.

Negatives score from a standard law, and positives from the same law moved up.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from epivox.epi import NORMAL, Floats, Ints
from epivox.messages import Channel, ModelDescription, Validation

WEEKDAY_FACTORS = (1.3, 1.15, 1.1, 1.05, 1.0, 0.75, 0.65)
"""These say how busy each day is, from Monday."""
QUANTILES = (0.2, 0.4, 0.6, 0.75, 0.85, 0.92, 0.96, 0.985)
DAILY_WOBBLE = 0.05
_GRID = np.linspace(-12, 12, 4801)
_CDFS = {
    "normal": np.array([NORMAL.cdf(x) for x in _GRID]),
    "logistic": 1 / (1 + np.exp(-_GRID * math.pi / math.sqrt(3))),
}


@dataclass(frozen=True)
class Scores:
    auc: float = 0.8
    law: Literal["normal", "logistic"] = "normal"

    @property
    def distance(self) -> float:
        return math.sqrt(2) * NORMAL.inv_cdf(self.auc)

    def quantiles(self, shares: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(shares, float), _CDFS[self.law], _GRID))

    def shares(self, edges: ArrayLike, prevalence: ArrayLike, shift: ArrayLike = 0) -> Floats:
        """Return each bin's chance, on a new last axis. `shift` moves all scores, like a fault."""
        cuts = np.asarray(edges, float) - np.asarray(shift, float)[..., None]
        p = np.asarray(prevalence, float)[..., None]
        cdf = _CDFS[self.law]
        below = (1 - p) * np.interp(cuts, _GRID, cdf)
        below += p * np.interp(cuts - self.distance, _GRID, cdf)
        return np.asarray(np.diff(below, prepend=0, append=1))

    def draw(
        self,
        rng: np.random.Generator,
        edges: ArrayLike,
        n: ArrayLike,
        prevalence: ArrayLike,
        shift: ArrayLike = 0,
    ) -> Ints:
        """Return how many of `n` people fall into each bin."""
        return rng.multinomial(np.asarray(n, int), self.shares(edges, prevalence, shift))

    def model(
        self,
        rng: np.random.Generator,
        shifts: dict[Channel, float],
        per_class: int = 300,
        version: str = "1",
    ) -> ModelDescription:
        """Return a model that takes no audio, validated on channels that shift the scores."""
        edges = self.quantiles(QUANTILES)
        tables = [
            Validation(
                task="speech",
                channel=channel,
                negatives=self.draw(rng, edges, per_class, 0, shift).tolist(),
                positives=self.draw(rng, edges, per_class, 1, shift).tolist(),
                unusable=0,
                auc=self.auc,
                local=True,
            )
            for channel, shift in shifts.items()
        ]
        return ModelDescription(
            name="simulated",
            version=version,
            detects="a simulated illness",
            caveat="No real voice is behind these figures.",
            min_seconds={},
            asks=[],
            threshold=edges[4],
            bin_edges=edges.tolist(),
            validation=tables,
        )


def visitors(rng: np.random.Generator, per_day: ArrayLike, days: int, weekday: int = 0) -> Ints:
    """Return how many come on each day (the last axis), from a given weekday on."""
    busy = np.resize(np.roll(WEEKDAY_FACTORS, -weekday), days) * rng.lognormal(0, 0.1, days)
    return np.asarray(rng.poisson(np.asarray(per_day) * busy))
