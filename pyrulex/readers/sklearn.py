"""scikit-learn's multi-layer perceptrons, and the preprocessing before any model."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pyrulex.data.schema import Feature, Schema, default_names, plain
from pyrulex.errors import InputError
from pyrulex.network.builder import Affine, Builder, Unsupported
from pyrulex.network.network import Network
from pyrulex.readers.source import Source

_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_MIXERS = ("PCA", "TruncatedSVD", "VarianceThreshold", "SelectKBest", "SelectPercentile")


def is_sklearn(model: Any) -> bool:
    return hasattr(model, "get_params") and hasattr(model, "predict")


def _kind(step: Any) -> str:
    """The class's name, if it is scikit-learn's own and none of its methods has been replaced."""
    own = type(step).__module__.startswith("sklearn.")
    replaced = any(callable(getattr(type(step), n, None)) for n in getattr(step, "__dict__", ()))
    return type(step).__name__ if own and not replaced else "foreign"


def sklearn_source(model: Any) -> Source:
    """How to run an estimator or pipeline, with our copy of its network if it ends in one."""
    steps, estimator = split_pipeline(model)
    names = getattr(estimator, "feature_names_in_", None)
    source = Source(_quietly(model.predict), steps=steps, frame=names is not None)
    source.names, source.follows_dtype = None if names is None else tuple(names), True
    if not hasattr(estimator, "classes_"):
        source.output = "value"
        return source.read(read_mlp, estimator)
    source.classes = tuple(map(plain, estimator.classes_))
    logistic = getattr(estimator, "out_activation_", "") == "logistic"
    source.output = "independent" if logistic and estimator.n_outputs_ > 1 else "label"
    if hasattr(model, "predict_proba"):
        source.probabilities = probabilities = _quietly(model.predict_proba)
        source.scores = lambda table: probabilities(table)[:, -estimator.n_outputs_ :]
    return source.read(read_mlp, estimator)


def _quietly(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def call(table: Any) -> Any:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
            return method(table)

    return call


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """The fitted transformers, and the estimator that follows them."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        check_is_fitted(model)
    except NotFittedError:
        raise InputError(f"the {type(model).__name__} is not fitted yet") from None
    if hasattr(model, "best_estimator_") and _kind(model).endswith("SearchCV"):
        return split_pipeline(model.best_estimator_)
    if _kind(model) == "FrozenEstimator":
        return split_pipeline(model.estimator)
    if _kind(model) != "Pipeline":
        return [], model
    *steps, last = (step for _, step in model.steps if step not in (None, "passthrough"))
    inner, estimator = split_pipeline(last)
    return steps + inner, estimator


def read_mlp(mlp: Any) -> Network:
    if _kind(mlp) not in ("MLPClassifier", "MLPRegressor"):
        raise Unsupported(f"a {type(mlp).__name__} is not scikit-learn's multi-layer perceptron")
    names = [mlp.activation] * (len(mlp.coefs_) - 1) + [mlp.out_activation_]
    if "exp" in names:
        raise Unsupported("its output is exponential")
    activations = [_ACTIVATIONS.get(name, name) for name in names]
    inputs = getattr(mlp, "feature_names_in_", None)
    network = Network.from_layers(mlp.coefs_, mlp.intercepts_, activations, inputs, origin=mlp)
    return replace(network, precision=2.0**-24) if mlp.coefs_[0].dtype == np.float32 else network


def read_sklearn(model: Any) -> Network:
    """With a pipeline, the inputs are the raw numbers and, for a category, `name=value` columns."""
    steps, estimator = split_pipeline(model)
    if not steps:
        return read_mlp(estimator)
    preprocessing = Preprocessing(steps)
    if preprocessing.obstacle:
        raise Unsupported(f"cannot fold in the step {preprocessing.obstacle}")
    return replace(preprocessing.fold(read_mlp(estimator), preprocessing.schema), origin=model)


