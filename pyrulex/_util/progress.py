"""Showing progress on long work."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyrulex._util.context import setting

Progress = Callable[[str, int], None]  # called with what is being counted, and the count

_PATIENCE = 1.5  # seconds before anything is shown
_REDRAW, _REPEAT = 0.2, 5  # seconds between updates: on a terminal, and in a log


class _Line(threading.Thread):
    """A thread that redraws the terminal's status line, so the work itself need not report."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.phases: list[str] = []
        self.ended = threading.Event()

    def run(self) -> None:
        """Show the current phase and the elapsed time until the work ends, then clear the line."""
        start, wait = time.monotonic(), _PATIENCE
        while not self.ended.wait(wait):
            wait = _REDRAW
            _write(f"\r{''.join(self.phases[-1:])} ({time.monotonic() - start:.0f} s)\x1b[K")
        if wait == _REDRAW:
            _write("\r\x1b[K")


_line: ContextVar[_Line | None] = ContextVar("line", default=None)
_quiet: ContextVar[bool] = ContextVar("quiet", default=False)


def _write(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    """Tell whether to show progress: standard error is a terminal, and quiet mode is off."""
    return not _quiet.get() and sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def quiet_if_asked(progress: Progress | bool | None) -> Iterator[None]:
    """Hide the status line in a `with` block, if the option `progress` is False or a function."""
    with setting(_quiet, _quiet.get() or progress is False or callable(progress)):
        yield


@contextmanager
def phase(what: str, vague: bool = False) -> Iterator[None]:
    """Show on the terminal what a `with` block or decorated function is doing, if it is slow.

    When phases are nested, the innermost is shown. Code inside a phase must not print, or yield to
    a caller that might.

    Args:
        what: The text to show, such as "extracting rules".
        vague: Whether to keep showing an enclosing phase instead, if there is one.
    """
    if not _is_watched() or (vague and _line.get()):
        yield
    elif line := _line.get():
        line.phases.append(what)
        try:
            yield
        finally:
            line.phases.pop()
    else:
        line = _Line()
        line.start()
        try:
            with setting(_line, line), phase(what):
                yield
        finally:
            line.ended.set()
            line.join()


@contextmanager
def reporter(progress: Progress | bool | None, what: str = "working") -> Iterator[Progress | None]:
    """Turn the user's option `progress` into a function that reports counts.

    Args:
        progress: A function to call with the counts, True to write them to standard error, None to
            do so only on a terminal, or False for silence.
        what: The name of the phase, shown until the first count.

    Yields:
        A function `report(what, count)`, or None if nothing is to be reported.
    """
    due = time.monotonic() + _PATIENCE

    def report(counted: str, count: int) -> None:
        nonlocal due
        if line is not None:
            line.phases[depth] = f"{counted}: {count:,}"
        elif time.monotonic() >= due:
            due = time.monotonic() + _REPEAT
            _write(f"{counted} so far: {count:,}\n")

    with quiet_if_asked(progress), phase(what):
        line = _line.get() if _is_watched() else None
        depth = len(line.phases) - 1 if line else 0
        yield progress if callable(progress) else report if progress or line else None
