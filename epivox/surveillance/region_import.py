"""Regions are imported from a table, and their outlines from GeoJSON."""

import json
from collections.abc import Mapping
from typing import Any, Literal
from zoneinfo import available_timezones

from pydantic import BaseModel

from epivox.errors import InputError, validate
from epivox.store import Change, Store
from epivox.store.records import Outline, Region
from epivox.surveillance.regions import Tree, mend_totals
from epivox.tables import Columns, Table

_COLUMNS = Columns(
    required={
        "code": (
            *("id", "region_code", "region_id", "area_code", "geo_code", "iso_code", "pcode"),
            *("fips", "fips_code", "county_fips", "countyfips", "state_fips", "geoid", "geoid??"),
            *("geo_id", "nuts_id", "nuts_code", "lau_id", "lau_code", "ags", "lad??cd"),
            "adm?_pcode",
        )
    },
    optional={
        "name": (
            *("region_name", "area_name", "county_name", "nuts_name", "name_latn", "lau_name"),
            "lad??nm",
        ),
        "parent": ("parent_code", "parent_id", "parent_region"),
        "time_zone": ("timezone", "tz"),
    },
)


class _Feature(BaseModel):
    id: str | int | None = None
    properties: dict[str, Any] | None = None
    geometry: dict[str, Any] | None = None


class _Features(BaseModel):
    type: Literal["FeatureCollection"]
    features: list[_Feature]


def import_regions(store: Store, table: Table) -> list[Region]:
    """Add or change the regions in a table: all of them, or none if a line is wrong."""
    before = Tree(store)
    old = before.regions
    rows = _rows(table, old)
    parents = {code: region.parent for code, region in old.items()}
    spelling = {code.casefold(): code for code in (*old, *rows)}
    for code, (line, row) in rows.items():
        parents[code] = spelling.get(row["parent"].casefold()) if "parent" in row else None
        if "parent" in row and parents[code] is None:
            raise InputError(f"line {line}: the parent {row['parent']} is not a region")

    zones = {code: region.timezone.key for code, region in old.items()}
    names = {name.casefold(): name for name in available_timezones()}
    for code, (line, row) in rows.items():
        if zone := row.get("time_zone"):
            if zone.casefold() not in names:
                raise InputError(f"line {line}: {zone} is not a time zone such as Europe/Oslo")
            zones[code] = names[zone.casefold()]

    regions = []
    above: set[str] = set()
    for code, (line, row) in rows.items():
        lineage = [code]
        while parent := parents[lineage[-1]]:
            if parent in lineage:
                raise InputError(f"line {line}: {parent} would lie within itself")
            lineage.append(parent)
        zone = next((zones[one] for one in lineage if one in zones), "UTC")
        fields = {"code": code, "name": row.get("name"), "parent": parents[code], "timezone": zone}
        try:
            regions.append(validate(Region, fields))
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
        above.update(lineage[1:], before.lineage(code)[1:])

    store.commit(Change.join(store.regions.change_to_put(one.code, one) for one in regions))
    mend_totals(store, above)
    return regions


def _rows(table: Table, old: Mapping[str, Region]) -> dict[str, tuple[int, dict[str, str]]]:
    spelling = {code.casefold(): code for code in old}
    rows: dict[str, tuple[int, dict[str, str]]] = {}
    for line, row in table.rows(_COLUMNS):
        code = spelling.setdefault(row["code"].casefold(), row["code"])
        if rows.setdefault(code, (line, row))[1] != row:
            raise InputError(f"line {line}: {code} is already on line {rows[code][0]}")
    if not rows:
        raise InputError("the table has no regions")
    return rows


def import_outlines(store: Store, text: str) -> list[str]:
    """Keep each feature whose `code`, id or other property is a region's code. Return those."""
    try:
        features = validate(_Features, json.loads(text)).features
    except ValueError as error:
        raise InputError(f"it is not a GeoJSON FeatureCollection: {error}") from None
    codes = store.regions.all()
    found: dict[str, list[Any]] = {}
    for feature in features:
        properties, geometry = feature.properties or {}, feature.geometry or {}
        labels = map(str, (properties.get("code"), feature.id, *properties.values()))
        code = next((label for label in labels if label in codes), None)
        if code and geometry.get("type") in ("Polygon", "MultiPolygon"):
            shapes = geometry.get("coordinates") or []
            polygons = [shapes] if geometry["type"] == "Polygon" else shapes
            found.setdefault(code, []).extend(ring for polygon in polygons for ring in polygon)
    if not found:
        raise InputError("no polygon has a region's code as its id or as a property")
    try:
        shapes = {code: validate(Outline, {"rings": rings}) for code, rings in found.items()}
    except InputError:
        raise InputError("the coordinates must be longitudes and latitudes (WGS 84)") from None
    store.commit(Change.join(map(store.outlines.change_to_put, shapes, shapes.values())))
    return list(shapes)
