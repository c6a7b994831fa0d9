"""The share of inputs that one feature affects: our bounds, beside sampling and FairQuant.

The networks were published with Fairify. We get FairQuant's time, but at least 2 s and at most
`--longest`. FairQuant's figures are read from fairify/peers.csv. They were measured on a Xeon of
about half the speed, which flatters us, and it did not finish AC-4. Most of the memory is
TensorFlow's.
"""

import argparse
import csv
import json
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed

LEAST_SECONDS = 2.0
SAMPLES = 400_000
SIZES = ((16, 8), (50,), (10, 10, 10, 10), (64, 32))
COLUMNS = ["network", "sampled", "low", "high", "inside", "undecided", "s", "peak MB"]


def bounds(model: Any, X: Any, protected: int, sampled: float, seconds: float) -> list[Any]:
    """`inside` allows the sample three standard errors."""
    name, column = pyrulex.audit(model, X).inputs[protected], X[:, protected]
    ends = f"{name} in [{column.min()}, {column.max()}]"
    verdict = pyrulex.audit(model, X, ends, groups=False).independent(name)
    verdict.share(timeout=0.01)  # loads the compiled code
    (low, high), took = timed(verdict.share, seconds)
    error = 3 * (sampled * (1 - sampled) / SAMPLES) ** 0.5
    inside = low - error <= sampled <= high + error
    return [sampled, low, high, "yes" if inside else "NO", high - low, took, peak_megabytes()]


def spanning(low: Any, high: Any) -> Any:
    """Rows that span the ranges."""
    return np.array([low, high, np.minimum(np.add(low, 1), high)])


def of_case(folder: Path, peer: dict[str, str], seconds: float) -> list[Any]:
    family = json.loads((folder / "inputs.json").read_text())[peer["network"].split("-")[0]]
    model, sampled = folder / f"{peer['network']}.h5", float(peer["sampled_share"])
    return bounds(
        model, spanning(family["low"], family["high"]), family["protected"], sampled, seconds
    )


def of_size(hidden: tuple[int, ...]) -> list[Any]:
    """A network fitted to a noisy rule on ten whole numbers, the first of which is a flag."""
    from sklearn.neural_network import MLPClassifier

    random, high = np.random.default_rng(0), np.array([1, 80, 6, 15, 6, 13, 4, 19, 99, 40])
    rows = random.integers(high + 1, size=(SAMPLES, len(high)))
    score = (rows / high - 0.5) @ np.r_[0.2, random.normal(size=len(high) - 1)]
    labels = score + random.normal(0, 0.2, SAMPLES) > 0
    model = MLPClassifier(hidden, random_state=0).fit(rows[:5000], labels[:5000])
    flipped = np.column_stack([1 - rows[:, 0], rows[:, 1:]])
    sampled = float(np.mean(model.predict(rows) != model.predict(flipped)))
    return bounds(model, spanning(0 * high, high), 0, sampled, LEAST_SECONDS)


def against_fairquant(folder: Path, longest: float) -> None:
    print_header([*COLUMNS, "FairQuant undecided", "FairQuant s", "ratio"])
    ratios = []
    for peer in csv.DictReader((folder / "peers.csv").read_text().splitlines()):
        theirs, seconds = float(peer["fairquant_undecided"] or 1), float(peer["fairquant_seconds"])
        row = on_one_core(of_case, folder, peer, min(longest, max(LEAST_SECONDS, seconds)))
        ratios.append((row[2] - row[1]) / theirs)
        print_row([peer["network"], *row, theirs, seconds, ratios[-1]])
    print(f"\nratio: median {median(ratios):.3g}, largest {max(ratios):.3g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with fairify/*.h5")
    parser.add_argument("--longest", type=float, default=np.inf, help="most seconds a network")
    options = parser.parse_args()
    if options.cases:
        against_fairquant(options.cases / "fairify", options.longest)
        return
    print_header(COLUMNS)
    for hidden in SIZES:
        print_row(["-".join(map(str, hidden)), *on_one_core(of_size, hidden)])


if __name__ == "__main__":
    main()
