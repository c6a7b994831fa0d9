"""Networks of image size on a Hamming ball: the whole call, in a fresh process on one core.

The networks are random, and the valid inputs are those within a few flips of one input: 166,751 for
3 flips of 100 bits, and 307,721 for 2 of 784. The time includes starting Prolog. With sign weights
many sums are exactly 0, and ONNX itself must decide those, which takes longer.
"""

from itertools import pairwise
from typing import Any

import numpy as np

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import onnx_classifier, random_case
from pyrulex.constraints import within

BALLS = [((100, 50, 20, 10), 3), ((784, 100, 50, 10), 2)]
MODELS = [
    ("threshold", "signs"),
    ("threshold", "decimals"),
    ("threshold", "floats"),
    ("ONNX Sign", "signs"),
    ("ONNX Sign", "floats"),
    ("ONNX Relu", "floats"),
]


def draw_layers(sizes: tuple[int, ...], kind: str) -> tuple[Any, Any]:
    """Signs are -1 and +1, decimals have four digits, and floats all that they can hold."""
    if kind != "floats":
        case = random_case(sizes, 0, kind == "signs")
        return case["weights"], case["biases"]
    random = np.random.default_rng(0)
    weights = [random.normal(0, shape[0] ** -0.5, shape) for shape in pairwise(sizes)]
    return weights, [random.normal(0, 0.1, size) for size in sizes[1:]]


def measure(sizes: tuple[int, ...], radius: int, units: str, weights: str) -> list[Any]:
    layers = draw_layers(sizes, weights)
    X = np.random.default_rng(0).choice([-1, 1], (100, sizes[0])).astype(np.float32)
    ball = within(radius, {f"x{i}": bool(value > 0) for i, value in enumerate(X[0])})
    if units == "threshold":
        diagram, seconds = timed(pyrulex.extract_bdd, pyrulex.Network.from_layers(*layers), ball)
    else:
        model = onnx_classifier(*layers, units.split()[1])
        diagram, seconds = timed(pyrulex.extract, model, X, "exact", constraint=ball)
    memory = peak_megabytes()
    return [diagram.node_count, seconds, memory]


def main() -> None:
    print_header(["network", "flips", "units", "weights", "nodes", "s", "MB"])
    for sizes, radius in BALLS:
        for model in MODELS:
            figures = on_one_core(measure, sizes, radius, *model)
            print_row(["-".join(map(str, sizes)), radius, *model, *figures])


if __name__ == "__main__":
    main()
