"""The SVM method's figures: python -m benchmarks.svm CORPORA [auc] [silence] [speed] [praat]

CORPORA holds pvqd/manifest.csv, svd/manifest.csv and coughs/telephone.csv. ComParE is measured
where the compare extra is installed.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import random
import sys
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean
from time import process_time

import numpy as np

from epivox.audio import RATE_HZ
from epivox.audio.codec import read_audio
from epivox.model.datasets.manifest import plan_classes, read_manifests
from epivox.model.evaluation.auc import auc, matched_auc
from epivox.model.evaluation.channels import with_waiting
from epivox.model.svm.training.fit import (
    SvmRecipe,
    cross_validate,
    fit,
    measure_visits,
    plan_tasks,
    strangers,
)
from epivox.model.svm.training.selection import choose_features
from epivox.model.svm.trials import TrialSettings, measure, open_feature_set, prepare
from epivox.model.svm.voting import THRESHOLD, vote

SETS = {"PVQD": "pvqd/manifest.csv", "SVD": "svd/manifest.csv", "Coughs": "coughs/telephone.csv"}
FEATURES = ["epivox", "compare"] if find_spec("opensmile") else ["epivox"]
SEEDS = range(5)


def load(manifest, **changes):
    examples = read_manifests([manifest])
    recipe = SvmRecipe(*plan_classes(examples, "healthy", []), plan_tasks(examples, []), **changes)
    return measure_visits(examples, recipe), recipe


def areas(visits, recipe, chosen_by=None):
    """The AUC, and the AUC within 5 years of age."""
    margins = cross_validate(visits, recipe, chosen_by)
    scores = [vote(one, recipe.flagged).score if one else None for one in margins]
    positive = [visit.label in recipe.flagged for visit in visits]
    ages = [visit.examples[0].age for visit in visits]
    return auc(positive, scores), matched_auc(positive, scores, ages) or np.nan


def over_seeds(visits, recipe):
    plain, matched = zip(*(areas(visits, replace(recipe, seed=s)) for s in SEEDS), strict=True)
    spread = f"{min(plain):.3f} to {max(plain):.3f}"
    return f"AUC {fmean(plain):.3f} ({spread}), matched on age {fmean(matched):.3f}"


def shuffled(visits, seed):
    others = random.Random(seed).sample(visits, len(visits))
    return [one._replace(examples=o.examples) for one, o in zip(visits, others, strict=True)]


def accuracy(corpora):
    for name, manifest in SETS.items():
        for features in FEATURES:
            visits, recipe = load(corpora / manifest, features=features)
            optimistic = areas(visits, recipe, fit(visits, recipe))[0]
            print(f"{name}, {features}: {over_seeds(visits, recipe)}, optimistic {optimistic:.3f}")
            for task in recipe.min_seconds if len(recipe.min_seconds) > 1 else ():
                alone = [
                    visit._replace(measured=visit.measured._replace(features={task: rows}))
                    for visit in visits
                    if (rows := visit.measured.features.get(task)) is not None
                ]
                one_task = replace(recipe, min_seconds={task: recipe.min_seconds[task]})
                print(f"  {task} alone: {over_seeds(alone, one_task)}")
            if features == "epivox":
                chance = fmean(areas(shuffled(visits, seed), recipe)[0] for seed in SEEDS)
                print(f"  shuffled labels: {chance:.3f}")


def silence(corpora):
    """What keeping the silence around a cough gains on these files, and loses on a live line."""
    feature_set = open_feature_set("epivox")
    for margin_ms in 0, 100, 300, 60_000:
        visits, recipe = load(corpora / SETS["Coughs"], trials=TrialSettings(margin_ms=margin_ms))
        waited = (with_waiting(read_audio(v.examples[0].path), n) for n, v in enumerate(visits))
        ways = {
            "as filed": [visit.measured for visit in visits],
            "with a wait": [
                measure([("cough", pcm)], recipe.min_seconds, recipe.trials, feature_set)
                for pcm in waited
            ],
        }
        runs = [strangers(visits, replace(recipe, seed=seed)) for seed in SEEDS]
        positive = np.array([visit.label in recipe.flagged for visit in visits])
        for way, measured in ways.items():
            figures = [flagging(panels, measured, positive, recipe) for panels in runs]
            area, found, false = np.mean(figures, axis=0)
            print(
                f"Margin of {margin_ms} ms, {way}: AUC {area:.3f};"
                f" flags {found:.0%} of positives and {false:.0%} of negatives"
            )


def flagging(panels, measured, positive, recipe):
    scores = np.array(
        [
            vote(panel.margins(one.features), recipe.flagged).score if one.features else np.nan
            for panel, one in zip(panels, measured, strict=True)
        ]
    )
    sides = (scores[side & ~np.isnan(scores)] for side in (positive, ~positive))
    return auc(positive, scores), *(np.mean(side >= THRESHOLD) for side in sides)


def speed(corpora):
    for name, manifest in SETS.items():
        examples = read_manifests([corpora / manifest])[:100]
        trials = (prepare(e.task, read_audio(e.path), 0, TrialSettings()) for e in examples)
        sounds = [trial.samples for trial in trials if not isinstance(trial, str)]
        costs = []
        for feature_set in map(open_feature_set, FEATURES):
            start = process_time()
            for samples in sounds:
                feature_set.extract(samples)
            costs.append((process_time() - start) * 30_000 * RATE_HZ / sum(map(len, sounds)))
        listed = ", ".join(f"{n} {ms:.0f} ms" for n, ms in zip(FEATURES, costs, strict=True))
        print(f"{name}, CPU time for 30 s: {listed}; ratio {costs[-1] / costs[0]:.1f}")
    rng = np.random.default_rng(0)
    rows, start = rng.normal(size=(500, 6373)).astype(np.float32), process_time()
    choose_features(rows, rng.random(500) < 0.5)
    print(
        f"Selecting and ranking, 6,373 features of 500 recordings: {process_time() - start:.2f} s"
    )


def praat(corpora):
    from tests.methods.test_features import praat_agreement

    vowels = [e.path for e in read_manifests([corpora / SETS["PVQD"]]) if e.task == "vowel"]
    for name, (correlation, ratio) in praat_agreement(vowels).items():
        print(f"{name}, {len(vowels)} vowels: Spearman {correlation:.2f}, median ratio {ratio:.2f}")


if __name__ == "__main__":
    parts = {"auc": accuracy, "silence": silence, "speed": speed, "praat": praat}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
