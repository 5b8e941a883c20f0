"""Rates are the figures of each region, period and model version."""

from datetime import UTC, date
from typing import Annotated, Literal, Self

import numpy as np
from more_itertools import chunked
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from epivox.epi.periods import Resolution, period_of, whole
from epivox.errors import InputError
from epivox.messages import Channel
from epivox.store.cell_key import STRATUM, AgeBand, Sex
from epivox.store.cells import number_distinct
from epivox.store.counts import CellQuery
from epivox.store.records import Version
from epivox.surveillance.figures.estimates import Columns, Figures
from epivox.surveillance.figures.series import Audience, SeriesSet
from epivox.surveillance.parameters import Day, Parameters

MAX_ROWS = 200_000
_EARLIEST, _LATEST = date(2000, 1, 1), date(3000, 1, 1)
_REGIONS_A_BATCH = 100


class RatesQuery(Parameters, frozen=True):
    region: str | None = Field(
        None, description="With all below it. Without one: each region's own screenings."
    )
    model: str | None = None
    model_version: str | None = Field(None, description="A version in shadow must be named.")
    channel: Channel | None = Field(None, description="For analysts.")
    # A query string gives the + of 65+ as a space, unless it is escaped.
    age: Annotated[
        AgeBand | None, BeforeValidator(lambda band: "65+" if band == "65 " else band)
    ] = Field(None, description="For analysts.")
    sex: Sex | None = Field(None, description="For analysts.")
    by: Literal["age", "sex"] | None = Field(None, description="A row for each. For analysts.")
    first: Day | None = Field(None, alias="from")
    last: Day | None = Field(None, alias="to")
    as_of: Day | None = Field(None, description="Only what had arrived by the end of this day.")
    resolution: Annotated[
        Resolution, BeforeValidator(lambda name: "mmwr_week" if name == "week" else name)
    ] = "day"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.first and self.last and self.first > self.last:
            raise ValueError("from is later than to")
        return self

    @property
    def filters(self) -> dict[str, str]:
        return self.model_dump(include={"channel", "age", "sex"}, exclude_none=True)

    @property
    def groups(self) -> list[str]:
        """Return which of age and sex the rows are split or filtered by."""
        return [name for name in ("age", "sex") if name == self.by or name in self.filters]

    @property
    def is_for_analysts(self) -> bool:
        """Viewers get no slices of a region's day, since slices can be subtracted."""
        return bool(self.filters or self.by or self.resolution == "hour")

    @property
    def span(self) -> tuple[date, date]:
        first, last = (
            min(max(day, _EARLIEST), _LATEST)
            for day in (self.first or _EARLIEST, self.last or _LATEST)
        )
        return whole(first, last, self.resolution)


class _Place(BaseModel):
    region: str
    period: str = Field(description="As 2026-03-02, 2026-W09 or 2026-03-02T14:00+01:00.")
    start: str = Field(description="The period's first day, or its hour.")
    model: str
    model_version: str
    detects: str | None
    revised: date = Field(description="When the latest of its data arrived.")


class Rate(Figures, _Place):
    """A row is one region, period and model version. A period without data has no row."""

    age: AgeBand | None = Field(None, description="Only with `by=age`.")
    sex: Sex | None = Field(None, description="Only with `by=sex`.")


def rate_table(audience: Audience, query: RatesQuery) -> Columns:
    """Return the fields of `Rate` as columns, in order of time and then of region and model."""
    reader = audience.reader

    def wanted(version: Version) -> bool:
        named = query.model in (None, version[0]) and query.model_version in (None, version[1])
        return named and bool(query.model_version or version not in reader.shadows)

    by = {*STRATUM, *filter(None, [query.by, "hour" if query.resolution == "hour" else None])}
    parts: list[Columns] = []
    for codes in chunked([query.region] if query.region else reader.tree.regions, _REGIONS_A_BATCH):
        cells = CellQuery(
            codes,
            *query.span,
            nested=bool(query.region),
            by=by,
            where=query.filters,
            as_of=query.as_of or date.max,
        )
        parts += (_rows(audience, query, series) for series in audience.series(cells, wanted))
        if sum(len(part["status"]) for part in parts) > MAX_ROWS:
            raise InputError(f"that is over {MAX_ROWS:,} rows: name a region, fewer days or weeks")

    group = [query.by] if query.by else []
    names = [*_Place.model_fields, *group, *Figures.model_fields]
    if not parts:
        return {name: np.zeros(0, object) for name in names}
    table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    keys = (table[name].astype(str) for name in (*group, "model_version", "model", "region"))
    order = np.lexsort([*keys, table["order"]])
    return {name: table[name][order] for name in names}


def _rows(audience: Audience, query: RatesQuery, found: SeriesSet) -> Columns:
    cells, (first, last) = found.cells, query.span
    inside = np.flatnonzero((first.toordinal() <= cells.day) & (cells.day <= last.toordinal()))
    if query.resolution == "hour":
        hours, stored = cells[inside].number_by(lambda label: (label.hour, label.region))
        zones = {code: audience.reader.store.regions.get(code) for _, code in set(hours)}
        each = (
            period_of(h, "hour", r.timezone if (r := zones[code]) else UTC) for h, code in hours
        )
    else:
        days, stored = np.unique(cells.day[inside], return_inverse=True)
        each = (period_of(str(date.fromordinal(day)), query.resolution, UTC) for day in days)
    periods, numbers = number_distinct(each)
    period = np.full(len(cells), -1)
    period[inside] = numbers[stored]

    figures = found.figures(period, len(periods), weeks=query.resolution.endswith("week"))
    revised = np.zeros((len(found.series), len(periods)), int)
    np.maximum.at(revised, (found.member[inside], period[inside]), cells.arrived[inside])
    slots = np.flatnonzero(figures["status"] != "no_data")
    member, period = np.unravel_index(slots, revised.shape) if len(slots) else (slots, slots)
    days, day = np.unique(revised[member, period], return_inverse=True)
    model = audience.reader.models.get(found.version)
    return {
        "order": np.array([one.order for one in periods])[period],
        "period": np.array([one.label for one in periods], object)[period],
        "start": np.array([one.start for one in periods], object)[period],
        "model": np.full(len(slots), found.version[0], object),
        "model_version": np.full(len(slots), found.version[1], object),
        "detects": np.full(len(slots), model.detects if model else None, object),
        "revised": np.array([str(date.fromordinal(one)) for one in days], object)[day],
        **{
            name: np.array([getattr(one, name) for one in found.series], object)[member]
            for name in filter(None, ("region", query.by))
        },
        **{name: column[slots] for name, column in figures.items()},
    }
