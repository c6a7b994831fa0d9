"""The networks of the benchmark of trees, each with the numbers that CART and Trustee need."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments import mixed_cases, tabular_cases


class Case(NamedTuple):
    """`train` and `test` are raw rows. The `inputs` are the same rows as the network takes them."""

    name: str
    model: Any
    train: Any
    test: Any
    train_inputs: Any
    test_inputs: Any
    label: Callable[[Any], Any]  # the network's answers for such inputs


def _of_pipeline(name: str, model: Any, train: Any, test: Any) -> Case:
    inputs = model[:-1].transform(train), model[:-1].transform(test)
    return Case(name, model, train, test, *inputs, model[-1].predict)


def _of_network(name: str, case: tabular_cases.Case) -> Case:
    rows = case.x_train, case.x_test
    return Case(name, case.network, *rows, *rows, case.label)


def _with_gaps() -> Case:
    """Friedman's first function, with 15% of the values of every second column missing."""
    X, y = datasets.make_friedman1(6000, random_state=1, noise=0.5)
    X[:, ::2][np.random.default_rng(0).random(X[:, ::2].shape) < 0.15] = np.nan
    train, test, classes, _ = train_test_split(X, y > np.median(y), test_size=0.3, random_state=0)
    network = MLPClassifier((32, 16), max_iter=100, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        model = make_pipeline(SimpleImputer(), StandardScaler(), network).fit(train, classes)
    return _of_pipeline("friedman_gaps", model, train, test)


def cases(folder: Path | None) -> list[Case]:
    """The mixed and the tabular networks of the folder, if there is one, and those trained here."""
    found = [
        _of_pipeline(f"mixed/{name}", *mixed_cases.load(folder, name))
        for name in mixed_cases.names(folder)
    ]
    if folder:
        found += [_of_network(f"tabular/{c.name}", c) for c in tabular_cases.cases(folder)]
    wine = tabular_cases.train_case("wine", *datasets.load_wine(return_X_y=True))
    found += [_of_network(case.name, case) for case in (*tabular_cases.trained_cases(), wine)]
    return [*found, _with_gaps()]
