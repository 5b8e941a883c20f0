"""A reader gives the store's counts with the exclusions applied."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np

from epivox.epi import Floats
from epivox.epi.accuracy import is_trusted
from epivox.epi.prevalence import Calibration, calibrate
from epivox.messages import ModelDescription
from epivox.store import Store
from epivox.store.cell_key import CellKey
from epivox.store.cells import Cells
from epivox.store.counts import CellQuery, read_cells
from epivox.store.records import Exclusion, Version
from epivox.surveillance.exclusions import all_exclusions, corrections
from epivox.surveillance.models import read_catalogue
from epivox.surveillance.regions import Tree


class Reader:
    """A reader reads the regions, models and exclusions once. Make one for each request or pass."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.exclusions = all_exclusions(store)
        self.catalogue = read_catalogue(store)
        self.models: dict[Version, ModelDescription] = {
            one.version: one.description for one in self.catalogue.models
        }
        self.shadows = {one.version for one in self.catalogue.models if one.shadow}
        self.symptom_models = {key for key, one in self.models.items() if one.is_symptoms_only}
        self._calibrations: dict[tuple[str, ...], tuple[Floats, Calibration | None]] = {}

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.store)

    def choose(self, model: str | None, version: str | None) -> Version:
        """Return the first version in the catalogue that fits."""
        fitting = (v for v in self.models if model in (None, v[0]) and version in (None, v[1]))
        return next(fitting, (model or "", version or ""))

    def calibration(
        self, version: Version, channel: str, task: str
    ) -> tuple[Floats, Calibration | None]:
        """Return the weights of the score bins, and their calibration if it is local."""
        if (key := (*version, channel, task)) not in self._calibrations:
            model = self.models.get(version)
            self._calibrations[key] = (
                calibrate(model, channel, task) if model else (np.ones(0), None)
            )
        return self._calibrations[key]

    def trusts(self, cell: CellKey) -> bool:
        """Return whether a cell's model is known, and may open episodes from the cell's stratum."""
        model = self.models.get(cell.version)
        return model is not None and is_trusted(model, *cell.stratum)

    def sums(self, cells: Cells) -> Floats:
        """Return `Cells.sums`, measures by cells, with each cell weighed as its stratum is."""
        sums = np.zeros((3, len(cells)))
        for (version, stratum), rows in cells.split(lambda label: (label.version, label.stratum)):
            sums[:, rows] = cells[rows].sums(self.calibration(version, *stratum)[0])
        return sums

    def cells(self, query: CellQuery) -> Cells:
        """Answer a query. The corrections for exclusions are rows of their own."""
        parts = [read_cells(self.store, one) for one in self._cheapest(query) if one.regions]
        return Cells.join([*parts, *self._corrections(query)])

    def _cheapest(self, query: CellQuery) -> list[CellQuery]:
        """Split a query, since a region with none below it is quicker to read from its total."""
        if query.nested or "device" in query.dimensions:
            return [query]
        leaves = [code for code in query.regions if not self.tree.children.get(code)]
        parents = [code for code in query.regions if self.tree.children.get(code)]
        return [replace(query, regions=leaves, nested=True), replace(query, regions=parents)]

    def _corrections(self, query: CellQuery) -> list[Cells]:
        asked = set(query.regions)
        found: list[Cells] = []
        for code, exclusions in self._exclusions_by_region.items():
            if shown_in := asked & {*(self.tree.lineage(code) if query.nested else [code])}:
                by_device = replace(query, regions=[code], nested=False, by={*query.by, "device"})
                own = read_cells(self.store, by_device)
                fixes = Cells.join([fix for one in exclusions for fix in corrections(one, own)])
                fixes = fixes[fixes.arrived <= query.as_of.toordinal()]
                fixes = fixes.relabelled(lambda label: label.reduced_to(query.by))
                found += map(fixes.moved_to, shown_in)
        return found

    @cached_property
    def _exclusions_by_region(self) -> dict[str, list[Exclusion]]:
        """List each exclusion under every region that its device may have written to."""
        touching = defaultdict(list)
        for exclusion in self.exclusions:
            for code in self.tree.below(exclusion.region):
                touching[code].append(exclusion)
        return touching
