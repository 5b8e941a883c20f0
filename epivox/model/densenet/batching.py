"""This module joins the segments of several threads' screenings into one call to a graph."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

from epivox.audio import Floats


class Batched:
    """This runs a graph on all the images that came in during the call before.

    No thread waits for a batch to fill. Images are joined and split along their first axis.
    """

    def __init__(self, run: Callable[[Floats], Floats], most: int) -> None:
        self._run, self.batch = run, most
        self._waiting: deque[tuple[Floats, Future[Floats]]] = deque()
        self._running = threading.Lock()

    def __call__(self, images: Floats) -> Floats:
        mine: Future[Floats] = Future()
        self._waiting.append((images, mine))
        with self._running:
            while not mine.done():
                self._run_some()
        return mine.result()

    def _run_some(self) -> None:
        taken = [self._waiting.popleft()]
        ends = [len(taken[0][0])]
        while self._waiting and ends[-1] + len(self._waiting[0][0]) <= self.batch:
            taken.append(self._waiting.popleft())
            ends.append(ends[-1] + len(taken[-1][0]))
        parts, futures = zip(*taken, strict=True)
        try:
            answers = np.split(self._run(np.concatenate(parts)), ends[:-1])
        except Exception as error:
            for future in futures:
                future.set_exception(error)
        else:
            for future, rows in zip(futures, answers, strict=True):
                future.set_result(rows)
