"""Random models of each library. Their weights are drawn, not trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

import pyrulex
from experiments.random_models.case import pick
from experiments.random_questions.registry import Registry
from experiments.random_questions.tables import Column, all_rows, draw_columns, frame

MODELS = Registry()
CLASSES = ["a", "b", "c", "d"]
THRESHOLD = 0.3
# For each way to read a model's output: its width, and the last activation.
HEADS = {
    "binary": (1, "sigmoid"),
    "threshold": (1, "sigmoid"),
    "two classes": (2, "softmax"),
    "three classes": (3, "softmax"),
    "four classes": (4, "softmax"),
    "value": (1, "linear"),
    "independent": (2, "sigmoid"),
}
# Each activation's name in pyrulex and Keras, and its name in PyTorch.
ACTIVATIONS = {
    "linear": "Identity",
    "relu": "ReLU",
    "relu6": "ReLU6",
    "leaky_relu": "LeakyReLU",
    "elu": "ELU",
    "selu": "SELU",
    "gelu": "GELU",
    "silu": "SiLU",
    "mish": "Mish",
    "softplus": "Softplus",
    "softsign": "Softsign",
    "tanh": "Tanh",
    "sigmoid": "Sigmoid",
}


@dataclass
class Model:
    """`source` is what pyrulex gets, with `options`. `scores` runs it in its own library.

    An answer is a class's position, a regression's value, or a bit for each independent output.
    `labels` is the model's own `predict`, if that gives labels. `edges` has the edges of each
    binned column, and `dtype` is the least precise one that the model computes in.
    """

    source: Any
    columns: list[Column]
    head: str
    scores: Callable[[pd.DataFrame], Any]
    dtype: Any
    steps: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    labels: Callable[[pd.DataFrame], Any] | None = None
    edges: dict[str, list[float]] = field(default_factory=dict)

    def _scores(self, rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.scores(rows), float).reshape(len(rows), -1)

    @property
    def threshold(self) -> float:
        return THRESHOLD if self.head == "threshold" else 0.5

    def answers(self, rows: pd.DataFrame) -> np.ndarray:
        if self.labels is not None:
            return np.searchsorted(CLASSES, self.labels(rows))
        scores = self._scores(rows)
        if self.head == "value":
            return scores[:, 0]
        if self.head == "independent":
            return (scores > 0.5) @ np.array([1, 2])
        if "classes" in self.head:
            return scores.argmax(axis=1)
        return (scores[:, -1] > self.threshold) * 1

    def outputs(self, rows: pd.DataFrame) -> np.ndarray:
        """The probability of each class or independent output, or a regression's value."""
        scores = self._scores(rows)
        is_short = scores.shape[1] == 1 and self.head != "value"
        return np.hstack([1 - scores, scores]) if is_short else scores

    def margins(self, rows: pd.DataFrame) -> np.ndarray:
        """How far each row's scores are from giving another class."""
        scores = self._scores(rows)
        if "classes" in self.head:
            return np.diff(np.sort(scores))[:, -1]
        deciding = scores if self.head == "independent" else scores[:, -1:]
        return abs(deciding - self.threshold).min(axis=1)


def _head_options(head: str) -> dict[str, Any]:
    if head in ("value", "independent"):
        return {"output": head}
    names = {"class_names": CLASSES[: max(HEADS[head][0], 2)]}
    return names | ({"threshold": THRESHOLD} if head == "threshold" else {})


