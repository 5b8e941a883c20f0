"""This module names and versions a trained model of any kind."""

from collections.abc import Sequence
from typing import NamedTuple

from epivox.errors import validate
from epivox.messages import ModelDescription
from epivox.model.folder import digest
from epivox.model.training.validation import Scored, count_by_bin, cut_points


class Naming(NamedTuple):
    name: str
    detects: str
    caveat: str
    notes: str = ""
    experimental: bool = False


def describe(
    naming: Naming,
    content: bytes,
    scored: Sequence[Scored],
    threshold: float,
    edges: Sequence[float] | None = None,
    **fields: object,
) -> ModelDescription:
    """Build a model's description, with its score bins and validation counts.

    `content` is whatever decides the scores. The version is a hash of it and of the bins. By
    default, their `edges` are quantiles of the negatives' scores.
    """
    edges = sorted({threshold, *(edges or cut_points(scored, 0.85)[1])})
    return validate(
        ModelDescription,
        {
            **naming._asdict(),
            "version": digest(content + repr([threshold, edges]).encode())[:8],
            "threshold": threshold,
            "bin_edges": edges,
            "validation": count_by_bin(scored, edges),
            **fields,
        },
    )
