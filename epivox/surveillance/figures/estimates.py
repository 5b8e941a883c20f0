"""An estimator turns one model version's cells into figures, for many series and periods at once.

A series is a region, or one group of people within it. A slot is one period of one series.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from epivox.epi import Floats, Ints, Z, add_up
from epivox.epi.baseline import Baseline, excess
from epivox.epi.detection import follow
from epivox.epi.prevalence import MIN_SCREENED, Calibration, prevalence, rogan_gladen
from epivox.epi.rates import shares
from epivox.epi.suppression import SMALL
from epivox.epi.syndromes import syndrome_counts
from epivox.store.cell_key import (
    DIMENSIONS,
    FIRST_BIN,
    FIRST_CLASS,
    FLAGGED,
    REPEATS,
    STRATUM,
    UNCERTAIN,
    UNUSABLE,
    USABLE,
    CellKey,
)
from epivox.store.cells import Cells, number_distinct
from epivox.store.records import Version
from epivox.surveillance.reader import Reader


class Figures(BaseModel):
    """Figures are among people screened. Shares run from 0 to 1, and intervals are at 95 %."""

    status: str = Field(
        description="`ok`, or why values are null, joined by `+`: suppressed, no_data, none_usable,"
        " learning_baseline, not_validated, too_few, does_not_fit, partial."
    )
    screened: int | None = Field(None, description="Usable screenings, without repeat callers.")
    flagged: int | None = None
    unusable: int | None = None
    uncertain: int | None = None
    repeats: int | None = None
    rate: float | None = Field(None, description="The flagged share. It is not a prevalence.")
    rate_low: float | None = None
    rate_high: float | None = None
    change: float | None = Field(None, description="In prevalence, from the region's baseline.")
    change_low: float | None = None
    change_high: float | None = None
    prevalence: float | None = Field(None, description="Of what the model detects.")
    prevalence_low: float | None = None
    prevalence_high: float | None = None
    prevalence_screened: int | None = Field(None, description="Those on channels validated here.")
    rogan_gladen: float | None = Field(None, description="A cross-check on `prevalence`.")
    rogan_gladen_low: float | None = None
    rogan_gladen_high: float | None = None
    classes: dict[str, float] | None = Field(None, description="Of a model that has classes.")
    ili_count: int | None = Field(None, description="Of a symptoms model, as are those below.")
    ili: float | None = Field(None, description="The share with influenza-like illness.")
    ili_low: float | None = None
    ili_high: float | None = None
    ari_count: int | None = None
    ari: float | None = Field(None, description="The share with acute respiratory illness.")
    ari_low: float | None = None
    ari_high: float | None = None


Columns = dict[str, NDArray[Any]]
"""Each field of `Figures` has an array by slot. A number that is missing is NaN."""
_COUNTS = {
    *("screened", "flagged", "unusable", "uncertain", "repeats"),
    *("prevalence_screened", "ili_count", "ari_count"),
}
_SERIES_FIELDS = DIMENSIONS - STRATUM - {"hour"} | {"region"}


def series_of(label: CellKey) -> CellKey:
    return label.reduced_to(_SERIES_FIELDS)


def as_list(name: str, column: NDArray[Any]) -> list[Any]:
    """Return a column as Python's own values, with None for what is missing."""
    if column.dtype != float:
        return list(column.tolist())
    missing = np.isnan(column)
    values = (np.where(missing, 0, column).astype(int) if name in _COUNTS else column).astype(
        object
    )
    values[missing] = None
    return list(values.tolist())


def as_rows(columns: Columns) -> list[dict[str, Any]]:
    lists = [as_list(name, column) for name, column in columns.items()]
    return [dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True)]


def no_figures(slots: int) -> Columns:
    """Return columns in which every slot has the status `no_data`."""
    columns: Columns = {name: np.full(slots, np.nan) for name in Figures.model_fields}
    return columns | {"status": np.full(slots, "no_data", object), "classes": np.full(slots, None)}


