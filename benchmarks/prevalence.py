"""Coverage and error of the prevalence estimate, over a grid of simulated cases.

Each run draws its own validation sample, and takes the bins, threshold and weights from that.
An answer of "does not fit" counts as a miss.
"""

import argparse
from itertools import product

import numpy as np
from tqdm import tqdm

from epivox.epi import NORMAL
from epivox.epi.prevalence import Calibration, prevalence, rogan_gladen
from epivox.epi.rates import wilson
from epivox.epi.simulation import QUANTILES, Scores

METHODS = "Flagged share", "Rogan-Gladen", "epivox"


def validate(rng, scores, per_class):
    negatives, positives = (
        scores.quantiles(rng.random((2, per_class))) + np.c_[[0, scores.distance]]
    )
    shares = [NORMAL.cdf(scores.distance / 2), *QUANTILES]
    cuts = np.quantile(negatives, shares, method="inverted_cdf")
    edges = np.unique(cuts)
    counts = [
        np.bincount(np.digitize(x, edges), minlength=len(edges) + 1) for x in (negatives, positives)
    ]
    flagged = int(np.digitize(cuts[0], edges))
    return edges, flagged, Calibration.fit(*(n.tolist() for n in counts), flagged)


def estimates(bins, flagged, one):
    """Each method's value, low and high."""
    n, hits = bins.sum(), bins[flagged:].sum()

    def or_miss(found, mean):
        return (np.clip(mean, 0, 1), np.nan, np.nan) if np.isnan(found[0]) else found

    total, false_rate = bins @ one.weights, 1 - one.true_negatives / one.negatives
    return [
        (hits / n, *wilson(hits, n)),
        or_miss(rogan_gladen([(one, n, hits)]), float(hits / n > false_rate)),
        or_miss(prevalence([(one, n, total)]), total / n),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=2026)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    print("| Scores | Method | Coverage over the 54 cells | Median RMSE against Rogan-Gladen |")
    print("|---" * 4 + "|")
    for law in "normal", "logistic":
        coverage, errors = [], []
        for auc, size in tqdm([*product((0.7, 0.8, 0.9), (100, 300))], leave=False, disable=None):
            scores = Scores(auc, law)
            models = [validate(rng, scores, size) for _ in range(arguments.runs)]
            for n, p in product((30, 200, 2000), (0.005, 0.05, 0.15)):
                runs = [estimates(scores.draw(rng, edges, n, p), *rest) for edges, *rest in models]
                value, low, high = np.transpose(runs)
                coverage.append(((low <= p) & (p <= high)).mean(axis=1))
                errors.append(np.sqrt(((value - p) ** 2).mean(axis=1)))
        ratios = np.median(errors / np.array(errors)[:, 1:2], axis=0)
        for name, covered, ratio in zip(METHODS, 100 * np.transpose(coverage), ratios, strict=True):
            print(
                f"| {law} | {name} | {covered.min():.1f} to {covered.max():.1f} % | {ratio:.2f} |"
            )


if __name__ == "__main__":
    main()
