"""This module splits people into folds, for any number of people in each stratum."""

import random
from collections.abc import Sequence


def deal_folds(
    people: Sequence[str], strata: Sequence[tuple[object, ...]], count: int, seed: int
) -> list[int]:
    """Return each row's fold. People are shuffled and dealt in turn, one stratum after another."""
    stratum = dict(zip(people, strata, strict=True))
    order = sorted(stratum)
    random.Random(seed).shuffle(order)
    order.sort(key=stratum.__getitem__)
    fold = {person: turn % count for turn, person in enumerate(order)}
    return [fold[person] for person in people]