def _layers(
    random: Generator, signals: np.ndarray, widths: Sequence[int], activations: Sequence[str]
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Weights and biases with which each unit's sum takes both signs on the signals."""
    weights, biases = [], []
    for width, activation in zip(widths, activations, strict=True):
        spread = signals.std(axis=0)
        spread = np.where(spread > 1e-6, spread, 1 + abs(signals).max(axis=0))
        matrix = random.normal(size=(len(spread), width)) / spread[:, None]
        matrix *= (4 if activation == "relu6" else 1.5) / (signals @ matrix).std(axis=0).clip(0.3)
        weights.append(matrix)
        biases.append(random.normal(size=width) * 0.4 - (signals @ matrix).mean(axis=0))
        layer = pyrulex.Network.from_layers([matrix], biases[-1:], [activation])
        signals = layer.forward(signals)
    return weights, biases


def _shape(
    random: Generator, head: str, choices: Sequence[str], is_deep: bool = False
) -> tuple[list[int], list[str]]:
    """The widths and activations of up to three hidden layers, or five to seven, and the last."""
    depth = random.integers(1, 4) + 4 * is_deep
    hidden = [pick(random, [*choices, *["relu"] * 4]) for _ in range(depth)]
    widths = random.integers(3, 8, len(hidden)).tolist()
    return [*widths, HEADS[head][0]], [*hidden, HEADS[head][1]]


def _numbers(random: Generator, dtype: Any) -> tuple[list[Column], np.ndarray, np.ndarray]:
    """Columns of numbers, their means, and all rows less the means as `dtype` computes them."""
    columns = draw_columns(random, [])
    rows = all_rows(columns)
    mean = rows.mean(axis=0).astype(dtype)
    return columns, mean, (rows.astype(dtype) - mean).astype(float)


@MODELS.add(52)
def network(random: Generator) -> Model:
    columns, head = draw_columns(random, ["text"]), pick(random, list(HEADS))
    texts = [column for column in columns if column.is_category]

    def encoded(rows: pd.DataFrame) -> np.ndarray:
        numbers = [rows[column.name] for column in columns if not column.is_category]
        flags = [rows[c.name].to_numpy() == value for c in texts for value in sorted(c.values)]
        return np.array(numbers + flags, float).T

    widths, activations = _shape(random, head, [*ACTIVATIONS, "softmax"])
    layers = _layers(random, encoded(frame(columns, all_rows(columns))), widths, activations)
    source = pyrulex.Network.from_layers(*layers, activations)
    options = _head_options(head) | ({"encoder": "dummies"} if texts else {})
    return Model(
        source, columns, head, lambda r: source.forward(encoded(r)), float, activations, options
    )


def _number_steps(random: Generator, columns: Sequence[Column]) -> list[Any]:
    """Steps for one or two columns of numbers: an imputer, a curve, a scaler and bins."""
    from sklearn import preprocessing as pre
    from sklearn.impute import SimpleImputer

    values = np.concatenate([column.axis for column in columns])
    code, steps = columns[0].code, []
    is_small = np.nanmax(values) < 1e5
    if code is not None and random.random() < 0.5:
        steps.append(SimpleImputer(missing_values=code, add_indicator=random.random() < 0.5))
    elif code is not None or (np.nanmin(values) >= 0 and is_small and random.random() < 0.3):
        # The square root makes a gap of a code.
        steps.append(pre.FunctionTransformer(np.sqrt if code else np.log1p))
    if code is not None or np.isnan(values).any():
        strategy = pick(random, ["mean", "median", "constant"])
        steps.append(SimpleImputer(strategy=strategy, add_indicator=random.random() < 0.5))
    scalers = [pre.StandardScaler(), pre.MinMaxScaler(), pre.RobustScaler()]
    curves = [
        pre.MaxAbsScaler(),
        pre.MinMaxScaler(clip=True),
        pre.QuantileTransformer(n_quantiles=5),
        pre.PowerTransformer(),
    ]
    if random.random() < 0.7 or not is_small:
        steps.append(pick(random, scalers * 2 + curves * bool(is_small)))
    if random.random() < 0.35:
        threshold = 0.1 if steps else float(columns[0].values[1])
        encode, dtype = pick(random, ["ordinal", "onehot-dense"]), pick(random, [None, np.float32])
        bins = pre.KBinsDiscretizer(3, encode=encode, strategy="uniform", dtype=dtype)
        steps.append(pick(random, [pre.Binarizer(threshold=threshold), bins]))
    return steps


def _category_steps(random: Generator, column: Column) -> list[Any]:
    from sklearn import preprocessing as pre
    from sklearn.impute import SimpleImputer

    if column.kind == "ordered":
        return [pre.OrdinalEncoder(categories=[list(column.values)])]
    if column.is_clean:
        drop = pick(random, [None, "first", "if_binary"])
        return [pick(random, [pre.OrdinalEncoder(), pre.OneHotEncoder(drop=drop)])]
    filled = SimpleImputer(strategy="constant", fill_value=column.values[0])
    imputer = [filled] * (random.random() < 0.3)
    ordinal = pre.OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    )
    return [*imputer, pick(random, [pre.OneHotEncoder(handle_unknown="ignore")] * 2 + [ordinal])]


