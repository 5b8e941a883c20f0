import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from epivox.errors import InputError
from epivox.model.datasets.manifest import read_manifests, select_cohorts
from epivox.tables.dates import parse_date

dates = st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1))


@pytest.fixture
def read(tmp_path):
    def read(columns, *rows):
        lines = [f"Path;Person;Task;{columns}"]
        for number, row in enumerate(rows):
            (tmp_path / f"{number}.wav").touch()
            lines.append(f"{number}.wav;P{number};Speech;{row}")
        (tmp_path / "list.csv").write_text("\n".join(lines))
        return read_manifests([tmp_path / "list.csv"])

    return read


@given(
    dates, st.sampled_from(["%F", "%Y/%m/%d", "%Y%m%d", "%d-%b-%Y", "%B %d, %Y", "%FT09:30:00Z"])
)
def test_a_date_with_one_meaning_is_read(date, form):
    assert parse_date(date.strftime(form)) == date


@given(dates, st.sampled_from(["%d/%m/%Y", "%m/%d/%Y 9:30 PM", "%d.%m.%Y"]))
def test_day_and_month_are_never_guessed(date, form):
    if date.day > 12 or date.day == date.month:
        assert parse_date(date.strftime(form)) == date
    else:
        with pytest.raises(InputError, match=f"could be .*{date}"):
            parse_date(date.strftime(form))


def test_one_plain_date_settles_its_column(read):
    for plain, month in (("31/01/2022", 2), ("01/31/2022", 1)):
        assert read("label;date", "a;01/02/2022", f"a;{plain}")[0].date.month == month
    with pytest.raises(InputError, match="could be"):
        read("label;date", "a;01/02/2022", "a;31/01/2022", "a;01/31/2022")


def test_optional_columns_as_people_type_them(read):
    first, second = read(
        "Label;Age;Gender;Site;Date;Sore throat",
        "A;41,5;W;Ward  3;31.01.2022;Yes",
        "B;n/a;Other;;NA;",
    )
    assert (first.age, first.sex, first.site) == (41.5, "female", "ward 3")
    assert (first.date, first.columns) == (datetime.date(2022, 1, 31), {"sore_throat": "yes"})
    assert (second.age, second.sex, second.site, second.date, second.columns) == (*[None] * 4, {})


@pytest.mark.parametrize(
    ("column", "cell"),
    [("age", "1980"), ("age", "-3"), ("sex", "1"), ("date", "01/02/2022"), ("date", "1/2/22")],
)
def test_a_doubtful_cell_is_named_with_its_line(read, column, cell):
    with pytest.raises(InputError, match=f"line 2: .*{cell}"):
        read(f"label;{column}", f"a;{cell}")


def test_cohorts_take_labels_and_inclusive_dates(read):
    days = "2021-12-19", "2021-12-20", "2022-08-01", "2022-08-02", ""
    examples = read("label;date", *(f"positive;{day}" for day in days), "healthy;", "cold;", "flu;")
    omicron = "Omicron=Positive@2021-12-20..2022-08-01"
    chosen = select_cohorts(examples, [omicron, "earlier=positive@..2021-12-19", "other=cold+flu"])
    assert [one.label for one in chosen] == ["earlier", "omicron", "omicron", "other", "other"]
    for cohorts, cause in [
        ([omicron, "positive"], "two cohorts"),
        (["covid"], "no recording has the label covid"),
        (["healthy@2022-01-01.."], "date in that range"),
        (["positive@2022-01-01"], "is not like"),
    ]:
        with pytest.raises(InputError, match=cause):
            select_cohorts(examples, cohorts)
