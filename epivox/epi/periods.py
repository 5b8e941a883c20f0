"""Figures are given by the hour, the day or the week."""

from datetime import date, datetime, timedelta, tzinfo
from typing import Literal, NamedTuple

from epiweeks import Week

Resolution = Literal["hour", "day", "mmwr_week", "iso_week"]


class Period(NamedTuple):
    order: float
    label: str
    start: str
    """This is its first day or, for an hour, its time."""


def period_of(stored: str, resolution: Resolution, zone: tzinfo) -> Period:
    """Return the period of a stored day or hour. The hour that repeats in autumn gives two."""
    if resolution == "hour":
        moment = datetime.fromisoformat(stored).astimezone(zone)
        label = moment.isoformat(timespec="minutes")
        return Period(moment.timestamp(), label, label)
    day = date.fromisoformat(stored)
    if resolution == "day":
        return Period(day.toordinal(), stored, stored)
    week = Week.fromdate(day, "cdc" if resolution == "mmwr_week" else "iso")
    return Period(
        week.startdate().toordinal(), f"{week.year}-W{week.week:02}", str(week.startdate())
    )


def whole(first: date, last: date, resolution: Resolution) -> tuple[date, date]:
    """Widen a range to the weeks that it touches."""
    if resolution in ("hour", "day"):
        return first, last
    start = 6 if resolution == "mmwr_week" else 0
    before, after = (first.weekday() - start) % 7, (start - 1 - last.weekday()) % 7
    return first - timedelta(before), last + timedelta(after)