def _edges(steps: Any, rows: pd.DataFrame, column: Column) -> list[float]:
    """The values at which fitted steps that end in bins give another bin, found by bisection."""

    def bins(values: np.ndarray) -> np.ndarray:
        tried = rows.iloc[np.zeros(len(values), int)].reset_index(drop=True)
        return np.asarray(steps.transform(tried.assign(**{column.name: values})))

    values = column.axis[np.isfinite(column.axis)].astype(column.dtype)
    edges = []
    for k in np.flatnonzero(np.diff(bins(values), axis=0).any(axis=1)):
        low, high = values[k : k + 2]
        for _ in range(6):
            tried = np.linspace(low, high, 1000, dtype=column.dtype)
            first = np.diff(bins(tried), axis=0).any(axis=1).argmax()
            low, high = tried[first : first + 2]
        edges.append(float(high))
    return edges


@MODELS.add(30)
def pipeline(random: Generator) -> Model:
    from sklearn.compose import ColumnTransformer
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline

    columns = draw_columns(random, ["text", "dirt"])
    head = pick(random, ["binary", "threshold", "three classes", "four classes", "value"])
    groups = [[column] for column in columns if column.kind != "flag"]
    plain = [group for group in groups if group[0].is_number and group[0].is_clean]
    if len(plain) > 1 and random.random() < 0.5:  # their dtypes meet in one array
        groups.remove(plain[1])
        plain[0] += plain[1]
    parts = []
    for group in groups:
        first = group[0]
        steps = _number_steps(random, group) if first.is_number else _category_steps(random, first)
        names = [column.name for column in group]
        parts.append((first.name, make_pipeline(*steps) if steps else "passthrough", names))
    front = ColumnTransformer(parts, remainder="passthrough", sparse_threshold=0)
    known = [c.axis[: len(c.known or c.values)] for c in columns]
    training = frame(columns, np.array([random.permutation(np.resize(a, 40)) for a in known]).T)
    activation = pick(random, ["relu", "relu", "relu", "tanh", "logistic", "identity"])
    hidden = random.integers(3, 8, random.integers(1, 3)).tolist()
    last = (MLPRegressor if head == "value" else MLPClassifier)(hidden_layer_sizes=hidden)
    targets = [0.5, 2.0] if head == "value" else CLASSES[: max(HEADS[head][0], 2)]
    source = make_pipeline(
        front, last.set_params(activation=activation, max_iter=1, random_state=0)
    )
    source.fit(training, np.resize(np.array(targets), len(training)))
    signals = front.transform(frame(columns, all_rows(columns)))
    name = {"logistic": "sigmoid", "identity": "linear"}.get(activation, activation)
    activations = [name] * len(hidden) + [HEADS[head][1]]
    drawn = _layers(random, signals.astype(float), [*hidden, HEADS[head][0]], activations)
    for own, new in zip(last.coefs_ + last.intercepts_, drawn[0] + drawn[1], strict=True):
        own[:] = new
    edges = {
        column.name: _edges(steps, training[names], column) if column.kind == "real" else []
        for _, steps, names in front.transformers_
        if hasattr(steps, "steps") and "bin" in steps.steps[-1][0]
        for column in columns
        if column.name in names
    }
    is_narrow = "float32" in str(parts) or any(c.dtype in ("float32", "int8") for c in columns)
    return Model(
        source,
        columns,
        head,
        source.predict if head == "value" else source.predict_proba,
        np.float32 if is_narrow else float,
        [" ".join(str(parts).split()), activation],
        {"threshold": THRESHOLD} if head == "threshold" else {},
        None if head in ("value", "threshold") else source.predict,
        edges,
    )


