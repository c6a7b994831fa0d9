"""Showing progress on long work."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pyrulex._util.context import setting

Progress = Callable[[str, int], None]  # told what is being counted, and the count

_PATIENCE = 1.5  # seconds before anything is shown
_REDRAW, _REPEAT = 0.2, 5  # seconds between two lines on a terminal, and elsewhere


class _Line(threading.Thread):
    """A terminal's last line. A thread keeps it up to date, so the work need not report."""

    def __init__(self) -> None:
        super().__init__(daemon=True)
        self.phases: list[str] = []
        self.ended = threading.Event()

    def run(self) -> None:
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
    return not _quiet.get() and sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def as_asked(progress: Progress | bool | None) -> Iterator[None]:
    """Show no phase of the work inside, if the option `progress` is False or a function."""
    with setting(_quiet, _quiet.get() or progress is False or callable(progress)):
        yield


@contextmanager
def phase(what: str, vague: bool = False) -> Iterator[None]:
    """Name the work inside on a terminal, if it takes long. The innermost name is shown.

    A `vague` name gives way to that of an enclosing phase. It also serves as a decorator.
    Nothing inside may print, or yield to a caller who might.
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
    """A `report(what, count)` for the option `progress`, or None. The phase starts as `what`.

    True writes the counts to standard error. None does so only if that is a terminal.
    """
    due = time.monotonic() + _PATIENCE

    def report(counted: str, count: int) -> None:
        nonlocal due
        if line is not None:
            line.phases[depth] = f"{counted}: {count:,}"
        elif time.monotonic() >= due:
            due = time.monotonic() + _REPEAT
            _write(f"{counted} so far: {count:,}\n")

    with as_asked(progress), phase(what):
        line = _line.get() if _is_watched() else None
        depth = len(line.phases) - 1 if line else 0
        yield progress if callable(progress) else report if progress or line else None
