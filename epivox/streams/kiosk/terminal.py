"""This module draws the kiosk's pages in a terminal, and reads its keys."""

import asyncio
import os
import shutil
import sys
import termios
import textwrap
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from epivox.streams.visit.display import DisplayPage

_BAR = 20
_FLOOR_DBFS = -70


def bar(share: float) -> str:
    filled = round(_BAR * min(max(share, 0), 1))
    return f"[{'#' * filled}{'.' * (_BAR - filled)}]"


def meter(level_dbfs: float) -> str:
    return f"{bar(1 - level_dbfs / _FLOOR_DBFS)} {level_dbfs:4.0f} dB"


def draw(title: str, paragraphs: list[str], keys: dict[str, str]) -> None:
    """Draw a page. The scrollback is cleared too, so nobody can read the last person's answer."""
    width = min(shutil.get_terminal_size().columns, 80) - 2
    lines = [title, *paragraphs, "    ".join(f"[{key}] {label}" for key, label in keys.items())]
    text = "\n\n".join(textwrap.indent(textwrap.fill(line, width), "  ") for line in lines if line)
    print("\x1b[H\x1b[2J\x1b[3J" if sys.stdout.isatty() else "", text, "", sep="\n", flush=True)


def draw_page(page: DisplayPage, labels: dict[str, str]) -> None:
    title = labels["listening" if page.event == "recording" else "title"]
    draw(title, page.text + ([labels["code"], page.code] if page.code else []), page.keys)


class StatusLine:
    """The status line is the terminal's last line. A log gets only the changes of its notices."""

    def __init__(self) -> None:
        self._notices = ""

    def update(self, meters: str, notices: str = "") -> None:
        if sys.stdout.isatty():
            line = f"  {meters}  {notices}"[: shutil.get_terminal_size().columns - 1]
            print(f"\r{line}\x1b[K", end="", flush=True)
        elif notices != self._notices:
            print(notices or "All is well.", flush=True)
        self._notices = notices


@contextmanager
def reading_keys(press: Callable[[str], None]) -> Iterator[None]:
    """Pass each key to `press` as it is typed, without echo, so a numeric keypad is enough."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        with suppress(OSError, RuntimeError):
            while key := os.read(0, 1):
                loop.call_soon_threadsafe(press, key.decode("latin-1"))

    saved = termios.tcgetattr(0) if os.isatty(0) else None
    if saved:
        tty.setcbreak(0)
    threading.Thread(target=read, daemon=True).start()
    try:
        yield
    finally:
        if saved:
            termios.tcsetattr(0, termios.TCSADRAIN, saved)
