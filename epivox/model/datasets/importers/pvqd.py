"""This module imports Walden's Perceptual Voice Qualities Database: doi:10.17632/9dz247gnyb.4."""

import io
import re
from collections.abc import Mapping
from pathlib import Path, PurePath
from zipfile import BadZipFile

import openpyxl

from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.datasets.importers.files import files_in, read_named
from epivox.model.datasets.importers.writing import Plan, PlannedRow
from epivox.model.datasets.manifest import age_or_none
from epivox.tables import Columns, read_table

_PARTS: dict[Task, tuple[str, ...]] = {
    "speech": ("blue", "hard", "away", "egg", "lemon", "peter"),
    "vowel": ("/a/",),
}
_HOARSE_GRADE = 1
_TIMING = Columns({"participant_id": ()})


def plan(source: Path, timing: Path | None) -> Plan:
    """List each graded person's recordings.

    A file holds a person's vowels and sentences. Without their times, it is all `speech`.
    """
    people = _sheet(source, "demographics.xlsx", "participant id", "age")
    times = {
        cells["participant_id"].upper(): cells
        for _, cells in (read_table(timing).rows(_TIMING) if timing else ())
    }
    rows = []
    for person, rating in _sheet(source, "grbas_grade_only.xlsx", "file", "average").items():
        if not isinstance(grade := rating["average"], int | float):
            continue
        known = people.get(person, {})
        label = "hoarse" if grade >= _HOARSE_GRADE else "healthy"
        columns = {
            "age": age_or_none(known.get("age")),
            "sex": {"f": "female", "m": "male"}.get(str(known.get("gender")).strip().lower()[:1]),
            "site": person.rstrip("0123456789"),
            "scripted": "yes",
            "grade": round(grade, 2),
            "diagnosis": known.get("diagnosis"),
        }
        if not timing:
            rows.append(PlannedRow(person, person, "speech", label, columns))
        for task, parts in _PARTS.items():
            if spans := _spans(times.get(person, {}), parts):
                rows.append(PlannedRow(person, person, task, label, columns, spans))
    return Plan(rows, files_in(source), _speaker_of)


def _speaker_of(path: PurePath) -> str | None:
    return _person(path.name) if path.suffix.lower() == ".wav" else None


def _person(text: object) -> str | None:
    found = re.match(r"[A-Z]+\d+", str(text).strip().upper())
    return found[0] if found else None


def _spans(cells: Mapping[str, str], parts: tuple[str, ...]) -> list[tuple[float, float]]:
    ends = [(cells.get(f"{part}_start"), cells.get(f"{part}_end")) for part in parts]
    try:
        return sorted((float(start), float(end)) for start, end in ends if start and end)
    except ValueError as error:
        raise InputError(f"the times of {cells['participant_id']}: {error}") from None


def _sheet(source: Path, name: str, key: str, needed: str) -> dict[str, dict[str, object]]:
    """Return the first sheet's rows by person. Notes below the table are passed over."""
    try:
        book = openpyxl.load_workbook(io.BytesIO(read_named(source, name)[0]), data_only=True)
    except (BadZipFile, KeyError):
        raise InputError(f"{name} is not an Excel workbook") from None
    lines = book.worksheets[0].values
    header = [str(cell).strip().casefold() for cell in next(lines, ())]
    if not {key, needed} <= set(header):
        raise InputError(f"{name} does not start with the columns {key} and {needed}")
    rows = (dict(zip(header, line, strict=False)) for line in lines)
    return {person: row for row in rows if (person := _person(row[key]))}
