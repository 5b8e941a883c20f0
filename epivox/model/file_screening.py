"""This module screens many files on all cores. Run as a program, it is one of the processes."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from epivox.audio.codec import read_audio
from epivox.errors import InputError
from epivox.messages import NO_ANSWERS, Answers, Task, Verdict, require_accepted_task
from epivox.model.loading import load_screeners
from epivox.process_pool import ProcessPool, answer_parent
from epivox.progress import cores, parallel

_THREADS = 2  # in each process: any more mostly wait for the interpreter's lock
_CHUNK = 8


class ScreenedFile(BaseModel, frozen=True):
    readable: bool
    answers: list[tuple[Verdict, str]]
    """Each model gives a verdict and its caveat. A file that cannot be read is `unusable`."""


def screen_files(
    files: Sequence[str],
    task: Task,
    models: Sequence[str],
    accelerator: str = "cpu",
    jobs: int | None = None,
    answers: Answers = NO_ANSWERS,
) -> Iterator[ScreenedFile]:
    """Screen each file with the models that take it, and yield in the order of `files`.

    A few files are screened in this process, since more processes take a while to start.
    """
    processes = min((jobs or cores()) // _THREADS, len(files) // _CHUNK)
    if processes < 2:
        return parallel(
            _file_screener(task, models, accelerator, answers), files, "Screening", jobs
        )
    pool = ProcessPool(__name__, processes, [task, list(models), accelerator, answers.model_dump()])
    names = list(map(os.fsencode, files))  # a file's name need not be UTF-8
    chunks = [names[first : first + _CHUNK] for first in range(0, len(names), _CHUNK)]
    replies = parallel(pool.ask, chunks, f"Screening, {_CHUNK} files a step", processes)
    return (ScreenedFile(**fields) for reply in replies for fields in reply)


def _file_screener(
    task: Task, models: Sequence[str], accelerator: str, answers: Answers
) -> Callable[[str], ScreenedFile]:
    screeners = load_screeners(models, accelerator)
    require_accepted_task([one.description for one in screeners], [task], answers)
    screeners = [one for one in screeners if one.description.takes([task], answers)]
    caveats = [one.description.caveat for one in screeners]

    def screen(path: str) -> ScreenedFile:
        try:
            pcm = read_audio(Path(path))
        except InputError as error:
            reason = str(error).removeprefix(f"{Path(path)}: ")
            readable, verdicts = False, [s.description.verdict(reason=reason) for s in screeners]
        else:
            readable, verdicts = True, [s.screen([(task, pcm)], answers) for s in screeners]
        return ScreenedFile(readable=readable, answers=list(zip(verdicts, caveats, strict=True)))

    return screen


def _prepare(arguments: list[Any]) -> Callable[[list[bytes]], object]:
    task, models, accelerator, answers = arguments
    screen = _file_screener(task, models, accelerator, Answers(**answers))
    pool = ThreadPoolExecutor(_THREADS)
    return lambda names: [one.model_dump() for one in pool.map(screen, map(os.fsdecode, names))]


if __name__ == "__main__":
    answer_parent(_prepare)
