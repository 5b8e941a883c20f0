"""No published figure may point to a person, even by subtraction.

A region's screenings are released in batches, none of which is disclosive, and every published
count is a sum of whole batches. So is any difference of two counts, whether they differ by region,
period or the day on which they were read.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

SMALL = range(1, 11)


class Part(NamedTuple):
    """A part is one day's screenings that arrived together. Days count as in `date.toordinal`.

    The counts are negative where a device was excluded, or a screening withdrawn.
    """

    day: int
    arrived: int
    screened: int
    flagged: int


class Batch(NamedTuple):
    parts: list[int]
    pooled: bool
    """It mixes days, and may enter weekly figures only."""


def is_disclosive(screened: int, flagged: int) -> bool:
    """Return whether a small group shows, follows by subtraction, or is flagged throughout."""
    others = abs(screened - flagged)
    return abs(flagged) in SMALL or ((screened, flagged) != (0, 0) and others <= SMALL[-1])


def release(parts: Sequence[Part], today: int) -> list[Batch]:
    """Batch whole weeks of one region and model version. Nothing may have arrived today.

    A batch is what waits for one day. Failing that, it is what waits from Monday to Saturday,
    which lie in one week by MMWR and ISO alike. Later arrivals never change an earlier batch.
    """
    weeks = defaultdict(list)
    for number, part in sorted(enumerate(parts), key=lambda item: item[1].arrived):
        weeks[part.day // 7].append(number)  # ordinals divisible by 7 are Sundays
    return [
        batch
        for week, numbers in weeks.items()
        for batch in _release_week(parts, numbers, saturday=7 * week + 6, today=today)
    ]


def _release_week(
    parts: Sequence[Part], numbers: list[int], saturday: int, today: int
) -> list[Batch]:
    def total(chosen: list[int]) -> tuple[int, int]:
        return sum(parts[i].screened for i in chosen), sum(parts[i].flagged for i in chosen)

    def publishable(chosen: list[int]) -> bool:
        screened, flagged = total(chosen)
        return 0 <= flagged <= screened and not is_disclosive(screened, flagged)

    batches = []
    waiting: defaultdict[int, list[int]] = defaultdict(list)
    shown: defaultdict[int, list[int]] = defaultdict(list)
    arrivals = {day: list(new) for day, new in groupby(numbers, lambda i: parts[i].arrived)}
    for now in sorted({*arrivals, saturday}):
        for number in arrivals.get(now, ()):
            waiting[parts[number].day].append(number)
        for day in {parts[number].day for number in arrivals.get(now, ())}:
            if not is_disclosive(*total(waiting[day])) and publishable(shown[day] + waiting[day]):
                shown[day] += waiting[day]
                batches.append(Batch(waiting.pop(day), pooled=False))
        if saturday <= now < today:
            days = [day for day, ids in waiting.items() if day % 7 and min(total(ids)) >= 0]
            pool = [number for day in days for number in waiting[day]]
            if pool and publishable(pool):
                batches.append(Batch(pool, pooled=True))
                for day in days:
                    del waiting[day]
    return batches