@dataclass
class Preprocessing:
    """Fitted transformers in a row, and what they tell about the raw columns.

    `obstacle` names a step that is not a sum of one term for each raw column.
    """

    steps: list[Any]
    obstacle: str | None = None
    categories: dict[int, tuple[Any, ...]] = field(default_factory=dict)
    dropped: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        if not all(hasattr(step, "transform") for step in self.steps):
            raise InputError('encoder must be "one-hot" or a fitted transformer')
        if not hasattr(self.steps[0], "n_features_in_"):
            raise InputError(f"the {type(self.steps[0]).__name__} is not fitted yet")
        self._survey(self.steps, list(range(self.steps[0].n_features_in_)))

    @property
    def named(self) -> bool:
        return hasattr(self.steps[0], "feature_names_in_")

    @property
    def schema(self) -> Schema:
        first = self.steps[0]
        names = first.feature_names_in_ if self.named else default_names("x", first.n_features_in_)
        features = [
            Feature(name, "category", self.categories[i]) if i in self.categories else Feature(name)
            for i, name in enumerate(names)
            if not (self.named and i in self.dropped)
        ]
        return Schema(tuple(features), self.named)

    def _survey(self, steps: list[Any], columns: list[int] | None) -> list[int] | None:
        """`columns` are the raw columns that the steps see, or None once they are changed."""
        for step in steps:
            kind = _kind(step)
            if isinstance(step, str) or (kind == "FunctionTransformer" and step.func is None):
                continue
            if kind == "Pipeline":
                columns = self._survey([inner for _, inner in step.steps if inner], columns)
                continue
            if kind == "SimpleImputer" and str(step.missing_values) in ("nan", "None", "<NA>"):
                whole = len(step.get_feature_names_out()) == step.n_features_in_
                columns = columns if whole else None
                continue
            if kind == "ColumnTransformer":
                used: set[int] = set()
                for inner, chosen in _parts(step):
                    used.update(chosen)
                    self._survey([inner], columns and [columns[i] for i in chosen])
                if step is self.steps[0]:
                    self.dropped = set(range(step.n_features_in_)) - used
            elif hasattr(step, "categories_") and columns is not None:
                for column, values in zip(columns, step.categories_, strict=True):
                    known = (plain(v) for v in values if v is not None and v == v)
                    self.categories[column] = tuple(known)
            elif kind not in _SCALERS + _MIXERS or getattr(step, "clip", False):
                self.obstacle = type(step).__name__
            columns = None
        return columns

    def transform(self, table: Any, dense: bool = True) -> Any:
        for step in self.steps:
            table = _quietly(step.transform)(table)
        if not dense:
            return table
        numbers = np.asarray(table.toarray() if hasattr(table, "toarray") else table)
        return numbers if numbers.dtype.kind == "f" else numbers.astype(float)

    def fold(self, network: Network, schema: Schema) -> Network:
        """The network on `schema.expand`. The steps are read off by moving one column at a time."""
        far = 2.0**40  # a long step, so that the slope loses no digits to a large mean
        numeric = Schema(
            tuple(f if f.kind == "category" else Feature(f.name) for f in schema.features)
        )
        probes = np.zeros((schema.offsets[-1] + 1, len(schema)))
        steps, names = np.ones(len(probes) - 1), []
        for i, (feature, start) in enumerate(zip(schema.features, schema.offsets, strict=False)):
            if feature.kind == "category":
                probes[start : start + feature.width, i] = feature.codes
                names += [f"{feature.name}={value}" for value in feature.values]
            else:
                probes[start, i] = steps[start] = far
                names.append(feature.name)
        *moved, base = self.transform(numeric.decode(probes, self.named)).astype(float)
        builder = Builder([[len(steps)]])
        slopes = (moved - base) / steps[:, None]
        x = Affine(builder.inputs[0].sources, slopes, base, abs(base), base.shape, steps=8)
        return builder.finish(
            builder.append(x, network),
            names,
            unit_values=network.unit_values,
            precision=4 * network.precision,
        )


def _parts(columns: Any) -> Iterator[tuple[Any, list[int]]]:
    """Each fitted part of a ColumnTransformer, with the positions of its columns."""
    for name, step, _ in columns.transformers_:
        chosen = list(columns._transformer_to_input_indices[name])
        if chosen and not (isinstance(step, str) and step == "drop"):
            yield step, chosen
