"""This module runs long work in parallel, and shows its progress on standard error."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
U = TypeVar("U")


def cores() -> int:
    """Count the cores that this process may use."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def parallel(
    function: Callable[[T], U], items: Sequence[T], title: str, jobs: int | None = None
) -> Iterator[U]:
    """Map a function in threads, and yield in order. A bar appears after two seconds."""
    pool = ThreadPoolExecutor(jobs or cores())
    try:
        results = pool.map(function, items)
        yield from tqdm(results, title, len(items), leave=False, delay=2, mininterval=1)
    finally:
        pool.shutdown(cancel_futures=True)


def show(line: str) -> None:
    """Print to standard output, over the progress bar where both share a terminal."""
    print(f"\r\x1b[K{line}" if sys.stdout.isatty() else line, flush=True)
