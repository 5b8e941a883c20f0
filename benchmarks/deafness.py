"""Three checks that `hoarseness` hears the voice, and not the clinic that a recording came from.

Every hoarse voice in training reads fixed sentences in a clinic. So a model could do well on them
by learning that any other words, room or codec is healthy, and be deaf where it is used.

recipes/rebuild.sh hoarseness CORPORA --out MODEL --keep-folds FOLDS
recipes/rebuild.sh hoarseness-without-pvqd CORPORA --out OTHER --keep-folds OTHER_FOLDS
OPENBLAS_NUM_THREADS=1 python -m benchmarks.deafness CORPORA FOLDS OTHER OTHER_FOLDS
"""

import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyworld

from benchmarks.out_of_fold import Channels, examples, judge, recording, screener, strangers
from epivox.audio import RATE_HZ
from epivox.model.densenet.training.sounds import to_pcm, transmit
from epivox.model.evaluation.auc import auc
from epivox.model.evaluation.channels import with_noise

VOCODED_PEOPLE = 200
ROUGHNESS = {"plainly resynthesised": 0, "mildly roughened": 0.5, "roughened": 1}


def without_pvqd(pvqd, everyday, model, folds):
    """Test a model that never heard PVQD, cut where 10 % of everyday speech is flagged."""
    cut, final = np.nanquantile(judge(strangers(folds), everyday).scores, 0.9), screener(model)
    as_sentences = [one.model_copy(update={"task": "sentence"}) for one in pvqd]  # its only task
    scores = judge(lambda _: final, as_sentences).scores
    hoarse, judged = np.array([one.label != "healthy" for one in pvqd]), ~np.isnan(scores)
    shares = [np.mean(scores[judged & side] >= cut) for side in (hoarse, ~hoarse)]
    print(
        f"Trained without PVQD: flagged {shares[0]:.1%} of the hoarse and {shares[1]:.1%} of the"
        f" healthy; AUC {auc(hoarse, scores):.3f}",
        flush=True,
    )


def disguised(channels, everyday, pcm, seed):
    """Give a voice a measured room, the background of an everyday recording, and MP3."""
    other = recording(everyday[seed * 7 % len(everyday)].path)
    frames = other[: len(other) // 1600 * 1600].reshape(-1, 1600)
    frames = frames[frames.std(axis=1) > 0]
    background = frames[np.argsort(frames.std(axis=1))[: max(1, len(frames) // 5)]].ravel()
    snr_db = 20 * np.log10(other.std() / background.std())
    heard = with_noise(channels.room(pcm, seed), snr_db, seed, [background])
    return transmit(heard, np.random.default_rng(seed), [("libmp3lame", RATE_HZ)])


@cache
def analysed(path):
    return pyworld.wav2world(recording(path) / 32768, RATE_HZ)


def vocoded(listed, roughness, _, seed):
    """Resynthesise a voice with WORLD (Morise et al., 2016), with jitter, shimmer and breath."""
    (pitch, envelope, aperiodicity), rng = analysed(listed[seed].path), np.random.default_rng(seed)
    pitch = pitch * np.exp(rng.normal(0, 0.06 * roughness, len(pitch)))
    envelope = envelope * np.exp(rng.normal(0, 0.5 * roughness, (len(pitch), 1)))
    breath = roughness * np.interp(np.linspace(0, 8, envelope.shape[1]), [0, 1, 3], [0.1, 0.5, 0.9])
    aperiodicity = np.sqrt(aperiodicity**2 + (1 - aperiodicity**2) * breath**2)
    return to_pcm(pyworld.synthesize(pitch, envelope, aperiodicity, RATE_HZ))


def main(corpora, folds, other, other_folds):
    pvqd, everyday = examples(corpora, "pvqd", "speech"), examples(corpora, "everyday", "sentence")
    unaware, hoarse = strangers(folds), np.array([one.label != "healthy" for one in pvqd])
    judged = judge(unaware, pvqd, partial(disguised, Channels(corpora), everyday))
    print(
        f"PVQD made to sound like everyday speech: flagged {judged.flagged(hoarse)} of the hoarse"
        f" and {judged.flagged(~hoarse)} of the healthy; AUC {auc(hoarse, judged.scores):.3f}",
        flush=True,
    )

    people = list({one.person: one for one in everyday}.values())
    people, control = people[:: len(people) // VOCODED_PEOPLE][:VOCODED_PEOPLE], None
    print(f"Everyday voices, as recorded: flagged {judge(unaware, people).flagged()}")
    for name, roughness in ROUGHNESS.items():
        judged = judge(unaware, people, partial(vocoded, people, roughness))
        control = judged if control is None else control
        rise = judged.scores - control.scores
        print(
            f"Everyday voices, {name}: flagged {judged.flagged()}, and {np.sum(rise > 0)} of"
            f" {np.sum(~np.isnan(rise))} score above their control",
            flush=True,
        )
    without_pvqd(pvqd, everyday, other, other_folds)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
