"""Screening files on any number of cores. Run as a module, this is one of `screen`'s processes."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from epivox.audio.codec import read_audio
from epivox.cli import adapters
from epivox.cli.settings import Settings
from epivox.errors import InputError
from epivox.messages import Task, Verdict, require_accepted_task
from epivox.process_pool import ProcessPool, answer_parent
from epivox.progress import cores, parallel

_THREADS = 2  # in each process: any more mostly wait for the interpreter's lock
_CHUNK = 8


class Judged(BaseModel, frozen=True):
    readable: bool
    answers: list[tuple[Verdict, str]]
    """Each model's verdict, and its caveat."""


def judge_files(files: Sequence[str], task: Task, settings: Settings) -> Iterator[Judged]:
    """In the order of `files`. A few are not worth the start of more processes."""
    processes = min((settings.jobs or cores()) // _THREADS, len(files) // _CHUNK)
    if processes < 2:
        return parallel(_start_judge(task, settings), files, "Screening", settings.jobs)
    children = ProcessPool(__name__, processes, [task, settings.models, settings.device])
    names = list(map(os.fsencode, files))  # a file's name need not be UTF-8
    chunks = [names[first : first + _CHUNK] for first in range(0, len(names), _CHUNK)]
    replies = parallel(children.ask, chunks, f"Screening, {_CHUNK} files a step", processes)
    return (Judged(**fields) for reply in replies for fields in reply)


def _start_judge(task: Task, settings: Settings) -> Callable[[str], Judged]:
    screeners = adapters.screeners(settings)
    require_accepted_task([one.description for one in screeners], [task])
    screeners = [one for one in screeners if one.description.accepts([task])]
    caveats = [one.description.caveat for one in screeners]

    def judge(path: str) -> Judged:
        try:
            pcm = read_audio(Path(path))
        except InputError as error:
            reason = str(error).removeprefix(f"{Path(path)}: ")
            readable, verdicts = False, [s.description.verdict(reason=reason) for s in screeners]
        else:
            readable, verdicts = True, [s.screen([(task, pcm)]) for s in screeners]
        return Judged(readable=readable, answers=list(zip(verdicts, caveats, strict=True)))

    return judge


def _prepare(given: list[Any]) -> Callable[[list[bytes]], object]:
    task, models, device = given
    judge = _start_judge(task, Settings.model_validate({"models": models, "device": device}))
    pool = ThreadPoolExecutor(_THREADS)
    return lambda names: [one.model_dump() for one in pool.map(judge, map(os.fsdecode, names))]


if __name__ == "__main__":
    answer_parent(_prepare)
