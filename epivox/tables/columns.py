"""This module decides which of a table's headings is which of the columns that a reader wants."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from epivox.errors import InputError

log = logging.getLogger(__name__)

_MOST_COLUMNS = 1000  # of a line, to tell whether it is the header


@dataclass(frozen=True)
class Columns:
    """These are the columns of one kind of table, each with the other headings usual for it.

    A usual heading is spelled as `column_name` gives it, and may hold `?` for any one character.
    """

    required: Mapping[str, Sequence[str]]
    optional: Mapping[str, Sequence[str]] = field(default_factory=dict)
    open_ended: bool = False
    """If so, columns that are not listed have a use, and `--column` may name them."""


class HeaderFit(NamedTuple):
    """This says how much a line looks like the header. The greater of two fits better."""

    complete: bool
    columns_named: int
    has_several_cells: bool


def column_name(heading: str) -> str:
    """Spell a heading in lower case, with underscores between its words."""
    return "_".join(heading.casefold().replace("-", " ").split())


class ColumnFinder:
    """A finder takes the user's choice first, then a column's own name, then a usual heading."""

    def __init__(self, columns: Columns, choices: Sequence[str]) -> None:
        self._required = columns.required
        self._usual = {**columns.required, **columns.optional}
        self._chosen: dict[str, list[str]] = {}
        for choice in choices:
            name, equals, heading = map(column_name, choice.partition("="))
            if not (name and equals):
                raise InputError(f"--column takes NAME=HEADING, such as code=fips, not {choice}")
            if name not in self._usual and not columns.open_ended:
                raise InputError(
                    f"--column {choice}: the name before = must be one of {', '.join(self._usual)}"
                )
            self._chosen.setdefault(name, []).append(heading)

    def fit(self, cells: Sequence[str]) -> HeaderFit:
        headings = [column_name(cell) for cell in cells[:_MOST_COLUMNS] if cell]
        named = {name for name, found in self._candidates(headings).items() if found}
        return HeaderFit(named >= set(self._required), len(named), len(headings) > 1)

    def names(self, headings: Sequence[str]) -> list[str]:
        """Return the name to read each heading's cells under, or an empty one to ignore them."""
        if twice := [one for one, count in Counter(headings).items() if one and count > 1]:
            raise InputError(f"the column {twice[0]} appears twice")
        candidates = self._candidates(headings)
        names = {heading: heading for heading in headings if heading not in candidates}
        taken: dict[str, str] = {}
        for name, found in candidates.items():
            if len(found) > 1:
                options = " or ".join(f"--column {name}={heading}" for heading in found)
                raise InputError(f"which column is the {name}? Say {options}")
            if found and taken.setdefault(found[0], name) != name:
                raise InputError(f"the column {found[0]} cannot be {taken[found[0]]} and {name}")
            if not found and (name in self._required or any(self._chosen.get(name, ()))):
                raise InputError(self._missing(name, headings))
            if found and found != [name] and name not in self._chosen:
                log.warning("The column %s is read as %s.", found[0], name)
        return [(names | taken).get(heading, "") for heading in headings]

    def _candidates(self, headings: Sequence[str]) -> dict[str, list[str]]:
        """List the headings that could be each column."""
        found = {
            name: [heading for heading in headings if heading and heading in chosen]
            for name, chosen in self._chosen.items()
        }
        free = [one for one in headings if not any(one in taken for taken in found.values())]
        for name, usual in self._usual.items():
            if name not in found:
                alike = [one for one in free if any(fnmatchcase(one, form) for form in usual)]
                found[name] = [name] if name in free else alike
        return found

    def _missing(self, name: str, headings: Sequence[str]) -> str:
        shown = [heading[:40] for heading in headings if heading]
        return (
            f"the table has no column {' or '.join(self._chosen.get(name, ())) or name}."
            f" Its columns are {', '.join(shown[:40])}{', ...' * (len(shown) > 40)}."
            f" Say which is the {name} with --column {name}=HEADING"
        )
