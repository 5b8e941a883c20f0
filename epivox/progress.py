"""This module runs long work in parallel, and shows its progress on standard error."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, BinaryIO, Literal, TypeVar

from tqdm import tqdm

T = TypeVar("T")
U = TypeVar("U")

_BAR: dict[str, Any] = {"leave": False, "delay": 2, "mininterval": 1}
"""A bar appears once the work has taken two seconds."""


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def progress_bar(items: Iterable[T], title: str, **options: Any) -> "tqdm[T]":
    return tqdm(items, title, **_BAR, **options)


@contextmanager
def file_with_progress(
    file: BinaryIO, method: Literal["read", "write"], title: str, size: int | None = None
) -> Iterator[Any]:
    """Wrap a file, so that a bar follows the bytes that are read or written."""
    with tqdm.wrapattr(file, method, size, desc=title, **_BAR) as wrapped:
        yield wrapped


def parallel(
    function: Callable[[T], U], items: Sequence[T], title: str, jobs: int | None = None
) -> Iterator[U]:
    """Map a function in threads, and yield in order."""
    pool = ThreadPoolExecutor(jobs or cores())
    try:
        yield from progress_bar(pool.map(function, items), title, total=len(items))
    finally:
        pool.shutdown(cancel_futures=True)


def show(line: str) -> None:
    """Print to standard output, over the progress bar where both share a terminal."""
    print(f"\r\x1b[K{line}" if sys.stdout.isatty() else line, flush=True)
