"""The handler that both queues run: a message in, a durable result out."""

import hashlib
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from epivox.audio.codec import decode_all
from epivox.audio.quality import measure_quality
from epivox.errors import InputError, UnavailableError
from epivox.messages import MAX_SECONDS, Quality, Screening, require_accepted_task
from epivox.model import Screener
from epivox.process_pool import exit_if_stuck
from epivox.store import Store
from epivox.store.base import Change, Expect, Put
from epivox.store.counting import require_countable
from epivox.store.health import Cause, rejecting, timing
from epivox.store.records import Attempts, Rejection, Result
from epivox.store.withdrawal import is_withdrawn, take_back
from epivox.streams.archive import Archive
from epivox.workers.placing import Judged, record_screening

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
_STUCK_AFTER_S = 300


class Scorer:
    """Handles one message at a time."""

    def __init__(
        self,
        store: Store,
        screeners: Sequence[Screener],
        shadows: Sequence[Screener] = (),
        archive: Archive | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        """`shadows` are on trial: they are counted, but answer nobody and raise no alert."""
        for screener in (*screeners, *shadows):
            require_countable(screener.description)
        self._store = store
        self._screeners = screeners
        self._shadows = shadows
        self._archive = archive
        self._sleep = sleep

    def publish_models(self) -> None:
        """Tell the gateway and the dashboards what runs here. The first model is listed first."""
        for screener in reversed((*self._screeners, *self._shadows)):
            model, store = screener.description, self._store
            on_trial = screener in self._shadows
            into, out_of = (
                (store.shadows, store.models) if on_trial else (store.models, store.shadows)
            )
            into.put(f"{model.name}/{model.version}", model)
            out_of.delete(f"{model.name}/{model.version}")

    def handle(self, message: bytes) -> None:
        """Return only once the message is counted or rejected, however long the store is down."""
        attempt = secrets.token_hex(8)
        while True:
            try:
                return self._try(message, attempt)
            except UnavailableError as error:  # not the message's fault: the same attempt goes on
                log.warning("%s; trying again", error)
            except Exception:
                log.exception("scoring failed; trying again")
                attempt = secrets.token_hex(8)
            self._sleep(1)

    def _try(self, message: bytes, attempt: str) -> None:
        store, digest = self._store, hashlib.sha256(message).hexdigest()[:32]
        screening = None
        cause: Cause = "format"
        try:
            screening = Screening.unpack(message)
            if not store.is_recorded(screening.key):
                cause, tasks = "task", [recording.task for recording in screening.recordings]
                require_accepted_task([screener.description for screener in self._screeners], tasks)
                cause = "crash"
                self._begin(digest, attempt)
                cause = "audio"
                self._record(digest, screening, *self._score(screening))
            if is_withdrawn(store, screening):
                take_back(store, screening.key)
        except InputError as error:
            self._reject(digest, screening, cause, str(error))

    def _begin(self, digest: str, attempt: str) -> None:
        """Note the attempt first, or a message that kills its worker would do so for ever."""
        earlier = self._store.attempts.get(digest)
        ids = (earlier.ids if earlier else frozenset()) | {attempt}
        if len(ids) > MAX_ATTEMPTS:
            raise InputError(f"scoring it failed or crashed {MAX_ATTEMPTS} times")
        self._store.attempts.put(digest, Attempts(ids=ids))

    def _score(self, screening: Screening) -> tuple[list[Judged], Quality]:
        tasks = [recording.task for recording in screening.recordings]
        with exit_if_stuck(_STUCK_AFTER_S):
            files = (("", recording.audio) for recording in screening.recordings)
            recordings = list(zip(tasks, decode_all(files, max_seconds=MAX_SECONDS), strict=True))
            judged = [
                Judged(screener.description, screener.screen(recordings), screener in self._shadows)
                for screener in (*self._screeners, *self._shadows)
                if screener.description.accepts(tasks)
            ]
        return judged, measure_quality(max((pcm for _, pcm in recordings), key=len))

    def _record(
        self, digest: str, screening: Screening, judged: list[Judged], quality: Quality
    ) -> None:
        kept_until = self._archive.keep(screening) if self._archive else None
        now, accepted = datetime.now(UTC), screening.accepted_at
        latency = [timing((now - accepted).total_seconds())] if accepted else []
        also = Change([Put("attempts", digest, None)], latency)
        record_screening(self._store, screening, judged, quality, now, kept_until, also)

    def _reject(self, digest: str, screening: Screening | None, cause: Cause, reason: str) -> None:
        log.warning("rejected message %s: %s", digest, reason)
        store, device = self._store, screening.device if screening else None
        rejection = Rejection(at=datetime.now(UTC), reason=reason, device=device)
        store.commit(rejecting(store, digest, cause, rejection))
        if screening:  # unless another copy of it has been counted meanwhile
            put = store.results.putting(screening.key, Result(status="done", rejected=reason))
            store.commit(Change([put], expects=[Expect("marker", screening.key, None)]))
        store.attempts.delete(digest)
