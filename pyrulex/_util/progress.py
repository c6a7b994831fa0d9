"""Showing progress on long work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str, int], None]  # told what is being counted, and the count


@contextmanager
def reporter(progress: Progress | bool | None) -> Iterator[Progress | None]:
    """A `report(what, count)` for the option `progress`, or None.

    True writes to standard error once the work has taken a second. None does so only if that is
    a terminal.
    """
    if callable(progress):
        yield progress
        return
    terminal = sys.stderr is not None and sys.stderr.isatty()
    due, shown = time.monotonic() + 1, False

    def report(what: str, count: int) -> None:
        nonlocal due, shown
        if time.monotonic() >= due:
            due, shown = time.monotonic() + (0.2 if terminal else 5), True
            line = f"{count:,} {what}"
            print(
                f"\r{line}\x1b[K" if terminal else f"{line}\n", end="", file=sys.stderr, flush=True
            )

    try:
        yield report if progress or (progress is None and terminal) else None
    finally:
        if shown and terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
