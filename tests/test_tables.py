import csv
import io
import time
import zipfile
from datetime import date, datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from epivox.errors import InputError, validate
from epivox.messages import RegionCode, RegionName
from epivox.tables import Columns, Table, parse_table
from epivox.tables.workbook import MAX_UNPACKED_BYTES

PLACES = Columns({"code": ("fips", "geoid??")}, {"name": ("county",)})
cells = st.text('ab ,;|\t"\né0', min_size=1).map(str.strip).filter(bool)


def read(data, *choices):
    table = Table(data, choices) if isinstance(data, str) else parse_table(data, choices)
    return [row for _, row in table.rows(PLACES)]


def workbook(**sheets):
    """A cell is a value, or a value and its number format."""
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for line, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, form = cell if isinstance(cell, tuple) else (cell, None)
                written = sheet.cell(line, column, value)
                written.number_format = form or written.number_format
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_sheet_data(xml):
    source, file = zipfile.ZipFile(io.BytesIO(workbook(one=[["code"]]))), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in source.namelist():
            archive.writestr(name, source.read(name).replace(b"</row>", b"</row>" + xml))
    return file.getvalue()


@given(
    st.lists(st.tuples(cells, cells)),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "A title, with a comma\n\n", "FIPS\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_rows_survive_any_way_of_saving(rows, separator, newline, title, encoding):
    rows = [row for row in rows if not any("\n" in c and c.count(separator) > 1 for c in row)]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator=newline)
    writer.writerows([(" Code", "NAME ", ""), ("", "", ""), *((*row, "") for row in rows), ()])
    data = (title + file.getvalue()).encode(encoding)
    assert [[row["code"].split(), row["name"].split()] for row in read(data)] == [
        [code.split(), name.split()] for code, name in rows
    ]


@given(st.text(st.characters(categories=["L"]), min_size=1), st.sampled_from(["utf-8", "utf-16"]))
def test_the_shortest_unicode_file_is_read(name, encoding):
    assert read(f"code\n1{name}".encode(encoding)) == [{"code": f"1{name}"}]


@given(st.lists(st.sampled_from("ñüÎØŒšžþßé€"), min_size=1, max_size=4))
def test_the_shortest_windows_file_is_read(letters):
    name = "a".join(letters)
    assert read(f"code\n{name}".encode("cp1252")) == [{"code": name}]


def test_what_is_assumed_is_said(caplog):
    read("fips\nPeña".encode("cp1252"))
    assert "read as Windows-1252" in caplog.text
    assert "fips is read as code" in caplog.text


@given(
    st.lists(st.lists(st.sampled_from(["x", '"x', 'x"', '"x"']), min_size=2, max_size=2)),
    st.sampled_from(["", "\n"]),
)
def test_stray_quotes_never_lose_a_row(rows, end):
    lines = ["code,name,note", *(",".join([f"r{n}", *row]) for n, row in enumerate(rows))]
    refusal = ""
    try:
        codes = [row["code"] for row in read("\n".join(lines) + end)]
    except InputError as error:
        refusal = str(error)
    assert refusal.startswith("line ") or codes == [f"r{n}" for n in range(len(rows))]


@given(st.integers(0, 2000), st.binary(min_size=1, max_size=8), st.booleans())
def test_a_damaged_file_is_read_or_refused(position, damage, is_workbook):
    data = workbook(one=[["code"], [1]]) if is_workbook else b"code,name\n1,a\n"
    position %= len(data)
    try:
        rows = read(data[:position] + damage + data[position + len(damage) :])
    except InputError:
        rows = []
    assert all(row["code"] for row in rows)


@pytest.mark.parametrize(
    ("text", "choices", "row"),
    [
        ("FIPS,County\n1,a", [], {"code": "1", "name": "a"}),
        ("GEOID20;x\n1;a", [], {"code": "1", "x": "a"}),
        ("fips,code\n1,2", [], {"code": "2", "fips": "1"}),
        ("fips,code\n1,2", ["code=fips"], {"code": "1"}),
        ("Kreis Nr,code\n1,a", ["Code=kreis nr", "name=code"], {"code": "1", "name": "a"}),
        ("nr\n1", ["code=key", "code=nr"], {"code": "1"}),
        ("code,county\n1,a", ["name="], {"code": "1", "county": "a"}),
        ('code,"Long\nheading"\n1,"a" ', [], {"code": "1", "long_heading": "a"}),
    ],
)
def test_columns_are_found_by_choice_name_or_custom(text, choices, row):
    assert read(text, *choices) == [row]


