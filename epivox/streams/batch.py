"""This module finds audio files and sends each as a screening.

A run can be resumed without any local state, because the gateway remembers the ids that it has.
"""

import os
import time
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from epivox.client import Client
from epivox.client.transport import RefusedError
from epivox.client.uploads import AUDIO_SUFFIX, TOO_LARGE, content_id, file_parts
from epivox.messages import MAX_UPLOAD_BYTES, Task

_SETTLED_S = 5

Status = Literal["accepted", "already sent", "refused", "still growing"]


class AudioFile(NamedTuple):
    path: Path
    in_folder: bool


def find_audio_files(paths: Iterable[Path]) -> tuple[list[AudioFile], int]:
    """List the named files and the audio files below folders, and count the files left out."""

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
                if AUDIO_SUFFIX.fullmatch(file.suffix):
                    found.append(AudioFile(file, in_folder=True))
                else:
                    others += 1
    return found, others


def send_file(
    client: Client, audio_file: AudioFile, task: Task, fields: Mapping[str, Any]
) -> tuple[Status, str]:
    """Send a file unless the gateway has it, and return its status with a line of detail.

    `fields` are passed on to `Client.submit`.
    """
    path = audio_file.path
    try:
        before = path.stat()
        if before.st_size > MAX_UPLOAD_BYTES:
            return "refused", TOO_LARGE
        if audio_file.in_folder:
            # A call that is still being recorded would count twice: in part now, and whole later.
            time.sleep(min(max(before.st_mtime + _SETTLED_S - time.time(), 0), _SETTLED_S))
            if path.stat().st_size != before.st_size:
                return "still growing", "the next run will send it"
            saved = datetime.fromtimestamp(before.st_mtime, UTC)
            fields = {"recorded_at": saved, **fields}
        data = path.read_bytes()
    except OSError as error:
        return "refused", str(error.strerror)

    screening_id = content_id(file_parts(data, task))
    status: Status = "already sent"
    if not (code := client.code_if_sent(screening_id)):
        try:
            receipt = client.submit(
                data, task, consent=True, id=screening_id, suffix=path.suffix, **fields
            )
            status, code = "accepted", receipt["referral_code"]
        except RefusedError as error:
            return "refused", str(error)
    return status, f"referral code {code}, id {screening_id}"
