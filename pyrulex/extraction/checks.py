"""Refusing the options that a method would ignore."""

from collections.abc import Iterable
from typing import Any

from pyrulex._util.options import count_or_none, positive
from pyrulex.errors import InputError, listing


def check_limits(method: str, limits: dict[str, Any]) -> None:
    """Raise InputError for a limit that is not a positive count, or that `method` would ignore."""
    unsupported = {
        "exact": ("max_conditions", "max_depth"),
        "proven": ("max_conditions", "max_depth"),
        "scorecard": ("max_rules", "max_depth"),
    }
    for name, limit in limits.items():
        if limit is None:
            continue
        count_or_none(name, positive(name, limit))
        if name in unsupported.get(method, ()):
            forms = "trees and scorecards" if name == "max_conditions" else "trees"
            hint = "; a scorecard has max_conditions" * (method == "scorecard")
            raise InputError(f'{name} limits {forms}, not method="{method}"{hint}')


def refuse_splits(splits: str, method: str) -> None:
    """Raise InputError unless `splits` is "axis", for a method that chooses its own tests."""
    if splits != "axis":
        raise InputError(f'splits="{splits}" is for method="distil"; {method} has its own tests')


def refuse_unknown(options: dict[str, Any], method: str, known: Iterable[str]) -> None:
    """Raise InputError if `options` has a name that is not among those `known` to `method`."""
    if unknown := options.keys() - set(known):
        raise InputError(
            f"{method} has no option {listing(sorted(unknown))}; it has {listing(known)}"
        )
