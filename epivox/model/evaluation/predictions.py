"""This module runs a model over a manifest, once it is certain that the model never heard it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from epivox.audio import RATE_HZ, Pcm
from epivox.audio.codec import read_audio
from epivox.audio.quality import measure_quality
from epivox.errors import InputError
from epivox.messages import MAX_SECONDS, Answers, Task, Verdict
from epivox.model import Screener
from epivox.model.datasets.manifest import Example, visits
from epivox.model.evaluation.channels import (
    through_room,
    through_telephone,
    with_noise,
    with_waiting,
)
from epivox.model.explanation import Explanation
from epivox.model.provenance import Provenance, read_provenance
from epivox.model.training.provenance import fingerprints, speaker_groups
from epivox.progress import parallel

CHANNELS: dict[str, Callable[[Pcm, int], Pcm]] = {
    "telephone (G.711)": lambda pcm, _: through_telephone(pcm),
    "noise at 10 dB SNR": lambda pcm, seed: with_noise(pcm, 10, seed),
    "reverberant room at 10 dB SNR": lambda pcm, seed: through_room(pcm, 10, seed),
    "wait of 1 s before and after": with_waiting,
}


class Prediction(NamedTuple):
    """A prediction is the outcome for a recording, or for a visit if the model joins them."""

    example: Example
    speaker: str
    seconds: float
    noise_dbfs: float
    explanation: Explanation
    by_task: dict[Task, Verdict]
    by_channel: dict[str, Verdict]

    @property
    def verdict(self) -> Verdict:
        return self.explanation.verdict


def training_records(folder: Path) -> list[Provenance]:
    """Read the model's own provenance, and that of its members if it has any."""
    own = read_provenance(folder)
    return [own, *own.members.values()] if own else []


def predict(
    screener: Screener, examples: Sequence[Example], records: Sequence[Provenance], simulate: bool
) -> list[Prediction]:
    """Screen the examples. Raise `InputError` if training had one of the people or sounds."""
    people = {e.person for e in examples if any(r.has_person(e.person) for r in records)}
    if people:
        raise InputError(
            f"the model was trained on {len(people)} of these people, such as {min(people)}, so"
            " the figures would flatter it. Remove them or, if only the ids are the same, rename"
            " them"
        )
    sounds = fingerprints(examples)
    heard = [
        one.path
        for one, sound in zip(examples, sounds, strict=True)
        if any(record.find_sound(sound) is not None for record in records)
    ]
    if heard:
        raise InputError(
            f"the model was trained on {len(heard)} of these sounds, so the figures would flatter"
            f" it. Remove them: {', '.join(map(str, heard[:20]))}{', ...' * (len(heard) > 20)}"
        )
    speakers = speaker_groups(examples, sounds)

    def one_screening(positions: list[int]) -> Prediction:
        first = positions[0]
        recordings = [(examples[i].task, read_audio(examples[i].path)) for i in positions]
        answers = Answers(symptoms=examples[first].symptoms)
        explanation = screener.explain(recordings, answers)
        by_task = dict.fromkeys((task for task, _ in recordings), explanation.verdict)
        if len(by_task) > 1:
            by_task = {
                t: screener.screen([r for r in recordings if r[0] == t], answers) for t in by_task
            }
        seed = int.from_bytes(sounds[first][:8])  # so that the order of the rows changes nothing
        by_channel = {
            name: screener.screen(
                [(task, channel(pcm[: MAX_SECONDS * RATE_HZ], seed)) for task, pcm in recordings],
                answers,
            )
            for name, channel in CHANNELS.items()
            if simulate
        }
        qualities = [measure_quality(pcm) for _, pcm in recordings]
        return Prediction(
            example=examples[first],
            speaker=speakers[first],
            seconds=sum(len(pcm) for _, pcm in recordings) / RATE_HZ,
            noise_dbfs=round(min(one.level_dbfs - one.snr_db for one in qualities), 1),
            explanation=explanation,
            by_task=by_task,
            by_channel=by_channel,
        )

    alone = [[position] for position in range(len(examples))]
    screenings = visits(examples) if screener.judges_visits() else alone
    return list(parallel(one_screening, screenings, "Screening"))
