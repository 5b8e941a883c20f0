"""This module imports Coswara (Indian Institute of Science): github.com/iiscleap/Coswara-Data."""

from collections.abc import Collection
from pathlib import Path

from epivox.errors import InputError
from epivox.messages import Symptom, Task, write_symptoms
from epivox.model.datasets.importers.files import files_in
from epivox.model.datasets.importers.writing import Plan, PlannedRow
from epivox.model.datasets.manifest import age_or_none
from epivox.tables import Columns, read_table

_TASKS: dict[str, Task] = {
    "counting-normal.wav": "speech",
    "vowel-a.wav": "vowel",
    "cough-heavy.wav": "cough",
    "cough-shallow.wav": "cough",
}
_LABELS = {
    "healthy": "healthy",
    "positive_asymp": "positive",
    "positive_mild": "positive",
    "positive_moderate": "positive",
    "recovered_full": "recovered",
    "resp_illness_not_identified": "other_illness",
    "no_resp_illness_exposed": "exposed",
}
_PEOPLE = Columns({"id": (), "covid_status": ()})
_COLUMNS = {
    "sex": "g",
    "date": "record_date",
    "site": "l_c",
    "status": "covid_status",
    "test_status": "test_status",
    "smoker": "smoker",
    "breathing_difficulty": "bd",
    "fatigue": "ftg",
    "muscle_pain": "mp",
    "sore_throat": "st",
    **{name: name for name in ("cold", "cough", "diarrhoea", "fever", "loss_of_smell")},
}
_SYMPTOMS: dict[Symptom, str] = {
    "fever": "fever",
    "cough": "cough",
    "sore_throat": "st",
    "runny_nose": "cold",
    "short_of_breath": "bd",
    "loss_of_smell": "loss_of_smell",
}


def plan(folder: Path, also: Collection[str]) -> Plan:
    """List the healthy and positive people, and those with the labels in `also`.

    The others are left out by default, since training would flag them all.
    """
    if unknown := set(also) - set(_LABELS.values()):
        raise InputError(f"--also takes recovered, other_illness or exposed, not {min(unknown)}")
    rows = []
    for _, cells in read_table(folder / "combined_data.csv").rows(_PEOPLE):
        label = _LABELS.get(cells["covid_status"], "")
        contradicted = label == "healthy" and cells.get("test_status") == "p"
        if label not in ("healthy", "positive", *also) or contradicted:
            continue
        columns = {
            "age": age_or_none(cells.get("a")),
            "channel": "browser",
            "scripted": "yes",
            "symptoms": write_symptoms(
                ours for ours, theirs in _SYMPTOMS.items() if cells.get(theirs) == "True"
            ),
            **{ours: cells.get(theirs) for ours, theirs in _COLUMNS.items()},
        }
        person = cells["id"]
        rows += [
            PlannedRow(f"{person}/{name}", person, t, label, columns) for name, t in _TASKS.items()
        ]
    unpacked = folder / "Extracted_data"
    files = files_in(unpacked if unpacked.is_dir() else folder)
    return Plan(rows, files, lambda path: f"{path.parent.name}/{path.name}")
