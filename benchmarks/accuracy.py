"""Out-of-fold accuracy of a shipped model, through other channels, and with each stage switched.

recipes/rebuild.sh hoarseness CORPORA --out MODEL --keep-folds FOLDS
python -m benchmarks.accuracy CORPORA MODEL FOLDS [--stages] [--floats]
"""

import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from epivox.audio.codec import read_audio
from epivox.audio.quality import measure_quality
from epivox.model.densenet import DenseNetScreener
from epivox.model.evaluation.auc import auc, matched_auc
from epivox.model.evaluation.channels import through_room, through_telephone, with_waiting
from epivox.model.folder import SEPARATOR, read_model
from epivox.model.training.manifest import read_manifests
from epivox.model.training.provenance import read_provenance
from epivox.model.training.recipe import DEFAULT

CHANNELS = {
    "as recorded": lambda pcm, _: pcm,
    "G.711": lambda pcm, _: through_telephone(pcm),
    "room at 10 dB": lambda pcm, seed: through_room(pcm, 10, seed),
    "with a wait": with_waiting,
}
STAGED = "as recorded", "room at 10 dB"
STAGES = {
    "with the denoiser": {"preprocessing.denoise": True},
    "with the U-Net": {"preprocessing.separate": True},
    "with both": {"preprocessing.denoise": True, "preprocessing.separate": True},
    "with pauses kept": {"preprocessing.speech.margin_ms": 60_000},
}


@cache
def heard(example, channel, seed):
    return CHANNELS[channel](read_audio(example.path), seed)


def screener(folder, changes, in_floats=False):
    model = read_model(str(folder))
    if in_floats:
        model = replace(model, graph=(folder / "float.onnx").read_bytes())
    recipe = DEFAULT.changed({"preprocessing": model.manifest.preprocessing.model_dump()})
    settings = recipe.changed(changes).preprocessing
    manifest = model.manifest.model_copy(update={"preprocessing": settings})
    return DenseNetScreener(replace(model, manifest=manifest, separator=SEPARATOR.read_bytes()))


def report(title, examples, folds, channel="as recorded", changes=None, in_floats=False):
    """Each person is screened by a fold's model that never heard them."""
    models = [
        (read_provenance(f), screener(f, changes or {}, in_floats)) for f in sorted(folds.iterdir())
    ]
    verdicts = []
    for seed, one in enumerate(examples):
        strangers = (model for record, model in models if not record.has_person(one.person))
        model = next(strangers, models[0][1])  # every gate heard the messenger coughs, unlabelled
        verdicts.append(model.screen([(one.task, heard(one, channel, seed))]))
    outcomes = np.array([verdict.outcome for verdict in verdicts])
    judged = np.isin(outcomes, ["flagged", "not_flagged"])
    scores = np.where(judged, np.array([verdict.score for verdict in verdicts], float), np.nan)
    positive = np.array([one.label != "healthy" for one in examples])
    if examples[0].age is None:
        qualities = [
            measure_quality(heard(one, channel, seed)) for seed, one in enumerate(examples)
        ]
        matched = matched_auc(positive, scores, [q.level_dbfs - q.snr_db for q in qualities], 3)
    else:
        matched = matched_auc(positive, scores, [one.age for one in examples])
    flagged = [np.mean(outcomes[judged & side] == "flagged") for side in (positive, ~positive)]
    print(
        f"{title}, {channel}: AUC {auc(positive, scores):.3f}, matched {matched:.3f};"
        f" flagged {flagged[0]:.2f} of positives and {flagged[1]:.2f} of negatives;"
        f" {np.sum(~judged)} of {len(judged)} not judged",
        flush=True,
    )
    return outcomes


def main(corpora, model, folds, stages, floats):
    def examples(corpus, task):
        return [e for e in read_manifests([corpora / corpus / "manifest.csv"]) if e.task == task]

    final = screener(model, {})
    [task] = final.description.asks
    if task == "cough":
        coughs = examples("coughs", task)
        title, main_set = "Telephone coughs", [e for e in coughs if e.channel == "telephone"]
        report("Messenger coughs", [e for e in coughs if e.channel != "telephone"], folds)
    else:
        title, main_set = "PVQD", examples("pvqd", task)
        if "sentence" in final.description.min_seconds:
            for channel in "as recorded", "with a wait":
                report("SVD", examples("svd", "sentence"), folds, channel)
    for channel in CHANNELS:
        served = report(title, main_set, folds, channel)
        if floats:
            exact = report(f"{title} in floating point", main_set, folds, channel, in_floats=True)
            print(f"  The same verdict: {np.sum(served == exact)} of {len(exact)}")
        for name, changes in STAGES.items() if stages and channel in STAGED else ():
            report(f"{title} {name}", main_set, folds, channel, changes)

    for other in "speech", "vowel", "cough":
        verdicts = [final.screen([(task, read_audio(e.path))]) for e in examples("coswara", other)]
        outcomes, counts = np.unique([verdict.outcome for verdict in verdicts], return_counts=True)
        print(
            f"Coswara {other} as {task}:",
            dict(zip(outcomes.tolist(), counts.tolist(), strict=True)),
        )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), "--stages" in sys.argv, "--floats" in sys.argv)
