"""A baseline says what is usual for a daily mean weight, and so how far each day lies from that.

Arrays called `sums` have the axes measures by series by days. The three measures are the number
of weights, their sum and the sum of their squares. Other arrays are series by days.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from epivox.epi import Flags, Floats, Ints

BASELINE_DAYS = 56
GAP_DAYS = 7
MIN_DAYS = 21
MIN_SCREENED = 100
REACH_DAYS = 180
"""No baseline looks further back. So a rise that lasts about five months becomes the usual."""
_LEAN = 1.1
"""The wobble is raised by this many standard errors, as set on simulated years without a wave."""


class Baseline(NamedTuple):
    """Every field is zero on the days when the baseline is not `known` yet."""

    known: Flags
    mean: Floats
    variance: Floats
    """This is the variance of one screening's weight."""
    wobble: Floats
    """This is the standard deviation from day to day, beyond what sampling explains."""
    error: Floats
    """This is the standard error of `mean`."""


class Excess(NamedTuple):
    """An excess sets screenings against their baseline. Each field adds up over a day's strata."""

    n: Floats
    total: Floats
    variance: Floats
    wobble: Floats
    error: Floats


def window_starts(quiet: Flags) -> Ints:
    """Return the first day of each day's window, from which its baseline is estimated.

    The window is the last `BASELINE_DAYS` quiet days that ended `GAP_DAYS` before.
    """
    series, days = quiet.shape
    # The series are laid end to end, so that one search serves them all.
    quiet_before = np.concatenate([[0], quiet.cumsum()])
    first = days * np.arange(series)[:, None]
    start = quiet_before.searchsorted(quiet_before[first + _ends(days)] - BASELINE_DAYS) - first
    return np.asarray(np.maximum(start, np.maximum(np.arange(days) - REACH_DAYS, 0)))


def baseline(sums: Floats, quiet: Flags, starts: Ints) -> Baseline:
    """Estimate baselines for series that each have their own quiet days."""
    series, days = quiet.shape
    before = np.zeros((6, series, days + 1))
    np.cumsum(_terms(sums * quiet), axis=-1, out=before[..., 1:])
    first = (days + 1) * np.arange(series)[:, None]
    return _estimate(before[..., _ends(days)] - before.reshape(6, -1).take(first + starts, axis=1))


def window_matrix(quiet: Flags, starts: Ints, days: Ints) -> Flags:
    """Return which days lie in the windows of some days, as those days by all days.

    Each of the days has its own row of `quiet`, and its own start.
    """
    every = np.arange(quiet.shape[1], dtype=np.int16)  # short numbers compare much faster
    first, end = np.array([starts, _ends(len(every))[days]], np.int16)[..., None]
    return np.asarray(quiet & (first <= every) & (every < end))


def shared_baseline(sums: Floats, groups: Iterable[tuple[slice, Flags]]) -> Baseline:
    """Estimate baselines for groups of series that share a `window_matrix`, as devices do."""
    terms = _terms(sums).swapaxes(0, 1).reshape(-1, sums.shape[-1])  # six rows for each series
    found = np.vstack(
        [
            terms[6 * rows.start : 6 * rows.stop] @ windows.astype(float).T
            for rows, windows in groups
        ]
    )
    return _estimate(found.reshape(sums.shape[1], 6, -1).swapaxes(0, 1))


def excess(n: Floats, total: Floats, usual: Baseline) -> Excess:
    """Set sums against their baseline, leaving out the days on which it is not known yet."""
    return Excess(
        n * usual.known,
        (total - n * usual.mean) * usual.known,
        n * usual.variance,
        n * usual.wobble,
        n * usual.error,
    )


def _ends(days: int) -> Ints:
    return np.maximum(np.arange(days) + 1 - GAP_DAYS, 0)


def _terms(sums: Floats) -> Floats:
    """Return what each day adds to a window. The axes are six terms by series by days."""
    n, total, squares = sums
    return np.array([n > 0, n, total, squares, total**2 / np.maximum(n, 1), n**2])


def _estimate(window_sums: Floats) -> Baseline:
    days, n, total, squares, between, n_squared = window_sums
    known = (days >= MIN_DAYS) & (n >= MIN_SCREENED)
    per_n = known / np.maximum(n, 1)
    mean = total * per_n
    # A one-way analysis of variance. One unit more keeps a run of equal scores from giving 0.
    variance = known * (np.maximum(squares - between, 0) + 1) / np.maximum(n - days, 1)
    # Too small a wobble costs more false alarms than too large a one saves, so lean high.
    between = (between - total * mean) * (1 + _LEAN * np.sqrt(2 / np.maximum(days, 1)))
    unexplained = known * np.maximum(between - (days - 1) * variance, 0)
    wobble2 = unexplained / np.maximum(n - n_squared * per_n, 1)
    error2 = variance * per_n + wobble2 * n_squared * per_n**2
    return Baseline(known, mean, variance, np.sqrt(wobble2), np.sqrt(error2))
