"""Several commands share these options and helpers. Nothing heavy is imported here."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer

Data = Annotated[Path | None, typer.Option(help="The single machine's data folder.", metavar="DIR")]
Host = Annotated[str | None, typer.Option(help="Address to listen on. Default: loopback.")]
Port = Annotated[int | None, typer.Option(help="Port to listen on; 0 picks a free one.")]
Models = Annotated[
    list[str] | None,
    typer.Option("--model", help="A shipped model or a folder. Repeatable.", metavar="NAME_OR_DIR"),
]
Device = Annotated[Literal["cpu", "cuda"] | None, typer.Option(help="Where DenseNets run.")]
TaskName = Annotated[
    Literal["speech", "sentence", "vowel", "cough"], typer.Option(help="What the person did.")
]
Symptoms = Annotated[
    str | None,
    typer.Option(
        metavar="LIST",
        help="The person's: none, or any of fever, cough, sore_throat, runny_nose, short_of_breath"
        " and loss_of_smell, with commas.",
    ),
]
Replace = Annotated[bool, typer.Option("--replace", help="Revoke this name's earlier token.")]


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap imports, so that a missing package exits with the command that installs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SystemExit(
            f"epivox: this command needs the {extra} extra ({error.name} is missing). "
            f'In a checkout of epivox, run: pip install ".[{extra}]"'
        ) from None
