"""Sending files and folders. The gateway's own memory of ids is what lets a run resume."""

import hashlib
import os
import re
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple

from epivox.messages import MAX_UPLOAD_BYTES, Task
from epivox.streams.client import Client, RefusedError

_AUDIO_SUFFIX = re.compile(
    r"\.(3gp|aac|aiff?|al|alaw|amr|au|awb|caf|flac|g722|gsm|m4a|mka|mov|mp[34]|og[ag]|opus|pcm"
    r"|sln|sln16|ul|ulaw|w64|wav|wav49|webm|wma)",
    re.IGNORECASE,
)
_SETTLED_S = 5

Status = Literal["accepted", "already sent", "refused", "still growing"]


class AudioFile(NamedTuple):
    path: Path
    in_folder: bool


def find_audio_files(paths: Iterable[Path]) -> tuple[list[AudioFile], int]:
    """Named files, and the audio files below folders. Also counts the files that were left out."""

    def fail(error: OSError) -> None:
        raise error

    found, others = [], 0
    for path in paths:
        if not path.is_dir():
            found.append(AudioFile(path, in_folder=False))
            continue
        for parent, folders, names in os.walk(path, onerror=fail):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            for file in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
                if _AUDIO_SUFFIX.fullmatch(file.suffix):
                    found.append(AudioFile(file, in_folder=True))
                else:
                    others += 1
    return found, others


def send_file(
    client: Client, audio_file: AudioFile, task: Task, fields: Mapping[str, str]
) -> tuple[Status, str]:
    """The id comes from the content, so a file counts once under any name."""
    path = audio_file.path
    try:
        before = path.stat()
        if before.st_size > MAX_UPLOAD_BYTES:
            return "refused", f"the file is larger than {MAX_UPLOAD_BYTES // 2**20} MiB"
        if audio_file.in_folder:
            # A call that is still being recorded would count twice: in part now, and whole later.
            time.sleep(min(max(before.st_mtime + _SETTLED_S - time.time(), 0), _SETTLED_S))
            if path.stat().st_size != before.st_size:
                return "still growing", "the next run will send it"
            saved = datetime.fromtimestamp(before.st_mtime, UTC)
            fields = {"recorded_at": saved.isoformat(), **fields}
        data = path.read_bytes()
    except OSError as error:
        return "refused", str(error.strerror)

    screening_id = f"{task}-{hashlib.sha256(data).hexdigest()[:32]}"
    status: Status = "already sent"
    if not (code := client.code_if_sent(screening_id)):
        # The name stays here, since a PBX puts the caller's number into it.
        name = f"audio{path.suffix if _AUDIO_SUFFIX.fullmatch(path.suffix) else ''}"
        fields = {"id": screening_id, "consent": "true", **fields}
        try:
            status, code = "accepted", client.submit(fields, [(task, name, data)])
        except RefusedError as error:
            return "refused", str(error)
    return status, f"referral code {code}, id {screening_id}"
