"""Cells are stored, packed and asked for, and must always give what plain sums would."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from epivox.store.cell_key import DIMENSIONS, WIDTH, CellKey
from epivox.store.cells import Cells
from epivox.store.counts import CellQuery, change_to_count, read_cells
from epivox.store.packing import pack_rows
from epivox.store.rollups import ROLLUPS
from tests.support.builders import cell

START = date(2026, 3, 1)
days = st.sampled_from([0, 1, 100]).map(lambda n: START + timedelta(n))
VALUES = {
    "device": ["a", "b é"],
    "channel": ["kiosk", "upload"],
    "age": ["unknown", "65+"],
    "sex": ["unknown", "female"],
}
keys = st.builds(
    lambda day, late, **fields: cell(day=str(day), arrived=str(day + timedelta(late)), **fields),
    days,
    st.integers(0, 1),
    region=st.sampled_from(["land", "north"]),
    **{name: st.sampled_from(values) for name, values in VALUES.items()},
)
numbers = st.lists(st.integers(-(2**40), 2**40), min_size=WIDTH, max_size=WIDTH)


def totals(cells):
    found = Counter()
    for key, row in zip(cells.keys(), cells.counts, strict=True):
        found[key] += row[0]
    return dict(found)


@given(keys)
def test_a_key_survives_its_codec_and_an_older_one_gets_the_defaults(key):
    assert CellKey.decode(key.encode()) == key
    assert CellKey.decode("\t".join(key[:-2])) == key._replace(age="unknown", sex="unknown")


@given(st.lists(st.tuples(keys, numbers), max_size=5))
def test_cells_survive_a_block(rows):
    cells = Cells.from_keys([key for key, _ in rows], [row for _, row in rows])
    again = Cells.unpack([cells.pack()])
    assert list(again.keys()) == [key for key, _ in rows]
    assert np.array_equal(again.counts, cells.counts)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(keys, st.sampled_from([1, -1, 300]), st.booleans()), max_size=8),
    st.data(),
)
def test_any_query_gives_the_plain_sum_however_the_cells_are_packed(store, writes, data):
    store.drop_counts([one.series(code) for one in ROLLUPS for code in ("land", "north")], "9")
    for key, n, packed in writes:
        lineage = {key.region, "land"}
        store.commit(change_to_count(key, [n] + [0] * (WIDTH - 1), list(lineage)))
        for region in lineage if packed else ():
            pack_rows(store, region, before=date.max)
    nested = data.draw(st.booleans())
    names = st.sampled_from([name for name in VALUES if name != "device" or not nested])
    where = {name: VALUES[name][0] for name in data.draw(st.sets(names, max_size=1))}
    first, last, as_of = data.draw(st.tuples(days, days, days))
    by = data.draw(st.sets(names))
    query = CellQuery(["land"], first, last, nested, by, where, as_of)

    expected = Counter()
    for key, n, _ in writes:
        inside = str(first) <= key.day <= str(last) and key.arrived <= str(as_of)
        if inside and query.matches(key) and (nested or key.region == "land"):
            expected[key.reduced_to({"day", "arrived", *by})._replace(region="land")] += n
    assert totals(read_cells(store, query)) == {key: n for key, n in expected.items() if n}


def test_packing_beside_writers_and_other_packers_loses_nothing(store):
    key = cell(hour="2026-03-02T14:00+01:00")

    def work(number):
        store.commit(change_to_count(key, [1] * WIDTH, ["north"]))
        if number % 3:
            pack_rows(store, "north", before=date.max)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(60)))
    assert totals(read_cells(store, CellQuery(["north"], by=DIMENSIONS))) == {key: 60}
    pack_rows(store, "north", before=date.max)
    for rollup in ROLLUPS:
        query = CellQuery(["north"], nested=rollup.nested, by=rollup.dimensions)
        assert list(totals(read_cells(store, query)).values()) == [60]
        assert not store.counts([rollup.series("north")], "", "~")[0].rows
