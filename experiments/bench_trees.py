"""Distilled trees beside CART and Trustee, at the same numbers of rules, on one core."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from statistics import mean, median
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import pyrulex
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.tabular_cases import Case, cases, trained_cases

SPLITS = ("axis", "sparse", "oblique")
FIRST_CALL = """
import time
start = time.perf_counter()
import numpy, pyrulex
X = numpy.random.default_rng(0).normal(size=(1000, 10))
pyrulex.extract(lambda rows: rows[:, 0] * rows[:, 1] > rows[:, 2], X)
print(time.perf_counter() - start)
"""


def trustee(case: Case, rules: int, seed: int) -> Any:
    from trustee import ClassificationTrustee

    np.random.seed(seed)
    explainer = ClassificationTrustee(SimpleNamespace(predict=case.label))
    with warnings.catch_warnings(action="ignore"):
        labels = case.label(case.x_train)
        explainer.fit(case.x_train, labels, top_k=rules, max_leaf_nodes=rules, samples_size=0.3)
    return explainer.explain(top_k=rules)[0]


def fit(case: Case, method: str, rules: int, seed: int) -> Any:
    if method == "cart":
        cart = DecisionTreeClassifier(max_leaf_nodes=rules, random_state=seed)
        return cart.fit(case.x_train, case.label(case.x_train))
    if method == "trustee":
        return trustee(case, rules, seed)
    return pyrulex.extract(case.network, case.x_train, "distil", rules, method, random_state=seed)


def run(case: Case, rules: int, seeds: int) -> dict[str, tuple[float, float]]:
    """For each method, the mean test error and the mean time."""
    warnings.simplefilter("ignore")
    pyrulex.extract(case.network, case.x_train[:50], "distil", 2, effort=0.01)
    __import__("trustee")
    found = {}
    for method in ("cart", "trustee", *SPLITS):
        runs = [timed(fit, case, method, rules, seed) for seed in range(seeds)]
        found[method] = mean(1 - case.fidelity(tree) for tree, _ in runs), mean(s for _, s in runs)
    return found


def compare(chosen: list[Case], budgets: list[int], seeds: int) -> None:
    print_header(
        ["rules", "case", "CART", "Trustee", *SPLITS, "Trustee s", *(f"{s} s" for s in SPLITS)]
    )
    for rules in budgets:
        ratios: dict[str, list[float]] = {splits: [] for splits in SPLITS}
        for case in chosen:
            found = on_one_core(run, case, rules, seeds)
            peer = min(found["cart"][0], found["trustee"][0])
            for splits in SPLITS:
                ratios[splits].append(found[splits][0] / peer)
            ours = [f"{found[s][0]:.3f} ({ratios[s][-1]:.2f})" for s in SPLITS]
            times = [found[method][1] for method in ("trustee", *SPLITS)]
            print_row(
                [
                    rules,
                    case.name,
                    *(f"{found[m][0]:.3f}" for m in ("cart", "trustee")),
                    *ours,
                    *times,
                ]
            )
        print_row(
            [
                rules,
                "**median ratio**",
                "",
                "",
                *(f"**{median(r):.2f}**" for r in ratios.values()),
                *[""] * 4,
            ]
        )
    print()


def eclaire(case: Case) -> list[Any]:
    tree, seconds = timed(pyrulex.extract, case.network, case.x_train, "eclaire")
    return [
        case.name,
        case.fidelity(tree),
        tree.get_stats()[0],
        tree.info["voting_clauses"],
        seconds,
    ]


def growth(rows: int) -> list[Any]:
    X = np.random.default_rng(0).normal(size=(rows, 10))
    _, seconds = timed(pyrulex.extract, lambda x: x[:, 0] * x[:, 1] > x[:, 2], X)
    return [rows, seconds, peak_megabytes()]


def first_calls() -> list[float]:
    with tempfile.TemporaryDirectory() as cache:
        command, environment = (
            [sys.executable, "-c", FIRST_CALL],
            os.environ | {"NUMBA_CACHE_DIR": cache},
        )
        return [float(subprocess.check_output(command, env=environment)) for _ in range(2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with tabular/*.npz")
    parser.add_argument("--rules", type=int, nargs="+", default=[8, 32, 128])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    chosen = cases(options.cases)
    compare(chosen, options.rules, options.seeds)
    if options.cases:
        compare(list(trained_cases()), [32], options.seeds)
    print_header(["ECLAIRE on", "fidelity", "rules", "voting clauses", "s"])
    for case in chosen:
        print_row(on_one_core(eclaire, case))
    print()
    print_header(["rows", "s", "peak MB"])
    for rows in (10_000, 100_000, 1_000_000):
        print_row(on_one_core(growth, rows))
    compiling, cached = on_one_core(first_calls)
    print(f"\nA first call, with imports: {compiling:.1f} s when it compiles, then {cached:.1f} s.")


if __name__ == "__main__":
    main()
