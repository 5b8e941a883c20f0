"""One-sided CUSUMs on the daily mean weight raise watches, alerts and faults.

Each CUSUM is scaled so that it signals at 1. It rises no further, and the signal ends when it is
back at 0. A day's verdict depends on that day and earlier ones only.

The functions take many regions at once, which is far quicker than one at a time. Regions are
numbered from 0. `baseline.py` names the axes of `sums`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from epivox.epi import Flags, Floats, Ints, add_rows
from epivox.epi.baseline import (
    GAP_DAYS,
    Baseline,
    Excess,
    baseline,
    excess,
    shared_baseline,
    window_matrix,
    window_starts,
)
from epivox.epi.floods import limit_floods

FALSE_WATCHES_PER_YEAR = 1.0
RISE = 0.035
"""The regional CUSUM is tuned to this rise in prevalence."""
DEVICE_SHIFT = 0.2
_FALSE_FAULTS_PER_YEAR = 0.002
"""It is set low, since the few weights of one device are far from normal, and raise more."""
_FALSE_FAULTS_IF_SKEWED = 1e-7
"""The weights of symptoms are further still from normal. This was set on simulated visitors."""
STALE_DAYS = 14
"""A signal ends after this many days without data."""
_CAUTION = 0.2
"""The baseline is raised by this many standard errors, since its mean is only an estimate."""


class DeviceSums(NamedTuple):
    """Each series is one device's screenings in one stratum, as counted in one region.

    A stratum is a channel and a task. Its screenings share a baseline.
    """

    region: Ints
    stratum: Ints
    device: Ints
    sums: Floats

    @classmethod
    def of_one_region(cls, strata: Sequence[Floats]) -> Self:
        """Each stratum has the sums of the same devices."""
        stratum, device = np.indices((len(strata), strata[0].shape[1])).reshape(2, -1)
        return cls(np.zeros_like(device), stratum, device, np.concatenate(strata, axis=1))


class Run(NamedTuple):
    """A run is one signal. Its days are positions in the series."""

    onset: int
    """The evidence began to mount on this day."""
    found: int
    ended: int | None


class _Stage(NamedTuple):
    """From day `first` on, a region's baselines come from these quiet days and window starts."""

    first: int
    quiet: Flags
    starts: Ints


@dataclass(frozen=True)
class Courses:
    """This is what the CUSUM of each region as a whole saw."""

    watches: list[list[Run]]
    strength: Floats
    """This is each CUSUM on the last day, from 0 to 1."""
    detectable: Floats
    """This rise would be found within 14 days about half of the time. It is NaN while learning."""
    usual: Baseline
    """These are the baselines of the strata that were followed, as they stood on each day."""
    stages: list[list[_Stage]]

    def windows(self, region: int, days: Ints) -> Flags:
        """Return a region's `window_matrix` for some days, as it stood on each of them."""
        first, quiet, starts = map(np.array, zip(*self.stages[region], strict=True))
        stage = first.searchsorted(days, "right") - 1
        return window_matrix(quiet[stage], starts[stage, days], days)


class Signals(NamedTuple):
    """These are the signals of one region under one model version."""

    watches: list[Run]
    alerts: list[Run]
    faults: dict[int, list[Run]]
    strength: float
    detectable: float | None


