"""This module has the options that the training commands share."""

from typing import Annotated

import typer

Backgrounds = Annotated[
    list[str] | None,
    typer.Option(
        "--background",
        metavar="DIR_OR_GLOB",
        help="Recordings of noise or music. Repeatable; each one is drawn equally often.",
    ),
]
