"""Exact extraction at its edges: two cores, millions of nodes, many calls, and hopeless work.

The networks are dense and random. Two cores means `n_jobs=2`, and includes starting the second
Prolog. With `order="auto"` each core builds one order, so the gain is smaller where one order takes
much longer than the other.

Where exact rules are out of reach, it times how long `extract` takes to find that out.
`method="auto"` then goes on to a tree. An empty cell is not measured: there `method="exact"` runs
until it succeeds or reaches a limit, which can take a minute or more.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder

import pyrulex
from experiments.bench_balls import draw_layers
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import onnx_classifier, random_case
from pyrulex.constraints import within

Case = tuple[Any, Any, Any]  # a model, its rows and a constraint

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


def threshold(sizes: tuple[int, ...], signs: bool, radius: int = 0, near: int = 0) -> Case:
    """With a radius, the first `near` inputs are within so many flips of the first row."""
    case = random_case(sizes, 0, signs)
    X = np.random.default_rng(0).choice([-1, 1], (200, sizes[0]))
    ball = within(radius, {f"x{i}": bool(X[0, i] > 0) for i in range(near)}) if radius else None
    return pyrulex.Network.from_layers(case["weights"], case["biases"]), X, ball


def related(columns: int, noise: float, bins: bool = False) -> Case:
    """3,000 rows under "observed" that follow one hidden number, as categories or in bins."""
    random = np.random.default_rng(0)
    hidden = 4 * random.random((3000, 1)) + random.uniform(-0.5, 0.5, columns)
    numbers = np.clip(hidden + random.uniform(-noise, noise, hidden.shape), 0, 3.99)
    X = pd.DataFrame(numbers if bins else numbers.astype(int).astype(str)).add_prefix("c")
    encoder = KBinsDiscretizer(4, strategy="uniform") if bins else OneHotEncoder()
    network = MLPClassifier((8,), max_iter=5, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return make_pipeline(encoder, network).fit(X, numbers.sum(axis=1) % 2 > 1), X, "observed"


def wide_relu() -> Case:
    """A million inputs, and half a million weights to label each."""
    X = np.random.default_rng(0).integers(2, size=(200, 20)).astype(np.float32)
    return onnx_classifier(*draw_layers((20, 512, 512, 512, 2), "floats"), "Relu"), X, None


HOPELESS: dict[str, tuple[Any, ...]] = {
    "30-12-1": (threshold, (30, 12, 1), False),
    "34-12-1": (threshold, (34, 12, 1), False),
    "34-5-1": (threshold, (34, 5, 1), False),
    "200-5-1, signs": (threshold, (200, 5, 1), True),
    "784-100-10": (threshold, (784, 100, 10), False),
    "784-100-50-10, 3 flips": (threshold, (784, 100, 50, 10), True, 3, 784),
    "784-100-50-10, 2 flips of 400 inputs": (threshold, (784, 100, 50, 10), True, 2, 400),
}
COSTLY: dict[str, tuple[Any, ...]] = {  # where method="exact" may well succeed, in time
    "128 related columns": (related, 128, 0.06),
    "60 weakly related columns": (related, 60, 0.2),
    "60 weakly related numbers in bins": (related, 60, 0.4, True),
    "20-512-512-512-2, ReLU": (wide_relu,),
}


def refusal(method: str, make: Callable[..., Case], *arguments: Any) -> str:
    """For "auto", the time is that until it would start on its tree."""
    model, X, constraint = make(*arguments)

    def attempt() -> str:
        with (
            suppress(pyrulex.LimitError),
            patch("pyrulex.extraction.approximate", return_value=None),
        ):
            if pyrulex.extract(model, X, method, constraint=constraint) is not None:
                return "exact"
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


def refusals() -> None:
    print_header(["model", 'method="auto"', 'method="exact"'])
    for name, case in (HOPELESS | COSTLY).items():
        exact = on_one_core(refusal, "exact", *case) if name in HOPELESS else ""
        print_row([name, on_one_core(refusal, "auto", *case), exact])


def main() -> None:
    print_header(["network", "order", "nodes", "one core s", "two cores s", "ratio"])
    for sizes, order in TWO_CORES:
        print_row(["-".join(map(str, sizes)), order, *two_cores(sizes, order)])
    print()
    print_header(["work", "outcome"])
    print_row(["28-12-1", on_one_core(large)])
    print_row(["small extractions in one process", on_one_core(many_calls)])
    print()
    refusals()


if __name__ == "__main__":
    main()
