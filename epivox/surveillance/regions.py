"""Regions form a tree, in which a region's totals include all that lies below it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from epivox.store import Store
from epivox.store.packing import sum_nested_again
from epivox.store.records import Region


def region_named(store: Store, code: str) -> Region:
    """Return the region with this code in any letter case, and create it if there is none.

    A producer that writes to the queue itself may name a new one. Its days are in UTC.
    """
    if region := store.regions.get(code):
        return region
    if (spelling := store.region_spellings.get(folded := code.casefold())) is None:
        known = next((one for one in store.regions.all() if one.casefold() == folded), code)
        store.region_spellings.add(folded, known)  # of two workers, the first decides
        spelling = store.region_spellings.get(folded) or known
    if region := store.regions.get(spelling):
        return region
    store.regions.add(spelling, Region(code=spelling, timezone=ZoneInfo("UTC")))
    return region_named(store, spelling)


def lineage(store: Store, code: str) -> list[str]:
    """Return a region, its parent, and so on up."""
    return _lineage(store.regions.get, code)


def is_within(store: Store, code: str, ancestor: str) -> bool:
    """Return whether a region is `ancestor` itself, or lies below it."""
    return ancestor in lineage(store, code)


def today_in(store: Store, code: str) -> date:
    """Return a region's day by the store's time. Whatever is written is dated by this."""
    return local_today(store.regions.get(code), store.clock.now())


def local_today(region: Region | None, now: datetime | None = None) -> date:
    return (now or datetime.now(UTC)).astimezone(region.timezone if region else UTC).date()


class Tree:
    """A tree holds every region, as read at one moment."""

    def __init__(self, store: Store) -> None:
        self.regions = dict(sorted(store.regions.all().items()))
        self.children: defaultdict[str | None, list[str]] = defaultdict(list)
        for code, region in self.regions.items():
            self.children[region.parent].append(code)

    def below(self, code: str) -> list[str]:
        """Return the region and all within it, each after its parent."""
        codes = [code]
        for one in codes:
            codes += self.children.get(one, ())
        return codes

    def lineage(self, code: str) -> list[str]:
        return _lineage(self.regions.get, code)

    def tiers(self) -> list[list[str]]:
        """Return the regions by their depth in the tree, the deepest first."""
        tiers = [self.children[None]]
        while lower := [child for code in tiers[0] for child in self.children.get(code, ())]:
            tiers.insert(0, lower)
        return tiers


def mend_totals(store: Store, codes: Iterable[str]) -> None:
    """Make these regions' totals the sum of their parts again, after the tree has changed."""
    tree, wanted = Tree(store), set(codes)
    for code in (code for tier in tree.tiers() for code in tier if code in wanted):
        sum_nested_again(store, code, tree.children[code])


def _lineage(find: Callable[[str], Region | None], code: str) -> list[str]:
    codes = [code]
    while (region := find(codes[-1])) and region.parent not in (None, *codes):
        codes.append(str(region.parent))
    return codes
