"""A model's accuracy is known from its own validation, and from the local laboratory."""

import hashlib
from collections.abc import Iterator
from datetime import date
from typing import Literal

import numpy as np
from pydantic import BaseModel

from epivox.epi import Floats
from epivox.epi.accuracy import MIN_PER_CLASS, Tested, is_trusted
from epivox.epi.rates import Interval, share
from epivox.errors import InputError, validate
from epivox.messages import ModelDescription, Validation
from epivox.store.cell_key import FIRST_BIN
from epivox.store.cells import Cells
from epivox.store.counts import CellQuery, read_tested_cells
from epivox.surveillance.reader import Reader


class Accuracy(BaseModel):
    """Each share is its value and its 95 % interval.

    If only flagged people were tested, only the positive predictive value is known.
    """

    model: str
    model_version: str
    source: Literal["validation", "laboratory"]
    channel: str
    task: str
    positives: int
    negatives: int
    sensitivity: Interval | None
    specificity: Interval | None
    positive_predictive_value: Interval | None = None
    negative_predictive_value: Interval | None = None
    can_recalibrate: bool = False
    gives_prevalence: bool = False
    trusted: bool = False
    """By this validation, the model advises people and opens episodes on this channel and task."""


def by_validation(model: ModelDescription) -> list[Accuracy]:
    cut = model.score_bin(model.threshold) or 0
    return [
        Accuracy(
            model=model.name,
            model_version=model.version,
            source="validation",
            channel=table.channel,
            task=table.task,
            positives=sum(table.positives),
            negatives=sum(table.negatives),
            sensitivity=share(sum(table.positives[cut:]), sum(table.positives)),
            specificity=share(sum(table.negatives[:cut]), sum(table.negatives)),
            gives_prevalence=table.local,
            trusted=is_trusted(model, table.channel, table.task),
        )
        for table in model.validation
    ]


def by_laboratory(reader: Reader, model: ModelDescription) -> list[Accuracy]:
    return [
        Accuracy(
            model=model.name,
            model_version=model.version,
            source="laboratory",
            channel=channel,
            task=task,
            positives=int(tested.positives.sum()),
            negatives=int(tested.negatives.sum()),
            sensitivity=tested.sensitivity(),
            specificity=tested.specificity(),
            positive_predictive_value=tested.positive_predictive_value(),
            negative_predictive_value=tested.negative_predictive_value(),
            can_recalibrate=tested.table() is not None,
        )
        for channel, task, tested in _tested_groups(reader, model)
    ]


def recalibrated(reader: Reader, model: ModelDescription) -> ModelDescription:
    """Return a new version whose validation is the laboratory's, where that has enough results."""
    tables: dict[tuple[str, str], Validation] = {(t.channel, t.task): t for t in model.validation}
    for channel, task, tested in _tested_groups(reader, model):
        if counts := tested.table():
            fields = {"channel": channel, "task": task, "unusable": 0, "auc": None, "local": True}
            fields |= {"negatives": counts[0], "positives": counts[1]}
            tables[channel, task] = validate(Validation, fields)
    if list(tables.values()) == model.validation:
        raise InputError(
            f"no channel has enough results for {model.name} {model.version}: it takes"
            f" {MIN_PER_CLASS} positives and as many negatives, from flagged and unflagged people"
        )
    local = model.model_copy(update={"validation": list(tables.values())})
    digest = hashlib.sha256(local.model_dump_json().encode()).hexdigest()[:6]
    return local.model_copy(update={"version": f"{model.version.split('+')[0][:50]}+lab{digest}"})


def _tested_groups(reader: Reader, model: ModelDescription) -> Iterator[tuple[str, str, Tested]]:
    """Yield each channel and task, with its tested people and all of their regions and days."""
    version, bins = (model.name, model.version), len(model.bin_edges) + 1
    classes = [read_tested_cells(reader.store, model.name, t) for t in ("negative", "positive")]
    both = Cells.join(classes).of_version(version)
    if not len(both):
        return
    regions, _ = both.number_by(lambda label: label.region)
    first, last = date.fromordinal(both.day.min()), date.fromordinal(both.day.max())
    screened = reader.cells(CellQuery(regions, first, last))

    def by_bin(cells: Cells, stratum: tuple[str, str]) -> Floats:
        rows = cells.rows_of(lambda label: (label.version, label.stratum) == (version, stratum))
        return np.asarray(cells.counts[rows, FIRST_BIN : FIRST_BIN + bins].sum(axis=0))

    for stratum in sorted(both.number_by(lambda label: label.stratum)[0]):
        negatives, positives, everyone = (by_bin(one, stratum) for one in (*classes, screened))
        flagged = model.score_bin(model.threshold) or 0
        yield *stratum, Tested(negatives, positives, everyone, flagged)
