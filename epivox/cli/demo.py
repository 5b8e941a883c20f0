import gc
import os
import sys
import threading
import webbrowser
from typing import TYPE_CHECKING

from epivox.cli.options import Data, Host, Port
from epivox.cli.serve import run_machine

if TYPE_CHECKING:
    from epivox.cli.settings import Settings
    from epivox.store import Store


def demo(data: Data = None, host: Host = None, port: Port = None) -> None:
    """Show a simulated outbreak. It is kept apart, in the data folder's subfolder demo."""
    from epivox.cli.settings import load_settings

    settings = load_settings(data=data, host=host, port=port)
    update = {"data": settings.data / "demo", "languages": settings.languages or ["en", "es"]}
    run_machine(settings.model_copy(update=update), _new_store, _simulate)


def _new_store(settings: "Settings") -> "Store":
    from epivox.cli.adapters import local_store
    from epivox.errors import InputError
    from epivox.store.base import ONLY

    def holds_real_data(old: "Store") -> bool:
        return not old.is_simulated() and bool(old.regions.all(limit=1))

    if settings.sqlite_file.exists() and holds_real_data(local_store(settings)):
        raise InputError(f"{settings.data} holds real data: use another --data")
    gc.collect()  # closes the old store's files
    for file in settings.data.glob("*.sqlite*"):
        file.unlink(missing_ok=True)
    store = local_store(settings)
    store.simulated.put(ONLY, True)
    return store


def _simulate(store: "Store", link: str) -> None:
    from epivox.surveillance.alerts.monitor import run_pass
    from epivox.workers.background import repeat
    from epivox.workers.demo import DAYS, Demo

    country = Demo(store)
    country.fill()
    run_pass(store)
    repeat(country.tick, pause_s=1)
    print(f"SIMULATED: {DAYS} days in nine invented regions, made anew at each start.")
    if sys.stdout.isatty() and (sys.platform != "linux" or _has_desktop()):
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
