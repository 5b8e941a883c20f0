from typing import Annotated, Literal

import typer

from epivox.cli.options import Data, Replace

app = typer.Typer(help="People's access to the dashboard.", no_args_is_help=True)


@app.command()
def add(
    name: str,
    role: Annotated[
        Literal["viewer", "analyst", "admin", "monitor"],
        typer.Option(help="A viewer sees no small counts; a monitor reads only metrics."),
    ],
    replace: Replace = False,
    data: Data = None,
) -> None:
    """Give a person a token, and print it."""
    from epivox.cli.adapters import journalled_store
    from epivox.errors import validate
    from epivox.store.records import Grant
    from epivox.surveillance.access import issue_token, revoke_tokens

    grant = validate(Grant, {"name": name, "role": role})
    with journalled_store(data, create=True) as store:
        if replace:
            revoke_tokens(store, grant.name, of_device=False)
        token = issue_token(store, grant)
    typer.echo(f"The {role} token of {grant.name} is shown only now:", err=True)
    print(token)


@app.command("list")
def list_tokens(data: Data = None) -> None:
    """Print who holds a token, and in which role."""
    from epivox.cli.adapters import chosen_store

    for name, role in sorted({(g.name, g.role) for g in chosen_store(data).tokens.all().values()}):
        if role != "device":
            print(name, role, sep="\t")


@app.command()
def revoke(name: str, data: Data = None) -> None:
    """End every token of a person."""
    from epivox.cli.adapters import journalled_store
    from epivox.errors import InputError
    from epivox.surveillance.access import revoke_tokens

    with journalled_store(data) as store:
        if not revoke_tokens(store, name, of_device=False):
            raise InputError(f"{name} holds no token")
