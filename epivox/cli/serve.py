from typing import TYPE_CHECKING

from epivox.cli.gateway import kiosk_link, ways_in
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
    """Run a single machine. Once it is up, `on_ready` gets the store and a dashboard link."""
    with needs_extra("server"):
        from epivox.cli import adapters
        from epivox.cli.listener import Listener
        from epivox.cli.logs import start_logging
        from epivox.cli.scorer import scoring_processes
        from epivox.dashboards.routes import dashboard_routes
        from epivox.progress import cores
        from epivox.store.records import Grant
        from epivox.streams.queues.journal_file import JournalFile
        from epivox.streams.queues.spool import Spool
        from epivox.surveillance.access import cancel_sign_in_codes, issue_sign_in_code
        from epivox.surveillance.journal import follow_journal
        from epivox.surveillance.losses import find_losses
        from epivox.surveillance.readiness import clock_obstacle
        from epivox.web import create_app
        from epivox.web.sign_in import sign_in_routes
        from epivox.workers.background import repeat
        from epivox.workers.upkeep import PERIOD_S, start_bookkeeping, start_upkeep

    start_logging(settings.log_format)
    listener = Listener(settings, 8400)
    settings.data.mkdir(mode=0o700, parents=True, exist_ok=True)
    spool = Spool(settings.data / "spool", beside_store=True)
    spool.claim()
    store, journal = open_store(settings), JournalFile(settings.journal_file)
    follow_journal(store, journal)
    jobs = settings.jobs or min(8, cores())
    scorers = scoring_processes(settings, jobs)
    scorers.start_one()

    def score() -> None:
        spool.drain(scorers.ask)
        spool.wait(1)

    def look_for_losses() -> None:
        find_losses(store, spool.missing, backlog=spool.waiting() > 3 * jobs)

    def dashboard_link() -> str:
        """In the fragment, the code reaches neither the server's log nor a proxy."""
        code = issue_sign_in_code(store, Grant(name="serve", role="analyst"))
        return f"{listener.url}/#code={code}"

    cancel_sign_in_codes(store)
    routes = *ways_in(settings, store, spool), dashboard_routes(store), sign_in_routes(store)
    if on_ready:
        on_ready(store, dashboard_link())
    for _ in range(jobs):
        repeat(score, pause_s=0)
    repeat(look_for_losses, pause_s=PERIOD_S)
    start_bookkeeping(store, journal)
    start_upkeep(store, adapters.archive(settings), settings.false_watches_per_year)

    if obstacle := clock_obstacle(store):
        print(f"Warning:   {obstacle}")
    print("Each link below signs in one browser, and must be opened within an hour.")
    print(f"Data:      {settings.data}")
    print(f"Uploads:   {listener.url}")
    print(f"Kiosk:     {kiosk_link(store, listener.url)}")
    print(f"Dashboard: {dashboard_link()}", flush=True)
    listener.serve(create_app(*routes))
