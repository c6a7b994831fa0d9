"""Compiling loops with numba. Import it late, because numba takes a while to import."""

import hashlib
from collections.abc import Callable
from functools import cache, update_wrapper
from pathlib import Path
from typing import Any

import numba

from pyrulex._util.progress import phase


@cache
def _digest(folder: Path) -> str:
    """A short hash of all source files in and below a folder."""
    sources = b"".join(file.read_bytes() for file in sorted(folder.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


class Compiled:
    """A function that numba compiles at its first call, and keeps on disk where it can.

    `is_ready` says that a further call will not wait for the compiler.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        update_wrapper(self, function)
        # numba notices a change to the function's own file, but not to the files that it calls
        # into. It names the cached code after the function, so the name gets a hash of them all.
        function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
        try:
            self._dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # numba finds no folder that it may write to
            self._dispatcher = numba.njit(**options)(function)
        self._plain, self._options = function, options
        self.is_ready = False

    def __call__(self, *arguments: Any) -> Any:
        if self.is_ready:
            return self._dispatcher(*arguments)
        with phase("compiling, which only the first run does"):
            try:
                result = self._dispatcher(*arguments)
            except OSError:  # the cache is full or unreadable
                self._dispatcher = numba.njit(**self._options)(self._plain)
                result = self._dispatcher(*arguments)
        self.is_ready = True
        return result


def compiled(**options: Any) -> Callable[[Callable[..., Any]], Compiled]:
    """Make a decorator that compiles with Numba a function that is called from Python.

    The options are those of `numba.njit`.
    """
    return lambda function: Compiled(function, options)


def needs_compiling(function: Compiled) -> bool:
    """Whether the next call of a `compiled` function may have to wait for the compiler."""
    return not function.is_ready
