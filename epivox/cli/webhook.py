from typing import Annotated

import typer

from epivox.cli.options import Data

app = typer.Typer(help="Addresses that are told of alerts.", no_args_is_help=True)


@app.command()
def add(
    url: str,
    kinds: Annotated[
        list[str] | None,
        typer.Option("--kind", help="alert, watch, fault or silent. Repeatable. Default: all."),
    ] = None,
    data: Data = None,
) -> None:
    """Add an address, and print the secret that signs its messages."""
    from epivox.cli.adapters import chosen_store
    from epivox.errors import validate
    from epivox.store.records import Address
    from epivox.surveillance.alerts.webhooks import add_webhook

    address = validate(Address, {"url": url, "kinds": kinds} if kinds else {"url": url})
    webhook = add_webhook(chosen_store(data), address)
    typer.echo(f"The secret of webhook {webhook.id} is shown only now:", err=True)
    print(webhook.secret)


@app.command("list")
def list_addresses(data: Data = None) -> None:
    """Print each address, and how many messages wait for it."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance.alerts.webhooks import list_webhooks

    for one in list_webhooks(chosen_store(data)):
        state = f"{one.waiting} waiting" + (f" ({one.error})" if one.error else "")
        print(one.id, one.url, ",".join(one.kinds), state, sep="\t")


@app.command()
def remove(webhook_id: Annotated[str, typer.Argument(metavar="ID")], data: Data = None) -> None:
    """Remove an address, and drop what waits for it."""
    from epivox.cli.adapters import journalled_store
    from epivox.errors import InputError
    from epivox.surveillance.alerts.webhooks import remove_webhook

    with journalled_store(data) as store:
        if not remove_webhook(store, webhook_id):
            hint = "`epivox webhook list` shows the ids"
            raise InputError(f"there is no webhook {webhook_id}; {hint}")
