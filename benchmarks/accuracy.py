"""Out-of-fold accuracy of a shipped model: through other channels, and by seconds of speech.

recipes/rebuild.sh hoarseness CORPORA --out MODEL --keep-folds FOLDS
OPENBLAS_NUM_THREADS=1 python -m benchmarks.accuracy CORPORA MODEL FOLDS [--stages] [--floats]

`--stages` switches each stage of preprocessing. `--floats` is for a fine-tuned model.
"""

import sys
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.out_of_fold import Channels, examples, judge, recording, screener, strangers
from epivox.audio import RATE_HZ
from epivox.audio.quality import measure_quality
from epivox.audio.speech import SpeechSettings, find_activity
from epivox.model.densenet.training.sounds import to_pcm
from epivox.model.evaluation.auc import auc, matched_auc

STAGED = "as recorded", "simulated room, pink noise at 10 dB"
STAGES = {
    "with the denoiser": {"preprocessing.denoise": True},
    "with the U-Net": {"preprocessing.separate": True},
    "with both": {"preprocessing.denoise": True, "preprocessing.separate": True},
    "with pauses kept": {"preprocessing.speech.margin_ms": 60_000},
}


def report(title, listed, screener_for, channel):
    judged = judge(screener_for, listed, channel)
    positive = np.array([one.label != "healthy" for one in listed])
    if not positive.any():
        print(f"{title}: flagged {judged.flagged()}; {judged.not_judged()}", flush=True)
        return judged
    if listed[0].age is None:
        heard = (channel(recording(one.path), seed) for seed, one in enumerate(listed))
        floors = [q.level_dbfs - q.snr_db for q in map(measure_quality, heard)]
        matched = matched_auc(positive, judged.scores, floors, 3)
    else:
        matched = matched_auc(positive, judged.scores, [one.age for one in listed])
    print(
        f"{title}: AUC {auc(positive, judged.scores):.3f}, matched {matched:.3f}; flagged"
        f" {judged.flagged(positive)} of positives and {judged.flagged(~positive)} of negatives;"
        f" {judged.not_judged()}",
        flush=True,
    )
    return judged


def excerpt(seconds, channel, pcm, seed):
    """Return so many seconds of speech without its pauses, from a random start, as heard."""
    speech = find_activity(pcm, SpeechSettings(rate_hz=RATE_HZ)).samples
    speech = np.roll(speech, np.random.default_rng(seed).integers(len(speech)))
    return channel(to_pcm(speech[: round(seconds * RATE_HZ)]), seed)


def main(corpora, model, folds, stages, floats):
    final, unaware, channels = screener(model), strangers(folds), Channels(corpora).by_name
    [task], plain = final.description.asks, channels["as recorded"]
    if task == "cough":
        coughs = examples(corpora, "coughs", task)
        title, listed = "Telephone coughs", [e for e in coughs if e.channel == "telephone"]
        report("Messenger coughs", [e for e in coughs if e.channel != "telephone"], unaware, plain)
    else:
        title, listed = "PVQD", examples(corpora, "pvqd", task)
    for name, channel in channels.items():
        served = report(f"{title}, {name}", listed, unaware, channel)
        if floats:
            exact = report("  in floating point", listed, strangers(folds, None, True), channel)
            print(f"  The same verdict: {np.mean(served.outcomes == exact.outcomes):.1%}")
        for stage, changes in STAGES.items() if stages and name in STAGED else ():
            report(f"  {stage}", listed, strangers(folds, changes), channel)

    if "sentence" in final.description.min_seconds:
        as_sentences = [one.model_copy(update={"task": "sentence"}) for one in listed]
        for seconds in 2.5, 5, 7.5, 10, 12.5:
            for name in "as recorded", "room, babble at 10 dB":
                cut = partial(excerpt, seconds, channels[name])
                report(f"PVQD, {seconds} s, {name}", as_sentences, unaware, cut)
        report("SVD", examples(corpora, "svd", "sentence"), unaware, plain)
        everyday = examples(corpora, "everyday", "sentence")
        for name in list(channels)[:4]:
            report(f"Everyday, {name}", everyday, unaware, channels[name])
    for other in "speech", "vowel", "cough":
        sent = [e.model_copy(update={"task": task}) for e in examples(corpora, "coswara", other)]
        outcomes, counts = np.unique(judge(lambda _: final, sent).outcomes, return_counts=True)
        found = dict(zip(outcomes.tolist(), counts.tolist(), strict=True))
        print(f"Coswara {other} as {task}:", found)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]), "--stages" in sys.argv, "--floats" in sys.argv)
