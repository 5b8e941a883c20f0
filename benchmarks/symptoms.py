"""How soon the shipped symptoms model finds a rise, and how often it is wrong.

Every visitor is simulated, and falls into a score bin as a person of the model's validation did.
The mild positives are a mixture: some answer as those positives did, and the others as negatives.
"""

import argparse

import numpy as np

from epivox.epi.detection import FALSE_WATCHES_PER_YEAR, DeviceSums, detect
from epivox.epi.prevalence import calibrate
from epivox.epi.simulation import visitors
from epivox.model.loading import load_screener

LEAD, JUDGED = 63, 28
MODEL = load_screener("symptoms").description
WEIGHTS, _ = calibrate(MODEL, "kiosk", "symptoms")
[TABLE] = MODEL.validation
NEGATIVES, POSITIVES = (np.array(n) / sum(n) for n in (TABLE.negatives, TABLE.positives))
CASES = {
    "No change": (0.01, 1),
    "Step from 1 % to 5 %": (0.05, 1),
    "The same, with half of the positives like negatives": (0.05, 0.5),
}
SIZES = {16: 2, 80: 8, 400: 40}
"""So many visitors a day come to so many devices."""


def simulate(rng, per_day, devices, prevalence, typical):
    ill = typical * np.where(np.arange(LEAD + JUDGED) < LEAD, 0.01, prevalence)[:, None]
    n = visitors(rng, np.full((devices, 1), per_day / devices), LEAD + JUDGED, rng.integers(7))
    bins = rng.multinomial(n, (1 - ill) * NEGATIVES + ill * POSITIVES)
    sums = np.array([n, bins @ WEIGHTS, bins @ WEIGHTS**2])
    series = DeviceSums.of_one_region([sums])
    return detect(series, FALSE_WATCHES_PER_YEAR, start=LEAD, skewed=True)[0]


def cell(found):
    days = [one.watches[0].found - LEAD + 1 for one in found if one.watches]
    when = f", day {np.median(days):.0f}" if len(days) > len(found) / 2 else ""
    return f"{100 * len(days) / len(found):.0f} %{when}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=500)
    runs, rng = parser.parse_args().runs, np.random.default_rng(0)
    print("| Case |", " | ".join(f"{n} a day, {k} devices" for n, k in SIZES.items()), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for name, case in CASES.items():
        results = [[simulate(rng, *size, *case) for _ in range(runs)] for size in SIZES.items()]
        print(f"| {name} |", " | ".join(map(cell, results)), "|")
        faults = (np.mean([any(one.faults.values()) for one in found]) for found in results)
        print(
            "| Runs of that case with a false fault |",
            " | ".join(f"{100 * x:.0f} %" for x in faults),
            "|",
        )
