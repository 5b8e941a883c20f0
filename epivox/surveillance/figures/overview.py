"""The overview lists the regions by urgency. Its order is the latest pass's, its figures live."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta
from typing import Any, get_args

import numpy as np
from pydantic import BaseModel, Field

from epivox.store.counts import CellQuery, unseen_cells
from epivox.store.records import Episode, Level, RegionStatus, Version
from epivox.surveillance.alerts.episodes import episodes
from epivox.surveillance.alerts.monitor import UNSEEN, statuses_of
from epivox.surveillance.figures.estimates import Figures, as_rows
from epivox.surveillance.figures.publishing import MANY_PARTS
from epivox.surveillance.figures.series import Audience
from epivox.surveillance.parameters import Parameters
from epivox.surveillance.reader import Reader
from epivox.surveillance.regions import local_today

WEEKS = 12
_MOST_NEW = 6
_TREND = "screened", "change", "change_low", "change_high"


class OverviewQuery(Parameters, frozen=True):
    model: str | None = Field(None, description="Default: the first of `/v1/models`.")
    model_version: str | None = None
    search: str = Field("", description="Part of a region's code or name.")
    days: int = Field(28, ge=1, le=7 * WEEKS, description="What the counts cover.")
    limit: int = Field(24, ge=1, le=500)


class Card(BaseModel):
    region: str
    name: str
    level: Level
    detectable: float | None = Field(description="The least rise found within 14 days, as a rule.")
    devices: int
    parts: int = Field(description="How many regions lie directly within it.")
    screened: int | None = None
    flagged: int | None = None
    unusable: int | None = None
    last_7_days: Figures = Figures(status="no_data")
    trend: list[tuple[int | None, float | None, float | None, float | None]] = Field(
        [], description="By 7 days, oldest first: screened, and the change with its interval."
    )
    episodes: list[Episode] = Field(description="The open ones.")


class Overview(BaseModel):
    cards: list[Card]
    matching: int
    new: list[Card] = Field(description="Up to 6 regions whose screenings have just begun.")
    levels: dict[Level, list[str]] = Field(description="Every region's code, by level.")


def overview(audience: Audience, query: OverviewQuery) -> Overview:
    reader = audience.reader
    tree, version = reader.tree, reader.choose(query.model, query.model_version)
    statuses = current_statuses(reader, version)
    order = {level: rank for rank, level in enumerate(get_args(Level))}

    def urgency(code: str) -> tuple[int, bool, float]:
        status = statuses.get(code, UNSEEN)
        return order[status.level], bool(tree.children.get(code)), -status.strength

    ranked = sorted(tree.regions, key=urgency)
    matching = [
        code
        for code in ranked
        if query.search.casefold() in f"{code}\n{tree.regions[code].name or ''}".casefold()
        # A viewer's total is built from every part, which is too slow to do for many at once.
        and not (audience.public and len(tree.below(code)) > MANY_PARTS)
    ]
    shown = matching[: query.limit]
    # A pass lists last the regions that it has looked at last.
    new = [code for code, one in statuses.items() if one.new and not audience.public][-_MOST_NEW:]
    cards = _cards(audience, list(dict.fromkeys([*shown, *new])), version, statuses, query.days)
    levels: dict[Level, list[str]] = {level: [] for level in order}
    for code in ranked:
        levels[cards[code].level if code in cards else statuses.get(code, UNSEEN).level].append(
            code
        )
    return Overview(
        cards=sorted(
            (cards[code] for code in shown),
            key=lambda one: (order[one.level], one.parts > 0, -(one.last_7_days.change_low or -9)),
        ),
        matching=len(matching),
        new=[cards[code] for code in reversed(new)],
        levels=levels,
    )


def current_statuses(reader: Reader, version: Version) -> dict[str, RegionStatus]:
    """Return the latest pass's findings, with the regions that have had their first data since."""
    statuses, tree = statuses_of(reader.store, version), reader.tree
    for cell in unseen_cells(reader.store)[0]:
        recent = cell.day >= str(local_today(tree.regions.get(cell.region)) - timedelta(6))
        for code in tree.lineage(cell.region) if recent and cell.version == version else ():
            if code in tree.regions and (old := statuses.get(code, UNSEEN)).level == "no_data":
                new = code == cell.region and not old.devices
                statuses[code] = old._replace(level="learning", devices=old.devices or 1, new=new)
    return statuses


def _cards(
    audience: Audience,
    codes: Sequence[str],
    version: Version,
    statuses: dict[str, RegionStatus],
    days: int,
) -> dict[str, Card]:
    store, tree = audience.reader.store, audience.reader.tree
    by_today = defaultdict(list)
    for code in codes:
        by_today[local_today(tree.regions[code]) - timedelta(audience.public)].append(code)
    figures: dict[str, dict[str, Any]] = {}
    for today, same in by_today.items():
        figures |= _figures(audience, same, version, today, days)

    cards = {}
    for code in codes:
        status, fields = statuses.get(code, UNSEEN), figures.get(code, {})
        has_data = fields and fields["last_7_days"]["status"] != "no_data"
        cards[code] = Card(
            region=code,
            name=tree.regions[code].name or code,
            level="learning" if has_data and status.level == "no_data" else status.level,
            detectable=status.detectable,
            devices=status.devices,
            parts=len(tree.children.get(code, ())),
            episodes=[
                one
                for one in episodes(store, code, public=audience.public)
                if one.state == "open" and (one.model, one.model_version) in (version, (None, None))
            ],
            **fields,
        )
    return cards


def _figures(
    audience: Audience, codes: Sequence[str], version: Version, today: date, days: int
) -> dict[str, dict[str, Any]]:
    """Return a card's counts and trend for each of these regions that has data."""
    query = CellQuery(codes, today - timedelta(6), date.max - timedelta(7), nested=True)
    found = {}
    for one in audience.series(query, lambda other: other == version):
        ago = np.maximum(today.toordinal() - one.cells.day, 0)
        weeks = as_rows(one.figures(WEEKS - 1 - ago // 7, WEEKS))
        for number, totals in enumerate(as_rows(one.totals(ago < days))):
            its_weeks = weeks[number * WEEKS : (number + 1) * WEEKS]
            trend = [[week[name] for name in _TREND] for week in its_weeks]
            fields = {"last_7_days": its_weeks[-1], "trend": trend}
            found[one.series[number].region] = totals | fields
    return found
