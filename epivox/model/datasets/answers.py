"""This module reads tables of labelled answers, which need no recordings. A manifest is one too."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from epivox.errors import InputError, validate
from epivox.messages import SYMPTOMS, Channel
from epivox.model.datasets.manifest import PERSON_HEADINGS, Labelled, fold_name
from epivox.model.datasets.symptoms import UNKNOWN, SymptomReader
from epivox.tables import Columns, read_table
from epivox.tables.dates import is_day_first, parse_date

log = logging.getLogger(__name__)

_COLUMNS = Columns(
    required={"label": ("class", "result", "test_result", "lab_result", "pcr_result")},
    optional={"person": (*PERSON_HEADINGS, "id", "record_id"), "symptoms": ("symptom",)},
    open_ended=True,
)


def read_answers(paths: Iterable[Path], choices: Sequence[str] | None = None) -> list[Labelled]:
    """Read the visits that have answers. Rows that say the same of one person are one visit.

    Without a column for the person, each row is someone else.
    """
    rows: list[Labelled] = []
    for path in paths:
        try:
            rows += _rows(path, choices)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    visits = {one.model_dump_json(): one for one in rows if one.symptoms is not None}
    if not visits:
        raise InputError(
            "no row has answers: give a column symptoms, or a column with yes or no for each of"
            f" {', '.join(SYMPTOMS)}"
        )
    if silent := {one.person for one in rows} - {one.person for one in visits.values()}:
        log.warning("People left out for having no answers: %d", len(silent))
    return list(visits.values())


def _rows(path: Path, choices: Sequence[str] | None) -> Iterator[Labelled]:
    rows = list(read_table(path, choices).rows(_COLUMNS))
    reader = SymptomReader(row for _, row in rows)
    day_first = is_day_first(row.get("date", "") for _, row in rows)
    for line, row in rows:
        cells = {name: fold_name(cell) for name, cell in row.items()}
        person = cells.get("person", f"{path.resolve()}, line {line}")
        fields: dict[str, object] = {"person": person, "label": cells["label"]}
        if cells.get("channel") in get_args(Channel):
            fields["channel"] = cells["channel"]
        try:
            if cells.get("date", "-") not in UNKNOWN:
                fields["date"] = parse_date(cells["date"], day_first)
            yield validate(Labelled, fields | {"symptoms": reader.read(row)})
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
