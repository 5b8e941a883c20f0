"""A flood is a day on which one device sends far more than its fair share of a region's screenings.

This module keeps a flood from outweighing the other devices. What it makes of a day depends on
that day and earlier ones only. `baseline.py` names the axes of `sums`.
"""

import numpy as np

from epivox.epi import Flags, Floats, Ints, add_rows

LAG_DAYS = 28
"""A day's volume counts towards what is usual only after this many days."""
_TIMES, _MARGIN = 3, 20
"""A flood has more screenings than this many fair shares, plus the margin."""
_ODD_FALL, _ODD_RISE = 0.1, 0.25
"""A flood is odd if its mean weight falls or rises by this much, plus three standard errors.

The limit for a rise is wider, since a real wave brings both crowds and higher weights.
"""


def limit_floods(sums: Floats, stratum: Ints, device: Ints, home: Ints) -> tuple[Floats, Flags]:
    """Return the sums with floods scaled down to a fair share, and with odd floods left out.

    Copies of one clip would bias the region even at a fair share, whereas a real crowd should
    still count. `stratum` and `device` number each series' stratum and device across all regions,
    and `home` gives each device's region. The second result marks odd floods: devices by days.
    """
    n = add_rows(sums[0], device)
    odd = np.zeros(n.shape, bool)
    # An odd flood must never become usual. Each round settles at least `LAG_DAYS` more days.
    while True:
        fair = _fair_shares(n, ~odd, home)
        if not (flood := n > _TIMES * fair + _MARGIN).any():
            return sums, flood
        before, odd = odd, flood & _is_odd(sums, ~odd, stratum, device)
        if np.array_equal(odd, before):
            kept = np.where(flood, fair / np.maximum(n, 1), 1) * ~odd
            return sums * kept[device], odd


def _fair_shares(n: Floats, credible: Flags, home: Ints) -> Floats:
    """Return each device's fair share, which is infinite until another device has a past.

    It is the device's own mean per active day, or that of the region's other devices if that is
    more. It grows on a day when the others are busier than usual. The axes are devices by days.
    """

    def of_others(values: Floats) -> Floats:
        return add_rows(values, home)[home] - values

    active = n > 0.5
    screened, days = _past(n * credible), _past(active & credible)
    others_days = of_others(days)
    peers = of_others(screened) / np.maximum(others_days, 1)
    usual = np.where(days > 0, screened / np.maximum(days, 1), peers)
    surge = np.maximum(of_others(n) / np.maximum(of_others(usual * active), 1), 1)
    return np.where(others_days > 0, np.maximum(usual, peers) * surge, np.inf)


def _is_odd(sums: Floats, credible: Flags, stratum: Ints, device: Ints) -> Flags:
    """Mark the days on which a device's mean weight is far from the past of its strata."""
    screened, weights = _past(add_rows(sums[:2] * credible[device], stratum))[:, stratum]
    n, total, squares = sums * (screened > 0.5)
    shift = total - n * weights / np.maximum(screened, 1)
    scatter = np.maximum(squares - total**2 / np.maximum(n, 1), 0)
    n, shift, scatter = add_rows(np.array([n, shift, scatter]), device)
    limit = np.where(shift < 0, _ODD_FALL, _ODD_RISE) * n + 3 * np.sqrt(scatter)
    return np.asarray(np.abs(shift) > limit)


def _past(daily: Floats | Flags) -> Floats:
    """Return for each day the sum of all days up to `LAG_DAYS` before it."""
    past = np.zeros(daily.shape)
    np.cumsum(daily[..., :-LAG_DAYS], axis=-1, out=past[..., LAG_DAYS:])
    return past
