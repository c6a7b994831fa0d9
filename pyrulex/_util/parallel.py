"""Parallel work through joblib, so that any of its backends, such as Dask's, can be used."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from pyrulex._util.deadline import cancelled_by
from pyrulex.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")


def job_count(n_jobs: int | None) -> int:
    """Return the number of workers that the option `n_jobs` asks for.

    As in joblib, -1 means every core or worker, and None defers to `parallel_config`.
    """
    if n_jobs == 1:
        return 1
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, found {n_jobs!r}")
    import joblib

    return max(1, joblib.effective_n_jobs(n_jobs))


def spread_waiting(
    function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int
) -> list[Value]:
    """Apply `function` to the `items` with `n_jobs` workers, and list the results in order.

    This is for work that only waits for another process. It uses threads, which start at once,
    unless joblib's `parallel_config` names a backend.
    """
    import joblib

    return list(joblib.Parallel(n_jobs, prefer="threads")(map(joblib.delayed(function), items)))


def waits_in_threads() -> bool:
    """Tell whether joblib, if asked to prefer threads, would use threads of this process.

    It would not if the user's `parallel_config` names a backend of processes, such as Dask's.
    """
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Return a context manager that limits BLAS to one thread.

    Our matrix products are many and small. On a busy machine, BLAS's threads would spend most of
    their time waiting for each other.
    """
    limits: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limits


def spread(
    function: Callable[[Item], Value],
    items: Iterable[Item],
    n_jobs: int | None,
    threads: bool = False,
) -> Iterator[Value]:
    """Apply a function to each item, in parallel.

    Args:
        function: The function to apply.
        items: Its arguments, one for each call.
        n_jobs: The number of workers, as in joblib.
        threads: Whether to use threads, for work that shares large arrays and releases the GIL.

    Returns:
        The results, in the order of the items.
    """
    if n_jobs == 1:
        return map(function, items)
    if threads:
        return _in_threads(function, items, n_jobs)
    import joblib

    return iter(joblib.Parallel(n_jobs)(map(joblib.delayed(function), items)))


def _in_threads(
    function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Value]:
    """Apply `function` to the items in threads, and yield the results in order.

    The threads are cancelled once the caller stops reading, as after Ctrl-C or an error.
    """
    import joblib

    ended = threading.Event()

    def run(item: Item) -> Value:
        with cancelled_by(ended):
            return function(item)

    try:
        parallel = joblib.Parallel(n_jobs, require="sharedmem", return_as="generator")
        yield from parallel(map(joblib.delayed(run), items))
    finally:
        ended.set()
