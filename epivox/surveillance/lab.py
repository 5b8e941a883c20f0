"""Laboratory results are matched to screenings by referral code, and counted like screenings.

What ties a laboratory result to a person expires with the screening's own record.
"""

from collections import Counter
from typing import Literal

from pydantic import BaseModel

from epivox.errors import InputError
from epivox.messages import read_referral_code
from epivox.store import Change, Store
from epivox.store.counts import change_to_count_tested
from epivox.store.records import Result
from epivox.surveillance.models import read_catalogue
from epivox.surveillance.results import find_by_referral_code, lifetime_of, numbers_of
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
    """This says what became of a table's rows."""

    model: str
    added: int = 0
    corrected: int = 0
    already_known: int = 0
    inconclusive: int = 0
    not_scored: int = 0
    """The model gave no score, or the screening is held or is a repeat."""
    unknown_lines: list[int] = []
    """Their code is mistyped, or its screening is more than 30 days old."""


def import_results(store: Store, table: Table, model: str | None) -> Matched:
    """Count a table's results for one model: all of them, or none if a line is wrong."""
    names = sorted({one.description.name for one in read_catalogue(store).models})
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
    unknown, changes = [], []
    for code, (line, truth) in rows.items():
        not_withdrawn = store.withdrawals.watch(code).unchanged
        if not (found := find_by_referral_code(store, code)):
            unknown.append(line)
            continue
        key, result = found
        added = _change_to_count(result, model, truth)
        earlier, unchanged = store.lab_results.watch(f"{model}/{key}")
        if not truth or not added or truth == earlier:
            tally["inconclusive" if not truth else "already_known" if added else "not_scored"] += 1
            continue
        tally["corrected" if earlier else "added"] += 1
        lifetime = lifetime_of(result, store.clock.now())
        kept = store.lab_results.change_to_put(f"{model}/{key}", truth, lifetime)
        removed = _change_to_count(result, model, earlier).negated()
        changes += [unchanged, not_withdrawn, kept, added, removed]
    return Matched(model=model, unknown_lines=unknown, **tally), Change.join(changes)


def _change_to_count(result: Result, model: str, truth: str | None) -> Change:
    return Change.join(
        change_to_count_tested(entry.cell, numbers_of(entry), truth)
        for entry in result.counted
        if truth and entry.cell.model == model and entry.score_bin is not None and not entry.repeat
    )


def laboratory_result(store: Store, model: str, key: str) -> str | None:
    """Return `positive` or `negative`, if a screening's person was tested for a model."""
    return store.lab_results.get(f"{model}/{key}")


def change_to_forget_results(store: Store, key: str, result: Result) -> Change:
    """Return a change that takes back every laboratory result of one screening."""
    change = Change()
    for model in {entry.cell.model for entry in result.counted}:
        truth, unchanged = store.lab_results.watch(f"{model}/{key}")
        change += unchanged + store.lab_results.change_to_delete(f"{model}/{key}")
        change += _change_to_count(result, model, truth).negated()
    return change
