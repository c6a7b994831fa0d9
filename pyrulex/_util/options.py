"""Checks of the options that several entry points share."""

from collections.abc import Collection
from math import inf
from numbers import Integral, Real
from typing import Any

from pyrulex.errors import InputError, listing


def positive(name: str, value: Any) -> Any:
    """Return `value` if it is a finite number above 0.

    Otherwise raise an InputError that names the option `name`.
    """
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < inf:
        raise InputError(f"{name} must be a positive number, found {value!r}")
    return value


def count_or_none(name: str, value: Any) -> Any:
    """Return `value` if it is None or an integer >= 0.

    Otherwise raise an InputError that names the option `name`.
    """
    if value is not None and (not isinstance(value, Integral) or int(value) < 0):
        raise InputError(f"{name} must be a whole number of 0 or more, found {value!r}")
    return value


def choice(name: str, value: Any, choices: Collection[str]) -> str:
    """Return `value` if it is one of `choices`.

    Otherwise raise an InputError that names the option `name`.
    """
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {name} {value!r}; the choices are {listing(choices)}")
    return value
