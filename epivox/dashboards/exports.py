"""Rates are written in layouts that other programs read. Hidden values stay hidden."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import Literal, Self

import numpy as np
from epiweeks import Week
from more_itertools import chunked
from pydantic import model_validator
from pydantic_core import to_json

from epivox.epi import Z
from epivox.store.records import Version
from epivox.surveillance.figures.estimates import Columns, as_list, as_rows
from epivox.surveillance.figures.rates import Rate, RatesQuery

_Table = Iterator[Sequence[object]]
_COUNTS = ("screened", "flagged", "unusable")
_SHARES = ("rate", "change", "prevalence")
_SYNDROME_COUNTS, _SYNDROMES = ("ili_count", "ari_count"), ("ili", "ari")
_HUBVERSE_COLUMNS = {"age": "age_group", "sex": "sex"}
_NOT_MISSING, _CENSORED, _OTHER = 0, 3, 5  # Delphi's codes
_ROWS_A_PIECE = 4000
_RESOLUTIONS = {
    "delphi": ("day", "mmwr_week"),
    "hubverse": ("day", "mmwr_week", "iso_week"),
    "dhis2": ("day", "mmwr_week", "iso_week"),
}


class ExportQuery(RatesQuery, frozen=True):
    format: Literal["json", "csv", "delphi", "hubverse", "dhis2"] = "json"

    @model_validator(mode="after")
    def _fits_the_layout(self) -> Self:
        if (allowed := _RESOLUTIONS.get(self.format)) and self.resolution not in allowed:
            raise ValueError(f"{self.format} takes the resolution {' or '.join(allowed)}")
        return self


class _Row(Rate):
    """A layout that has a line for each measure needs to know this much more of a row."""

    has_syndromes: bool
    group: dict[str, str]
    """This is the age band or the sex, or both, to which the query has narrowed the row."""

    @property
    def shares(self) -> tuple[str, ...]:
        return _SHARES + _SYNDROMES * self.has_syndromes

    @property
    def measures(self) -> tuple[str, ...]:
        return _COUNTS + _SYNDROME_COUNTS * self.has_syndromes + self.shares

    @property
    def group_code(self) -> str:
        """Spell the group as in `age_18_39_sex_female`. For everyone, it is empty."""
        code = "_".join(f"{name}_{value}" for name, value in self.group.items())
        return code.replace("-", "_").replace("+", "_plus")


def export(
    table: Columns, query: ExportQuery, symptom_models: Collection[Version]
) -> Iterator[str]:
    """Yield the text a piece at a time, so that a large answer is never whole in memory."""
    if query.format == "json":
        yield from _json(table)
    elif query.format == "csv":
        yield from _plain(table)
    else:
        rows = (
            _Row(
                **row,
                has_syndromes=(row["model"], row["model_version"]) in symptom_models,
                group={name: row.get(name) or query.filters[name] for name in query.groups},
            )
            for piece in _pieces(table)
            for row in as_rows(piece)
        )
        layout = {"delphi": _delphi, "hubverse": _hubverse, "dhis2": _dhis2}[query.format]
        for lines in chunked(layout(_one_version(rows), query), _ROWS_A_PIECE):
            yield _csv(map(_inert, line) for line in lines)


def _pieces(table: Columns) -> Iterator[Columns]:
    for start in range(0, len(table["status"]), _ROWS_A_PIECE):
        yield {name: column[start : start + _ROWS_A_PIECE] for name, column in table.items()}


def _json(table: Columns) -> Iterator[str]:
    yield '{"rows":['
    for number, piece in enumerate(_pieces(table)):
        yield "," * (number > 0) + to_json(as_rows(piece)).decode()[1:-1]
    yield "]}"


def _csv(table: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_NONNUMERIC).writerows(table)
    return out.getvalue()


def _inert(value: object) -> object:
    """Keep text as text, since a spreadsheet would run what begins like a formula."""
    return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value


def _plain(table: Columns) -> Iterator[str]:
    table = dict(table)
    shares = [one or {} for one in table.pop("classes")]
    for name in dict.fromkeys(name for one in shares for name in one):
        table[f"class_{name}"] = np.array([one.get(name) for one in shares], float)
    yield "\ufeff" + _csv([table])  # without the mark, Excel guesses the encoding
    for piece in _pieces(table):
        columns = [_cells(as_list(name, one), one.dtype == float) for name, one in piece.items()]
        yield "".join(f"{line}\r\n" for line in map(",".join, zip(*columns, strict=True)))


def _cells(values: list[object], numeric: bool) -> list[str]:
    """Write one column's cells. The csv module takes several times as long over numbers."""
    if numeric:
        return to_json(values).decode()[1:-1].replace("null", '""').split(",")
    quoted = {one: '"' + str(_inert(one) or "").replace('"', '""') + '"' for one in set(values)}
    return [quoted[value] for value in values]


