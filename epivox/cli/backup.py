from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epivox.cli.options import Data, needs_extra

if TYPE_CHECKING:
    from epivox.cli.settings import Settings
    from epivox.store import Store
    from epivox.store.backup import Header


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False)], data: Data = None
) -> None:
    """Write the whole store to one file, while it runs. The file holds no audio."""
    with needs_extra("server"):
        from epivox.cli.adapters import chosen_settings, chosen_store
        from epivox.store.backup import read_header, write_backup
        from epivox.surveillance.access import require_open

    settings = chosen_settings(data)
    if file.exists() and file.stat().st_size:
        read_header(file)  # only a backup is replaced
    if not (store := chosen_store(data)).regions.count():
        require_open(store)  # a store that awaits a restore must not replace the backup it needs
    rows = write_backup(store, file)
    print(f"{file}: {rows:,} rows, {file.stat().st_size / 1e6:.1f} MB.")
    if not settings.redis_url and (waiting := len(list(settings.data.glob("spool/*.screening")))):
        print(f"{waiting} screenings still wait in the spool, and are not in it.")


def restore(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", dir_okay=False)] = None,
    empty: Annotated[
        bool, typer.Option("--empty", help="Go on with an empty store, since there is no backup.")
    ] = False,
    data: Data = None,
) -> None:
    """Fill a new store, of either kind, from a backup. Run it again to resume."""
    with needs_extra("server"):
        from epivox.cli import adapters
        from epivox.errors import InputError
        from epivox.store import migrations
        from epivox.store.backup import read_header, restore_backup
        from epivox.store.base import ONLY
        from epivox.store.records import Bookmark

    if empty == bool(file):
        raise InputError("give a backup's file, or --empty to go on without one")
    if file:
        read_header(file)  # before a store is created for it
    settings = adapters.chosen_settings(data)
    store = adapters.open_store(settings, create=True)
    if file:
        header = restore_backup(store, file)
        print(f"{settings.store_name} now holds the backup of {header.made:%Y-%m-%d %H:%M} UTC.")
        _catch_up(settings, store, header)
        return
    migrations.prepare(store)
    if not store.bookmark.add(ONLY, Bookmark()):
        raise InputError(f"{settings.store_name} is in use, and awaits no restore")
    print("Counting goes on. Register the devices again; epivox losses will list what is gone.")


def _catch_up(settings: "Settings", store: "Store", header: "Header") -> None:
    """Apply the journal's events since the backup, and say what they do not cover."""
    from epivox.cli import adapters
    from epivox.errors import UnavailableError
    from epivox.surveillance.journal import follow_journal, reaches_back

    journal, covered = adapters.journal(settings), False
    try:
        covered = reaches_back(journal, header.bookmark)
        if any(journal.read(0)):  # an empty one may yet be replaced by the old folder's
            follow_journal(store, journal)
    except UnavailableError as error:
        print(f"The journal cannot be read now ({error}). Workers will apply what it holds.")
    if lost := store.losses.count():
        print(f"Screenings that are missing from it: {lost}. epivox losses lists them.")
    if covered:
        print("What was withdrawn or revoked since then stays so.")
        return
    holders = ", ".join(sorted({grant.name for grant in store.tokens.all().values()})) or "nobody"
    print(
        "No journal here reaches back to it, so whatever was withdrawn or revoked since then may"
        f" be back: screenings, {store.webhooks.count()} webhooks, and the tokens of {holders}."
        " Withdraw and revoke those again."
    )
    if not settings.redis_url:
        print(f"Or copy the old folder's {settings.journal_file.name} here before the first start.")
