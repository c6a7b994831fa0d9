"""Small random models on mixed tables, with every valid input and the model's own answer to it."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from scipy.special import erf, expit, softmax

import pyrulex
from pyrulex.models.network.network import Layer

FUNCTIONS = {
    "linear": lambda z: z,
    "relu": lambda z: z * (z > 0),
    "relu6": lambda z: np.clip(z, 0, 6),
    "leaky_relu": lambda z: np.maximum(z, 0.2 * z),
    "elu": lambda z: np.maximum(z, 0) + np.expm1(np.minimum(z, 0)),
    "selu": lambda z: (
        1.0507009873554805 * (np.maximum(z, 0) + 1.6732632423543772 * np.expm1(np.minimum(z, 0)))
    ),
    "gelu": lambda z: z * (1 + erf(z / 2**0.5)) / 2,
    "silu": lambda z: z * expit(z),
    "softplus": lambda z: np.logaddexp(0, z),
    "softsign": lambda z: z / (1 + abs(z)),
    "tanh": np.tanh,
    "sigmoid": expit,
    "softmax": lambda z: softmax(z, axis=1),
    "threshold": lambda z: np.where(z >= 0, 1.0, -1.0),
}
HEADS = {"logit": 1, "threshold": 1, "two": 2, "several": 4, "value": 1, "independent": 2}
CLASSES = np.array(["a", "b", "c", "d"])
SIZES = pd.CategoricalDtype(["small", "mid", "large"], ordered=True)
AXES = {
    "age": np.arange(18, 31),
    "debt": np.arange(-2, 4),
    "kids": np.arange(4),
    "income": np.linspace(0.25, 90.25, 37),
    "rate": np.linspace(-0.011, 0.013, 13),
    "day": pd.date_range("2024-02-26", periods=6),
    "member": np.array([False, True]),
    "region": np.array(["NA", "north", "south", "west"], object),
    "size": pd.Categorical(SIZES.categories, dtype=SIZES),
    "shop": np.arange(4),
}
REALS = ("income", "rate")
DUMMIES = ["region_NA", "region_north", "region_south", "region_west"]


def product(axes):
    places = np.indices([len(values) for values in axes.values()]).reshape(len(axes), -1)
    columns = zip(axes.items(), places, strict=True)
    return pd.DataFrame({name: pd.Series(values).array[at] for (name, values), at in columns})


def numbers(column):
    """An ordered column as floats, with NaN for a gap."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return np.where(column.isna(), np.nan, column.cat.codes)
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    return column.to_numpy(float)


@dataclass
class Formula:
    """The text of a claim or constraint, and a function that says for which rows it holds."""

    text: str
    holds: object

    def __invert__(self):
        return Formula(f"not ({self.text})", lambda *rows: ~self.holds(*rows))

    def _joined(self, word, other, join):
        text = f"({self.text}) {word} ({other.text})"
        return Formula(text, lambda *rows: join(self.holds(*rows), other.holds(*rows)))

    def __and__(self, other):
        return self._joined("and", other, np.logical_and)

    def __or__(self, other):
        return self._joined("or", other, np.logical_or)

    def __rshift__(self, other):
        return self._joined("->", other, np.less_equal)


ANY = Formula("true", lambda rows, *_: np.ones(len(rows), bool))
COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def condition(random, rows, name):
    """A random test of one feature, which some of the rows pass and some fail."""
    while True:
        column = rows[name].iloc[random.integers(len(rows), size=2)]
        value, sign = column.iloc[0], random.choice(list(COMPARISONS))
        if column.isna().any():
            text, test = f"{name} is missing", lambda own: own.isna()
        elif column.dtype == bool:
            text, test = name, lambda own: own
        elif name in ("region", "shop"):
            text, test = f"{name} in {column.tolist()}", lambda own, c=column: own.isin(c)
        else:
            text = f"{name} {sign} {value.date() if name == 'day' else value}"
            test = lambda own, c=column, s=sign: COMPARISONS[s](numbers(own), numbers(c)[0])  # noqa: E731
        formula = Formula(text, lambda own, *_, test=test: np.asarray(test(own[name]), bool))
        if 0 < formula.holds(rows).mean() < 1:
            return formula


