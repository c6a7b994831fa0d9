"""Scorecards of 40 conditions on mixed tables: their error beside peers, and their stability.

An error is the share of test rows on which a result differs from the network. `best peer` is read
from mixed/peers.csv. It is the best of CART with 40 printed conditions, a lasso with 40 steps and
categories, and FIGS with 40 splits. `lasso with slopes` is logistic. It chooses at most 40 terms
among all categories and, at 17 quantiles of each number, a step and a slope to either side, and
refits them with a slight penalty.

The peers learn from the network's labels of the training rows, the lassos and FIGS from at most
10,000. The scorecard also asks the network about new rows. Small tables take longer, because they
are cross-validated.

`stability` fits with five seeds and `holdout=0`, so that all seeds see the same rows. `answers` is
the share of test rows on which two seeds agree, and `features` the Jaccard index of the features
that they use. Both are means over the ten pairs of seeds.
"""

import argparse
import csv
import time
import warnings
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import pyrulex
from experiments import mixed_cases
from experiments.measure import on_one_core, print_header, print_row, timed

BUDGET, SEEDS = 40, 5
COLUMNS = {
    "errors": [
        "case",
        "scorecard",
        "best peer",
        "ratio",
        "lasso with slopes",
        "ratio",
        "tree",
        "auto picks",
        "seconds",
        "CPU seconds",
        "lines",
        "width",
    ],
    "stability": [
        "case",
        *(
            f"{form}: {figure}"
            for form in ("scorecard", "tree")
            for figure in ("answers", "features", "error")
        ),
    ],
}


def lasso_terms(train: Any, X: Any) -> Any:
    """Each category, and at 17 quantiles of each number a step and a slope to either side."""
    columns = []
    for name in train:
        if not pd.api.types.is_numeric_dtype(train[name]):
            columns += [X[name] == value for value in train[name].unique()]
            continue
        for knot in np.unique(np.quantile(train[name], np.linspace(0, 1, 17))):
            above = X[name].to_numpy() - knot
            columns += [above > 0, np.maximum(above, 0), np.maximum(-above, 0)]
    return np.column_stack(columns).astype(float)


def lasso_answers(model: Any, train: Any, test: Any) -> Any:
    """A logistic lasso on the model's labels, with the most terms within the budget, refitted."""
    train = train.iloc[:10_000]
    labels, scaler = model.predict(train), StandardScaler()
    terms = scaler.fit_transform(lasso_terms(train, train))
    low, high, chosen = -4.0, 2.0, np.zeros(0, int)
    with warnings.catch_warnings(action="ignore"):
        for _ in range(9):
            middle = (low + high) / 2
            lasso = LogisticRegression(
                C=10**middle, l1_ratio=1, solver="liblinear", tol=1e-3, random_state=0
            )
            used = np.flatnonzero(lasso.fit(terms, labels).coef_)
            low, high = (middle, high) if len(used) <= BUDGET else (low, middle)
            chosen = used if len(chosen) <= len(used) <= BUDGET else chosen
        refitted = LogisticRegression(C=100, max_iter=1000).fit(terms[:, chosen], labels)
    return refitted.predict(scaler.transform(lasso_terms(train, test))[:, chosen])


def best_peer(folder: Path | None, name: str) -> float:
    if folder is None:
        return np.nan
    with (folder / "mixed" / "peers.csv").open() as file:
        peers = {row.pop("case"): row for row in csv.DictReader(file)}
    return min(map(float, peers[name].values()))


def errors(folder: Path | None, name: str) -> list[Any]:
    model, train, test = mixed_cases.load(folder, name)
    labels, start = model.predict(test), time.process_time()
    card, seconds = timed(pyrulex.extract, model, train, "scorecard", max_conditions=BUDGET)
    busy, lines = time.process_time() - start, str(card).splitlines()
    tree, auto = (
        pyrulex.extract(model, train, method, max_conditions=BUDGET)
        for method in ("distil", "auto")
    )
    ours, of_tree, of_auto, lasso = (
        np.mean(answers != labels)
        for answers in (
            *(result.predict(test) for result in (card, tree, auto)),
            lasso_answers(model, train, test),
        )
    )
    peer = best_peer(folder, name)
    return [
        name,
        f"{ours:.4f}",
        *(cell for other in (peer, lasso) for cell in (f"{other:.4f}", f"{ours / other:.2f}")),
        f"{of_tree:.4f}",
        f"{type(auto).__name__}, {of_auto:.4f}",
        seconds,
        busy,
        len(lines),
        max(map(len, lines)),
    ]


def features_of(result: Any) -> set[str]:
    if isinstance(result, pyrulex.Scorecard):
        return set(result.card.features)
    return {name for rule in result.rules() for test in rule.conditions for name in test.features}


def stability(folder: Path | None, name: str) -> list[Any]:
    """For each form, means over seeds: equal answers, the features' Jaccard index, the error."""
    model, train, test = mixed_cases.load(folder, name)
    row = [name]
    for method in ("scorecard", "distil"):
        results = [
            pyrulex.extract(
                model, train, method, max_conditions=BUDGET, random_state=seed, holdout=0
            )
            for seed in range(SEEDS)
        ]
        answers = np.array([result.predict(test) for result in results])
        features = combinations(map(features_of, results), 2)
        row.append(f"{np.mean([a == b for a, b in combinations(answers, 2)]):.3f}")
        row.append(f"{np.mean([len(a & b) / len(a | b) for a, b in features]):.2f}")
        row.append(f"{np.mean(answers != model.predict(test)):.4f}")
    return row


def main() -> None:
    parts = {"errors": errors, "stability": stability}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts, default="errors")
    parser.add_argument("--cases", type=Path, help="a folder with mixed/*.npz and mixed/peers.csv")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="default: all")
    options = parser.parse_args()
    names = mixed_cases.names(options.cases)
    if unknown := set(options.only or ()) - set(names):
        parser.error(f"unknown case {min(unknown)}; the choices are {', '.join(names)}")
    print_header(COLUMNS[options.part])
    for name in options.only or names:
        print_row(on_one_core(parts[options.part], options.cases, name))


if __name__ == "__main__":
    main()