def follow(sums: Floats, region: Ints, false_per_year: float, start: int = 0) -> Courses:
    """Follow each region from day `start`. The series of `sums` are the regions' strata.

    The days of a watch leave the baseline as soon as it is found. So a region is followed in
    stages: each time that a watch begins or ends, the days after that are judged again.
    """
    regions, days = region.max() + 1, sums.shape[-1]
    first, quiet = np.zeros(regions, int), np.ones((regions, days), bool)
    # The first axis of these two holds the fields of `Baseline` and of `Excess`.
    usual, latest = np.zeros((5, *sums.shape[1:])), np.zeros((5, regions, days))
    watches: list[list[Run]] = [[] for _ in range(regions)]
    stages: list[list[_Stage]] = [[] for _ in range(regions)]
    strength = np.zeros(regions)
    while len(rows := np.flatnonzero(first[region] <= days)):
        active, groups = np.unique(region[rows], return_inverse=True)
        n, total, _ = sums[:, rows]
        starts = window_starts(quiet[active])
        revised = baseline(sums[:, rows], quiet[region[rows]], starts[groups])
        later = np.arange(days) >= first[region[rows], None]
        usual[:, rows] = np.where(later, revised, usual[:, rows])
        latest[:, active] = add_rows(np.array(excess(n, total, revised)), groups)
        against = add_rows(np.array(excess(n, total, Baseline(*usual[:, rows]))), groups)
        steps = _steps(Excess(*against), RISE, false_per_year)
        for row, number in enumerate(active.tolist()):
            stages[number].append(_Stage(since := first[number], quiet[number].copy(), starts[row]))
            watches[number], strength[number] = _runs(steps[row], start)
            first[number] = days + 1  # it is done, unless it takes another turn
            if turn := _next_turn(watches[number], since):
                day, run = turn
                first[number], quiet[number, run.onset :] = day + 1, False
                quiet[number, day + 1 :] = day == run.ended
    detectable = _detectable(Excess(*latest[..., -2 * GAP_DAYS :]), false_per_year)
    return Courses(watches, strength, detectable, Baseline(*usual), stages)


def detect(
    series: DeviceSums,
    false_per_year: float,
    *,
    start: int = 0,
    faults: bool = True,
    skewed: bool = False,
) -> list[Signals]:
    """Return each region's signals under one model version. The series come in order of region.

    The weights are `skewed` if a few people have most of them, as with symptoms.
    """
    strata, stratum = _pairs(series.region, series.stratum)
    (home, device), member = _pairs(series.region, series.device)
    limited, odd_floods = limit_floods(series.sums, stratum, member, home)
    pooled = add_rows(limited, stratum)
    courses = follow(pooled, strata[0], false_per_year, start)
    found = [
        Signals(watches, [], {}, float(strength), None if np.isnan(rise) else float(rise))
        for watches, strength, rise in zip(
            courses.watches, courses.strength, courses.detectable, strict=True
        )
    ]
    # Faults need single devices on every day, and alerts need them only during a watch.
    needed = np.full(pooled.shape[-1], faults)
    for watch in (watch for one in found for watch in one.watches):
        needed[watch.onset : watch.ended] = True
    if not len(days := np.flatnonzero(needed)):
        return found
    rows = pairwise(series.region.searchsorted(np.arange(len(found) + 1)))
    groups = [(slice(*span), courses.windows(number, days)) for number, span in enumerate(rows)]

    def against_baseline(sums: Floats) -> Floats:
        return np.array(excess(sums[0][:, days], sums[1][:, days], shared_baseline(sums, groups)))

    # The axes of `whole` are fields by strata by days. In `rest` and `own`, a row is a device.
    whole = np.array(excess(pooled[0], pooled[1], courses.usual))[..., days]
    difference = against_baseline(pooled[:, stratum] - limited) - whole[:, stratum]
    rest = add_rows(whole, strata[0])[:, home] + add_rows(difference, member)
    for number, one in enumerate(found):
        for watch in one.watches:
            devices = slice(*home.searchsorted([number, number + 1]))
            during = slice(*days.searchsorted([watch.onset, watch.ended or len(needed)]))
            steps = _steps(Excess(*rest[:, devices, during]), RISE, false_per_year)
            one.alerts.extend(_alerts(steps, watch))
    if faults:
        own = add_rows(against_baseline(limited), member)
        budget = _FALSE_FAULTS_IF_SKEWED if skewed else _FALSE_FAULTS_PER_YEAR
        for row, runs in _faults(Excess(*own), Excess(*rest), odd_floods, start, budget):
            found[home[row]].faults.setdefault(int(device[row]), []).extend(runs)
    return found


def _pairs(first: Ints, second: Ints) -> tuple[tuple[Ints, Ints], Ints]:
    """Return the distinct pairs in order, and the number of each given pair."""
    base = second.max() + 1
    distinct, numbers = np.unique(first * base + second, return_inverse=True)
    return np.divmod(distinct, base), numbers


def _next_turn(watches: list[Run], since: int) -> tuple[int, Run] | None:
    """Return the first day from `since` on which a watch is found or ends, and that watch."""
    turns = ((day, run) for run in watches for day in (run.found, run.ended) if day is not None)
    return next((turn for turn in turns if turn[0] >= since), None)


