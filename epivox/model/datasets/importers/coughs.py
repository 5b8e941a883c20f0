"""This module imports call-centre and messenger coughs: github.com/covid19-cough/dataset."""

import json
from pathlib import Path, PurePath

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.model.datasets.importers.files import files_in, read_named
from epivox.model.datasets.importers.writing import Plan, PlannedRow


class _Sample(BaseModel):
    """This is one entry of `metadata.json`.

    Its `start_at` and `end_at` are ignored: they are times in the call that the file was cut from.
    """

    filename: str
    covid19: bool
    source: str | None = None
    verified: bool | None = None
    asymptomatic: bool | None = None


class _Metadata(BaseModel):
    samples: list[_Sample]


def plan(source: Path) -> Plan:
    metadata = read_named(source, "metadata.json")[0]
    try:
        samples = validate(_Metadata, {"samples": json.loads(metadata)}).samples
    except ValueError as error:
        raise InputError(f"metadata.json: {error}") from None
    rows = [
        PlannedRow(
            one.filename,
            PurePath(one.filename).stem,
            "cough",
            "positive" if one.covid19 else "healthy",
            {
                "channel": "telephone" if one.source == "call-center" else "upload",
                "pcr_verified": one.verified,
                "asymptomatic": one.asymptomatic,
            },
        )
        for one in samples
    ]
    return Plan(rows, files_in(source), lambda path: path.name, people_unknown=True)
