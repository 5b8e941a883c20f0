"""This module repeats a call for as long as a service that it needs is unavailable."""

import logging
import math
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import tenacity

from epivox.errors import UnavailableError

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")


def retrying(call: Callable[P, T], pause_s: float, limit_s: float = math.inf) -> Callable[P, T]:
    """Wrap a function or a coroutine function, to log each `UnavailableError` and try again.

    Once `limit_s` has passed, the error is raised.
    """
    return tenacity.retry(
        retry=tenacity.retry_if_exception_type(UnavailableError),
        wait=tenacity.wait_fixed(pause_s),
        stop=tenacity.stop_after_delay(limit_s),
        before_sleep=_log_failure,
        reraise=True,
    )(call)


def _log_failure(state: tenacity.RetryCallState) -> None:
    assert state.outcome
    log.warning("%s; trying again", state.outcome.exception())
