"""The archive keeps the recordings that people agreed to have kept for training."""

import logging
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from pathlib import Path

from epivox.files import is_nearly_full, whole_file
from epivox.messages import Screening, referral_code
from epivox.store import Store
from epivox.surveillance.quarantine import is_possible
from epivox.surveillance.withdrawal import is_withdrawn

log = logging.getLogger(__name__)


class Archive:
    """An archive is a folder with one message in each file.

    A file's name holds the day on which it expires, and its referral code.
    """

    def __init__(self, folder: Path, days: int) -> None:
        self._folder, self._days = folder, days

    def keep(self, screening: Screening, now: datetime) -> date | None:
        """Save a screening if its person agreed, and return the day on which it expires.

        Return None if it was not saved. A full disk is logged and not raised, so scoring goes on.
        """
        if not (self._days and screening.training_consent):
            return None
        recorded = screening.recorded_at.date() if is_possible(screening, now) else now.date()
        until = min(recorded, now.date()) + timedelta(self._days)
        name = f"{until}_{referral_code(screening.key)}.screening"
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if is_nearly_full(self._folder):
                raise OSError("its disk is nearly full")
            with whole_file(self._folder / name) as file:
                file.write(screening.model_copy(update={"callers": []}).pack())
        except OSError as error:
            log.error("a recording was not kept for training: %s", error)
            return None
        return until

    def sweep(self, store: Store, today: date) -> None:
        """Delete the files that have expired or were withdrawn."""
        paths = list(self._folder.glob("*_*"))
        asked = store.withdrawals.all() if paths else {}
        for path in paths:
            until, _, code = path.name.partition(".")[0].partition("_")
            if until <= str(today) or (code in asked and _can_delete(store, path)):
                path.unlink(missing_ok=True)

    def files(self, store: Store) -> Iterator[Path]:
        """Sweep the archive, and list the files that remain."""
        self.sweep(store, store.clock.now().date())
        return self._folder.glob("*.screening")


def _can_delete(store: Store, path: Path) -> bool:
    return path.suffix == ".partial" or is_withdrawn(store, Screening.unpack(path.read_bytes()))
