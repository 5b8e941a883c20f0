"""This module reads manifests, the tables that list labelled recordings."""

import datetime
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeVar, get_args

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.messages import Channel, Symptom, Task
from epivox.model.datasets.symptoms import UNKNOWN, SymptomReader
from epivox.tables import Columns, read_table
from epivox.tables.dates import is_day_first, parse_date

log = logging.getLogger(__name__)

Sex = Literal["female", "male"]

PERSON_HEADINGS = (
    *("person_id", "speaker", "speaker_id", "subject", "subject_id"),
    *("participant", "participant_id", "patient", "patient_id"),
)
_COLUMNS = Columns(
    required={
        "path": ("file", "filename", "file_name", "filepath", "file_path", "audio", "audio_path"),
        "person": PERSON_HEADINGS,
        "task": (),
        "label": ("class",),
    },
    open_ended=True,
)
REQUIRED = tuple(_COLUMNS.required)
_UNLABELLED = Columns({name: _COLUMNS.required[name] for name in REQUIRED[:3]}, open_ended=True)
EVERYDAY = "everyday"
_SEXES: dict[str, Sex | None] = {
    **dict.fromkeys(("f", "w", "female", "woman", "women", "girl", "weiblich"), "female"),
    **dict.fromkeys(("m", "male", "man", "men", "boy", "männlich"), "male"),
    **dict.fromkeys(("o", "x", "u", "d", "other", "diverse", "intersex"), None),
    **dict.fromkeys(("non-binary", "nonbinary", "prefer not to say"), None),
}


class Labelled(BaseModel, frozen=True):
    """A table says this much of a person's visit, whether or not it has a recording."""

    person: str
    label: str
    channel: Channel = "upload"
    date: datetime.date | None = None
    symptoms: list[Symptom] | None = None


L = TypeVar("L", bound=Labelled)


class Example(Labelled, frozen=True):
    path: Path
    task: Task
    age: float | None = None
    sex: Sex | None = None
    site: str | None = None
    language: str | None = None
    source: str = ""
    """This is the path of the manifest that lists the recording."""
    columns: dict[str, str] = {}
    """These are the row's other filled cells."""

    def __hash__(self) -> int:
        return hash(self.path)


def read_manifests(
    paths: Iterable[Path], choices: Sequence[str] | None = None, *, everyday: bool = False
) -> list[Example]:
    """Read the recordings that the manifests list, with `choices` as `--column` takes them.

    Letter case never tells two people or labels apart. Paths are relative to their manifest. Lists
    of `everyday` speakers need no labels, and all of their recordings get `EVERYDAY`.
    """
    columns, fixed = (_UNLABELLED, {"label": EVERYDAY}) if everyday else (_COLUMNS, {})
    examples: dict[Path, Example] = {}
    for path in paths:
        try:
            rows = list(read_table(path, choices).rows(columns))
            day_first = is_day_first(row.get("date", "") for _, row in rows)
            for (line, row), symptoms in zip(rows, _symptoms(path, rows), strict=True):
                try:
                    example = _example(path, row | fixed, day_first, symptoms)
                except InputError as error:
                    raise InputError(f"line {line}: {error}") from None
                first = examples.setdefault(example.path, example)
                if first.model_copy(update={"source": example.source}) != example:
                    raise InputError(f"line {line}: {row['path']} is listed twice, differently")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if not examples:
        raise InputError("the manifest lists no recordings")
    return _with_shared_answers(list(examples.values()))


def _symptoms(path: Path, rows: Sequence[tuple[int, dict[str, str]]]) -> list[list[Symptom] | None]:
    """Read each row's symptoms. Most commands need none, so unclear ones only get a warning."""
    reader, found, unclear = SymptomReader(row for _, row in rows), [], []
    for line, row in rows:
        try:
            found.append(reader.read(row))
        except InputError as error:
            found.append(None)
            unclear.append(f"line {line}: {error}")
    if unclear:
        log.warning("%s: %s. Rows read as unanswered: %d.", path, unclear[0], len(unclear))
    return found


def _with_shared_answers(examples: list[Example]) -> list[Example]:
    """Give a row without symptoms those of its visit, since a table may state them only once."""
    for group in visits(examples):
        given = next((s for i in group if (s := examples[i].symptoms) is not None), None)
        for i in group:
            if examples[i].symptoms is None and given is not None:
                examples[i] = examples[i].model_copy(update={"symptoms": given})
    return examples


