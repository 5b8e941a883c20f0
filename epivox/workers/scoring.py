"""Both queues run this handler, which takes a message and leaves a durable result."""

import hashlib
import logging
import secrets
import time
from collections.abc import Callable, Sequence

from epivox.audio import Pcm
from epivox.audio.codec import decode_all
from epivox.audio.quality import measure_quality
from epivox.errors import InputError, UnavailableError
from epivox.messages import MAX_SECONDS, Quality, Screening, Task, Verdict
from epivox.model import Screener
from epivox.process_pool import exit_if_stuck
from epivox.store import Store
from epivox.store.records import Attempts, Rejection
from epivox.streams.archive import Archive
from epivox.surveillance.access import require_open
from epivox.surveillance.events import change_to_note
from epivox.surveillance.health import (
    Cause,
    change_to_count_latency,
    change_to_reject,
    report_stall,
)
from epivox.surveillance.losses import change_to_finish
from epivox.surveillance.record_result import ModelVerdict, record_result
from epivox.surveillance.results import note_rejected
from epivox.surveillance.withdrawal import is_withdrawn, take_back
from epivox.workers.screeners import Screeners

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3
_STUCK_AFTER_S = 300


def message_digest(message: bytes) -> str:
    """Return the name under which a message's attempts and its rejection are kept."""
    return hashlib.sha256(message).hexdigest()[:32]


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
        """Return only once the message is counted or rejected, however long the store is down.

        By then the store's replicas have the result too.
        """
        attempt = secrets.token_hex(8)
        while True:
            try:
                return self._try(message, attempt)
            except UnavailableError as error:  # not the message's fault: the same attempt goes on
                log.warning("%s; trying again", error)
                report_stall(self._store, attempt, error)
            except Exception:
                log.exception("scoring failed; trying again")
                attempt = secrets.token_hex(8)
            self._sleep(1)

    def _try(self, message: bytes, attempt: str) -> None:
        store, digest = self._store, message_digest(message)
        require_open(store)
        screening = None
        cause: Cause = "format"
        try:
            screening = Screening.unpack(message)
            if store.is_marked(screening.key):
                store.commit(change_to_finish(store, screening.key))
            else:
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
            screening = None
        store.await_replicas()
        if screening and not store.is_marked(screening.key):
            raise UnavailableError("the store has failed over without the result")

    def _begin(self, digest: str, attempt: str) -> None:
        """Note the attempt first, or a message that kills its worker would do so for ever."""
        earlier = self._store.attempts.get(digest)
        ids = (earlier.ids if earlier else frozenset()) | {attempt}
        if len(ids) > MAX_ATTEMPTS:
            raise InputError(f"scoring it failed or crashed {MAX_ATTEMPTS} times")
        self._store.attempts.put(digest, Attempts(ids=ids))

    def _score(
        self, screening: Screening, screeners: Sequence[tuple[Screener, bool]]
    ) -> tuple[list[ModelVerdict], Quality | None]:
        with exit_if_stuck(_STUCK_AFTER_S):
            files = (("", recording.audio) for recording in screening.recordings)
            try:
                sounds = decode_all(files, max_seconds=MAX_SECONDS)
            except InputError as error:
                return _without_audio(screening, screeners, error), None
            recordings = list(zip(screening.tasks, sounds, strict=True))
            verdicts = [
                ModelVerdict(
                    screener.description,
                    screener.screen(recordings, screening.answers),
                    shadow,
                    _sound_heard(screener, recordings),
                )
                for screener, shadow in screeners
            ]
        return verdicts, measure_quality(max(sounds, key=len)) if sounds else None

    def _record(
        self,
        digest: str,
        screening: Screening,
        verdicts: list[ModelVerdict],
        quality: Quality | None,
    ) -> None:
        store, key = self._store, screening.key
        require_open(store)  # it may have been emptied while the audio was scored
        now, accepted = store.clock.now(), screening.accepted_at
        kept_until = self._archive.keep(screening, now) if self._archive and quality else None
        also = store.attempts.change_to_delete(digest) + change_to_finish(store, key)
        also += change_to_note(store, "counted", key, device=screening.device)
        if accepted:
            also += change_to_count_latency(store, (now - accepted).total_seconds())
        record_result(store, screening, verdicts, quality, now, kept_until, also)

    def _reject(self, digest: str, screening: Screening | None, cause: Cause, reason: str) -> None:
        log.warning("rejected message %s: %s", digest, reason)
        store, device = self._store, screening.device if screening else None
        rejection = Rejection(at=store.clock.now(), reason=reason, device=device)
        store.commit(change_to_reject(store, digest, cause, rejection))
        if screening:
            note_rejected(store, screening.key, reason)
        store.attempts.delete(digest)


def _without_audio(
    screening: Screening, screeners: Sequence[tuple[Screener, bool]], error: InputError
) -> list[ModelVerdict]:
    """Judge a screening whose audio cannot be read. Raise the error if no live model can."""
    if not any(one.description.is_symptoms_only and not shadow for one, shadow in screeners):
        raise error

    def verdict(screener: Screener) -> Verdict:
        if screener.description.is_symptoms_only:
            return screener.screen([], screening.answers)
        return screener.description.verdict(reason=f"unreadable: {error}")

    return [ModelVerdict(one.description, verdict(one), shadow) for one, shadow in screeners]


def _sound_heard(screener: Screener, recordings: Sequence[tuple[Task, Pcm]]) -> bytes:
    """Hash the samples that a model takes, whatever their order and their file's format."""
    heard = (pcm for task, pcm in recordings if screener.description.accepts([task]))
    return b"".join(sorted({hashlib.sha256(pcm.tobytes()).digest() for pcm in heard}))
