"""Pipelines on tables of numbers and categories: from a folder of cases, or trained here."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_diabetes
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ADULT = Path(__file__).with_name("cases") / "adult.csv"
OWN = ("diabetes", "adult")


class Case(NamedTuple):
    model: Any
    train: Any
    test: Any


def _fitted(train: Any, test: Any, network: Any) -> Case:
    """Fit `network` behind a scaler and an encoder. The class is each table's last column."""
    X = train.iloc[:, :-1]
    numbers = list(X.select_dtypes("number"))
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = ColumnTransformer(
        [
            ("numbers", StandardScaler(), numbers),
            ("categories", one_hot, [name for name in X if name not in numbers]),
        ]
    )
    model = make_pipeline(columns, network)
    with warnings.catch_warnings(action="ignore"):
        model.fit(X, train.iloc[:, -1].astype(str))
    return Case(model, X, test.iloc[:, :-1])


def read_case(folder: Path, name: str) -> Case:
    """A pipeline with the saved weights. One pass of training sets up the rest of it."""
    saved = np.load(folder / "mixed" / f"{name}.npz")
    train, test = (
        pd.read_csv(folder / "mixed" / f"{saved['table']}.{part}.csv.gz")
        for part in ("train", "test")
    )
    weights, biases = ([saved[f"{kind}{k}"] for k in range(saved["layers"])] for kind in "Wb")
    hidden = [len(bias) for bias in biases[:-1]]
    network = MLPClassifier(hidden, str(saved["activation"]), max_iter=1, random_state=0)
    case = _fitted(train, test, network)
    case.model[-1].coefs_, case.model[-1].intercepts_ = weights, biases
    return case


def train_case(name: str, hidden: tuple[int, ...] = (32, 16)) -> Case:
    if name == "adult":
        table = pd.read_csv(ADULT)
    else:
        table, progress = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
        table["sex"] = table["sex"].map({1: "first", 2: "second"})
        table["progress"] = np.where(progress > progress.median(), "fast", "slow")
    train, test = train_test_split(table, test_size=0.3, random_state=0)
    network = MLPClassifier(hidden, early_stopping=len(train) > 1000, random_state=0)
    return _fitted(train, test, network)


def residual_case(seed: int) -> Case:
    """Train on adult a Keras network with two layers of 128 units, LayerNorm and a skip."""
    import keras
    from keras import layers

    def block(x: Any) -> Any:
        return layers.ReLU()(layers.LayerNormalization()(layers.Dense(128)(x)))

    def build(X: Any, y: Any) -> Any:
        first = block(inputs := keras.Input(X.shape[1:]))
        outputs = layers.Dense(y.shape[1], activation="softmax")(first + block(first))
        model = keras.Model(inputs, outputs)
        model.compile("adam", "categorical_crossentropy")
        return model

    keras.utils.set_random_seed(seed)
    training = {"epochs": 10, "batch_size": 128, "verbose": 0}
    train, test = train_test_split(pd.read_csv(ADULT), test_size=0.3, random_state=0)
    return _fitted(train, test, keras.wrappers.SKLearnClassifier(build, fit_kwargs=training))


def names(folder: Path | None) -> list[str]:
    return sorted(path.stem for path in folder.glob("mixed/*.npz")) if folder else list(OWN)


def load(folder: Path | None, name: str) -> Case:
    """Read a case from `folder`, or train it. "residual_N" is always trained, with the seed N."""
    if name.startswith("residual_"):
        return residual_case(int(name.removeprefix("residual_")))
    return read_case(folder, name) if folder else train_case(name)