@pytest.mark.parametrize(
    ("data", "choices", "cause"),
    [
        ("A title\nKey;Label\n1;a, b", [], "no column code. Its columns are key, label. .*code="),
        ("code,x\n1,2", ["name=y"], "no column y. Its columns are code, x"),
        ("fips,geoid10\n1,2", [], r"the code\? Say --column code=fips or --column code=geoid10"),
        ("x\n1", ["code=x", "name=x"], "cannot be code and name"),
        ("fips\n1", ["fips=code"], "one of code, name"),
        ("fips\n1", ["fips"], "NAME=HEADING"),
        ("code,name\n\n,a", [], "line 3 has no code"),
        ("code,name\n1,2,3", [], "line 2 has more cells"),
        ("code,name,Code\n1,2,3", [], "code appears twice"),
        ('code,name\n1,a\n2,"b\n3,c', [], "line 3: a quote is not closed"),
        pytest.param('code,name\n1,"a\n' + "2,b\n" * 50_000, [], "line 2: a quote", id="long"),
        (b"", [], "empty"),
        ("code\n1".encode("utf-16-le"), [], "CSV UTF-8"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", [], "not xlsx"),
        (b"PK\x03\x04 and no more", [], "damaged"),
    ],
)
def test_errors_name_the_cause(data, choices, cause):
    with pytest.raises(InputError, match=cause):
        read(data, *choices)


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (35001, "35001"),
        (35001.0, "35001"),
        (0.1 + 0.2, "0.3"),
        ("06001", "06001"),
        ("Wrapped\n  in  two", "Wrapped in  two"),
        ((6001, "00000"), "06001"),
        ((1.1, "00.00"), "01.10"),
        ((6001, r"00\-000"), "06-001"),
        (True, "TRUE"),
        ((date(2022, 2, 1), "dd/mm/yyyy"), "2022-02-01"),
        (datetime.fromisoformat("2022-02-01 09:30"), "2022-02-01 09:30:00"),
    ],
)
def test_a_workbook_gives_what_its_user_sees(cell, text):
    assert read(workbook(one=[["A title"], [], ["Code"], [cell]])) == [{"code": text}]


def test_the_one_visible_sheet_with_the_table_is_read():
    table = [["code"], [1]]
    assert read(workbook(notes=[["Read me"]], hidden=[["code"], [2]], b=table)) == [{"code": "1"}]
    with pytest.raises(InputError, match="sheets a, b"):
        read(workbook(a=table, b=table))


@pytest.mark.parametrize(
    ("xml", "times"),
    [
        (b" ", MAX_UNPACKED_BYTES),
        (b'<row><c r="XFD2"><v>1</v></c></row>', 100_000),
        (b'<row r="999999999"><c><v>1</v></c></row>', 1),
    ],
)
def test_a_small_workbook_that_unfolds_is_refused_quickly(xml, times):
    data = with_sheet_data(xml * times)
    started = time.process_time()
    with pytest.raises(InputError, match="too large"):
        read(data)
    assert time.process_time() - started < 5


class Place(BaseModel):
    code: RegionCode = "a"
    name: RegionName = "a"
    other: str = Field("a", pattern="^a$")


@pytest.mark.parametrize("name", ["Northisle, " * 12 + "Farisle", "دو\u200cگنبد", "ශ්\u200dරී"])
def test_long_and_joined_names_are_kept(name):
    assert validate(Place, {"name": name}).name == name


@pytest.mark.parametrize("field", Place.model_fields)
def test_no_error_shows_a_pattern(field):
    with pytest.raises(InputError, match=rf"^{field}: [^$^\\]+$"):
        validate(Place, {field: "a\nb"})
