"""This package reads tables as people and spreadsheets save them: CSV or xlsx, under any title."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from epivox.errors import InputError
from epivox.tables.columns import ColumnFinder, Columns, column_name
from epivox.tables.delimited import SEPARATORS, NumberedCells, decode, split_lines
from epivox.tables.workbook import is_workbook, read_sheets

__all__ = ["Columns", "Table", "parse_table", "read_table", "read_text"]

_HEADER_WITHIN_LINES = 200
_BREAK = re.compile(r"[\t\r\n]\s*")


class _Header(NamedTuple):
    line: int
    cells: list[str]
    layout: str
    """This is the separator, or the name of the sheet."""


@dataclass(frozen=True)
class Table:
    """A table holds a file's content, and what its user said about the columns."""

    content: str | dict[str, list[NumberedCells]]
    """This is the text of a CSV file, or the sheets of a workbook by name."""
    choices: Sequence[str] = ()
    """Each is as `--column` takes it: `code=fips` reads the column `fips` as `code`."""

    def rows(self, columns: Columns) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield each row's line number and its filled cells, by column.

        The columns that `columns` knows come under its names, and any others under their own, in
        lower case. Empty rows and repeats of the header are skipped. A line break or a tab inside a
        cell becomes a space.
        """
        finder = ColumnFinder(columns, self.choices)
        header = self._header(finder)
        headings = [column_name(cell) for cell in header.cells]
        names = finder.names(headings)
        for line, cells in self._lines(header.layout):
            if line <= header.line or not any(cells) or list(map(column_name, cells)) == headings:
                continue
            if any(cells[len(names) :]):
                raise InputError(f"line {line} has more cells than the header; quote its commas")
            filled = filter(all, zip(names, cells, strict=False))
            row = {name: _BREAK.sub(" ", cell) for name, cell in filled}
            if missing := [name for name in columns.required if name not in row]:
                raise InputError(f"line {line} has no {missing[0]}")
            yield line, row

    def _lines(self, layout: str) -> Iterator[NumberedCells]:
        if isinstance(self.content, str):
            return split_lines(self.content, layout)
        return iter(self.content[layout])

    def _header(self, finder: ColumnFinder) -> _Header:
        """Find the first line that fits best. It also settles the separator or the sheet."""
        candidates: list[_Header] = []
        for layout in SEPARATORS if isinstance(self.content, str) else self.content:
            with suppress(InputError):  # the right separator meets it again, among the rows
                for line, cells in islice(self._lines(layout), _HEADER_WITHIN_LINES):
                    candidates.append(_Header(line, cells, layout))
        if not any(any(one.cells) for one in candidates):
            raise InputError("the table is empty, or its first line has a quote that is not closed")
        fits = [(finder.fit(one.cells), one) for one in candidates]
        sheets = dict.fromkeys(one.layout for fit, one in fits if fit.complete)
        if len(sheets) > 1 and not isinstance(self.content, str):
            raise InputError(
                f"the sheets {', '.join(sheets)} each hold such a table: which one is meant?"
                " Hide the others, or save it on its own"
            )
        return max(fits, key=lambda pair: (pair[0], -pair[1].line, len(pair[1].cells)))[1]


def parse_table(data: bytes, choices: Sequence[str] | None = None) -> Table:
    """Open the bytes of a CSV file or of an xlsx workbook."""
    return Table(read_sheets(data) if is_workbook(data) else decode(data), choices or ())


def read_table(path: Path, choices: Sequence[str] | None = None) -> Table:
    return parse_table(path.read_bytes(), choices)


def read_text(path: Path) -> str:
    """Read a text file that is not a table, in any of the encodings that a table may have."""
    try:
        return decode(path.read_bytes()).replace("\r\n", "\n")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
