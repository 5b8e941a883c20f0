"""The outbox saves each screening to disk first, and delivers it to the gateway from there."""

import hashlib
import logging
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from epivox.client import Client
from epivox.client.transport import RefusedError
from epivox.errors import InputError, UnavailableError, validate
from epivox.files import whole_file
from epivox.messages import MAX_SECONDS, Screening, Task
from epivox.retries import retrying
from epivox.streams.queues.spool import Spool
from epivox.streams.visit.script import Script

log = logging.getLogger(__name__)

_HEARTBEAT_S = 60
_RETRY_S = 3


def hashed_name(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def fetch_script(client: Client, copy: Path) -> Script:
    """Fetch the script, and save a copy so that the kiosk can start without the gateway."""
    script = validate(Script, client.script(version=2))
    text = script.model_dump_json()
    with suppress(OSError):  # a full disk must not stop the deliveries that would free it
        if not copy.exists() or copy.read_bytes() != text.encode():
            with whole_file(copy) as file:
                file.write(text.encode())
    return script


def first_script(client: Client, copy: Path) -> Script:
    """Load the saved script or, on a new kiosk, wait until the gateway gives one.

    A kiosk cannot do without it: referral codes are made from the device's name, which only the
    gateway knows.
    """
    with suppress(OSError, ValueError):
        return Script.model_validate_json(copy.read_bytes())

    def fetch() -> Script:
        try:
            return fetch_script(client, copy)
        except UnavailableError as error:
            raise UnavailableError(f"{error}; a new kiosk needs its gateway once") from error

    return retrying(fetch, _RETRY_S)()


class Outbox:
    """An outbox holds a kiosk's undelivered screenings.

    When it is full, the kiosk takes no more visits. A screening is never dropped to make room.
    """

    def __init__(self, client: Client, script_copy: Path, max_bytes: int) -> None:
        self.client, self._script_copy, self._max_bytes = client, script_copy, max_bytes
        self.script = first_script(client, script_copy)
        self.problem: str | None = None
        folder = script_copy.parent / hashed_name(self.script.device)
        folder.mkdir(mode=0o700, exist_ok=True)
        self.waiting, self.refused = Spool(folder / "waiting"), Spool(folder / "refused")
        self.waiting.claim()
        self.refused.claim()
        self._last_heartbeat: tuple[float, object] = (-_HEARTBEAT_S, None)

    @property
    def backlog(self) -> int:
        return self.waiting.waiting() + self.refused.waiting()

    def has_room(self, rate_hz: int) -> bool:
        """Return whether the longest possible visit would still fit."""
        used = self.waiting.size_bytes() + self.refused.size_bytes()
        return used + 2 * rate_hz * MAX_SECONDS <= self._max_bytes

    def keep_delivering(self, heartbeat: Callable[[], Mapping[str, object]]) -> None:
        """Deliver screenings and heartbeats for ever.

        The process may be killed at any point, because the gateway counts each id once.
        """
        with suppress(OSError, UnavailableError):  # each start retries refused screenings
            self.refused.drain(lambda message: self.waiting.put(Screening.unpack(message)))
        while True:
            try:
                self.deliver(state := heartbeat())
                self.problem = None
            except (InputError, UnavailableError, OSError) as error:
                self.problem = str(error)
                time.sleep(_RETRY_S)
            else:
                self.waiting.wait(_RETRY_S if state["backlog"] == self.backlog else 0)

    def deliver(self, heartbeat: Mapping[str, object]) -> None:
        self._send_heartbeat(heartbeat)
        self.waiting.drain(self._send)

    def _send_heartbeat(self, heartbeat: Mapping[str, object]) -> None:
        """Send a heartbeat and refresh the script, if one is due.

        One is due every minute, and whenever the backlog changes or the microphone comes or goes.
        """
        at, reported = self._last_heartbeat
        state = heartbeat["backlog"], heartbeat["level_dbfs"] is None
        if state != reported or time.monotonic() > at + _HEARTBEAT_S:
            self.client.heartbeat(heartbeat)
            self.script = fetch_script(self.client, self._script_copy)
            self._last_heartbeat = time.monotonic(), state

    def _send(self, message: bytes) -> None:
        try:
            screening = Screening.unpack(message)
        except InputError as error:
            log.error("a damaged screening was removed from the spool: %s", error)
            return
        audio: dict[Task, list[bytes]] = {}
        for recording in screening.recordings:
            audio.setdefault(recording.task, []).append(recording.audio)
        try:
            self.client.submit(
                audio,
                consent=screening.consent,
                id=screening.id,
                recorded_at=screening.recorded_at,
                channel=screening.channel,
                training_consent=screening.training_consent,
                language=screening.language,
                **screening.answers.model_dump(),
            )
        except RefusedError as error:
            log.error("the gateway refused a screening, kept until the next start: %s", error)
            self.refused.put(screening)
