"""Time every feature through each interface, on a usual input and on one ten times its size.

Each part's docstring gives its two sizes. The mixed table has 10 columns: reals, some with gaps,
whole numbers and categories. Its model is a scikit-learn pipeline with 32 and 16 hidden units.
PyTorch is measured only where it is installed.

A command's time includes starting Python, reading the files and printing. On the mixed table about
2 s of that go to importing skops. The live REPL's verdict on independence has a pair but no rows.
The last column says what a call achieved, since some calls use up their time limit. Time limits
count wall time even with `--cpu`.

Some small diagrams take longer than large ones, because only for them are all rules planned, so
that the shortest come first. Trees of 1,000 rows are cross-validated, so some take longer than
those of 10,000.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import pyrulex
from experiments.bench_features import audits, diagrams, readers, results, trees
from experiments.bench_features.clock import ACHIEVED, INTERFACES, Cells, Clock
from experiments.measure import on_one_core, print_header, print_row

PARTS = {
    "diagrams": diagrams.run,
    "trees": trees.run,
    "readers": readers.run,
    "audit": audits.run,
    "black-box": audits.run_black_box,
    "policy": audits.run_policy,
    "wide": audits.run_wide,
    "proven": results.run_proven,
    "scorecards": results.run_scorecards,
    "mixed-trees": results.run_trees,
}


def measure(parts: list[str], large: bool, seed: int, cpu: bool) -> Cells:
    pyrulex.extract_bdd(pyrulex.Network.from_layers([[[1]]], [[0]]))  # which starts Prolog
    with tempfile.TemporaryDirectory() as folder:
        clock = Clock(Path(folder), cpu)
        for part in parts:
            PARTS[part](clock, large, seed)
    return clock.cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="by default, all")
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--cpu", action="store_true", help="CPU time, for a busy machine")
    options = parser.parse_args()
    usual, large = (
        on_one_core(measure, options.part or list(PARTS), size, options.seed, options.cpu)
        for size in (False, True)
    )
    rows: dict[str, dict[str, str]] = defaultdict(dict)
    for (name, column), cell in usual.items():
        rows[name][column] = f"{cell} / {large[name, column]}"
    columns = *INTERFACES, ACHIEVED
    print_header(["milliseconds, usual / ten times", *columns])
    for name, own in rows.items():
        print_row([name, *(own.get(column, "") for column in columns)])
