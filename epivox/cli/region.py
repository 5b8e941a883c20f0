from pathlib import Path
from typing import Annotated

import typer

from epivox.cli.options import Data
from epivox.cli.table_options import ColumnChoices

app = typer.Typer(help="The tree of regions, and their outlines.", no_args_is_help=True)


@app.command("import")
def import_table(
    table: Annotated[Path, typer.Argument(help="With the columns code, name, parent, time_zone.")],
    columns: ColumnChoices = None,
    data: Data = None,
) -> None:
    """Add or change regions. Totals follow the new tree, also for the past."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance.region_import import import_regions
    from epivox.tables import read_table

    rows = read_table(table, columns)  # first, so that a bad file creates no store
    regions = import_regions(chosen_store(data, create=True), rows)
    zones = ", ".join(sorted({region.timezone.key for region in regions}))
    below = sum(region.parent is not None for region in regions)
    print(f"Imported {len(regions)} regions, {below} with a parent. Days count in {zones}.")


@app.command()
def outlines(
    geojson: Annotated[Path, typer.Argument(help="Polygons, each with a region's code.")],
    data: Data = None,
) -> None:
    """Give the overview a map."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance.region_import import import_outlines
    from epivox.tables import read_text

    codes = import_outlines(chosen_store(data), read_text(geojson))
    print(f"Imported the outlines of {len(codes)} regions.")


@app.command("list")
def list_regions(data: Data = None) -> None:
    """Print the regions as a table that `import` reads."""
    from epivox.cli.adapters import chosen_store

    print("code", "name", "parent", "time_zone", sep="\t")
    for code, region in sorted(chosen_store(data).regions.all().items()):
        print(code, region.name or "", region.parent or "", region.timezone.key, sep="\t")
