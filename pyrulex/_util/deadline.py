"""One time limit for a whole call, which every phase inside it can see."""

import threading
import time
from contextlib import AbstractContextManager
from contextvars import ContextVar
from math import inf
from typing import NamedTuple

from pyrulex._util.context import setting
from pyrulex._util.options import positive
from pyrulex.errors import LimitError


class TimeUp(LimitError):
    """The caller's timeout has run out."""


class _Limit(NamedTuple):
    end: float = inf
    timeout: float = inf  # as the caller gave it
    due: float = inf  # when a search that has an answer at any time should hand it in


# A new thread starts with no limit.
_limit: ContextVar[_Limit] = ContextVar("limit", default=_Limit())  # noqa: B039


_cancelled: ContextVar[threading.Event | None] = ContextVar("cancelled", default=None)


def cancelled_by(event: threading.Event) -> AbstractContextManager[None]:
    """Let another thread end the work inside by setting an event, since Ctrl-C does not reach
    it."""
    return setting(_cancelled, event)


def is_cancelled() -> bool:
    return (event := _cancelled.get()) is not None and event.is_set()


def time_limit(timeout: float | None, spent: float = 0) -> AbstractContextManager[None]:
    """Give the work inside so many seconds, less those `spent` before it.

    Of nested limits, the one that ends first counts.
    """
    limit = _limit.get()
    seconds = inf if timeout is None else float(positive("timeout", timeout))
    if (end := time.monotonic() + seconds - spent) < limit.end:
        limit = _Limit(end, seconds, min(end, limit.due))
    return setting(_limit, limit)


def due_after(share: float) -> AbstractContextManager[None]:
    """Ask the searches inside to use only a share of their time, and leave the rest for later."""
    due = time.monotonic() + share * seconds_until_due()
    return setting(_limit, _limit.get()._replace(due=due))


def seconds_until_due() -> float:
    """For a search that has an answer at any time: infinite without a limit, and 0 to stop."""
    return max(0, _limit.get().due - time.monotonic())


def seconds_left() -> float:
    """Infinite without a limit, and not positive once the time is up."""
    return _limit.get().end - time.monotonic()


def time_up(advice: str = "") -> TimeUp:
    return TimeUp(f"no result within {_limit.get().timeout:g} s{advice}")


def check_time() -> float | None:
    """The seconds that are left, or None without a limit. It raises TimeUp if none are."""
    if (left := seconds_left()) <= 0:
        raise time_up()
    return None if left == inf else left
