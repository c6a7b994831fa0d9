"""ruleex spells some names in two ways. The other spellings are all accepted here."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, TypeVar, cast

from pyrulex.errors import InputError, listing

SPELLINGS = {
    "varbose": "verbose",
    "delete_class_redundacy": "delete_class_redundancy",
    "remove_redundat": "remove_redundant",
    "remove_unused_edges": "remove_unvisited_edges",
    "pred_entries": "prev_entries",
    "init_restriction": "init_restrictions",
    "random_state": "seed",
    "trueBranch": "true_branch",
    "falseBranch": "false_branch",
    "classSet": "class_set",
}

Function = TypeVar("Function", bound=Callable[..., Any])


def respelt(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keyword `options` with the ruleex library's alternative names made standard."""
    return {SPELLINGS.get(name, name): value for name, value in options.items()}


def any_spelling(function: Function) -> Function:
    """Decorate a function to also accept the ruleex library's alternative keyword names."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        return function(*args, **respelt(options))

    return cast(Function, call)


def with_defaults(params: Mapping[str, Any] | None, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return the user's `params` merged into the `defaults`. An unknown name is an InputError."""
    given = respelt(params or {})
    if unknown := given.keys() - defaults.keys():
        raise InputError(
            f"unknown parameter {listing(sorted(unknown))}; the choices are {listing(defaults, 30)}"
        )
    return {**defaults, **given}
