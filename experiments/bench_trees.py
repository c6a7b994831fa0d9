"""Distilled trees beside CART and Trustee, at the same numbers of rules, on one core.

An error is the share of test rows on which a tree differs from the network, and seconds are
processor time. Every method fits all training rows. Ours run with `holdout=0`, so their times leave
out measuring fidelity. Trustee runs with its defaults, `samples_size=0.3`, and the number of rules
as `max_leaf_nodes` and `top_k`. The peers get a pipeline's rows as its network does: one-hot
encoded, and with gaps filled.

The `mixed` networks are scikit-learn pipelines on raw tables, and the `tabular` ones take numbers.
The others are trained here, on scikit-learn's tables and on Friedman's first function, cut into
classes. In friedman_gaps, every second column lacks 15% of its values.

The rules are equal in number, not in length: a sparse test has up to three terms, and an oblique
one may have dozens. Ratios on small test sets are uncertain: one row moves xor by 0.14, and wine by
0.25. Ten of these networks guided the design of the linear search, so others may fare worse.

`--others` measures ECLAIRE, growth with the number of rows, and the first call of a process.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path
from statistics import mean
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import pyrulex
from experiments import tabular_cases
from experiments.measure import on_one_core, peak_megabytes, print_header, print_row, timed
from experiments.tree_cases import Case, cases

SPLITS = ("axis", "sparse", "oblique")
REFUSED = -1  # no class, so a test row that a tree refuses counts as an error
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
        inputs, labels = case.train_inputs, case.label(case.train_inputs)
        explainer.fit(inputs, labels, top_k=rules, max_leaf_nodes=rules, samples_size=0.3)
    return explainer.explain(top_k=rules)[0]


def answers(case: Case, method: str, rules: int, seed: int) -> Any:
    """Fit a tree to all training rows, and return its answers for the test rows."""
    if method == "cart":
        cart = DecisionTreeClassifier(max_leaf_nodes=rules, random_state=seed)
        return cart.fit(case.train_inputs, case.label(case.train_inputs)).predict(case.test_inputs)
    if method == "trustee":
        return trustee(case, rules, seed).predict(case.test_inputs)
    tree = pyrulex.extract(
        case.model, case.train, "distil", rules, method, random_state=seed, holdout=0
    )
    return tree.predict(case.test, otherwise=REFUSED)


def measure(case: Case, method: str, rules: int, seeds: int) -> tuple[float, float]:
    """The mean test error, and the mean processor time."""
    truth, start = case.label(case.test_inputs), time.process_time()
    error = mean(np.mean(answers(case, method, rules, seed) != truth) for seed in range(seeds))
    return float(error), (time.process_time() - start) / seeds


def compare(folder: Path | None, budgets: list[int], seeds: int) -> None:
    warnings.simplefilter("ignore")
    chosen, timed_methods = cases(folder), ("trustee", *SPLITS)
    for method in timed_methods:  # imports and compiling are not to be timed
        answers(chosen[-1], method, 1 + (method == "trustee"), 0)
    for rules in budgets:
        seconds = [f"{method} s" for method in ("Trustee", *SPLITS)]
        print_header([f"{rules} rules", "test rows", "CART", "Trustee", *SPLITS, *seconds])
        ratios = []
        for case in chosen:
            found = {m: measure(case, m, rules, seeds) for m in ("cart", *timed_methods)}
            peers, ours = ([found[m][0] for m in part] for part in (("cart", "trustee"), SPLITS))
            # A peer that makes no error counts as making one, so that there is a ratio.
            ratios.append(np.divide(ours, max(min(peers), 1 / len(case.test))))
            cells = [f"{error:.3f}" for error in peers]
            cells += [f"{e:.3f} ({ratio:.2f})" for e, ratio in zip(ours, ratios[-1], strict=True)]
            times = [f"{found[method][1]:.1f}" for method in timed_methods]
            print_row([case.name, len(case.test), *cells, *times])
        medians = [f"**{ratio:.2f}**" for ratio in np.median(ratios, axis=0)]
        print_row(["**median ratio**", "", "", "", *medians, *[""] * len(seconds)])
        print()


def eclaire(case: tabular_cases.Case) -> list[Any]:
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


def others(folder: Path | None) -> None:
    print_header(["ECLAIRE on", "fidelity", "rules", "voting clauses", "s"])
    for case in tabular_cases.cases(folder):
        print_row(on_one_core(eclaire, case))
    print()
    print_header(["rows", "s", "peak MB"])
    for rows in (10_000, 100_000, 1_000_000):
        print_row(on_one_core(growth, rows))
    compiling, cached = on_one_core(first_calls)
    print(f"\nA first call, with imports: {compiling:.1f} s when it compiles, then {cached:.1f} s.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with mixed/ and tabular/")
    parser.add_argument("--rules", type=int, nargs="+", default=[32])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--others", action="store_true", help="ECLAIRE, and growth with the rows")
    options = parser.parse_args()
    if options.others:
        others(options.cases)
    else:
        on_one_core(compare, options.cases, options.rules, options.seeds)


if __name__ == "__main__":
    main()
