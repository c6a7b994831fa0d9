"""Compiling loops with numba. Import it late, because numba takes a while to import."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

from pyrulex._util.progress import phase


@cache
def _stamps(folder: Path) -> tuple[tuple[float, int], ...]:
    stats = (file.stat() for file in sorted(folder.glob("*.py")))
    return tuple((stat.st_mtime, stat.st_size) for stat in stats)


class _OptionalCache(FunctionCache):
    """numba's cache on disk, except that a full or unreadable folder is no error."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        # numba notices a change to the function's own file, but not to those that it calls into.
        self._cache_file._source_stamp = _stamps(Path(function.__code__.co_filename).parent)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(sig, target_context)
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """`numba.njit(**options)`, with the machine code kept on disk where that is possible."""

    def decorate(function: Callable[..., Any]) -> Any:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        dispatcher = numba.njit(**options)(function)
        with suppress(RuntimeError):  # numba finds no folder that it may write to
            dispatcher._cache = _OptionalCache(function)  # as cache=True does with its own class
        dispatcher.compile = phase("compiling, which only the first run does")(dispatcher.compile)
        return dispatcher

    return decorate


def needs_compiling(function: Any) -> bool:
    """Whether a `compiled` function has yet to be compiled or loaded; never without the JIT."""
    return not getattr(function, "signatures", True)
