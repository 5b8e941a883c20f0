"""This module imports the Saarbruecken Voice Database, as in Zenodo's record 16874898."""

import io
import wave
from pathlib import Path

from epivox.errors import InputError
from epivox.messages import Task
from epivox.model.datasets.importers.files import files_in, read_named
from epivox.model.datasets.importers.writing import Plan, PlannedRow
from epivox.tables import Columns, parse_table
from epivox.tables.dates import parse_date

_TASKS: dict[str, Task] = {"phrase": "sentence", "a_n": "vowel"}
_SESSIONS = Columns({"aufnahmeid": (), "aufnahmetyp": (), "sprecherid": ()})


def plan(source: Path) -> Plan:
    """List each session's sentence and vowel.

    A session may be in several archives, and a speaker in several sessions.
    """
    sessions = {
        cells["aufnahmeid"]: cells
        for table in read_named(source, "overview.csv", "voice_data.csv")
        for _, cells in parse_table(table).rows(_SESSIONS)
    }
    rows = []
    for session, cells in sessions.items():
        diagnosis = cells.get("pathologien", "")
        label = "laryngitis" if "laryngitis" in diagnosis.casefold() else "other_disorder"
        label = "healthy" if cells["aufnahmetyp"] == "n" else label
        date, birth = (
            parse_date(cells[name]) if name in cells else None
            for name in ("aufnahmedatum", "geburtsdatum")
        )
        columns = {
            "age": int((date - birth).days / 365.25) if date and birth and birth < date else None,
            "sex": {"w": "female", "m": "male"}.get(cells.get("geschlecht", "")),
            "date": date,
            "diagnosis": diagnosis,
        }
        person = f"svd{cells['sprecherid']}"
        rows += [
            PlannedRow(f"{session}-{n}.nsp", person, t, label, columns) for n, t in _TASKS.items()
        ]
    return Plan(rows, files_in(source), lambda path: path.name, nsp_to_wav)


def nsp_to_wav(data: bytes) -> bytes:
    """Convert a file from Kay's NSP format.

    The gateway's decoder is kept from that format, so that uploads reach fewer parsers.
    """
    chunks, position = {}, 12
    while data.startswith(b"FORMDS16") and position + 8 <= len(data):
        size = int.from_bytes(data[position + 4 : position + 8], "little")
        chunks[data[position : position + 4]] = data[position + 8 : position + 8 + size]
        position += 8 + size + size % 2
    header = chunks.get(b"HEDR") or chunks.get(b"HDR8", b"")
    rate_hz = int.from_bytes(header[20:24], "little")
    if b"SDA_" not in chunks or not 1000 <= rate_hz <= 400_000:
        raise InputError("the file is not in the NSP format")
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, rate_hz, 0, "NONE", ""))
        out.writeframes(chunks[b"SDA_"])
    return file.getvalue()
