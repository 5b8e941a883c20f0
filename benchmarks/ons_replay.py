"""On which day would each English region's Omicron wave have been found?

The prevalence is real: the Office for National Statistics' COVID-19 Infection Survey (Open
Government Licence v3.0), as compiled by epiforecasts/inc2prev. The voices are simulated: AUC 0.80
and ten devices a region. The table needs the columns date, region and prevalence.
"""

import argparse
import csv
from collections import defaultdict
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from epivox.epi.detection import FALSE_WATCHES_PER_YEAR, DeviceSums, detect
from epivox.epi.prevalence import calibrate
from epivox.epi.simulation import DAILY_WOBBLE, Scores, visitors

FIRST, LAST = date(2021, 12, 1), date(2022, 1, 31)
DEVICES = 10


def replay(rng, curve, per_day):
    scores = Scores()
    model = scores.model(rng, {"kiosk": 0})
    weights, _ = calibrate(model, "kiosk", "speech")
    n = visitors(rng, np.full((DEVICES, 1), per_day / DEVICES), len(curve), weekday=5)
    bins = scores.draw(rng, model.bin_edges, n, curve, rng.normal(0, DAILY_WOBBLE, len(curve)))
    series = DeviceSums.of_one_region([np.array([n, bins @ weights, bins @ weights**2])])
    [found] = detect(series, FALSE_WATCHES_PER_YEAR, faults=False)
    return found.watches, found.alerts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--per-day", type=int, default=500)
    parser.add_argument("--runs", type=int, default=300)
    arguments = parser.parse_args()
    curves = defaultdict(dict)
    for row in csv.DictReader(arguments.table.read_text().splitlines()):
        curves[row["region"]][date.fromisoformat(row["date"])] = float(row["prevalence"])

    rng = np.random.default_rng(2026)
    print("| Region | On 1 December | Peak | Watch | Alert |\n" + "|---" * 5 + "|")
    for region, by_day in curves.items():
        start, curve = min(by_day), np.array([by_day[day] for day in sorted(by_day)])
        first, last = (FIRST - start).days, (LAST - start).days
        peak = first + int(curve[first : last + 1].argmax())
        # A signal that was already open on 1 December is not counted as finding this wave.
        days = [
            [
                min((r.found for r in runs if first <= r.found <= last), default=np.inf)
                for runs in both
            ]
            for both in (replay(rng, curve, arguments.per_day) for _ in range(arguments.runs))
        ]
        cells = [f"{100 * curve[first]:.1f} %", f"{100 * curve[peak]:.1f} %, {name(start, peak)}"]
        for found in np.transpose(days):
            median = np.quantile(found, 0.5, method="higher")
            cells.append(f"{name(start, median)} ({100 * np.isfinite(found).mean():.0f} %)")
        print(f"| {region} |", " | ".join(cells), "|")


def name(start, day):
    return f"{start + timedelta(day):%d %b}".lstrip("0") if np.isfinite(day) else "missed"


if __name__ == "__main__":
    main()
