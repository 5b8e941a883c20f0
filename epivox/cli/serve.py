from datetime import timedelta
from typing import TYPE_CHECKING

from epivox.cli.gateway import local_links, ways_in
from epivox.cli.options import Data, Device, Host, Models, Port, needs_extra
from epivox.cli.worker import Shadows

if TYPE_CHECKING:
    from collections.abc import Callable

    from epivox.cli.settings import Settings
    from epivox.store import Store


def serve(
    data: Data = None,
    host: Host = None,
    port: Port = None,
    models: Models = None,
    shadows: Shadows = None,
    device: Device = None,
) -> None:
    """Run everything on this machine, on port 8400."""
    from epivox.cli.adapters import local_store
    from epivox.cli.settings import load_settings
    from epivox.errors import InputError

    def real_store(settings: "Settings") -> "Store":
        if (store := local_store(settings)).is_simulated():
            raise InputError(f"{settings.data} holds the demo's simulated data: use another --data")
        return store

    flags = {"data": data, "host": host, "port": port, "models": models, "shadow_models": shadows}
    run_machine(load_settings(**flags, device=device), real_store)


def run_machine(
    settings: "Settings",
    open_store: "Callable[[Settings], Store]",
    on_ready: "Callable[[Store, str], None] | None" = None,
) -> None:
    """Run a single machine. `on_ready` gets the store and the dashboard's link, once it is up."""
    with needs_extra("server"):
        from epivox.cli import adapters
        from epivox.cli.listener import Listener
        from epivox.cli.logs import start_logging
        from epivox.cli.scorer import scoring_processes
        from epivox.dashboards.routes import dashboard_routes
        from epivox.progress import cores
        from epivox.store.records import Grant
        from epivox.streams.queues.spool import Spool
        from epivox.surveillance.access import issue_token
        from epivox.web import create_app
        from epivox.workers.background import repeat
        from epivox.workers.upkeep import start_upkeep

    start_logging(settings.log_format)
    listener = Listener(settings, 8400)
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    spool = Spool(settings.data / "spool", beside_store=True)
    spool.claim()
    store = open_store(settings)
    jobs = settings.jobs or min(8, cores())
    scorers = scoring_processes(settings, jobs)
    scorers.start_one()

    def score() -> None:
        spool.drain(scorers.ask)
        spool.wait(1)

    # In the fragment, the token reaches neither the server's log nor a proxy.
    token = issue_token(store, Grant(name="serve", role="analyst"), timedelta(days=30))
    dashboard = f"{listener.url}/#token={token}"
    app = create_app(*ways_in(settings, store, spool), dashboard_routes(store))
    if on_ready:
        on_ready(store, dashboard)
    for _ in range(jobs):
        repeat(score, pause_s=0)
    start_upkeep(store, adapters.archive(settings), settings.false_watches_per_year)

    print(f"Data:      {settings.data}")
    for title, link in local_links(store, listener.url).items():
        print(f"{title + ':':<10} {link}")
    print(f"Dashboard: {dashboard}", flush=True)
    listener.serve(app)
