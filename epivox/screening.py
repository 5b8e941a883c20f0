"""This module screens one file from Python. It imports what needs an extra only when called."""

from collections.abc import Iterable
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from epivox.messages import (
    Answers,
    Task,
    Verdict,
    read_symptoms,
    require_accepted_task,
    write_symptoms,
)

if TYPE_CHECKING:
    from epivox.model import Screener


def screen(
    path: str | PathLike[str],
    task: Task = "speech",
    model: str | PathLike[str] = "hoarseness",
    *,
    symptoms: str | Iterable[str] | None = None,
) -> Verdict:
    """Screen an audio or video file on this machine, and return the model's verdict.

    `model` is a shipped model's name or a model's folder. It is loaded on its first use, and then
    kept. Sound that cannot be judged gives the outcome `unusable`, with a `reason` and no `score`.
    `InputError` is raised for a file or a model that cannot be read, and for a task that the model
    does not take. Nothing is stored or sent, and several threads may call this at once.

    `symptoms` are for a model that takes them, and are given as to `Client.submit`.
    """
    try:
        from epivox.audio.codec import read_audio
        from epivox.model.folder import model_folder

        screener = _load(str(model), model_folder(str(model)).resolve())
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"epivox.screen needs the server extra ({error.name} is missing). "
            'In a checkout of epivox, run: pip install ".[server]"',
            name=error.name,
        ) from None
    answers = Answers(
        symptoms=None if symptoms is None else read_symptoms(write_symptoms(symptoms))
    )
    require_accepted_task([screener.description], [task], answers)
    return screener.screen([(task, read_audio(Path(path)))], answers)


@cache
def _load(model: str, folder: Path) -> "Screener":
    """Load a model once. The folder is in the key, since a relative path can change its meaning."""
    from epivox.model.loading import load_screener

    return load_screener(model)
