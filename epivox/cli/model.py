from typing import Annotated

import typer

from epivox.cli.options import Data

app = typer.Typer(help="The models in service, and all that have run.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="As `epivox model list` shows it.")]
Version = Annotated[str | None, typer.Option(help="Needed where several versions would fit.")]


@app.command("list")
def list_models(data: Data = None) -> None:
    """Print each model's name, version and state."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance.models import read_catalogue

    for entry in read_catalogue(chosen_store(data)).models:
        print(*entry.version, entry.state, sep="\t")


@app.command()
def promote(name: Name, version: Version = None, data: Data = None) -> None:
    """Put a model in shadow, or a retired one, to work in place of its other versions."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance import models

    entry = models.promote(chosen_store(data), name, version)
    print(*entry.version, "now answers people and raises alerts, on every worker.")


@app.command()
def retire(name: Name, version: Version = None, data: Data = None) -> None:
    """Take a model out of service. Its figures stay, and promote brings it back."""
    from epivox.cli.adapters import chosen_store
    from epivox.surveillance import models

    entry = models.retire(chosen_store(data), name, version)
    print(*entry.version, "is retired, on every worker.")
