from typing import Annotated

import typer

from epivox.cli.options import Data, Replace

app = typer.Typer(help="Kiosks, phone lines and uploaders.", no_args_is_help=True)


@app.command()
def add(
    name: str,
    region: Annotated[str, typer.Option(help="Where its screenings count.", metavar="CODE")],
    channel: Annotated[str, typer.Option(help="kiosk, browser, telephone or upload.")] = "upload",
    timezone: Annotated[
        str | None, typer.Option(help="Of a new region, such as Europe/Oslo. Default: UTC.")
    ] = None,
    replace: Replace = False,
    data: Data = None,
) -> None:
    """Register a device, and print its token."""
    from epivox.cli.adapters import journalled_store
    from epivox.errors import validate
    from epivox.store.records import Device, Region
    from epivox.surveillance.devices import add_device

    device = validate(Device, {"name": name, "region": region, "channel": channel})
    zone = validate(Region, {"code": region, "timezone": timezone}).timezone if timezone else None
    with journalled_store(data, create=True) as store:
        home, token = add_device(store, device, zone, replace=replace)
    typer.echo(f"{device.name} counts in {home.code}, by days in {home.timezone}.", err=True)
    typer.echo("Its token is shown only now:", err=True)
    print(token)


@app.command("list")
def list_devices(data: Data = None) -> None:
    """Print each device's name, region and channel."""
    from epivox.cli.adapters import chosen_store

    for name, device in sorted(chosen_store(data).devices.all().items()):
        print(name, device.region, device.channel, sep="\t")


@app.command()
def remove(name: str, data: Data = None) -> None:
    """Retire a device and revoke its token. Its screenings stay counted."""
    from epivox.cli.adapters import journalled_store
    from epivox.surveillance.devices import retire_device

    with journalled_store(data) as store:
        retire_device(store, name)
