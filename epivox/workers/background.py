"""Some work repeats for as long as the process lives."""

import logging
import threading
import time
from collections.abc import Callable

from epivox.errors import UnavailableError
from epivox.process_pool import ChildCrashedError

log = logging.getLogger(__name__)


def repeat(job: Callable[[], None], pause_s: float) -> None:
    """Run a job again and again in a thread. A failure is logged, and the next run tries anew.

    The thread dies with the process, at any point: every job must be safe to kill.
    """

    def loop() -> None:
        while True:
            try:
                job()
            except UnavailableError as error:
                log.warning("%s failed: %s; to mend it, %s", job.__name__, error, error.remedy)
                time.sleep(1)
            except Exception as error:
                expected = isinstance(error, ChildCrashedError)
                log.warning("%s failed: %s", job.__name__, error, exc_info=not expected)
                time.sleep(1)
            time.sleep(pause_s)

    threading.Thread(target=loop, name=job.__name__, daemon=True).start()