@MODELS.add(14, lambda _: find_spec("onnxruntime") and find_spec("skl2onnx"))
def onnx_graph(random: Generator, is_deep: bool = False) -> Model:
    import onnxruntime

    from experiments.random_models.onnx_graphs import Graph, layer_norm

    columns, mean, signals = _numbers(random, np.float32)
    head = pick(random, list(HEADS))
    widths, activations = _shape(
        random, head, [name for name in ACTIVATIONS if name != "relu6"], is_deep
    )
    graph = Graph(random, len(columns))
    graph.opset = 20
    z = graph.add("Sub", "x", mean)
    layers = _layers(random, signals, widths, activations)
    for weights, bias, name in zip(*layers, activations, strict=True):
        z = graph.add("Gemm", z, weights.astype(np.float32), bias.astype(np.float32))
        if name == "linear" and len(bias) > 4:
            z = layer_norm(graph, z, len(bias))
        if name == "silu":
            z = graph.add("Mul", z, graph.add("Sigmoid", z))
        elif name != "linear":
            z = graph.add(name.title().replace("_", ""), z)
    source, settings = graph.model([z]), onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(source.SerializeToString(), settings)

    def scores(rows: pd.DataFrame) -> Any:
        return session.run([z], {"x": rows.to_numpy(np.float32)})[0]

    return Model(source, columns, head, scores, np.float32, activations, _head_options(head))


@MODELS.add(8, MODELS["onnx_graph"].applies)
def deep_onnx_graph(random: Generator) -> Model:
    return onnx_graph(random, is_deep=True)


@MODELS.add(3, lambda _: find_spec("torch"))
def torch_module(random: Generator) -> Model:
    import torch

    dtype = pick(random, ["float32", "float32", "float64"])
    columns, mean, signals = _numbers(random, dtype)
    head = pick(random, list(HEADS))
    widths, activations = _shape(random, head, list(ACTIVATIONS))
    weights, biases = _layers(random, signals, widths, activations)
    biases[0] -= mean @ weights[0]
    source = torch.nn.Sequential()
    for matrix, bias, name in zip(weights, biases, activations, strict=True):
        linear = torch.nn.Linear(len(matrix), len(bias))
        linear.weight.data, linear.bias.data = torch.tensor(matrix.T), torch.tensor(bias)
        after = torch.nn.Softmax(1) if name == "softmax" else getattr(torch.nn, ACTIVATIONS[name])()
        if name in ("linear", "tanh") and len(bias) > 4:
            after = torch.nn.Sequential(torch.nn.LayerNorm(len(bias)), after)
        source.append(linear).append(after)
    source.to(getattr(torch, dtype)).eval()

    def scores(rows: pd.DataFrame) -> Any:
        return source(torch.tensor(rows.to_numpy(dtype))).detach().numpy()

    return Model(source, columns, head, scores, dtype, [*activations, dtype], _head_options(head))


@MODELS.add(1, lambda _: find_spec("keras"))
def keras_model(random: Generator) -> Model:
    import keras

    columns, mean, signals = _numbers(random, np.float32)
    head = pick(random, list(HEADS))
    widths, activations = _shape(random, head, list(ACTIVATIONS))
    inputs = keras.Input((len(columns),))
    edges = {}
    if random.random() < 0.4:
        cuts = sorted({0.0, *(float(c.values[len(c.values) // 2]) for c in columns)})
        z = keras.layers.Discretization(cuts)(inputs)
        signals = np.digitize(all_rows(columns), cuts).astype(float)
        edges = {column.name: cuts for column in columns}
    else:
        z = keras.layers.Normalization(mean=mean, variance=np.ones(len(mean)))(inputs)
    layers = _layers(random, signals, widths, activations)
    for weights, bias, name in zip(*layers, activations, strict=True):
        dense = keras.layers.Dense(len(bias), name)
        z = dense(z)
        dense.set_weights([weights, bias])
    source = keras.Model(inputs, z)

    def scores(rows: pd.DataFrame) -> Any:
        return source.predict(rows.to_numpy(np.float32), batch_size=4096, verbose=0)

    options = _head_options(head)
    return Model(source, columns, head, scores, np.float32, activations, options, None, edges)
