"""This module converts the rows of format 1.

That format had a row for every cell, without age or sex, in series named GRAIN/SCOPE/REGION.
Markers and referral codes were documents, and every model that had ever run was in service.
"""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import groupby, islice

from epivox.errors import InputError
from epivox.messages import ModelDescription
from epivox.store.base import ONLY, RESULT_LIFETIME
from epivox.store.cell_key import CellKey
from epivox.store.cells import Cells
from epivox.store.changes import Change, Count, Marker, Put
from epivox.store.packing import blocks_of
from epivox.store.records import Caller, Catalogue, CatalogueEntry, Pending
from epivox.store.rollups import ROLLUPS

Row = Count | Put

_ROWS_A_STEP = 5000
_PLAIN_TEXT = {"lab", "caller-key", "rolled-up"}


def convert(rows: Iterable[Row]) -> Iterator[Change]:
    """Yield changes of a moderate size. A series' rows must come together."""
    models: list[Put] = []
    waiting: list[Change] = []
    size = 0
    for series, group in groupby(rows, lambda row: row[0] if isinstance(row, Count) else ""):
        whole = series.startswith(("day/", "hour/"))  # a block is written only once
        while batch := list(islice(group, None if whole else _ROWS_A_STEP)):
            counts = [row for row in batch if isinstance(row, Count)]
            puts = [row for row in batch if isinstance(row, Put)]
            models += [put for put in puts if put.kind in ("model", "shadow")]
            waiting += [_blocks(series, counts) if whole else Change(counts=[*map(_row, counts)])]
            waiting += map(_document, puts)
            if (size := size + len(batch)) >= _ROWS_A_STEP:
                yield Change.join(waiting)
                waiting, size = [], 0
    yield Change.join([*waiting, _catalogue(models)])


def _key(period: str, key: str, region: str) -> CellKey:
    arrived, device, channel, task, model, version = key.split("\t")
    day, hour = period[:10], period if len(period) > 10 else ""
    return CellKey(day, region, arrived, device, channel, model, version, task, hour)


def _blocks(series: str, counts: list[Count]) -> Change:
    grain, scope, region = series.split("/")
    keys = [_key(count.period, count.key, region) for count in counts]
    cells = Cells.from_keys(keys, [count.numbers for count in counts])
    rollups = (r for r in ROLLUPS if (r.hourly, r.nested) == (grain == "hour", scope == "all"))
    return Change(blocks=[block for one in rollups for block in blocks_of(one, region, cells)])


def _row(count: Count) -> Count:
    if not count.series.startswith("lab/"):
        return count
    key = _key(count.period, count.key, "")  # it had the region in place of the device
    return count._replace(key=key._replace(region=key.device, device="").encode())


def _document(put: Put) -> Change:
    match put.kind, put.key:
        case "marker", key:
            return Change(markers=[Marker.until(key, put.expires)])
        case "referral", _:  # a code now finds its screening by the marker, which must last as long
            return Change(markers=[Marker.until(str(put.text), put.expires)])
        case "meta", "restoring":
            raise InputError("an earlier epivox half restored this store: restore into a new one")
        case "meta", "simulated":
            return Change([Put("simulated", ONLY, "true")])
        case "pass", _:
            return Change([put._replace(key=ONLY)])
        case "call-used", _:
            return Change([put._replace(text="true")])
        case "result", key if str(put.text).startswith('{"status":"pending"'):
            accepted = datetime.fromtimestamp(put.expires, UTC) - RESULT_LIFETIME
            pending = Pending(device=None, at=accepted).model_dump_json()
            return Change([Put("pending", key, pending, put.expires)])
        case "caller", _:
            caller = Caller(day=datetime.fromisoformat(str(put.text)).date())
            return Change([put._replace(text=caller.model_dump_json())])
        case "meta" | "turn" | "worker" | "model" | "shadow", _:
            return Change()
        case kind, _ if kind in _PLAIN_TEXT:
            return Change([put._replace(text=json.dumps(put.text))])
    return Change([put])


def _catalogue(models: list[Put]) -> Change:
    """List the models as format 1 did, where the one that started last had the latest expiry."""
    entries = [
        CatalogueEntry(
            description=ModelDescription.model_validate_json(str(put.text)),
            shadow=put.kind == "shadow",
        )
        for put in sorted(models, key=lambda put: (put.kind, -put.expires, put.key))
    ]
    return Change([Put("catalogue", ONLY, Catalogue(models=entries).model_dump_json())])
