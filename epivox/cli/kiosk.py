import logging
from typing import Annotated

import typer

from epivox.cli.options import Data, needs_extra
from epivox.cli.send import Token, Url


def kiosk(
    url: Url = None,
    token: Token = None,
    microphone: Annotated[
        str | None, typer.Option(help="Part of its name, or its number. Default: the system's.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="Show the microphones.")] = False,
    check: Annotated[bool, typer.Option("--check", help="Try the microphone.")] = False,
    data: Data = None,
) -> None:
    """Screen people at this machine's microphone. It works on while offline."""
    import asyncio
    from importlib.util import find_spec

    from epivox.cli.settings import load_settings
    from epivox.client import Client
    from epivox.streams.kiosk.kiosk_loop import KioskLoop, check_microphone
    from epivox.streams.kiosk.microphone import Microphone
    from epivox.streams.kiosk.outbox import Outbox, hashed_name

    with needs_extra("kiosk"):
        if find_spec("sounddevice") is None:  # importing it would start PortAudio, which can hang
            raise ModuleNotFoundError(name="sounddevice")
    settings = load_settings(url=url, token=token, microphone=microphone, data=data)
    if list_:
        _list_microphones()
    elif check:
        print(asyncio.run(check_microphone(Microphone(settings.microphone))))
    else:
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
        client = Client(settings.url, settings.device_token(), tries=1)
        settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = settings.data / "kiosk"
        folder.mkdir(mode=0o700, exist_ok=True)
        script_copy = folder / f"{hashed_name(settings.device_token())}.json"
        outbox = Outbox(client, script_copy, settings.spool_mb * 10**6)
        asyncio.run(KioskLoop(Microphone(settings.microphone), outbox).run())


def _list_microphones() -> None:
    import sounddevice

    inputs = [one for one in sounddevice.query_devices() if one["max_input_channels"]]
    for one in inputs:
        default = ", the default" if one["index"] == sounddevice.default.device[0] else ""
        print(f"{one['index']:3}  {one['name']} ({one['default_samplerate']:.0f} Hz{default})")
    if not inputs:
        raise SystemExit("epivox: this machine has no microphone")
