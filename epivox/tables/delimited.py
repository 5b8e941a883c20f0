"""This module turns the bytes of a CSV file into text, and the text into lines of cells."""

import csv
import io
import logging
from collections.abc import Iterator

from bs4.dammit import UnicodeDammit

from epivox.errors import InputError

log = logging.getLogger(__name__)

SEPARATORS = ",;\t|"
NumberedCells = tuple[int, list[str]]
"""A row is the number of the line that it starts on, and its cells without spaces around them."""


def decode(data: bytes) -> str:
    """Read UTF-8, UTF-16 with its mark, or Windows-1252."""
    # Unlike a detector that works by statistics, this gives a short file the same rule as a long.
    decoded = UnicodeDammit(data or b"\n", user_encodings=["utf-8", "cp1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if (
        not encoding.startswith(("utf-", "cp1252"))
        or decoded.contains_replacement_characters
        or "\0" in text
    ):
        raise InputError(
            "the file is not xlsx, nor text in UTF-8, UTF-16 or Windows-1252:"
            ' save it as "CSV UTF-8", or as xlsx without a password'
        )
    if encoding == "cp1252":
        log.warning(
            "The file is not Unicode, so it is read as Windows-1252 (Western European)."
            ' If its letters come out wrong, save it as "CSV UTF-8".'
        )
    return text


def split_lines(text: str, separator: str) -> Iterator[NumberedCells]:
    """Yield the rows. A quote that takes later rows into its cell is refused, with its line."""
    lines = io.StringIO(f"{text}\n", newline=None).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    start = 0
    try:
        for cells in reader:
            if broken := [cell for cell in cells if "\n" in cell]:
                _check_line_breaks(lines[start : reader.line_num], separator, broken, len(cells))
            yield start + 1, [cell.strip() for cell in cells]
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f"line {start + 1}: a quote is not closed, so the lines below would be read as part"
            " of its cell. Close it, or remove the line break from that cell"
        ) from None


def _check_line_breaks(lines: list[str], separator: str, broken: list[str], width: int) -> None:
    """Raise `csv.Error` unless the cells with line breaks are quoted properly and hold no rows.

    Two stray quotes can pair up into valid CSV. Their cell then has a whole row's separators.
    """
    next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    if any(cell.count(separator) >= max(1, width - 1) for cell in broken):
        raise csv.Error
