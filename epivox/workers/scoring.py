"""Both queues run this handler, which takes a message and leaves a durable result."""

import hashlib
import logging
import secrets
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from epivox.audio.codec import decode_all
from epivox.audio.quality import measure_quality
from epivox.errors import InputError, UnavailableError
from epivox.messages import MAX_SECONDS, Quality, Screening
from epivox.model import Screener
from epivox.process_pool import exit_if_stuck
from epivox.store import Store
from epivox.store.records import Attempts, Rejection
from epivox.streams.archive import Archive
from epivox.surveillance.health import Cause, change_to_count_latency, change_to_reject
from epivox.surveillance.record_result import ModelVerdict, record_result
from epivox.surveillance.results import note_rejected
from epivox.surveillance.withdrawal import is_withdrawn, take_back
from epivox.workers.screeners import Screeners

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
_STUCK_AFTER_S = 300


class Scorer:
    """A scorer handles one message at a time."""

    def __init__(
        self,
        store: Store,
        screeners: Screeners,
        archive: Archive | None = None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self._store, self._screeners, self._archive, self._sleep = store, screeners, archive, sleep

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
            if not store.is_marked(screening.key):
                cause = "task"
                screeners = self._screeners.for_screening(screening)
                cause = "crash"
                self._begin(digest, attempt)
                cause = "audio"
                self._record(digest, screening, *self._score(screening, screeners))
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

    def _score(
        self, screening: Screening, screeners: Sequence[tuple[Screener, bool]]
    ) -> tuple[list[ModelVerdict], Quality]:
        tasks = [recording.task for recording in screening.recordings]
        with exit_if_stuck(_STUCK_AFTER_S):
            files = (("", recording.audio) for recording in screening.recordings)
            recordings = list(zip(tasks, decode_all(files, max_seconds=MAX_SECONDS), strict=True))
            verdicts = [
                ModelVerdict(screener.description, screener.screen(recordings), shadow)
                for screener, shadow in screeners
            ]
        return verdicts, measure_quality(max((pcm for _, pcm in recordings), key=len))

    def _record(
        self, digest: str, screening: Screening, verdicts: list[ModelVerdict], quality: Quality
    ) -> None:
        kept_until = self._archive.keep(screening) if self._archive else None
        now, accepted = datetime.now(UTC), screening.accepted_at
        also = self._store.attempts.change_to_delete(digest)
        if accepted:
            also += change_to_count_latency(self._store, (now - accepted).total_seconds())
        record_result(self._store, screening, verdicts, quality, now, kept_until, also)

    def _reject(self, digest: str, screening: Screening | None, cause: Cause, reason: str) -> None:
        log.warning("rejected message %s: %s", digest, reason)
        store, device = self._store, screening.device if screening else None
        rejection = Rejection(at=datetime.now(UTC), reason=reason, device=device)
        store.commit(change_to_reject(store, digest, cause, rejection))
        if screening:
            note_rejected(store, screening.key, reason)
        store.attempts.delete(digest)
