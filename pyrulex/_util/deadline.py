"""One time limit for a whole call, which every phase inside it can see."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

from pyrulex._util.options import positive
from pyrulex.errors import LimitError


class TimeUp(LimitError):
    """The caller's timeout has run out."""


# When the time ends, and the timeout as its caller gave it. A new thread starts with no limit.
_limit: ContextVar[tuple[float, float]] = ContextVar("limit", default=(inf, inf))


@contextmanager
def _ending(end: float, timeout: float) -> Iterator[None]:
    token = _limit.set((end, timeout))
    try:
        yield
    finally:
        _limit.reset(token)


@contextmanager
def time_limit(timeout: float | None) -> Iterator[None]:
    """Give the work inside so many seconds. Of nested limits, the one that ends first counts."""
    limit = _limit.get()
    if timeout is not None:
        limit = min(limit, (time.monotonic() + positive("timeout", timeout), timeout))
    with _ending(*limit):
        yield


@contextmanager
def share_of_time(share: float) -> Iterator[None]:
    """Give the work inside a share of the time that is left, so that later work has the rest."""
    (end, timeout), now = _limit.get(), time.monotonic()
    with _ending(now + share * (end - now), timeout):
        yield


def seconds_left() -> float:
    """Infinite without a limit, and not positive once the time is up."""
    return _limit.get()[0] - time.monotonic()


def time_up(advice: str = "") -> TimeUp:
    return TimeUp(f"no result within {_limit.get()[1]:g} s{advice}")


def check_time() -> float | None:
    """The seconds that are left, or None without a limit. It raises TimeUp if none are."""
    if (left := seconds_left()) <= 0:
        raise time_up()
    return None if left == inf else left