@dataclass
class Case:
    """`grid` has every valid input; of a real feature, it has many values and both ends.

    `scores` runs the model in its own library. A score within `rounding` of the boundary is a tie.
    """

    grid: pd.DataFrame
    X: pd.DataFrame
    options: dict = field(default_factory=dict)
    constraint: Formula = field(default_factory=lambda: ANY)
    model: object = None
    scores: object = None
    head: str = "logit"
    rounding: float = 1e-9

    @cached_property
    def audit(self):
        return pyrulex.audit(self.model, self.X, **self.options)

    @cached_property
    def answers(self):
        return self.run(self.grid)[0]

    @cached_property
    def margins(self):
        return self.run(self.grid)[1]

    @property
    def reals(self):
        return [name for name in self.grid if name in REALS]

    def run(self, rows):
        """The model's answers, and how far its scores are from giving another."""
        scores = np.asarray(self.scores(rows), float).reshape(len(rows), -1)
        if self.head == "value":
            return scores[:, 0], np.full(len(rows), np.inf)
        if self.head == "independent":
            return (scores > 0.5) @ [1, 2], abs(scores - 0.5).min(axis=1)
        if scores.shape[1] <= 2:
            above = scores[:, -1] - self.options.get("threshold", 0.5)
            return CLASSES[(above > 0) * 1], abs(above)
        return CLASSES[scores.argmax(axis=1)], np.diff(np.sort(scores))[:, -1]

    def label(self, answer, in_rule=False):
        """An answer as pyrulex spells it."""
        if self.head == "independent":
            on = [bool(answer & 1), bool(answer & 2)]
            return tuple("not " * (not on[k]) + f"y{k}" for k in range(2)) if in_rule else on
        return answer.item()

    def frame(self, *rows):
        assert all(list(row) == list(self.grid) for row in rows)
        frame = pd.DataFrame(map(dict, rows))
        cast = frame.astype(self.grid.dtypes)
        for name in frame.select_dtypes("number"):
            assert np.array_equal(frame[name], numbers(cast[name]), equal_nan=True), rows
        return cast

    def valid(self, rows):
        valid = self.constraint.holds(rows)
        for name, column in self.grid.items():
            between = name in REALS and rows[name].between(column.min(), column.max())
            gap = rows[name].isna() & column.isna().any()
            valid = valid & np.asarray(rows[name].isin(column.dropna()) | between | gap)
        return valid


def table(random, names, real=False, gaps=(), limit=None, dummies=False):
    """A case that still lacks its model. `limit` is "constraint", "observed" or "ranges"."""
    axes = {name: pd.Series(AXES[name]) for name in (*names, *REALS[: real * 2])}
    axes |= {name: axes[name].reindex(range(len(axes[name]) + 1)) for name in gaps}
    grid, options, constraint = product(axes), {}, ANY
    if dummies:
        grid = pd.get_dummies(grid, columns=["region"])
        constraint = Formula("", lambda rows, *_: rows[DUMMIES].sum(axis=1).to_numpy() == 1)
    if limit == "constraint":
        first, second = random.choice([n for n in axes if n in grid], 2, replace=False)
        rule = condition(random, grid, first) >> condition(random, grid, second)
        options, constraint = {"constraint": rule.text}, constraint & rule
    if limit == "observed":
        options = {"constraint": "observed"}
        constraint = Formula("", lambda rows, *_: np.array(~rows.member | (rows.region != "west")))
    grid = grid[constraint.holds(grid)].reset_index(drop=True)
    seen = grid.sample(frac=1, random_state=random)
    if limit == "ranges":
        options, seen = {"ranges": {"age": (18, 30)}}, seen[~seen.age.isin([18, 19, 30])]
    X = pd.concat([seen[:100], *(seen.drop_duplicates(name) for name in seen)], ignore_index=True)
    return Case(grid, X, options, constraint)


def dense(random, signals, width, scale=1.5):
    """Weights and biases with which each unit's sum takes both signs on the signals."""
    spread = signals.std(axis=0)
    weights = random.normal(size=(signals.shape[1], width))
    weights /= np.where(spread > 1e-4, spread, 1)[:, None]
    weights *= scale / np.maximum((signals @ weights).std(axis=0), 0.3)
    return weights, random.normal(size=width) * 0.4 - (signals @ weights).mean(axis=0)


def head_options(head):
    if head in ("value", "independent"):
        return {"output": head}
    names = {"class_names": CLASSES[: max(HEADS[head], 2)].tolist()}
    return names | ({"threshold": 0.3} if head == "threshold" else {})


def last_activation(head):
    return {"value": "linear", "two": "softmax", "several": "softmax"}.get(head, "sigmoid")


