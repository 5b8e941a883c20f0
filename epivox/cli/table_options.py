"""This module has the option that every command takes if it reads a table."""

from typing import Annotated

import typer

ColumnChoices = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=HEADING",
        help="Read the table's column HEADING as NAME. Repeatable.",
    ),
]
