"""This module reads the dates in a table's cells, and never guesses the order of day and month."""

import re
from calendar import month_name
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

from epivox.errors import InputError

_TIME = re.compile(r"[t ,]+\d{1,2}:\d\d.*")


def parse_date(cell: str, day_first: bool | None = None) -> date:
    """Read any spelling that has one meaning. A time of day after it is ignored."""
    readings = _readings(cell)
    if not readings:
        raise InputError(f"{cell} is not a date with a four-digit year, such as 2022-01-31")
    if day_first in readings:
        return readings[day_first]
    if len(dates := sorted(set(readings.values()))) > 1:
        raise InputError(
            f"the date {cell} could be {dates[0]} or {dates[1]}: write it as YYYY-MM-DD"
        )
    return dates[0]


def is_day_first(column: Iterable[str]) -> bool | None:
    """Tell a column's order from dates such as 31/01/2022. Return None if none or both show."""
    orders = {order for one in map(_readings, set(column)) if len(one) == 1 for order in one}
    orders.discard(None)
    return orders.pop() if len(orders) == 1 else None


def _readings(cell: str) -> dict[bool | None, date]:
    """Return the possible dates by whether the day is first, or under None if that is plain."""
    text = _TIME.sub("", cell.casefold())
    numbers: list[str] = re.findall(r"\d+", text)
    words = re.findall(r"[a-z]{3,}", text)
    named = [n for n in range(1, 13) for word in words if month_name[n].lower().startswith(word)]
    if len(numbers) == 1 and len(numbers[0]) == 8:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    years = [int(number) for number in numbers if len(number) == 4]
    rest = named + [int(number) for number in numbers if len(number) < 3]
    readings = {}
    if len(years) == 1 and len(rest) == 2 and len(numbers) + len(named) == 3:
        for day_first in [None] if named or len(numbers[0]) == 4 else [False, True]:
            month, day = rest[::-1] if day_first else rest
            with suppress(ValueError):
                readings[day_first] = date(years[0], month, day)
    return readings