class Estimator:
    """An estimator learns each series' baselines from its history, as the detector does."""

    def __init__(
        self, reader: Reader, version: Version, history: Cells, false_per_year: float
    ) -> None:
        self._reader, self._version, self._model = reader, version, reader.models.get(version)
        self._first = int(history.day.min())
        days = int(history.day.max()) - self._first + 1
        # A label is one stratum of one series, and has a baseline of its own.
        labels, label = history.number_by(lambda one: one)
        slots = label * days + history.day - self._first
        sums = add_up(self._reader.sums(history), slots, len(labels) * days).reshape(
            3, len(labels), days
        )
        _, series = number_distinct(map(series_of, labels))
        self._usual = follow(sums, series, false_per_year).usual  # each field is labels by days
        self._rows = {one: number for number, one in enumerate(labels)}

    def figures(self, cells: Cells, slot: Ints, slots: int, *, public: bool) -> Columns:
        """Pool the cells that `slot` puts together. No slot may span more than a week."""
        counts = add_up(cells.counts[:, :FIRST_BIN].T, slot, slots)  # numbers by slots
        screened, sums = counts[USABLE].sum(axis=0), self._reader.sums(cells)
        has_data, usable = (counts != 0).any(axis=0), screened != 0
        classes_shown = ~np.isnan(counts[FIRST_CLASS])
        columns = no_figures(slots)
        for name, column in {
            "screened": screened,
            "flagged": counts[FLAGGED],
            "unusable": counts[UNUSABLE],
            "uncertain": np.where(classes_shown, counts[UNCERTAIN], np.nan),
            "repeats": counts[REPEATS],
        }.items():
            columns[name] = np.where(has_data, column, np.nan)

        n, change = self._change(cells, sums, slot, slots)
        learning = n <= (SMALL[-1] if public else 0)
        validated, level, check = self._levels(cells, sums, slot, slots)
        # A figure for some channels only would let a viewer subtract it from the whole.
        not_validated = (validated <= 0) | (public & (validated < screened))
        too_few = ~not_validated & (validated < MIN_SCREENED)
        has_level = usable & ~not_validated & ~too_few
        for name, interval, shown in (
            ("rate", shares(counts[FLAGGED], screened), usable),
            ("change", change, usable & ~learning),
            ("prevalence", level, has_level),
            ("rogan_gladen", check, has_level),
        ):
            names: tuple[str, ...] = name, f"{name}_low", f"{name}_high"
            columns |= dict(zip(names, np.where(shown, interval, np.nan), strict=True))
        columns["prevalence_screened"] = np.where(has_level, validated, np.nan)

        reason = np.select([not_validated, too_few, np.isnan(level[0])], [1, 2, 3])
        columns["status"][has_data] = "none_usable"
        columns["status"][usable] = _STATUSES[learning.astype(int), reason][usable]
        if self._model and (classes := self._model.classes):
            numbers = [*range(FIRST_CLASS, FIRST_CLASS + len(classes)), UNCERTAIN]
            for one in np.flatnonzero(usable & classes_shown):
                parts = (counts[numbers, one] / screened[one]).tolist()
                columns["classes"][one] = dict(zip([*classes, "uncertain"], parts, strict=True))
        if self._model and self._model.is_symptoms_only:
            for name, cases in syndrome_counts(counts[FIRST_CLASS:]).items():
                names = f"{name}_count", name, f"{name}_low", f"{name}_high"
                values = np.where(usable, [cases, *shares(cases, screened)], np.nan)
                columns |= dict(zip(names, values, strict=True))
        return columns

    def _change(self, cells: Cells, sums: Floats, slot: Ints, slots: int) -> tuple[Floats, Floats]:
        """Return by slot how many scores have a baseline, and their change with its interval."""
        labels, label = cells.number_by(lambda one: one._replace(hour=""))
        rows = np.array([self._rows[one] for one in labels], int)[label]
        usual = Baseline(*(field[rows, cells.day - self._first] for field in self._usual))
        against = add_up(
            np.array(excess(sums[0], sums[1], usual)), slot * 7 + cells.day % 7, slots * 7
        )
        # Each of these is slots by weekdays. Days wobble independently, but they share the error
        # of their baseline.
        n, total, variance, wobble, error = against.reshape(5, slots, 7)
        spread = variance.sum(axis=1) + (wobble**2).sum(axis=1) + error.sum(axis=1) ** 2
        reach, size = Z * np.sqrt(np.maximum(spread, 0)), n.sum(axis=1)
        return size, (total.sum(axis=1) + np.outer([0, -1, 1], reach)) / np.maximum(size, 1)

    def _levels(
        self, cells: Cells, sums: Floats, slot: Ints, slots: int
    ) -> tuple[Floats, Floats, Floats]:
        """Return by slot how many scores are from validated strata, and both prevalences."""
        groups: list[tuple[Calibration, Floats]] = []  # each array is measures by slots
        for stratum, rows in cells.split(lambda label: label.stratum):
            _, calibration = self._reader.calibration(self._version, *stratum)
            if calibration and self._model:
                cut = FIRST_BIN + (self._model.score_bin(self._model.threshold) or 0)
                values = np.array([*sums[:2, rows], cells.counts[rows, cut:].sum(axis=1)])
                totals = add_up(values, slot[rows], slots)
                groups.append((calibration, totals * (totals[0] > 0)))
        if not groups:
            return np.zeros(slots), np.full((3, slots), np.nan), np.full((3, slots), np.nan)
        return (
            np.sum([n for _, (n, _, _) in groups], axis=0),
            prevalence([(one, n, weight) for one, (n, weight, _) in groups]),
            rogan_gladen([(one, n, above) for one, (n, _, above) in groups]),
        )


_STATUSES = np.array(
    [
        [
            "+".join(filter(None, (baseline, level))) or "ok"
            for level in ("", "not_validated", "too_few", "does_not_fit")
        ]
        for baseline in ("", "learning_baseline")
    ],
    object,
)
"""The axes are whether the baseline is being learned, by why there is no prevalence."""
