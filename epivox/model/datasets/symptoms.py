"""This module reads symptoms from a table, which lists them in one column or has one for each."""

import re
from collections.abc import Iterable, Mapping

from epivox.errors import InputError
from epivox.messages import SYMPTOMS, Symptom
from epivox.tables.columns import column_name

YES, NO = {"yes", "y", "true", "1", "x"}, {"no", "n", "false", "0"}
UNKNOWN = {"na", "n/a", "#n/a", "nan", "null", "none", "unknown", "-", "--", "?", "."}
OTHER_NAMES: dict[Symptom, tuple[str, ...]] = {
    "fever": ("feverish",),
    "cough": ("coughing", "dry_cough"),
    "sore_throat": ("sorethroat",),
    "runny_nose": ("cold", "rhinorrhea", "rhinorrhoea"),
    "short_of_breath": ("shortness_of_breath", "breathing_difficulty", "dyspnea", "dyspnoea"),
    "loss_of_smell": ("anosmia", "loss_of_taste_or_smell", "loss_of_smell_or_taste"),
}
NOT_ASKED = {"diarrhoea", "diarrhea", "fatigue", "headache", "loss_of_taste", "muscle_pain"}
"""A table may list these too, but no visit asks about them."""
_BY_NAME = {name: symptom for symptom, names in OTHER_NAMES.items() for name in (symptom, *names)}
_NONE = {"none", "no", "no_symptoms", "asymptomatic"}
_TICKED, _UNTICKED = YES | {"1.0", "checked", "✓"}, NO | {"0.0", "unchecked", "none"}

Row = Mapping[str, str]


class SymptomReader:
    """A reader learns from all of a table's rows what an empty cell means in it.

    In a table that only ticks symptoms, a row without a tick has none. In a table that also
    writes `no`, a row without either was not answered.
    """

    def __init__(self, rows: Iterable[Row]) -> None:
        cells = {cell for row in rows for cell in _by_column(row).values()}
        self._only_ticks = bool(cells & _TICKED) and not cells & _UNTICKED

    def read(self, row: Row) -> list[Symptom] | None:
        """Return a row's symptoms, or None if it has no answer. Raise `InputError` if unclear."""
        listed = row.get("symptoms", "").casefold()
        if listed and listed not in UNKNOWN - {"none"}:
            return _from_list(listed)
        cells = _by_column(row)
        for name, cell in cells.items():
            if cell not in _TICKED | _UNTICKED | UNKNOWN:
                raise InputError(f"{name} must be yes, no or empty, not {cell[:40]}")
        if not (_TICKED | _UNTICKED).intersection(cells.values()):
            return [] if self._only_ticks and not (cells or listed) else None
        return _in_order(name for name, cell in cells.items() if cell in _TICKED)


def _by_column(row: Row) -> dict[str, str]:
    return {name: cell.casefold() for name, cell in row.items() if name in _BY_NAME}


def _from_list(cell: str) -> list[Symptom]:
    names = {column_name(part.strip(" []'\"")) for part in re.split(r"[,;|+]| and ", cell)} - {""}
    if names <= _NONE:
        return []
    if unknown := names - _BY_NAME.keys() - NOT_ASKED:
        raise InputError(
            f"the symptoms must be none, or any of {', '.join(SYMPTOMS)}, not {min(unknown)[:40]}"
        )
    return _in_order(names - NOT_ASKED)


def _in_order(names: Iterable[str]) -> list[Symptom]:
    found = {_BY_NAME[name] for name in names}
    return [symptom for symptom in SYMPTOMS if symptom in found]
