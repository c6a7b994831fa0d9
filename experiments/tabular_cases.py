"""Trained networks on continuous data: from a folder of cases, or trained here."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import pyrulex


@dataclass
class Case:
    name: str
    network: pyrulex.Network
    x_train: Any
    x_test: Any

    def label(self, X: Any) -> Any:
        return self.network.forward(X).argmax(axis=1)

    def fidelity(self, rules: Any) -> float:
        return float(np.mean(rules.predict(self.x_test) == self.label(self.x_test)))


def read_case(path: Path) -> Case:
    arrays = np.load(path)
    layers = range(len(arrays["activations"]) + 1)
    weights, biases = ([arrays[f"{kind}{k}"] for k in layers] for kind in "Wb")
    network = pyrulex.Network.from_layers(weights, biases, [*arrays["activations"], "softmax"])
    return Case(path.stem, network, arrays["x_train"], arrays["x_test"])


def train_case(name: str, X: Any, y: Any) -> Case:
    from sklearn.model_selection import train_test_split
    from sklearn.neural_network import MLPClassifier

    x_train, x_test, y_train, _ = train_test_split(X, y, test_size=0.3, random_state=0)
    mean, spread = x_train.mean(axis=0), x_train.std(axis=0) + 1e-9
    with warnings.catch_warnings(action="ignore"):
        mlp = MLPClassifier((32, 16), max_iter=300, random_state=0)
        mlp.fit((x_train - mean) / spread, y_train)
    weights, biases = list(mlp.coefs_), list(mlp.intercepts_)
    weights[0] = weights[0] / spread[:, None]
    biases[0] = biases[0] - mean @ weights[0]
    if len(biases[-1]) == 1:
        weights[-1], biases[-1] = weights[-1] * [0, 1], biases[-1] * [0, 1]
    network = pyrulex.Network.from_layers(weights, biases, ["relu", "relu", "softmax"])
    return Case(name, network, x_train, x_test)


def trained_cases() -> Iterator[Case]:
    """Data sets that no method here was developed on."""
    from sklearn import datasets

    X, y = datasets.load_diabetes(return_X_y=True, scaled=False)
    yield train_case("diabetes", X, y > np.median(y))
    X, y = datasets.make_friedman1(6000, random_state=0, noise=0.5)
    yield train_case("friedman", X, np.digitize(y, np.quantile(y, [1 / 3, 2 / 3])))


def cases(folder: Path | None) -> list[Case]:
    if folder is None:
        return list(trained_cases())
    return [read_case(path) for path in sorted((folder / "tabular").glob("*.npz"))]
