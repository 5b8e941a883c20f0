from typing import Annotated

import typer

from epivox.cli.options import Data


def losses(
    dismiss: Annotated[
        bool, typer.Option("--dismiss", help="Stop reporting them, as they cannot be sent again.")
    ] = False,
    data: Data = None,
) -> None:
    """List the accepted screenings that were lost: time, device, referral code and cause."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance.losses import dismiss_losses

    store = chosen_store(data)
    found = sorted(store.losses.all().values(), key=lambda one: one.at)
    for one in found:
        at = one.at.isoformat(timespec="seconds")
        print(at, one.device or "-", one.referral_code or "-", one.reason, sep="\t")
    if not found:
        typer.echo("Nothing is lost.", err=True)
    elif dismiss:
        typer.echo(f"Dismissed: {dismiss_losses(store)}.", err=True)
    else:
        typer.echo("Each leaves this list when it is sent again with its id, and counts.", err=True)
