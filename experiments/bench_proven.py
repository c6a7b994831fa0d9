"""Proven rules on mixed tables: the test rows that they cover, and a search for counterexamples.

Each case gets at most 20 rules. `own estimate` is the coverage that the result states from its
held-out rows. A condition is one feature's interval or set, however many values it lists. The
search for counterexamples, rule_search.py, shares no code with the prover.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

import pyrulex
from experiments import mixed_cases
from experiments.measure import on_one_core, print_header, print_row, timed
from experiments.rule_search import counterexample

COLUMNS = [
    "case",
    "rules",
    "test rows covered",
    "by the model's class",
    "own estimate",
    "conditions a rule",
    "seconds",
    "wrong test rows",
    "rules refuted",
]


def of_case(folder: Path | None, name: str, timeout: float) -> list[Any]:
    model, train, test = mixed_cases.load(folder, name)
    result, seconds = timed(
        pyrulex.extract, model, train, method="proven", max_rules=20, timeout=timeout
    )
    rules, covered, labels = list(result.rules()), result.covers(test), model.predict(test)
    unseen = result.summary.coverage.unseen
    refuted = [(rule, row) for rule in rules if (row := counterexample(model, train, rule))]
    for rule, row in refuted:
        print(f"{name}: {rule} is false of {row}", flush=True)
    return [
        name,
        len(rules),
        f"{covered.mean():.3f}",
        "; ".join(f"{label}: {covered[labels == label].mean():.2f}" for label in np.unique(labels)),
        f"{unseen.fidelity:.3f}" if unseen else "",
        f"{np.mean([len(rule.conditions) for rule in rules]):.1f}" if rules else "",
        seconds,
        int((result.predict(test, otherwise=None) != labels)[covered].sum()),
        len(refuted),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, help="a folder with mixed/*.npz")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="default: all")
    parser.add_argument("--timeout", type=float, default=60, help="seconds a case (default: 60)")
    options = parser.parse_args()
    names = mixed_cases.names(options.cases)
    if unknown := set(options.only or ()) - set(names):
        parser.error(f"unknown case {min(unknown)}; the choices are {', '.join(names)}")
    print_header(COLUMNS)
    for name in options.only or names:
        print_row(on_one_core(of_case, options.cases, name, options.timeout))


if __name__ == "__main__":
    main()
