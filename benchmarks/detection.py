"""How soon epivox finds a rise, and how often it is wrong, beside four textbook detectors.

Every score is simulated. Each run has its own validation sample, 63 quiet days, and then 28 days
that are judged. The rivals' limits are tuned on separate null runs to epivox's false-alarm rate.
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
from tqdm import trange

from epivox.epi import NORMAL
from epivox.epi.detection import FALSE_WATCHES_PER_YEAR, DeviceSums, detect
from epivox.epi.prevalence import calibrate
from epivox.epi.simulation import DAILY_WOBBLE, Scores, visitors

LEAD, JUDGED, DEVICES = 63, 28, 10
DAY = np.arange(-LEAD, JUDGED) + 1
"""Day 1 is the first that is judged."""


@dataclass(frozen=True)
class Flood:
    """Some devices each add copies of one score every day, from a given day on."""

    devices: int = 1
    score_bin: int = 0
    copies: int = 1440
    since: int = 1


@dataclass(frozen=True)
class Case:
    prevalence: object = 0.01
    per_day: object = 500
    law: str = "normal"
    broken: float = 0
    upgrade: float = 0
    phone_share: object = 0
    days: int = LEAD + JUDGED
    flood: Flood | None = None


def after(before, then):
    return np.where(DAY >= 1, then, before)


STEP = Case(after(0.01, 0.05))
CASES = {
    "No change": Case(),
    "Volume doubles": Case(per_day=after(500, 1000)),
    "Step from 1 % to 5 %": STEP,
    "Doubling weekly, to 10 %": Case(np.clip(0.01 * 2 ** (DAY / 7), 0.01, 0.1)),
    "One microphone in ten shifts by 1.5 SD": Case(broken=1.5),
    "A model upgrade shifts scores by 0.1 SD": Case(upgrade=0.1),
    "Phones, 0.25 SD higher, go from 20 % to 80 %": Case(phone_share=after(0.2, 0.8)),
    "No change, logistic scores": Case(law="logistic"),
    "Step, logistic scores": replace(STEP, law="logistic"),
    "Step, 30 a day": replace(STEP, per_day=30),
}
WAVE = Case(after(0.01, 0.08))
FLOODS = {
    "Step from 1 % to 8 %": WAVE,
    "Step, and one device floods with the lowest score": replace(WAVE, flood=Flood()),
    "The same, from two weeks before": replace(WAVE, flood=Flood(since=-13)),
    "The same, from three devices": replace(WAVE, flood=Flood(devices=3)),
    "The same, from four devices": replace(WAVE, flood=Flood(devices=4)),
    "The same, with only 100 copies a day": replace(WAVE, flood=Flood(copies=100)),
    "No change, and two devices flood with the highest score": Case(flood=Flood(2, -1)),
    "No change, and two flood with a score just short of a flag": Case(flood=Flood(2, 5)),
}


def simulate(rng, case):
    """epivox's signals by version, and each day's screened and flagged for the rivals."""
    scores, days = Scores(law=case.law), case.days
    model = scores.model(rng, {"kiosk": 0, "telephone": 0.25})
    youden = scores.distance / 2
    edges = np.sort([*model.bin_edges, youden])  # one more bin, for the rivals alone
    extra = np.searchsorted(edges, youden)
    everyone = visitors(rng, np.ones((DEVICES, 1)) * case.per_day / DEVICES, days, rng.integers(7))
    phones = rng.binomial(everyone, case.phone_share)
    shift = rng.normal(0, DAILY_WOBBLE, days) + np.zeros((DEVICES, 1))
    shift[0, LEAD:] += case.broken
    shift[:, LEAD:] += case.upgrade

    strata, by_bin = [], 0
    for channel, n, offset in ("kiosk", everyone - phones, 0), ("telephone", phones, 0.25):
        if n.any():
            bins = scores.draw(rng, edges, n, case.prevalence, shift + offset)
            if flood := case.flood:
                bins[: flood.devices, flood.since <= DAY, flood.score_bin] += flood.copies
            weights, _ = calibrate(model, channel, "speech")
            weights = np.insert(weights, extra, weights[extra])
            strata.append(np.array([bins.sum(axis=-1), bins @ weights, bins @ weights**2]))
            by_bin += bins.sum(axis=0)
    if case.upgrade:  # the new version has a series of its own; the old one has no new day
        strata = [sums * (DAY >= 1) for sums in strata]
    strict = np.searchsorted(edges, model.bin_edges[6])
    counts = by_bin.sum(1), by_bin[:, extra + 1 :].sum(1), by_bin[:, strict + 1 :].sum(1)
    return detect(DeviceSums.of_one_region(strata), FALSE_WATCHES_PER_YEAR, start=LEAD)[0], counts


def windows(values, length, gap):
    """For each judged day, the `length` days that end `gap` days before it."""
    view = np.lib.stride_tricks.sliding_window_view(values, length, axis=-1)
    return view[..., LEAD - gap - length + 1 : values.shape[-1] - gap - length + 1, :]


def ears_c2(flagged):
    usual = windows(flagged, 7, 3)
    return (flagged[..., LEAD:] - usual.mean(-1)) / np.maximum(usual.std(-1, ddof=1), 1e-9)


def ewma(n, flagged, weight=0.4):
    """In the style of ESSENCE: a smoothed rate against the 28 days that end 3 days before."""
    rate = flagged / np.maximum(n, 1)
    smooth = rate.copy()
    for day in range(1, rate.shape[-1]):
        smooth[:, day] = weight * rate[:, day] + (1 - weight) * smooth[:, day - 1]
    usual = windows(rate, 28, 3)
    return (smooth[:, LEAD:] - usual.mean(-1)) / np.maximum(usual.std(-1, ddof=1), 1e-9)


def binomial_cusum(n, flagged, youden_index):
    """Tuned to a rise of 3 points, with epivox's baseline of 56 days that end 7 days before."""
    p0 = (windows(flagged, 56, 7).sum(-1) + 0.5) / (windows(n, 56, 7).sum(-1) + 1)
    p1 = p0 + 0.03 * youden_index
    hits, misses = flagged[:, LEAD:], (n - flagged)[:, LEAD:]
    running = np.cumsum(hits * np.log(p1 / p0) + misses * np.log((1 - p1) / (1 - p0)), axis=-1)
    return running - np.minimum.accumulate(np.minimum(running, 0), axis=-1)