def plain_case(seed, activation=None, head=None, real=False, limit=None, depth=None):
    """A pyrulex.Network with skip connections, on numbers, a flag and maybe one-hot columns."""
    random = np.random.default_rng(seed)
    head = head or str(random.choice(list(HEADS)))
    dummies = not real and limit != "observed" and random.random() < 0.4
    names = ["age", "member"] if real else ["age", "debt", "member", ["kids", "region"][dummies]]
    case = table(random, names, real, limit=limit, dummies=dummies)
    depth = random.integers(bool(activation), 5) if depth is None else depth
    kinds = [activation or str(random.choice(list(FUNCTIONS))) for _ in range(depth)]
    layers, signals = [], case.X.to_numpy(float)
    latest = np.arange(signals.shape[1])

    def extended(signals, layer):
        sums = signals[:, layer.sources] @ layer.weights + layer.bias
        return np.hstack([signals, FUNCTIONS[layer.activation](sums)])

    for k, kind in enumerate([*kinds, last_activation(head)]):
        width = HEADS[head] if k == depth else random.integers(2, 6)
        skips = np.flatnonzero(random.random(signals.shape[1]) < random.choice([0, 0.3]))
        sources = np.union1d(latest, skips)
        scale = 4 if kind == "relu6" else 1.5
        layers.append(Layer(*dense(random, signals[:, sources], width, scale), kind, sources))
        latest = signals.shape[1] + np.arange(width)
        signals = extended(signals, layers[-1])

    def scores(rows):
        signals = rows.to_numpy(float)
        for layer in layers:
            signals = extended(signals, layer)
        return signals[:, latest]

    outputs = tuple(f"y{k}" for k in range(HEADS[head]))
    case.model = pyrulex.Network(tuple(layers), tuple(case.X), outputs, latest)
    case.scores, case.head = scores, head
    case.options |= head_options(head)
    return case


def numeric_steps(name):
    from sklearn import preprocessing as pre
    from sklearn.decomposition import PCA
    from sklearn.pipeline import make_union

    log1p = pre.FunctionTransformer(np.log1p)
    return {
        "scaled": [pre.StandardScaler()],
        "log1p": [log1p, pre.MinMaxScaler()],
        "quantiles": [pre.QuantileTransformer(n_quantiles=7)],
        "normal": [pre.QuantileTransformer(n_quantiles=7, output_distribution="normal")],
        "power": [pre.PowerTransformer()],
        "bins": [pre.KBinsDiscretizer(3, encode="onehot-dense", strategy="uniform")],
        "twice": [make_union(log1p, pre.StandardScaler(), pre.Binarizer(threshold=22))],
        "pca": [pre.StandardScaler(), PCA(2)],
    }[name]


STEPS = ["scaled", "log1p", "quantiles", "normal", "power", "bins", "twice", "pca"]


def sklearn_case(seed, steps=None, head=None, real=False, limit=None, gaps=None):
    """A pipeline on numbers, a flag and two categories, one of them ordered."""
    from sklearn import preprocessing as pre
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline

    random = np.random.default_rng(seed)
    head = head or str(random.choice(["logit", "threshold", "several", "value"]))
    gaps = limit != "observed" and random.random() < 0.5 if gaps is None else gaps
    names = ["kids", "region"] if real else ["age", "kids", "member", "region", "size"]
    holed = ["income" if real else "age", "region"] * gaps
    case = table(random, names, real, holed, limit)
    X = case.X
    imputer = [SimpleImputer(add_indicator=random.random() < 0.6)] * gaps
    numeric = make_pipeline(*imputer, *numeric_steps(steps or random.choice(STEPS)))
    parts = [
        (numeric, [name for name in ("age", "kids", *REALS) if name in X]),
        (pre.OneHotEncoder(handle_unknown="ignore"), ["region"]),
        *[(pre.OrdinalEncoder(categories=[list(SIZES.categories)]), ["size"])] * (not real),
    ]
    front = make_column_transformer(*parts, remainder="passthrough", sparse_threshold=0)
    mlp = (MLPRegressor if head == "value" else MLPClassifier)(
        hidden_layer_sizes=tuple(random.integers(3, 7, random.integers(1, 3))),
        activation=str(random.choice(["relu", "relu", "tanh", "logistic"])),
        max_iter=1,
    )
    targets = np.resize([0.5, 2] if head == "value" else CLASSES[: max(HEADS[head], 2)], len(X))
    with warnings.catch_warnings(action="ignore"):
        case.model = make_pipeline(front, mlp).fit(X, targets)
    signals = front.transform(X).astype(float)
    for weights, bias in zip(mlp.coefs_, mlp.intercepts_, strict=True):
        weights[:], bias[:] = dense(random, signals, len(bias))
        signals = FUNCTIONS[mlp.activation.replace("logistic", "sigmoid")](signals @ weights + bias)
    case.scores = case.model.predict if head == "value" else case.model.predict_proba
    case.head = head
    case.options |= {"threshold": 0.3} if head == "threshold" else {}
    return case


