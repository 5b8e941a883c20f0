"""This module copies the wanted recordings as FLAC, and lists them in a manifest."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from epivox.audio import RATE_HZ, Pcm
from epivox.audio.codec import MAX_FILE_SECONDS, decode, encode_flac
from epivox.audio.fingerprint import fingerprint
from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.datasets.importers.files import DAMAGE, DownloadedFile
from epivox.model.datasets.manifest import REQUIRED, Example
from epivox.model.training.provenance import speaker_groups


class PlannedRow(NamedTuple):
    key: str
    """This says which of the publisher's files holds the recording."""
    person: str
    task: Task
    label: str
    columns: Mapping[str, object]
    spans_s: Sequence[tuple[float, float]] = ()
    """These parts of the file are joined. Without any, the whole file is taken."""


@dataclass(frozen=True)
class Plan:
    rows: list[PlannedRow]
    files: Iterable[DownloadedFile]
    key: Callable[[PurePath], str | None]
    to_audio: Callable[[bytes], bytes] = bytes
    people_unknown: bool = False
    """If so, rows with the same sound are one person's, or are dropped if their labels differ."""


def write_manifest(plan: Plan, folder: Path) -> str:
    """Write the manifest and its audio. Return a summary that counts what was left out, and why."""
    manifest = folder / "manifest.csv"
    if manifest.exists():
        raise InputError(f"{manifest} exists: remove it, or choose another --out")
    (folder / "audio").mkdir(parents=True, exist_ok=True)
    wanted: defaultdict[str | None, list[PlannedRow]] = defaultdict(list)
    for row in plan.rows:
        wanted[row.key].append(row)

    left_out: Counter[str] = Counter()
    kept: dict[Path, tuple[PlannedRow, bytes]] = {}
    with tqdm(desc="Recordings", total=len(plan.rows), leave=False, delay=2, mininterval=1) as bar:
        for file in plan.files:
            for row, pcm in _cut(file, wanted.pop(plan.key(file.path), []), plan):
                bar.update()
                if pcm is None or not pcm.any():
                    left_out["unreadable" if pcm is None else "silent"] += 1
                    continue
                name = re.sub(r"[^\w-]", "_", f"{len(kept) + 1}-{row.key}-{row.task}")
                path = Path("audio", f"{name}.flac")
                (folder / path).write_bytes(encode_flac(pcm))
                kept[path] = row, fingerprint(pcm)
    left_out["not in the download"] = sum(map(len, wanted.values()))
    rows = _merge_people(kept) if plan.people_unknown else {p: r for p, (r, _) in kept.items()}
    left_out["filed under two labels"] = len(kept) - len(rows)
    omissions = ", ".join(f"{count} {why}" for why, count in left_out.items() if count) or "none"
    if not rows:
        raise InputError(f"there is no recording to list. Left out: {omissions}")
    _write_table(manifest, rows)
    people = Counter(label for label, _ in {(row.label, row.person) for row in rows.values()})
    listed = ", ".join(f"{count} {label}" for label, count in sorted(people.items()))
    return f"{manifest}: {len(rows)} recordings. People: {listed}. Left out: {omissions}."


def _cut(
    file: DownloadedFile, rows: list[PlannedRow], plan: Plan
) -> list[tuple[PlannedRow, Pcm | None]]:
    if not rows:
        return []
    try:
        pcm = decode(plan.to_audio(file.read()), max_seconds=MAX_FILE_SECONDS)
    except (InputError, *DAMAGE):
        return [(row, None) for row in rows]
    parts = ([pcm[round(a * RATE_HZ) : round(b * RATE_HZ)] for a, b in r.spans_s] for r in rows)
    return [(row, np.concatenate(cut or [pcm])) for row, cut in zip(rows, parts, strict=True)]


def _merge_people(kept: Mapping[Path, tuple[PlannedRow, bytes]]) -> dict[Path, PlannedRow]:
    examples = [
        Example(path=path, person=row.person, task=row.task, label=row.label)
        for path, (row, _) in kept.items()
    ]
    people = speaker_groups(examples, [sound for _, sound in kept.values()])
    labels = Counter(p for p, _ in set(zip(people, (e.label for e in examples), strict=True)))
    return {
        path: row._replace(person=person)
        for (path, (row, _)), person in zip(kept.items(), people, strict=True)
        if labels[person] == 1
    }


def _write_table(manifest: Path, rows: Mapping[Path, PlannedRow]) -> None:
    extra = list(dict.fromkeys(name for row in rows.values() for name in row.columns))
    with manifest.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([*REQUIRED, *extra])
        for path, row in rows.items():
            cells = path.as_posix(), row.person, row.task, row.label, *map(row.columns.get, extra)
            texts = ("" if cell is None else " ".join(str(cell).split()) for cell in cells)
            # A spreadsheet would run a cell that starts like a formula.
            writer.writerow(re.sub(r"^(?=[=+@-])", "'", text) for text in texts)
