"""The exceptions that pyrulex raises."""

from collections.abc import Iterable
from importlib import import_module
from itertools import islice
from types import ModuleType


class Error(Exception):
    """The base of every error that pyrulex raises."""


class InputError(Error, ValueError):
    """A model, file, table, constraint or option cannot be used."""


class UndecidedError(InputError):
    """The answer depends on valid inputs that the result leaves undecided."""


class ContradictionError(InputError):
    """The model's own answer on a row of X contradicts what would be called exact or proven."""


class LimitError(Error):
    """The work would pass a limit on size, time or memory."""


class EngineError(Error):
    """SWI-Prolog is missing, or its process failed."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Format the first `most` items as a comma-separated list, for an error message."""
    shown = [repr(item) for item in islice(items, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def require(module: str, extra: str) -> ModuleType:
    """Import and return an optional `module`, or raise an Error that names the pip `extra`."""
    try:
        return import_module(module)
    except ImportError as error:
        raise Error(
            f"this needs {module.partition('.')[0]}; in pyrulex's folder, run: "
            f'pip install ".[{extra}]"'
        ) from error
