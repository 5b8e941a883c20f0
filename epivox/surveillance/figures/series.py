"""An audience decides which cells count: all for an analyst, and whole batches for a viewer."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from epivox.epi import Flags, Ints, add_up
from epivox.epi.baseline import REACH_DAYS
from epivox.epi.detection import FALSE_WATCHES_PER_YEAR
from epivox.store.base import ONLY
from epivox.store.cell_key import FLAGGED, UNUSABLE, USABLE, CellKey
from epivox.store.cells import Cells
from epivox.store.counts import CellQuery
from epivox.store.records import Version
from epivox.surveillance.figures.estimates import Columns, Estimator, no_figures, series_of
from epivox.surveillance.figures.publishing import HIDDEN, IN_WEEKS, SHOWN, Publisher
from epivox.surveillance.reader import Reader


@dataclass(frozen=True)
class SeriesSet:
    """These are the series of one model version. Each is a region, or a group of its people."""

    version: Version
    series: list[CellKey]
    cells: Cells
    member: Ints
    """Each cell belongs to the series with this index."""
    access: Ints
    estimator: Estimator | None
    public: bool

    def figures(self, period: Ints, periods: int, *, weeks: bool = False) -> Columns:
        """Return figures whose slots are series by periods, flattened.

        `period` numbers each cell's period. A negative number leaves the cell out.
        """
        slot, slots = self.member * periods + period, len(self.series) * periods
        shown = (period >= 0) & (self.access >= (IN_WEEKS if weeks else SHOWN))
        columns = no_figures(slots)
        if self.estimator:
            columns = self.estimator.figures(
                self.cells[shown], slot[shown], slots, public=self.public
            )
        withheld = np.unique(slot[(period >= 0) & ~shown])
        status = columns["status"][withheld]
        columns["status"][withheld] = np.where(status == "ok", "partial", status + "+partial")
        hidden = withheld[np.nan_to_num(columns["screened"][withheld]) == 0]
        for name, nothing in no_figures(1).items():
            columns[name][hidden] = "suppressed" if name == "status" else nothing
        return columns

    def totals(self, rows: Flags) -> Columns:
        """Return each series' counts in some rows, with NaN where nothing may be shown."""
        shown = rows & (self.access == SHOWN)
        counts, member, size = self.cells.counts[shown], self.member[shown], len(self.series)
        sums = add_up(counts.T, member, size)  # numbers by series
        sums[:, np.bincount(member, counts.any(axis=1), size) == 0] = np.nan
        screened = sums[USABLE].sum(axis=0)
        return {"screened": screened, "flagged": sums[FLAGGED], "unusable": sums[UNUSABLE]}


class Audience:
    def __init__(self, reader: Reader, publisher: Publisher | None = None) -> None:
        """Viewers get their cells through a publisher. Analysts have none, and see everything."""
        self.reader, self.public, self._publisher = reader, publisher is not None, publisher
        latest = reader.store.latest_pass.get(ONLY)
        self._budget = latest.false_watches_per_year if latest else FALSE_WATCHES_PER_YEAR

    def series(self, query: CellQuery, wanted: Callable[[Version], bool]) -> Iterator[SeriesSet]:
        """Yield each wanted version's series. By the day, they include their baselines' past."""
        # Hours are read first, so that the days hold all that they hold.
        hours = self.reader.cells(query) if "hour" in query.by else None
        daily = replace(query, first=query.first - timedelta(REACH_DAYS), by={*query.by} - {"hour"})
        if self._publisher:
            days, access = self._publisher.published(self.reader, daily)
        else:
            days = self.reader.cells(daily)
            access = np.full(len(days), SHOWN)
        for version, rows in days.split(lambda label: label.version):
            if not wanted(version):
                continue
            history = days[rows & (access > HIDDEN)]
            estimator = Estimator(self.reader, version, history, self._budget) if history else None
            cells, its_access = days[rows], access[rows]
            if hours is not None:
                cells = hours.of_version(version)
                its_access = np.full(len(cells), SHOWN)
            series, member = cells.number_by(series_of)
            yield SeriesSet(version, series, cells, member, its_access, estimator, self.public)
