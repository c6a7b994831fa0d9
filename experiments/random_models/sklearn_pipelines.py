"""Random scikit-learn pipelines."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import skops.io
from numpy.random import Generator
from sklearn import preprocessing as pre
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline, make_union

from experiments.random_models.case import Case, all_inputs, pick, take
from experiments.random_models.wrappers import wrapped


class Folding(pre.StandardScaler):
    def transform(self, X: Any, copy: Any = None) -> Any:
        return abs(super().transform(X) - 0.5)


class Contrary(MLPClassifier):
    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmin(axis=1)]


def _flag(random: Generator) -> bool:
    return bool(random.random() < 0.6)


# Each makes a transformer of numbers. Those that ONNX has too come first.
TRANSFORMERS: list[Callable[[Generator], Any]] = [
    lambda r: pre.StandardScaler(with_mean=_flag(r), with_std=_flag(r)),
    lambda r: pre.MinMaxScaler((-1, 2), clip=not _flag(r)),
    lambda r: pre.RobustScaler(with_centering=_flag(r), with_scaling=_flag(r)),
    lambda r: pre.MaxAbsScaler(),
    lambda r: SimpleImputer(),
    lambda r: PCA(2, whiten=_flag(r), random_state=0),
    lambda r: TruncatedSVD(2, random_state=0),
    lambda r: SelectKBest(k=2),
    lambda r: pre.Normalizer(),
    lambda r: pre.PolynomialFeatures(interaction_only=True),
    lambda r: VarianceThreshold(),
    lambda r: pre.Binarizer(threshold=0.5),
    lambda r: pre.FunctionTransformer(pick(r, [None, np.tanh, np.abs, np.negative])),
    lambda r: pre.KBinsDiscretizer(
        3, encode=pick(r, ["ordinal", "onehot-dense"]), strategy="uniform"
    ),
    lambda r: make_union(pre.StandardScaler(), pre.MaxAbsScaler()),
    lambda r: Folding(),
]
CONVERTIBLE = TRANSFORMERS[:10]


def _encoder(random: Generator) -> Any:
    if random.random() < 0.25:
        return pre.OrdinalEncoder()
    options: list[dict[str, Any]] = [
        {},
        {"drop": "first"},
        {"drop": "if_binary"},
        {"handle_unknown": "ignore"},
        {"max_categories": 2},
    ]
    return pre.OneHotEncoder(sparse_output=_flag(random), **pick(random, options))


def _by_column(random: Generator, rows: pd.DataFrame) -> Any:
    texts, numbers = (random.permutation(rows.filter(like=k).columns).tolist() for k in "cn")
    parts = [("some", pick(random, [*TRANSFORMERS, lambda _: "passthrough"])(random), numbers[:2])]
    if texts:
        parts.insert(random.integers(2), ("texts", _encoder(random), texts))
    return ColumnTransformer(
        parts,
        remainder=pick(random, ["drop", "passthrough", pre.StandardScaler()]),
        sparse_threshold=0,
        transformer_weights=None if _flag(random) else {"some": -2.0},
    )


def network(random: Generator, kind: Any = MLPClassifier) -> Any:
    return kind(
        random.integers(3, 8, random.integers(1, 3)).tolist(),
        activation=pick(random, ["relu", "tanh", "logistic", "identity"]),
        learning_rate_init=0.03,
        max_iter=25,
        random_state=int(random.integers(1000)),
    )


def fit(random: Generator, model: Any, rows: Any, classes: int) -> Any:
    """Train on up to 300 rows, whose labels are the quantiles of a random sum."""
    rows = take(rows, random.permutation(len(rows))[:300])
    numbers = pd.get_dummies(pd.DataFrame(rows)).to_numpy(float)
    ranks = (numbers @ random.normal(size=numbers.shape[1])).argsort().argsort()
    labels = np.array(pick(random, [[0, 1, 2], [7, -1, 3], ["yes", "no", "maybe"]]))
    return model.fit(rows, labels[ranks * classes // len(rows)])


def generate(random: Generator, folder: Path) -> Case:
    rows: Any
    steps, classes = [], pick(random, [2, 2, 3])
    if random.random() < 0.4:
        rows = all_inputs(random, categories=int(random.integers(3)))
        steps.append(_by_column(random, rows))
    else:
        rows = all_inputs(random).astype(pick(random, ["int64", "float64", "float32", "float16"]))
        rows = rows.to_numpy() if _flag(random) else rows
    steps += [pick(random, TRANSFORMERS)(random) for _ in range(random.integers(3))]
    last = network(random, Contrary if random.random() < 0.1 else MLPClassifier)
    model = make_pipeline(*steps, LogisticRegression() if random.random() < 0.05 else last)
    if random.random() < 0.35:
        around_all = wrapped(random, model, classes, takes_array=False)
        around_last = make_pipeline(*steps, wrapped(random, last, classes, takes_array=True))
        model = pick(random, [around_all, around_last])
    try:
        fit(random, model, rows, classes).predict(rows)
    except ValueError:  # the steps do not suit each other, as when one leaves too few columns
        return generate(random, folder)
    source, names = model, [" ".join(repr(model).split()), str(np.asarray(rows).dtype)]
    if random.random() < 0.3:
        names.append("saved")
        skops.io.dump(model, source := folder / "model.skops")
    return Case(source, rows, model.predict, names)
