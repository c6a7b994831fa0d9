"""Exact extraction at its edges: two cores, millions of nodes, many calls, and hopeless work."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import random_case

TWO_CORES = [
    ((26, 12, 1), "given"),
    ((25, 14, 1), "auto"),
    ((24, 48, 16, 1), "given"),
    ((23, 48, 16, 1), "auto"),
]


def dense(*sizes: int, seed: int = 0) -> pyrulex.Network:
    case = random_case(sizes, seed)
    return pyrulex.Network.from_layers(case["weights"], case["biases"])


def with_jobs(sizes: tuple[int, ...], order: str, jobs: int) -> tuple[int, float]:
    diagram, seconds = timed(pyrulex.extract_bdd, dense(*sizes), order=order, n_jobs=jobs)
    return diagram.node_count, seconds


def two_cores(sizes: tuple[int, ...], order: str) -> list[float]:
    """Each call has a fresh process, and so pays for starting its workers."""
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        (nodes, alone), (same, together) = pool.map(with_jobs, [sizes] * 2, [order] * 2, [1, 2])
    if nodes != same:
        raise SystemExit("two jobs gave another diagram")
    return [nodes, alone, together, alone / together]


def large() -> str:
    diagram, seconds = timed(pyrulex.extract_bdd, dense(28, 12, 1), order="given")
    return f"{diagram.node_count:,} nodes in {seconds:.1f} s and {peak_megabytes():,.0f} MB"


def hopeless() -> str:
    def attempt() -> str:
        try:
            return repr(pyrulex.extract_bdd(dense(784, 100, 10)))
        except pyrulex.LimitError:
            return "refused"

    outcome, seconds = timed(attempt)
    return f"{outcome} after {seconds:.1f} s and {peak_megabytes():,.0f} MB"


def many_calls() -> str:
    marks = []
    for call in range(1, 1001):
        diagram = pyrulex.extract_bdd(dense(12, 5, 1, seed=call))
        diagram.count("y0")
        if call in (100, 1000):
            marks.append(f"{peak_megabytes():.0f} MB after {call:,}")
    return ", ".join(marks)


def main() -> None:
    print_header(["network", "order", "nodes", "one core s", "two cores s", "ratio"])
    for sizes, order in TWO_CORES:
        print_row(["-".join(map(str, sizes)), order, *two_cores(sizes, order)])
    print()
    print_header(["work", "outcome"])
    print_row(["28-12-1", on_one_core(large)])
    print_row(["784-100-10, no constraint", on_one_core(hopeless)])
    print_row(["small extractions in one process", on_one_core(many_calls)])


if __name__ == "__main__":
    main()
