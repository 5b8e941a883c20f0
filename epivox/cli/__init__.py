"""This package is the `epivox` command.

Each command imports what it needs only when it runs, so that all of them start quickly.
"""

import os
import sys
from typing import Annotated

import typer

from epivox.cli import (
    backup,
    clock,
    dashboard,
    demo,
    device,
    doctor,
    evaluate,
    gateway,
    grafana,
    kiosk,
    lab,
    losses,
    manifest,
    model,
    region,
    screen,
    send,
    serve,
    token,
    train,
    webhook,
    withdraw,
    worker,
)

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables: audio and tokens
)
for command in (
    serve.serve,
    demo.demo,
    screen.screen,
    send.send,
    kiosk.kiosk,
    gateway.gateway,
    worker.worker,
    dashboard.dashboard,
    grafana.grafana,
    evaluate.evaluate,
    doctor.doctor,
    losses.losses,
    clock.clock,
    backup.backup,
    backup.restore,
    withdraw.withdraw,
):
    app.command()(command)
for group in device, token, region, model, lab, webhook, train, manifest:
    app.add_typer(group.app, name=group.__name__.rpartition(".")[2])


def _print_version(wanted: bool) -> None:
    if wanted:
        from epivox import __version__

        print(f"epivox {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Respiratory surveillance by voice."""


def main() -> None:
    from epivox.errors import ANY_REMEDY, InputError, UnavailableError

    # Work is spread by recording. More threads inside each would fight over the same cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="epivox")
    except UnavailableError as error:
        mend = f". To mend it, {error.remedy}" if error.remedy != ANY_REMEDY else ""
        sys.exit(f"epivox: {error}{mend}")
    except (InputError, OSError) as error:
        sys.exit(f"epivox: {error}")
