"""Sign networks of image size on a Hamming ball."""

import numpy as np

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import random_case
from pyrulex.constraints import within
from pyrulex.network import Network

CASES = [([100, 50, 20, 10], 3), ([784, 100, 50, 10], 2)]


def measure(sizes: list[int], radius: int, binary: bool) -> tuple[int, float, float]:
    case = random_case(sizes, 0, binary)
    network = Network.from_layers(case["weights"], case["biases"])
    centre = (np.random.default_rng(0).random(sizes[0]) < 0.5).tolist()
    ball = within(radius, dict(zip(network.inputs, centre, strict=True)))
    diagram, seconds = timed(pyrulex.extract_bdd, network, ball)
    return len(diagram.nodes.packed) - 1, seconds, peak_megabytes()


if __name__ == "__main__":
    print_header(["network", "flips", "weights", "nodes", "seconds", "MB"])
    for sizes, radius in CASES:
        for weights in ("signs", "decimals"):
            figures = on_one_core(measure, sizes, radius, weights == "signs")
            print_row(["-".join(map(str, sizes)), radius, weights, *figures])
