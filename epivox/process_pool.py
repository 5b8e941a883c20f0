"""This module runs work in child processes, so a crash in native code fails one request alone.

In loky one crash fails all requests; pebble starts all children at once and hides why one cannot.
"""

import faulthandler
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import LifoQueue
from typing import Any

import msgpack

from epivox.errors import InputError, UnavailableError

_PIPE_BYTES = 2**20  # large enough for a typical screening in one write
_Child = subprocess.Popen[bytes]


class ChildCrashedError(RuntimeError):
    """The child ended by itself before it answered."""


class ProcessPool:
    """A pool sends requests to child processes, each running a module that calls `answer_parent`.

    A child starts when it is needed, and ends with its parent. The methods block until a child is
    free and has answered. They raise the child's `InputError`, `ChildCrashedError` if it crashed,
    or `UnavailableError` if it was killed or could not start.
    """

    def __init__(self, module: str, count: int, settings: object = None) -> None:
        self._command, self._settings = [sys.executable, "-P", "-m", module], settings
        self._idle: LifoQueue[_Child | None] = LifoQueue()
        for _ in range(count):
            self._idle.put(None)

    def start_one(self) -> None:
        with self._borrow():
            pass

    def ask(self, request: object) -> Any:
        with self._borrow() as child:
            return _round_trip(child, request)

    @contextmanager
    def _borrow(self) -> Iterator[_Child]:
        child = self._idle.get()
        try:
            if child is None or child.poll() is not None:
                child = self._start()
            yield child
        finally:
            self._idle.put(child)

    def _start(self) -> _Child:
        pipe = subprocess.PIPE
        try:
            child = subprocess.Popen(self._command, stdin=pipe, stdout=pipe, pipesize=_PIPE_BYTES)
            _round_trip(child, self._settings)
        except (OSError, ChildCrashedError) as error:
            raise UnavailableError(f"{self._command[-1]} did not start: {error}") from error
        return child


def answer_parent(prepare: Callable[[Any], Callable[[Any], object]]) -> None:
    """Answer the parent's requests until it closes the pipe.

    `prepare` turns the parent's settings into the function that answers each request.
    """
    for stop in signal.SIGINT, signal.SIGTERM:  # the parent must finish its work first
        signal.signal(stop, signal.SIG_IGN)
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a library that prints must not break into a reply
    handle = None
    with suppress(BrokenPipeError), replies:
        for request in _messages(0):
            refusal = reply = None
            try:
                if handle:
                    reply = handle(request)
                else:
                    handle = prepare(request)
            except InputError as error:
                refusal = str(error)
            replies.write(msgpack.packb([refusal, reply]))
            replies.flush()
            del request, reply


@contextmanager
def exit_if_stuck(seconds: float) -> Iterator[None]:
    """End the process if the block takes too long.

    A hang in native code cannot be interrupted, so this turns it into a crash.
    """
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


def _round_trip(child: _Child, request: object) -> Any:
    assert child.stdin
    assert child.stdout
    with suppress(BrokenPipeError):
        child.stdin.write(msgpack.packb(request))
        child.stdin.flush()
        for refusal, reply in _messages(child.stdout.fileno()):
            if refusal:
                raise InputError(refusal)
            return reply
    if child.wait() == -signal.SIGKILL:  # from outside: not the request's fault
        raise UnavailableError("a child process was killed")
    raise ChildCrashedError(f"a child process ended with status {child.returncode}")


def _messages(descriptor: int) -> msgpack.Unpacker:
    """Read messages from a pipe, unbuffered, since a buffered read would wait for more."""
    return msgpack.Unpacker(os.fdopen(descriptor, "rb", 0, closefd=False), read_size=_PIPE_BYTES)
