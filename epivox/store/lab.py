"""Laboratory results, matched to screenings by referral code.

The series lab/MODEL/positive and lab/MODEL/negative count them like screenings, with the region
in place of the device. What ties a result to a person expires with the screening's own record.
"""

import hashlib
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from epivox.epi import Floats
from epivox.epi.accuracy import MIN_PER_CLASS, Tested
from epivox.errors import InputError, validate
from epivox.messages import ModelDescription, Validation, read_referral_code
from epivox.store.base import Change, Expect, Put, Store, result_expiry
from epivox.store.cells import Cells, Reader
from epivox.store.counting import FIRST_BIN, Count, cell_key, negated, numbers_of, source_of
from epivox.store.records import Result
from epivox.tables import Columns, Table

MAX_ROWS = 100_000
Truth = Literal["positive", "negative"]
_COLUMNS = Columns(
    required={
        "referral_code": ("referral", "referralcode", "referral_id", "code"),
        "result": ("results", "test_result", "lab_result", "pcr_result"),
    }
)
_WORDS: dict[str, Truth | None] = {
    **dict.fromkeys(("positive", "pos", "detected", "true", "yes", "1", "+"), "positive"),
    **dict.fromkeys(("negative", "neg", "not detected", "false", "no", "0", "-"), "negative"),
    **dict.fromkeys(("inconclusive", "indeterminate", "invalid", "void", "pending")),
}


class Matched(BaseModel):
    """What became of a table's rows."""

    model: str
    added: int = 0
    corrected: int = 0
    already_known: int = 0
    inconclusive: int = 0
    not_scored: int = 0
    """The model gave no score, or the screening is held or is a repeat."""
    unknown_lines: list[int] = []
    """Their code is mistyped, or its screening is more than 30 days old."""


class Group(NamedTuple):
    channel: str
    task: str
    tested: Tested


def import_results(store: Store, table: Table, model: str | None) -> Matched:
    """Count a table's results for one model: all of them, or none if a line is wrong."""
    names = sorted({name for name, _ in Reader(store).models})
    if model not in names and (model or len(names) != 1):
        raise InputError(
            "name the model whose condition the laboratory tested for: "
            + (", ".join(names) or "none has run yet")
        )
    rows = _rows(table)
    while True:
        matched, change = _match(store, rows, model or names[0])
        if store.commit(change):
            return matched


def _rows(table: Table) -> dict[str, tuple[int, Truth | None]]:
    rows: dict[str, tuple[int, Truth | None]] = {}
    for line, row in table.rows(_COLUMNS):
        code = read_referral_code(row["referral_code"])
        if (word := " ".join(row["result"].casefold().split())) not in _WORDS:
            raise InputError(f"line {line}: the result must be positive, negative or inconclusive")
        first_line, first = rows.get(code, (line, None))
        if first and _WORDS[word] not in (first, None):
            raise InputError(f"line {line} contradicts line {first_line}")
        rows[code] = (first_line, first) if first else (line, _WORDS[word])
        if len(rows) > MAX_ROWS:
            raise InputError(f"the table has more than {MAX_ROWS:,} results: split it")
    return rows


def _match(
    store: Store, rows: dict[str, tuple[int, Truth | None]], model: str
) -> tuple[Matched, Change]:
    tally: Counter[str] = Counter()
    unknown, puts, expects = [], [], []
    counts: list[Count] = []
    for code, (line, truth) in rows.items():
        key, wish = store.read("referral", code), store.read("withdrawal", code)
        if not (result := store.results.get(key) if key else None):
            unknown.append(line)
            continue
        added, earlier = _counts(result, model, truth), store.read("lab", f"{model}/{key}")
        if not truth or not added or truth == earlier:
            tally["inconclusive" if not truth else "already_known" if added else "not_scored"] += 1
            continue
        tally["corrected" if earlier else "added"] += 1
        expects.append(Expect("lab", f"{model}/{key}", earlier))
        expects.append(Expect("withdrawal", code, wish))
        puts.append(Put("lab", f"{model}/{key}", truth, result_expiry(result)))
        counts += added + negated(_counts(result, model, earlier))
    matched = Matched(model=model, unknown_lines=unknown, **tally)
    return matched, Change(puts, counts, expects)


def _counts(result: Result, model: str, truth: str | None) -> list[Count]:
    counts = []
    for entry in result.counted if truth else ():
        if (cell := entry.cell).model == model and entry.score_bin is not None and not entry.repeat:
            key = cell_key(cell.day, source_of(cell)._replace(device=cell.region))
            counts.append(Count(f"lab/{model}/{truth}", cell.day, key, numbers_of(entry)))
    return counts


def forgetting(store: Store, key: str, result: Result) -> Change:
    """Takes back every laboratory result of one screening."""
    change = Change()
    for model in {entry.cell.model for entry in result.counted}:
        known = Expect("lab", f"{model}/{key}", store.read("lab", f"{model}/{key}"))
        counts = negated(_counts(result, model, known.text))
        change += Change([Put("lab", known.key, None)], counts, [known])
    return change


def tested_groups(reader: Reader, model: ModelDescription) -> Iterator[Group]:
    """By channel and task. The screened are those of the same regions and span of days."""
    version, bins = (model.name, model.version), len(model.bin_edges) + 1
    series = [f"lab/{model.name}/{truth}" for truth in ("negative", "positive")]
    classes = [Cells.parse(rows) for rows in reader.store.counts(series, "0", "9")]
    both = Cells.join(classes)
    both = both[both.rows_of(lambda source: source.model_version == model.version)]
    if not len(both):
        return
    span = date.fromordinal(both.day.min()), date.fromordinal(both.day.max())
    regions = {both.sources[source].device for source in np.unique(both.source)}
    screened = Cells.join([reader.read(region, "own", *span) for region in regions])

    def by_bin(cells: Cells, stratum: tuple[str, str]) -> Floats:
        rows = cells.rows_of(lambda source: source[1:] == (*stratum, *version))
        return np.asarray(cells.counts[rows, FIRST_BIN : FIRST_BIN + bins].sum(axis=0))

    for stratum, _ in both.strata():
        negatives, positives, everyone = (by_bin(one, stratum) for one in (*classes, screened))
        flagged = model.score_bin(model.threshold) or 0
        yield Group(*stratum, Tested(negatives, positives, everyone, flagged))


def recalibrated(reader: Reader, model: ModelDescription) -> ModelDescription:
    """A new version whose validation is the laboratory's, wherever that has results enough."""
    tables: dict[tuple[str, str], Validation] = {(t.channel, t.task): t for t in model.validation}
    for channel, task, tested in tested_groups(reader, model):
        if counts := tested.table():
            fields: dict[str, object] = {
                "channel": channel,
                "task": task,
                "unusable": 0,
                "auc": None,
            }
            fields |= {"negatives": counts[0], "positives": counts[1]}
            tables[channel, task] = validate(Validation, fields)
    if list(tables.values()) == model.validation:
        raise InputError(
            f"no channel has enough results for {model.name} {model.version}: it takes"
            f" {MIN_PER_CLASS} positives and as many negatives, from flagged and unflagged people"
        )
    local = model.model_copy(update={"validation": list(tables.values())})
    digest = hashlib.sha256(local.model_dump_json().encode()).hexdigest()[:6]
    return local.model_copy(update={"version": f"{model.version.split('+')[0][:50]}+lab{digest}"})
