"""This module scores people with the members of a fusion or a cascade, never on their training."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from time import thread_time
from typing import NamedTuple

from epivox.audio.codec import read_audio
from epivox.errors import InputError
from epivox.messages import Answers, Task
from epivox.model.datasets.manifest import Example, visits
from epivox.model.folder import ModelManifest, read_manifest, write_folder
from epivox.model.loading import load_screener
from epivox.model.provenance import copy_without_provenance, provenance_path, read_provenance
from epivox.model.training.provenance import (
    fingerprints,
    speaker_groups,
    write_provenance,
)
from epivox.model.training.validation import Scored
from epivox.progress import parallel


class FingerprintedVisit(NamedTuple):
    examples: list[Example]
    sounds: list[bytes]
    speaker: str

    @property
    def answers(self) -> Answers:
        return Answers(symptoms=self.examples[0].symptoms)


class Member:
    """A member is a trained model that is to become part of an ensemble."""

    def __init__(self, folder: Path, *kinds: str) -> None:
        self.folder, self.screener = folder, load_screener(str(folder))
        self.model = self.screener.description
        if read_manifest(folder, ModelManifest).kind not in kinds:
            raise InputError(f"{folder} is not a model of the kind {' or '.join(kinds)}")
        if (provenance := read_provenance(folder)) is None:
            raise InputError(
                f"nothing says whom {folder} was trained on: put its record back at"
                f" {provenance_path(folder)}, or train it again"
            )
        self.provenance = provenance

    def score(self, visit: FingerprintedVisit) -> float | None:
        """Return the stored out-of-fold score of a person from training, or else a new score."""
        if self.model.is_symptoms_only:
            return self._score_answers(visit.examples[0].person, visit.answers)
        found = [
            self.provenance.find_sound(sound)
            for one, sound in zip(visit.examples, visit.sounds, strict=True)
            if one.task in self.model.min_seconds
        ]
        if set(found) == {None} and not self.provenance.has_person(visit.examples[0].person):
            return self.screener.screen(
                [(e.task, read_audio(e.path)) for e in visit.examples]
            ).score
        stored = [self.provenance.scores[position] for position in found if position is not None]
        known = [score for score in stored if score is not None]
        return fmean(known) if known else None

    def _score_answers(self, person: str, answers: Answers) -> float | None:
        if answers.symptoms is not None and self.provenance.has_person(person):
            return self.provenance.score_of_answer(person, answers.symptoms)
        return self.screener.screen([], answers).score

    def milliseconds(self, sample: Sequence[FingerprintedVisit]) -> float:
        """Measure the mean CPU time that screening a visit takes."""
        spent = 0.0
        for visit in sample:
            recordings = [(one.task, read_audio(one.path)) for one in visit.examples]
            spent -= thread_time()
            self.screener.screen(recordings, visit.answers)
            spent += thread_time()
        return 1000 * spent / len(sample)


class EnsembleMembers:
    """This holds the members by role, and the visits that they are validated on.

    A role is also the name of the member's folder inside the ensemble's.
    """

    def __init__(self, members: Mapping[str, Member], examples: Sequence[Example]) -> None:
        self.members = members
        models = [member.model for member in members.values()]
        self.experimental = any(model.experimental for model in models)
        models = [model for model in models if not model.is_symptoms_only]
        self.asks: list[Task] = []
        # Ask for the last member's tasks, and for another's only if it takes none of those.
        for model in reversed(models):
            self.asks += [] if model.accepts(self.asks) else model.asks
        shared = [task for task in models[0].min_seconds if all(m.accepts([task]) for m in models)]
        self.min_seconds = {
            task: max(model.min_seconds.get(task, 0) for model in models)
            for task in (*self.asks, *shared)
        }
        self._examples = examples = [one for one in examples if one.task in self.min_seconds]
        self._sounds = sounds = fingerprints(examples)
        speakers = speaker_groups(examples, sounds)
        self.visits = [
            FingerprintedVisit(
                [examples[i] for i in group], [sounds[i] for i in group], speakers[group[0]]
            )
            for group in visits(examples)
        ]

    def scores(self) -> list[list[float | None]]:
        """Return the scores: visits by members."""
        members = self.members.values()
        return list(parallel(lambda v: [one.score(v) for one in members], self.visits, "Scores"))

    def scored(self, flagged: Sequence[str], scores: Sequence[float | None]) -> list[Scored]:
        """File the ensemble's score for each visit under the first task asked for that it has."""
        rows = []
        for visit, score in zip(self.visits, scores, strict=True):
            task = next(t for t in self.min_seconds if any(e.task == t for e in visit.examples))
            rows.append(
                Scored(task, visit.examples[0].channel, visit.examples[0].label in flagged, score)
            )
        return rows

    def write(self, folder: Path, manifest: ModelManifest, card: str) -> None:
        """Write the ensemble's folder with its members inside, and one provenance beside it."""
        for role, member in self.members.items():
            if member.folder.resolve() != (folder / role).resolve():
                copy_without_provenance(member.folder, folder / role)
        write_folder(folder, manifest, card)
        records = {role: member.provenance for role, member in self.members.items()}
        write_provenance(folder, self._examples, sounds=self._sounds, members=records)
