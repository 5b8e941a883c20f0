"""This module records whom and what a model was trained on, without ids, paths or voices."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from epivox.audio.codec import stream_audio
from epivox.audio.fingerprint import BYTES, find_same, fingerprint
from epivox.model.datasets.manifest import Example
from epivox.model.folder import read_version
from epivox.model.provenance import PlainProvenance, Provenance, plain_hash, save_provenance
from epivox.progress import parallel


def fingerprints(examples: Sequence[Example]) -> list[bytes]:
    return list(
        parallel(lambda one: fingerprint(next(stream_audio(one.path))), examples, "Fingerprints")
    )


def speaker_groups(examples: Sequence[Example], sounds: Sequence[bytes]) -> list[str]:
    """Return the person to split by, for each example. People who share a sound count as one."""
    merged: dict[str, str] = {}

    def root(person: str) -> str:
        while person in merged:
            person = merged[person]
        return person

    joined = memoryview(b"".join(sounds))
    for index, (one, sound) in enumerate(zip(examples, sounds, strict=True)):
        twin = find_same(sound, joined[: index * BYTES])
        if twin is not None and (first := root(examples[twin].person)) != root(one.person):
            merged[root(one.person)] = first
    return [root(one.person) for one in examples]


def write_provenance(
    folder: Path,
    examples: Sequence[Example],
    scores: Sequence[float | None] | None = None,
    sounds: Sequence[bytes] | None = None,
    members: Mapping[str, Provenance] = {},
) -> None:
    """Write the record of a model's training people and sounds beside its finished folder.

    `scores` are out-of-fold, one for each example, and None where it was unusable. `sounds` are the
    examples' fingerprints, if they are at hand. `members` are an ensemble's records by role.
    """
    given = [None] * len(examples) if scores is None else scores
    rounded = [s if s is None else round(float(s), 5) for s in given]
    # Sorted by fingerprint, since a manifest's order often gives the labels away.
    rows = sorted(
        zip(sounds or fingerprints(examples), rounded, strict=True), key=lambda row: row[0]
    )
    record = PlainProvenance(
        format=2,
        people=sorted({plain_hash(one.person) for one in examples}),
        sounds=[sound.hex() for sound, _ in rows],
        scores=[score for _, score in rows],
    )
    save_provenance(folder, record.salted(read_version(folder), members))
