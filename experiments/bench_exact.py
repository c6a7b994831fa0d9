"""Exact extraction beside CUDD: same order, one core, wall time with the engine started.

A case's name gives its inputs and then its layers. The baseline, cudd_baseline.py, drives CUDD from
Python through `dd`. Under a constraint it spends most of its time in Python, so those ratios
flatter us. Memory is the peak of Python and Prolog together.

With few units of small weights, as in binary_40_5, CUDD wastes almost no nodes. It then wins by the
cost of a node, which is about 0.6 microseconds in C and 2 in Prolog.

`--others` compares with OxiDD, driven by the same baseline in the given order, and with one round
of CUDD's sifting.
"""

import argparse
import gc
import json
import tempfile
from pathlib import Path
from statistics import geometric_mean
from types import SimpleNamespace
from typing import Any

import pyrulex
from experiments import cudd_baseline
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.threshold_cases import benchmark_cases


def run_ours(path: Path, order: str) -> tuple[float, int, list[int], float]:
    pyrulex.extract_bdd(pyrulex.Network.from_layers([[[1]]], [[0]]))
    diagram, seconds = timed(pyrulex.extract_bdd, pyrulex.load_network(path), order=order)
    memory = peak_megabytes()
    return seconds, diagram.node_count, list(map(diagram.count, diagram.outputs)), memory


def run_cudd(case: dict[str, Any]) -> tuple[float, int, list[int], float]:
    (_manager, roots), seconds = timed(cudd_baseline.compile_case, case)
    memory = peak_megabytes()
    nodes, counts = cudd_baseline.measure(roots, len(case["weights"][0]))
    roots.clear()  # CUDD's nodes must go before their manager
    gc.collect()
    return seconds, nodes, counts, memory


def run_cudd_sifting(case: dict[str, Any]) -> tuple[float, int]:
    """CUDD in the given order, and then its sifting. The time is of both."""
    from dd import cudd

    (manager, roots), building = timed(cudd_baseline.compile_case, case)
    _, sifting = timed(cudd.reorder, manager)
    nodes, _ = cudd_baseline.measure(roots, len(case["weights"][0]))
    roots.clear()
    gc.collect()
    return building + sifting, nodes


def run_oxidd(case: dict[str, Any]) -> tuple[float, list[int]]:
    """The baseline's own recursion on OxiDD's diagrams, for a case without a constraint."""
    from oxidd.bcdd import BCDDManager

    class Anything(int):
        var = None

    def build() -> list[Any]:
        manager, valid = BCDDManager(1 << 27, 1 << 22, 1), Anything()
        true, false = manager.true(), manager.false()

        def node(function: Any) -> Any:
            return true if function is valid else function

        bdd = SimpleNamespace(false=false, ite=lambda f, g, h: f.ite(node(g), node(h)))
        signals = [manager.var(k) for k in manager.add_vars(len(case["weights"][0]))]
        for depth, (matrix, biases) in enumerate(zip(case["weights"], case["biases"], strict=True)):
            units = []
            for column, bias in zip(zip(*matrix, strict=True), biases, strict=True):
                *weights, bound = cudd_baseline.integers([*column, -bias])
                terms = sorted(zip(weights, signals, strict=True), key=lambda t: -abs(t[0]) * depth)
                units.append(node(cudd_baseline.threshold(bdd, terms, bound, valid)))
            signals = units
        return signals

    roots, seconds = timed(build)
    return seconds, [root.sat_count(len(case["weights"][0])) for root in roots]


def compare_others(folder: Path) -> None:
    print_header(
        ["case", "OxiDD s", "CUDD sifted nodes", "CUDD and sifting s", "auto nodes", "auto s"]
    )
    for path in sorted(folder.glob("*.json")):
        if (case := json.loads(path.read_bytes()))["constraint"] is None:
            oxidd, counts = on_one_core(run_oxidd, case)
            seconds, nodes = on_one_core(run_cudd_sifting, case)
            auto, auto_nodes, our_counts, _ = on_one_core(run_ours, path, "auto")
            if counts != our_counts:
                raise SystemExit(f"{path.stem}: pyrulex and OxiDD disagree")
            print_row([path.stem, oxidd, nodes, seconds, auto_nodes, auto])


def compare(folder: Path) -> None:
    print_header(
        ["case", "nodes", "CUDD s", "ours s", "ratio", "CUDD MB", "ours MB", "auto nodes", "auto s"]
    )
    ratios: dict[str, list[float]] = {"unconstrained": [], "constrained": []}
    for path in sorted(folder.glob("*.json")):
        case = json.loads(path.read_bytes())
        theirs, nodes, counts, their_memory = on_one_core(run_cudd, case)
        ours, our_nodes, our_counts, memory = on_one_core(run_ours, path, "given")
        auto, auto_nodes, auto_counts, _ = on_one_core(run_ours, path, "auto")
        if (our_nodes, our_counts, auto_counts) != (nodes, counts, counts):
            raise SystemExit(f"{path.stem}: pyrulex and CUDD disagree")
        print_row(
            [path.stem, nodes, theirs, ours, theirs / ours, their_memory, memory, auto_nodes, auto]
        )
        if "inputs" not in case:  # a network with names was trained, not drawn at random
            ratios["constrained" if case["constraint"] else "unconstrained"].append(theirs / ours)
    for kind, values in ratios.items():
        if values:
            print(f"\nGeometric mean, {kind} random cases: {geometric_mean(values):.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with threshold/*.json")
    parser.add_argument("--seed", type=int, default=0, help="for the cases made without --cases")
    parser.add_argument("--others", action="store_true", help="compare with OxiDD and with sifting")
    options = parser.parse_args()
    run = compare_others if options.others else compare
    if options.cases:
        return run(options.cases / "threshold")
    with tempfile.TemporaryDirectory() as folder:
        for name, case in benchmark_cases(options.seed).items():
            Path(folder, f"{name}.json").write_text(json.dumps(case))
        run(Path(folder))


if __name__ == "__main__":
    main()