def onnx_case(seed, head="logit", real=False):
    """A pipeline as skl2onnx writes it, which onnxruntime runs in float32."""
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType
    from sklearn import preprocessing as pre
    from sklearn.compose import make_column_transformer
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline

    random = np.random.default_rng(seed)
    case = table(random, ["kids", "region"] if real else ["age", "debt", "region"], real)
    X, numeric = case.X, [name for name in case.X if name != "region"]
    front = make_column_transformer(
        (pre.StandardScaler(), numeric), (pre.OneHotEncoder(), ["region"]), sparse_threshold=0
    )
    mlp = MLPClassifier((6,), max_iter=1)
    with warnings.catch_warnings(action="ignore"):
        model = make_pipeline(front, mlp).fit(X, np.resize(CLASSES[: max(HEADS[head], 2)], len(X)))
    signals = front.transform(X)
    for weights, bias in zip(mlp.coefs_, mlp.intercepts_, strict=True):
        weights[:], bias[:] = dense(random, signals, len(bias))
        signals = FUNCTIONS["relu"](signals @ weights + bias)
    types = [(n, (FloatTensorType if n in numeric else StringTensorType)([None, 1])) for n in X]
    case.model = skl2onnx.convert_sklearn(model, initial_types=types, options={"zipmap": False})
    session = runtime.InferenceSession(case.model.SerializeToString())
    case.scores = lambda rows: session.run(
        None, {n: rows[[n]].to_numpy(np.float32 if n in numeric else object) for n in rows}
    )[1]
    case.head, case.rounding = head, 1e-4
    return case


def keras_case(seed, head=None, real=False):
    """A Keras model in float32, with an Embedding of `shop` and a skip connection."""
    keras = pytest.importorskip("keras")
    layers, random = keras.layers, np.random.default_rng(seed)
    head = head or str(random.choice(list(HEADS)))
    case = table(random, ["shop", "member"] if real else ["shop", "age", "debt", "member"], real)
    rows = case.X.to_numpy(np.float32)
    given = keras.Input(rows.shape[1:])
    embedding = layers.Embedding(4, 2)
    shops = layers.Flatten()(embedding(given[:, :1]))
    embedding.set_weights([random.normal(size=(4, 2))])

    def fitted(signals, width, activation):
        layer = layers.Dense(width, activation)
        result = layer(signals)
        known = keras.ops.convert_to_numpy(keras.Model(given, signals)(rows))
        layer.set_weights(dense(random, known.astype(float), width))
        return result

    first, second = map(str, random.choice(list(FUNCTIONS)[:-1], 2))
    hidden = fitted(layers.Concatenate()([shops, given[:, 1:]]), 4, first)
    hidden = layers.Add()([hidden, fitted(hidden, 4, second)])
    case.model = keras.Model(given, fitted(hidden, HEADS[head], last_activation(head)))
    case.scores = lambda own: keras.ops.convert_to_numpy(case.model(own.to_numpy(np.float32)))
    case.head, case.rounding = head, 1e-4
    case.options |= head_options(head)
    return case


def dated_case(seed):
    """A network on a date, a number and the dummies of two categories."""
    random = np.random.default_rng(seed)
    case = table(random, ["day", "debt", "region", "size"], limit="constraint")

    def encoder(rows):
        elapsed = numbers(rows.day)
        regions = [rows.region == name for name in AXES["region"]]
        sizes = [rows["size"] == name for name in SIZES.categories]
        return np.column_stack([elapsed, rows.debt, *regions, *sizes]).astype(float)

    first, bias = dense(random, encoder(case.X), 5)
    last, offset = dense(random, FUNCTIONS["relu"](encoder(case.X) @ first + bias), 1)
    case.model = pyrulex.Network.from_layers([first, last], [bias, offset], ["relu", "sigmoid"])
    case.scores = lambda rows: expit(np.maximum(encoder(rows) @ first + bias, 0) @ last + offset)
    case.options |= head_options("logit") | {"encoder": "dummies"}
    return case