def _one_version(rows: Iterable[_Row]) -> Iterator[_Row]:
    """These layouts have no place for a version, so keep the one that screened more."""
    for _, same in groupby(rows, lambda row: (row.period, row.region, row.model)):
        versions = (list(groups) for _, groups in groupby(same, lambda row: row.model_version))
        yield from max(versions, key=lambda groups: sum(row.screened or 0 for row in groups))


def _signal(row: Rate, measure: str) -> str:
    return re.sub(r"\W+", "_", f"{row.model}_{measure}")


def _delphi(rows: Iterable[_Row], query: RatesQuery) -> _Table:
    """Yield COVIDcast's columns. Values are percentages, and a group has signals of its own."""
    yield (
        *("source", "signal", "geo_type", "geo_value", "time_type", "time_value", "issue", "lag"),
        *("value", "stderr", "sample_size", "missing_value", "missing_stderr"),
        "missing_sample_size",
    )
    for row in rows:
        start = date.fromisoformat(row.start)
        issue = max(start, row.revised)
        when: tuple[object, ...] = "day", *(int(f"{d:%Y%m%d}") for d in (start, issue))
        lag = (issue - start).days
        if query.resolution != "day":
            when = "week", *(int(Week.fromdate(d).cdcformat()) for d in (start, issue))
            lag //= 7
        hidden = row.status == "suppressed"
        for measure in row.shares:
            value, low, high = (getattr(row, measure + end) for end in ("", "_low", "_high"))
            figures = [None, None]
            withheld = hidden or (measure in _SYNDROMES and bool(row.screened))
            missing = _CENSORED if withheld else _OTHER
            signal = _signal(row, f"{measure}_{row.group_code}" if row.group else measure)
            if value is not None:
                figures, missing = (
                    [100 * value, 100 * max(high - value, value - low) / Z],
                    _NOT_MISSING,
                )
            yield (
                *("epivox", signal, "region", row.region, *when, lag, *figures),
                *(row.screened, missing, missing, _CENSORED if hidden else _NOT_MISSING),
            )


def _hubverse(rows: Iterable[_Row], query: RatesQuery) -> _Table:
    """Yield target data. A week is dated by its last day."""
    yield "date", "location", *map(_HUBVERSE_COLUMNS.get, query.groups), "target", "observation"
    for row in rows:
        day = date.fromisoformat(row.start).toordinal() + (0 if query.resolution == "day" else 6)
        place = date.fromordinal(day), row.region, *row.group.values()
        for measure in row.measures:
            yield *place, _signal(row, measure), getattr(row, measure)


def _dhis2(rows: Iterable[_Row], query: RatesQuery) -> _Table:
    """Yield a data value set, to import by code. It cannot say that a value is missing."""
    yield "dataelement", "period", "orgunit", "catoptcombo", "attroptcombo", "value"
    week = "SunW" if query.resolution == "mmwr_week" else "W"
    for row in rows:
        period = re.sub("-W0?", week, row.period).replace("-", "")
        category = f"EPIVOX_{row.group_code}".upper() if row.group else None
        for measure in row.measures:
            if (value := getattr(row, measure)) is not None:
                element = f"EPIVOX_{_signal(row, measure)}".upper()
                yield element, period, row.region, category, None, value
