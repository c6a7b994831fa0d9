"""Spreading work through joblib, so that its other backends, such as Dask's, serve too."""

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
    """As in joblib: -1 is every core or worker, and None is what `parallel_config` says."""
    if n_jobs == 1:
        return 1
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, found {n_jobs!r}")
    import joblib

    return max(1, joblib.effective_n_jobs(n_jobs))


def spread_waiting(
    function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int
) -> list[Value]:
    """`map` for work that only waits for another process: in threads, which start at once,
    unless `parallel_config` names a backend."""
    import joblib

    return list(joblib.Parallel(n_jobs, prefer="threads")(map(joblib.delayed(function), items)))


def waits_in_threads() -> bool:
    """Whether `spread_waiting` would stay in this process."""
    from joblib.parallel import get_active_backend

    return getattr(get_active_backend(prefer="threads")[0], "uses_threads", False)


def one_blas_thread() -> AbstractContextManager[Any]:
    """Our products are many and small. On a busy machine, BLAS's threads would spend most of their
    time waiting for each other."""
    limits: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limits


def spread(
    function: Callable[[Item], Value],
    items: Iterable[Item],
    n_jobs: int | None,
    threads: bool = False,
) -> Iterator[Value]:
    """`map`, in order. `threads` is for work that shares large arrays and releases the GIL."""
    if n_jobs == 1:
        return map(function, items)
    if threads:
        return _in_threads(function, items, n_jobs)
    import joblib

    return iter(joblib.Parallel(n_jobs)(map(joblib.delayed(function), items)))


def _in_threads(
    function: Callable[[Item], Value], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Value]:
    """Once the caller stops reading, as after Ctrl-C or an error, the threads are cancelled."""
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
