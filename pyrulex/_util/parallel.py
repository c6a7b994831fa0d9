"""Parallel work through joblib, so that any of its backends, such as Dask's, can be used."""

import pickle
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from itertools import chain
from numbers import Integral
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from pyrulex._util.deadline import cancelled_by
from pyrulex._util.progress import quiet_if_asked
from pyrulex.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

_TASKS_PER_WORKER = 8  # enough to even out the load, though each carries the shared object
_unpickling = threading.Lock()


def checked_jobs(n_jobs: int | None) -> int | None:
    """Return the option `n_jobs` as it is, or raise an InputError if it asks for no workers."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be a whole number other than 0, found {n_jobs!r}")
    return n_jobs


def job_count(n_jobs: int | None) -> int:
    """Return the number of workers that the option `n_jobs` asks for.

    As in joblib, -1 means every core or worker, and None defers to `parallel_config`.
    """
    if n_jobs == 1:
        return 1
    import joblib

    return max(1, joblib.effective_n_jobs(checked_jobs(n_jobs)))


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


def spread_sharing(
    function: Callable[[Any, Item], Value], shared: Any, items: Sequence[Item], n_jobs: int | None
) -> Iterator[Value]:
    """Call `function(shared, item)` for each item in parallel, and yield the results in order.

    It uses threads, unless joblib's `parallel_config` names a backend of processes. Then each
    worker unpickles `shared` once, which may be slow, and uses that copy for all its items.
    """
    jobs = job_count(n_jobs)
    if jobs == 1 or not items or waits_in_threads():
        return spread(partial(function, shared), items, jobs, threads=True)
    import joblib

    try:
        # The wrapper uses cloudpickle, which also takes lambdas and a notebook's own classes.
        pickled = pickle.dumps(joblib.wrap_non_picklable_objects(shared, keep_wrapper=False))
    except (pickle.PicklingError, TypeError, AttributeError, ValueError) as error:
        raise InputError(
            f"the model cannot be sent to other processes: {error}. Use joblib's threading backend"
        ) from error
    # The bytes go with each task. Data that Dask scatters would be lost if its worker died.
    task = joblib.delayed(_with_own_copy)
    size = -(-len(items) // (_TASKS_PER_WORKER * jobs))
    tasks = (task(function, pickled, items[k : k + size]) for k in range(0, len(items), size))
    can_yield = joblib.parallel.get_active_backend()[0].supports_return_generator
    parallel = joblib.Parallel(jobs, batch_size=1, return_as="generator" if can_yield else "list")
    return chain.from_iterable(parallel(tasks))


def _with_own_copy(
    function: Callable[[Any, Item], Value], pickled: bytes, items: Sequence[Item]
) -> list[Value]:
    """Call `function(shared, item)` for each item, with this worker's copy of a pickled object."""
    with quiet_if_asked(False):
        with _unpickling:  # so that the threads of one worker make one copy
            shared = _unpickled(pickled)
        return [function(shared, item) for item in items]


@lru_cache(maxsize=2)
def _unpickled(pickled: bytes) -> Any:
    return pickle.loads(pickled)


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
