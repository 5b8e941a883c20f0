"""This module turns the paths and bytes that a user gives into the files of a screening."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from epivox.client.transport import RefusedError
from epivox.messages import MAX_UPLOAD_BYTES, Task

AUDIO_SUFFIX = re.compile(
    r"\.(3gp|aac|aiff?|al|alaw|amr|au|awb|caf|flac|g722|gsm|m4a|mka|mov|mp[34]|og[ag]|opus|pcm"
    r"|sln|sln16|ul|ulaw|w64|wav|wav49|webm|wma)",
    re.IGNORECASE,
)
TOO_LARGE = f"the file is larger than {MAX_UPLOAD_BYTES // 2**20} MiB"

PathOrBytes = str | os.PathLike[str] | bytes
Trials = PathOrBytes | Sequence[PathOrBytes]
ScreeningAudio = Trials | Mapping[Task, Trials]


class FilePart(NamedTuple):
    """A file part is one recording in a screening's form."""

    task: Task
    name: str
    content: bytes


def file_parts(audio: ScreeningAudio, task: Task, suffix: str = "") -> list[FilePart]:
    """Read each recording. `task` and `suffix` apply where `audio` does not give them."""
    by_task = audio if isinstance(audio, Mapping) else {task: audio}
    return [
        _read(trial, name, suffix)
        for name, trials in by_task.items()
        for trial in _as_sequence(trials)
    ]


def content_id(parts: Sequence[FilePart]) -> str:
    """Make a screening's id from its recordings, so that they count once under any file name."""
    ids = [f"{part.task}-{_digest(part.content)}" for part in parts]
    return ids[0] if len(ids) == 1 else _digest(" ".join(sorted(ids)).encode())


def _as_sequence(trials: Trials) -> Sequence[PathOrBytes]:
    return (
        trials if isinstance(trials, Sequence) and not isinstance(trials, str | bytes) else [trials]
    )


def _read(recording: PathOrBytes, task: Task, suffix: str) -> FilePart:
    if isinstance(recording, bytes):
        content = recording
    elif isinstance(recording, str | os.PathLike):
        path = Path(recording)
        content, suffix = _read_file(path), path.suffix
    else:
        raise RefusedError(f"a recording is a path or bytes, not {type(recording).__name__}")
    # The file's own name is never sent, since a PBX puts the caller's number into it.
    return FilePart(task, f"audio{suffix if AUDIO_SUFFIX.fullmatch(suffix) else ''}", content)


def _read_file(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_UPLOAD_BYTES:
            raise RefusedError(f"{path}: {TOO_LARGE}")
        return path.read_bytes()
    except OSError as error:
        raise RefusedError(f"{path}: {error.strerror}") from None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]
