"""Checks of the options that several entry points share."""

import time
from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any

from pyrulex.errors import InputError, LimitError, listing


def positive(name: str, value: Any) -> Any:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < inf:
        raise InputError(f"{name} must be a positive number, found {value!r}")
    return value


def count_or_none(name: str, value: Any) -> Any:
    if value is not None and (not isinstance(value, Integral) or int(value) < 0):
        raise InputError(f"{name} must be a whole number of 0 or more, found {value!r}")
    return value


class Deadline:
    def __init__(self, timeout: float | None) -> None:
        self.timeout = timeout
        self.end = None if timeout is None else time.monotonic() + positive("timeout", timeout)

    def left(self) -> float | None:
        """The seconds that remain, if there is a timeout. It raises LimitError if none do."""
        if self.end is None:
            return None
        if (left := self.end - time.monotonic()) <= 0:
            raise LimitError(f"no result within {self.timeout} s")
        return left


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; the choices are {listing(choices)}")
    return value
