"""This module reads the cells of an xlsx workbook as the text that its user sees."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, time
from zipfile import ZipFile

from epivox.errors import InputError
from epivox.tables.delimited import NumberedCells

MAX_UNPACKED_BYTES = 50 * 2**20
_CELL_BYTES = 40
"""A cell counts for this beside its text. A tiny file can describe millions of empty ones."""
_TOO_LARGE = "the workbook is too large: save the table alone, as CSV"

warnings.filterwarnings("ignore", module="openpyxl")  # about styles and features that it skips


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def read_sheets(data: bytes) -> dict[str, list[NumberedCells]]:
    """Return the rows of each visible sheet, by the sheet's name."""
    sheets: dict[str, list[NumberedCells]] = {}
    size = 0
    try:
        with ZipFile(io.BytesIO(data)) as archive:  # it never unpacks more than a part declares
            if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(_TOO_LARGE)
        for sheet, line, cells in _rows(data):
            size += _CELL_BYTES * max(1, len(cells)) + sum(map(len, cells))
            if size > MAX_UNPACKED_BYTES:
                raise InputError(_TOO_LARGE)
            if any(cells):
                sheets.setdefault(sheet, []).append((line, cells))
    except InputError:
        raise
    except Exception:  # a damaged part raises whatever its parser happens to
        raise InputError(
            'the file is damaged, or is not an xlsx workbook: save it as xlsx or "CSV UTF-8"'
        ) from None
    return sheets


def _rows(data: bytes) -> Iterator[tuple[str, int, list[str]]]:
    import openpyxl  # slow to import, and few commands meet a workbook

    with closing(openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)) as book:
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state too few rows
                for line, cells in enumerate(sheet.iter_rows(), 1):
                    yield sheet.title, line, [_shown(one.value, one.number_format) for one in cells]


def _shown(value: object, number_format: str | None) -> str:
    """Write a cell as text. A date is written year first, which has only one meaning."""
    match value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return _shown_number(value, number_format or "")
        case datetime() if value.time() == time():
            return str(value.date())
    return str(value).strip()


def _shown_number(number: float, number_format: str) -> str:
    """Apply the formats that codes have, such as `00000`, `0.00` or `00-000`, and no others."""
    mask = re.sub(r'[\\"]', "", number_format.partition(";")[0])
    if re.fullmatch(r"0+(\.0+)?", mask):
        return f"{number:0{len(mask)}.{len(mask.partition('.')[2])}f}"
    places = mask.count("0")
    if re.fullmatch(r"0[0 .-]*0", mask) and number == int(number) and 0 <= number < 10**places:
        return mask.replace("0", "{}").format(*f"{int(number):0{places}}")
    return f"{number:.15g}" if isinstance(number, float) else str(number)
