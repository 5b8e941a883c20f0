"""This module sorts ages and lengths into the bands that reports show."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise

AGES, SECONDS = (18, 30, 45, 60), (2, 5, 15, 30)

Group = tuple[int, str | None]
"""A group has a place in its table, and a name unless it is that of the unknown."""


def band(value: float | None, edges: Sequence[int], unit: str) -> Group:
    if value is None:
        return len(edges) + 1, None
    between = (f"{low} to under {high} {unit}" for low, high in pairwise(edges))
    names = [f"under {edges[0]} {unit}", *between, f"{edges[-1]} {unit} or more"]
    return (position := bisect_right(edges, value)), names[position]
