"""Uploads are decoded in child processes, so that a file that crashes FFmpeg fails alone."""

from collections.abc import Sequence

from epivox.errors import InputError
from epivox.messages import MAX_SECONDS
from epivox.process_pool import ChildCrashedError, ProcessPool, answer_parent, exit_if_stuck
from epivox.progress import cores

_STUCK_AFTER_S = 45

Files = Sequence[tuple[str, bytes]]


class Decoders:
    def __init__(self) -> None:
        self._pool = ProcessPool(__name__, min(8, cores()))

    def to_wav(self, files: Files) -> list[bytes]:
        """Convert one screening's (name, content) pairs to 16 kHz WAV, blocking until done."""
        if not files:
            return []
        try:
            return list(self._pool.ask(files))
        except ChildCrashedError:
            cause = "the file made the decoder crash or hang; it is probably damaged"
            raise InputError(cause) from None


if __name__ == "__main__":
    from epivox.audio.codec import decode_all, encode_wav

    def convert(files: Files) -> list[bytes]:
        with exit_if_stuck(_STUCK_AFTER_S):
            return [encode_wav(pcm) for pcm in decode_all(files, max_seconds=MAX_SECONDS)]

    answer_parent(lambda _: convert)