def _faults(
    own: Excess, rest: Excess, odd_floods: Flags, start: int, false_per_year: float
) -> Iterator[tuple[int, list[Run]]]:
    """Yield the devices that move away from their own past and from the rest, up or down.

    An odd flood is a fault at once, even from a device that has no past.
    """
    scale = own.n / np.maximum(rest.n, 1)
    contrast = Excess(
        own.n * (rest.n > 0.5),
        own.total - scale * rest.total,
        own.variance + scale**2 * rest.variance,
        own.wobble,
        np.sqrt(own.error**2 + (scale * rest.error) ** 2),
    )
    signs = np.array([1, -1])[:, None, None]
    steps = np.minimum(  # the axes are signs by devices by days
        *(
            _steps(one._replace(total=signs * one.total), DEVICE_SHIFT, false_per_year / 2)
            for one in (own, contrast)
        )
    )
    steps[0, odd_floods] = 2  # more than the limit, so that rounding cannot hide it
    running = np.cumsum(steps[..., start:], axis=-1)
    peaks = running - np.minimum.accumulate(np.minimum(running, 0), axis=-1)
    for sign, device in np.argwhere((peaks >= 1).any(axis=-1)).tolist():
        yield device, _runs(steps[sign, device], start)[0]


def _tuning(spread: Floats, rise: float, false_per_year: float) -> tuple[Floats, Floats]:
    """Return the shift to look for, in standard deviations, and the limit for the budget.

    The limit solves Siegmund's approximation to the mean time between false alarms.
    """
    shift = np.clip(rise / spread, 0.25, 2)
    target = 365 / false_per_year * shift**2 / 2
    return shift, np.log(target + 1 + np.log1p(target)) - 1.166 * shift


def _spread(days: Excess) -> Floats:
    """Return the standard deviation of each day's mean weight."""
    return np.sqrt(np.maximum(days.variance, 0) + days.wobble**2 + 1e-12) / np.maximum(days.n, 1)


def _steps(days: Excess, rise: float, false_per_year: float) -> Floats:
    """Return each day's log-likelihood ratio as a share of the limit, or 0 without data."""
    spread = _spread(days)
    shift, limit = _tuning(spread, rise, false_per_year)
    z = (days.total - _CAUTION * days.error) / np.maximum(days.n, 1) / spread
    return np.where(days.n > 0.5, shift * (z - shift / 2) / limit, 0)


def _runs(steps: Floats, start: int) -> tuple[list[Run], float]:
    """Return the signals of one CUSUM, and its last value."""
    runs: list[Run] = []
    level, onset, idle, found = 0.0, start, 0, None
    for day, step in enumerate(steps[start:].tolist(), start):
        level, idle = level + step, 0 if step else idle + 1
        if level <= 0 or idle >= STALE_DAYS:
            if found is not None:
                runs.append(Run(onset, found, day))
            level, onset, found = 0, day + 1, None
        elif level >= 1:
            level, found = 1, day if found is None else found
    if found is not None:
        runs.append(Run(onset, found, None))
    return runs, level


def _alerts(steps: Floats, watch: Run) -> Iterator[Run]:
    """Yield the parts of a watch in which the region signals whichever device is left out.

    The axes of `steps` are the device that is left out, by the days of the watch.
    """
    levels, passed = np.zeros(len(steps)), np.zeros(len(steps), bool)
    onset, found = watch.onset, None
    for day, step in enumerate(steps.T, onset):
        levels = np.minimum(np.maximum(levels + step, 0), 1)
        passed = (passed | (levels >= 1)) & (levels > 0)
        if found is None and day >= watch.found and passed.all():
            found = day
        elif found is not None and not passed.all():
            yield Run(onset, found, day)
            onset, found = day + 1, None
    if found is not None:
        yield Run(onset, found, watch.ended)


def _detectable(recent: Excess, false_per_year: float) -> Floats:
    active, spread = recent.n > 0.5, _spread(recent)
    shift, limit = _tuning(spread, RISE, false_per_year)
    given = _CAUTION * recent.error / np.maximum(recent.n, 1) / spread + shift / 2
    needed = 1 + (shift * given / limit).sum(axis=-1, where=active)
    gained = (shift / spread / limit).sum(axis=-1, where=active)
    return np.asarray(needed / np.where(active.any(axis=-1), gained, np.nan))