def select_cohorts(examples: Sequence[L], cohorts: Sequence[str] | None) -> list[L]:
    """Keep the recordings of the cohorts, or all if there are none.

    A cohort is `[NAME=]LABEL[+LABEL...][@FROM..TO]`. Both dates are inclusive, and either may be
    left out. Its recordings take `NAME` as their label.
    """
    if not cohorts:
        return list(examples)
    labels: dict[int, str] = {}
    for cohort in cohorts:
        name, members = _members(examples, cohort)
        for position, one in members.items():
            if labels.setdefault(position, label := name or one.label) != label:
                raise InputError(f"{one.person} is in two cohorts, {labels[position]}, {label}")
    return [examples[i].model_copy(update={"label": labels[i]}) for i in sorted(labels)]


def _members(examples: Sequence[L], cohort: str) -> tuple[str | None, dict[int, L]]:
    """Return a cohort's name, and its members by their position."""
    parts = re.fullmatch(r"(?:([^=@]+)=)?([^=@]+)(?:@(.*?)\.\.(.*))?", cohort)
    if not parts:
        raise InputError(f"the cohort {cohort} is not like omicron=positive@2021-12-20..2022-08-01")
    name, listed, first, last = (part and fold_name(part) for part in parts.groups())
    whole = any(one.label == listed for one in examples)  # a label may hold a plus itself
    labels = known_labels(examples, [listed] if whole else listed.split("+"))
    members = {i: one for i, one in enumerate(examples) if one.label in labels}
    if first or last:
        start = parse_date(first) if first else datetime.date.min
        end = parse_date(last) if last else datetime.date.max
        members = {i: one for i, one in members.items() if one.date and start <= one.date <= end}
        if not members:
            raise InputError(f"no recording of the cohort {cohort} has a date in that range")
    return name, members


def known_labels(examples: Sequence[Labelled], typed: Iterable[str]) -> list[str]:
    labels, known = set(map(fold_name, typed)), {one.label for one in examples}
    if absent := labels - known:
        raise InputError(
            f"no recording has the label {min(absent)}, only {', '.join(sorted(known))}"
        )
    return sorted(labels)


def plan_classes(
    examples: Sequence[Labelled], negative: str, positive: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the classes, and those to flag: by default all but the negative and `recovered`."""
    labels, negative = {one.label for one in examples}, fold_name(negative)
    if negative not in labels:
        raise InputError(
            f"no recording has the label {negative}: say with --negative which one of"
            f" {', '.join(sorted(labels))} marks the people without the condition"
        )
    positive = known_labels(examples, positive)
    others = sorted(labels - {negative})
    if not others or negative in positive:
        raise InputError(f"training needs a label to flag, other than {negative}")
    flagged = positive or [name for name in others if name != "recovered"] or others
    return [negative, *others], flagged


def visits(examples: Sequence[Example]) -> list[list[int]]:
    """Group the positions of the recordings that a person made with one label, date and channel."""
    grouped: defaultdict[object, list[int]] = defaultdict(list)
    for position, one in enumerate(examples):
        grouped[one.person, one.label, one.date, one.channel].append(position)
    return list(grouped.values())


def parse_age(cell: str) -> float:
    years = re.fullmatch(
        r"(\d{1,3}(?:[.,]\d+)?(?:e\+?\d\d?)?) ?(\+|y|yo|yrs?|years?( old)?)?", cell
    )
    if not years or (age := float(years[1].replace(",", "."))) > 125:
        raise InputError(f"the age {cell} is not a number of years from 0 to 125")
    return age


def age_or_none(cell: object) -> float | None:
    """Read an age leniently, for a publisher's table that the user should not have to mend."""
    try:
        return parse_age(fold_name(str(cell)))
    except InputError:
        return None


def _example(
    manifest: Path, row: dict[str, str], day_first: bool | None, symptoms: list[Symptom] | None
) -> Example:
    path = (manifest.parent / row["path"].replace("\\", "/")).resolve()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    cells = {name: fold_name(cell) for name, cell in row.items()}
    fields: dict[str, object] = {name: cells.pop(name) for name in REQUIRED}
    cells = {name: cell for name, cell in cells.items() if cell not in UNKNOWN}
    if (channel := cells.pop("channel", None)) in get_args(Channel):
        fields["channel"] = channel
    if age := cells.pop("age", None):
        fields["age"] = parse_age(age)
    if date := cells.pop("date", None):
        fields["date"] = parse_date(date, day_first)
    if sex := cells.pop("sex", None) or cells.pop("gender", None):
        if sex not in _SEXES:
            raise InputError(f"the sex {sex} is not female, male, other or empty")
        fields["sex"] = _SEXES[sex]
    fields |= {name: cells.pop(name, None) for name in ("site", "language")}
    fields |= {"path": path, "source": str(manifest), "symptoms": symptoms, "columns": cells}
    return validate(Example, fields)


def fold_name(text: str) -> str:
    """Spell a label or a person the way that manifests compare them."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
