"""What the benchmarks share: fresh processes on one core, memory, and tables."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = function(*args, **options)
    return result, time.perf_counter() - start


def _children(pid: str = "self") -> list[str]:
    """List the ids of a process's living children, and of theirs."""
    files = Path("/proc", pid, "task").glob("*/children")
    own = [child for file in files for child in file.read_text().split()]
    return [*own, *(further for child in own for further in _children(child))]


def cpu_seconds() -> float:
    """The CPU time of this process, and of its children, ended or living. Linux only."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    living = sum(int(Path("/proc", c, "schedstat").read_text().split()[0]) for c in _children())
    return time.process_time() + ended.ru_utime + ended.ru_stime + living / 1e9


def cpu_timed(function: Callable[..., Any], *args: Any, **options: Any) -> tuple[Any, float]:
    """Call a function, and return its result and the CPU time that it took."""
    start = cpu_seconds()
    result = function(*args, **options)
    return result, cpu_seconds() - start


def peak_megabytes() -> float:
    """The peak resident memory of this process plus that of its living children. Linux only."""
    statuses = [Path("/proc", pid, "status").read_text() for pid in ["self", *_children()]]
    return sum(int(status.split("VmHWM:")[1].split()[0]) for status in statuses) / 1024


def _pin() -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def on_one_core(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function in a new process that, with its children, has one core."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _pin) as pool:
        return pool.submit(function, *args).result()


def print_row(cells: Iterable[Any]) -> None:
    def text(cell: Any) -> str:
        if isinstance(cell, float):
            return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
        return f"{cell:,}" if isinstance(cell, int) else str(cell)

    print("| " + " | ".join(map(text, cells)) + " |", flush=True)


def print_header(names: Sequence[str]) -> None:
    print_row(names)
    print_row(["---"] * len(names))
