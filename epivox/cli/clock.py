from datetime import UTC, datetime
from typing import Annotated

import typer

from epivox.cli.options import Data


def clock(
    confirm: Annotated[
        bool, typer.Option("--confirm", help="Say that this machine's clock is right.")
    ] = False,
    data: Data = None,
) -> None:
    """Compare this machine's clock with the store's. Exits with 1 if it has jumped."""
    from epivox.cli.adapters import chosen_store
    from epivox.errors import InputError
    from epivox.surveillance.quarantine import confirm_clock

    store = chosen_store(data)
    if confirm and (counted := confirm_clock(store)) is not None:
        print(f"The store now follows this clock. Held screenings that now count: {counted}.")
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    if store.clock.has_jumped():
        raise InputError(
            f"this machine says {now}, and the store {store.clock.now():%Y-%m-%d %H:%M}."
            " Correct the clock or, if it is right, add --confirm"
        )
    print(f"This machine says {now}, and the store agrees.")
