"""This module draws the kiosk's pages in a terminal, and reads its keys."""

import asyncio
import io
import os
import shutil
import sys
import termios
import textwrap
import threading
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import segno

from epivox.streams.visit.display import DisplayPage
from epivox.streams.visit.keypad import LETTERS_ON_KEYS
from epivox.streams.visit.line import SKIP
from epivox.streams.visit.prompts import Prompts
from epivox.streams.visit.script import Script

WITHDRAW = "0"

_BAR = 20
_FLOOR_DBFS = -70
_NAMES = {SKIP: "Enter"}  # a computer's numeric keypad has no hash key
_MARKS: dict[str | None, str] = {"flagged": "(!) ", "uncertain": "(?) ", "unusable": "(x) "}


def bar(share: float) -> str:
    filled = round(_BAR * min(max(share, 0), 1))
    return f"[{'#' * filled}{'.' * (_BAR - filled)}]"


def meter(level_dbfs: float) -> str:
    return f"{bar(1 - level_dbfs / _FLOOR_DBFS)} {level_dbfs:4.0f} dB"


def draw(title: str, paragraphs: list[str], keys: dict[str, str], picture: str = "") -> None:
    """Draw a page. The scrollback is cleared too, so nobody can read the last person's answer.

    The picture is left out if the terminal has no room for it.
    """
    size = shutil.get_terminal_size()
    width = min(size.columns, 80) - 2
    blocks = [textwrap.fill(block, width) for block in [title, *paragraphs] if block]
    blocks.append("\n".join(f"[{_NAMES.get(key, key)}] {label}" for key, label in keys.items()))
    text = "\n\n".join(blocks)
    if picture and text.count("\n") + picture.count("\n") + 6 <= size.lines:
        text += f"\n\n{picture}"
    clear = "\x1b[H\x1b[2J\x1b[3J" if sys.stdout.isatty() else ""
    print(clear, textwrap.indent(text, "  "), "", sep="\n", flush=True)


def draw_page(page: DisplayPage, labels: dict[str, str]) -> None:
    title = labels["listening" if page.event == "recording" else "title"]
    if page.position and "step" in labels:
        step, steps = map(str, page.position)
        title += " - " + labels["step"].replace("{step}", step).replace("{steps}", steps)
    paragraphs = [_MARKS.get(one.outcome, "") + one.text for one in page.paragraphs]
    keys = {key: "* " * (key in (page.chosen or ())) + label for key, label in page.keys.items()}
    picture = io.StringIO()
    if page.event == "withdraw":
        legend = "  ".join(f"{key} {letters}" for key, letters in LETTERS_ON_KEYS.items())
        paragraphs += [legend, f"> {page.code}"]
    elif page.code:
        paragraphs += [labels.get("new_code", "") * page.code_is_new, labels["code"], page.code]
        if sys.stdout.encoding.lower() == "utf-8":
            segno.make_qr(page.code).terminal(picture, border=2, compact=True)
    draw(title, paragraphs, keys, picture.getvalue())


def start_page(
    script: Script, offered: dict[str, Prompts], obstacle: str | None, withdraws: bool
) -> tuple[str, list[str], dict[str, str]]:
    """Return the title, the paragraphs and the keys of the page that waits for a person."""
    languages = script.languages
    erase = " / ".join(one.screen["withdraw"] for one in languages if one.is_full)
    keys = {
        key: one.own_name if script.other_languages else one.screen["begin"]
        for key, one in offered.items()
    }
    if withdraws:
        return erase, [], keys
    title = " / ".join(one.screen["title"] for one in languages)
    paragraphs = [one.screen[obstacle] for one in languages] if obstacle else []
    return title, paragraphs, keys | ({WITHDRAW: erase} if erase else {})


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
                loop.call_soon_threadsafe(press, SKIP if key == b"\n" else key.decode("latin-1"))

    saved = termios.tcgetattr(0) if os.isatty(0) else None
    if saved:
        tty.setcbreak(0)
    threading.Thread(target=read, daemon=True).start()
    try:
        yield
    finally:
        if saved:
            termios.tcsetattr(0, termios.TCSADRAIN, saved)
