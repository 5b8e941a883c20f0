from typing import Annotated

import typer

from epivox.cli.options import Data, needs_extra


def withdraw(
    code: Annotated[list[str], typer.Argument(metavar="REFERRAL_CODE")], data: Data = None
) -> None:
    """Erase a screening at its person's wish. Exits with 1 if it is not found."""
    with needs_extra("server"):
        from epivox.cli.adapters import journalled_store
        from epivox.errors import InputError
        from epivox.surveillance import withdrawal

    with journalled_store(data) as store:
        found = withdrawal.withdraw(store, "".join(code))
    if not found:
        raise InputError(
            "no screening has that code. Check it: one that is still on its way will be erased"
            " when it comes, and after 30 days only totals remain"
        )
    print("It is erased, and no longer counts.")