def rivals(counts):
    n, at_youden, strict = np.array(counts, float).swapaxes(0, 1)
    distance = Scores().distance
    indexes = 2 * NORMAL.cdf(distance / 2) - 1, 0.96 - NORMAL.cdf(NORMAL.inv_cdf(0.96) - distance)
    return {
        "EARS C2": ears_c2(at_youden),
        "EWMA": ewma(n, at_youden),
        "Binomial CUSUM, Youden": binomial_cusum(n, at_youden, indexes[0]),
        "Binomial CUSUM, strict": binomial_cusum(n, strict, indexes[1]),
    }


def first_day(runs):
    return min((run.found - LEAD + 1 for run in runs), default=np.inf)


def first_days(signals):
    return [
        [first_day(one.watches) for one in signals],
        [first_day(one.alerts) for one in signals],
        [first_day(r for some in one.faults.values() for r in some) for one in signals],
    ]


def cell(days):
    """The median is over all runs, so a miss counts as late."""
    found, median = np.isfinite(days).mean(), np.quantile(days, 0.5, method="higher")
    return f"{100 * found:.1f} %" + (f", day {median:.0f}" if np.isfinite(median) else "")


def run(rng, case, runs):
    return zip(*(simulate(rng, case) for _ in trange(runs, leave=False, disable=None)), strict=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2026)
    arguments = parser.parse_args()
    rng, runs = np.random.default_rng(arguments.seed), arguments.runs

    signals, counts = run(rng, Case(), 2 * runs)
    false = np.mean([bool(one.watches) for one in signals])
    limits = {name: np.quantile(s.max(axis=1), 1 - false) for name, s in rivals(counts).items()}
    print(f"Rivals are tuned to {100 * false:.1f} % false alarms in {JUDGED} days.\n")
    print("| Case | Watch | Alert | Fault |", " | ".join(limits), "|\n" + "|---" * 8 + "|")
    for title, case in CASES.items():
        signals, counts = run(rng, case, runs)
        columns = first_days(signals)
        for name, statistic in rivals(counts).items():
            over = statistic > limits[name]
            columns.append(np.where(over.any(axis=1), over.argmax(axis=1) + 1, np.inf))
        print(f"| {title} |", " | ".join(map(cell, columns)), "|", flush=True)

    print("\n| Screenings a day | False watches a year | False alerts | False faults, 10 devices |")
    print("|---" * 4 + "|")
    for per_day in 5, 30, 100, 500, 10_000:
        signals, _ = run(rng, Case(per_day=per_day, days=LEAD + 365), runs // 4)
        found = [
            (len(one.watches), len(one.alerts), sum(map(len, one.faults.values())))
            for one in signals
        ]
        print(f"| {per_day:,} |", " | ".join(f"{x:.2f}" for x in np.mean(found, axis=0)), "|")

    print("\n| Flood | Watch | Alert | Fault |\n" + "|---" * 4 + "|")
    for title, case in FLOODS.items():
        signals, _ = run(rng, case, runs // 4)
        print(f"| {title} |", " | ".join(map(cell, first_days(signals))), "|")


if __name__ == "__main__":
    main()
