"""Keeping time and counting work.

A `Budget` is what some work may still spend. A call with a timeout puts one in force with
`time_limit`, where every phase inside it can see it. A search that shares out its time or its steps
passes smaller budgets on.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from math import inf

from pyrulex._util.context import setting
from pyrulex._util.options import positive
from pyrulex.errors import LimitError


class TimeUp(LimitError):
    """The caller's timeout has run out."""


@dataclass(slots=True)
class Budget:
    """The time until `end` on the monotonic clock, and a number of `steps`, which the work deducts.

    `timeout` is the limit as the user gave it, for messages.
    """

    end: float = inf
    steps: float = inf
    timeout: float = inf

    @classmethod
    def of(cls, timeout: float | None) -> Budget:
        """Make a budget that ends `timeout` seconds from now, or never if that is None."""
        seconds = inf if timeout is None else float(positive("timeout", timeout))
        return cls(time.monotonic() + seconds, timeout=seconds)

    def at_most(self, steps: float) -> Budget:
        """Return a budget with the same deadline, and a new allowance of `steps` search steps."""
        return Budget(self.end, steps, self.timeout)

    def share(self, share: float) -> Budget:
        """Return a budget with the same steps, and the fraction `share` of the time left."""
        return Budget(time.monotonic() + share * max(self.left, 0), self.steps, self.timeout)

    @property
    def left(self) -> float:
        """The seconds that are left: infinite without a limit, and not positive once it is over."""
        return self.end - time.monotonic()

    @property
    def seconds(self) -> float | None:
        """The time that is left as a timeout for another call: positive, or None for no limit."""
        return None if self.end == inf else max(self.left, 0.01)

    @property
    def is_spent(self) -> bool:
        """Whether the time or the steps have run out, or another thread has cancelled the work."""
        return self.steps <= 0 or time.monotonic() >= self.end or is_cancelled()


# A new thread starts with no limit.
_limit: ContextVar[Budget] = ContextVar("limit", default=Budget())  # noqa: B039
# When a search that has an answer at any time should hand it in, so that later phases have time.
_due: ContextVar[Budget] = ContextVar("due", default=Budget())  # noqa: B039
_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


@contextmanager
def time_limit(timeout: float | None, spent: float = 0) -> Iterator[None]:
    """Limit the work in a `with` block to `timeout` seconds, less the seconds already `spent`.

    Of nested limits, the one that ends first counts.
    """
    own = Budget.of(timeout)
    own.end -= spent
    with setting(_limit, own if own.end < _limit.get().end else _limit.get()):
        yield


@contextmanager
def due_after(share: float) -> Iterator[None]:
    """Set a soft deadline for a `with` block, after the fraction `share` of the time left.

    Searches that improve an answer step by step stop then, and return their best so far.
    """
    with setting(_due, Budget(min(_due.get().end, _limit.get().end)).share(share)):
        yield


@contextmanager
def cancelled_by(event: threading.Event) -> Iterator[None]:
    """Let another thread cancel the work in a `with` block, by setting `event`.

    Worker threads need this, since Ctrl-C reaches only the main thread.
    """
    with setting(_cancelled, event):
        yield


def is_cancelled() -> bool:
    return (event := _cancelled.get()) is not None and event.is_set()


def seconds_left() -> float:
    """Return the seconds until the enclosing `time_limit` ends; infinite if there is none.

    The result is 0 or negative once the time is up.
    """
    return _limit.get().left


def seconds_until_due() -> float:
    """Return the seconds that a search may still spend on improving its answer, or 0.

    The earlier of the enclosing `due_after` and `time_limit` counts.
    """
    return max(0, min(_due.get().left, seconds_left()))


def time_up(advice: str = "") -> TimeUp:
    """Make the TimeUp error for the current time limit, with `advice` added to its message."""
    return TimeUp(f"no result within {_limit.get().timeout:g} s{advice}")


def check_time() -> float | None:
    """Raise TimeUp if the enclosing `time_limit` has ended, and else return the seconds left.

    The result is None if there is no limit.
    """
    if (left := seconds_left()) <= 0:
        raise time_up()
    return None if left == inf else left
