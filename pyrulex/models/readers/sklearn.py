"""Running a scikit-learn estimator, and reading the preprocessing before any model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.data.schema import Schema, as_table, default_names
from pyrulex.data.values import plain
from pyrulex.models.network.builder import Affine, Builder, Unsupported
from pyrulex.models.network.columns import DOUBLE, Column
from pyrulex.models.network.encoding import fold
from pyrulex.models.network.network import Network
from pyrulex.models.readers.estimators import check_fitted, read_estimator, split_pipeline
from pyrulex.models.readers.sklearn_steps import (
    Branches,
    Mix,
    StepReader,
    kind_of,
    quietly,
    run_steps,
    used_parts,
)
from pyrulex.models.readers.source import Source, as_input_error

_MISFITS = (AttributeError, LookupError, TypeError, ValueError)
# A file restores whatever attributes it has, and scikit-learn does not check them.
_DAMAGED = (
    "cannot read the fitted state of the scikit-learn model, which may be damaged or from another "
    "version"
)


def is_sklearn(model: Any) -> bool:
    """Whether the object has the interface of a scikit-learn predictor."""
    return hasattr(model, "get_params") and hasattr(model, "predict")


@as_input_error(_DAMAGED, _MISFITS)
def sklearn_source(model: Any) -> Source:
    """Describe an estimator or pipeline as a Source: how to run it, and its layers if readable."""
    steps, estimator = split_pipeline(model)
    names = getattr(estimator, "feature_names_in_", None)
    source = Source(quietly(model.predict), steps=steps, frame=names is not None)
    source.names, source.follows_dtype = None if names is None else tuple(names), True
    source.output = "value"
    if hasattr(estimator, "classes_"):
        source.classes = tuple(map(plain, estimator.classes_))
        if kind_of(estimator, "skorch") != "foreign":  # its `predict` gives a class's position
            source.classes = tuple(range(len(source.classes)))
        logistic = getattr(estimator, "out_activation_", "") == "logistic"
        source.output = "independent" if logistic and estimator.n_outputs_ > 1 else "label"
        if hasattr(model, "predict_proba"):
            predict_proba = quietly(model.predict_proba)
            # SciKeras drops the batch axis of a single row.
            source.probabilities = lambda table: np.atleast_2d(predict_proba(table))

    def read(model: Any) -> Network:
        copy = read_estimator(model)
        source.steps, source.link = list(copy.steps), copy.link
        if copy.scores:
            source.scores, source.probabilities = quietly(copy.scores), None
        elif probabilities := source.probabilities:
            source.scores = lambda table: probabilities(table)[:, -len(copy.network.outputs) :]
            source.cut, source.inner_cut = copy.cut, copy.inner_cut
        return copy.network

    return source.read(read, model)


@as_input_error(_DAMAGED, _MISFITS)
def read_sklearn(model: Any) -> Network:
    """Copy an estimator or a pipeline into a Network, or raise Unsupported.

    A pipeline's network takes the raw numbers and, for a category, `name=value` columns.
    """
    copy = read_estimator(model)
    if copy.link:
        raise Unsupported("its target was transformed by a curve, which no layer computes")
    if not copy.steps:
        return copy.network
    preprocessing = Preprocessing(copy.steps)
    columns, network = preprocessing.read(copy.network) or ([], None)
    if network is None:
        raise Unsupported(f"cannot fold in the step {preprocessing.obstacle}")
    return replace(fold(network, columns, preprocessing.schema)[0], origin=model)


class Preprocessing:
    """A sequence of fitted transformers, and what they tell about the raw columns.

    A first step that needs no fitting may not know its columns; then they are those of X.
    `obstacle` names a step that does not act on each raw column alone, if there is one.
    """

    @as_input_error(_DAMAGED, _MISFITS)
    def __init__(
        self,
        steps: Sequence[Any],
        X: Any = None,
        dtypes: Callable[[Sequence[str]], list[Any]] | None = None,
        keep: Collection[str] = (),
    ) -> None:
        """Work out what the fitted scikit-learn transformers `steps` do to each raw column.

        The rows X supply the columns if the first step does not know them. `dtypes` is a function
        from column names to their types; by default, all are doubles. A column that the steps drop
        is no feature, unless `keep` names it.
        """
        self.steps = list(steps)
        first = _first_step(self.steps)
        names = getattr(first, "feature_names_in_", None)
        self.names: tuple[str, ...] | None = None if names is None else tuple(names)
        self.width: int = getattr(first, "n_features_in_", 0)
        if not self.width:
            check_fitted(first)
            table = as_table(np.zeros((1, _width_after(self.steps))) if X is None else X)
            self.names = tuple(table) if isinstance(table, dict) else None
            self.width = len(table) if isinstance(table, dict) else table.shape[1]
        kept = {i for i, name in enumerate(self.names or ()) if name in keep}
        self.used = sorted(_used(first, self.width) | kept if self.names else range(self.width))
        reader, places = StepReader(), {raw: i for i, raw in enumerate(self.used)}
        types = dtypes(self.names or default_names("x", self.width)) if dtypes else []
        if not types or (self.names is None and len(set(types)) > 1):  # then it gets one array
            types = [DOUBLE] * self.width
        self.dtypes = [types[raw] for raw in self.used]
        raw_columns = [
            Column(places.get(i, -1)).cast(dtype if isinstance(dtype, np.dtype) else object)
            for i, dtype in enumerate(types)
        ]
        self.made = reader.steps(self.steps, raw_columns)
        self.obstacle, self.categories = reader.obstacle, reader.categories

    @property
    def schema(self) -> Schema:
        """The raw features that these transformers read, with the categories that they know."""
        names = self.names or default_names("x", self.width)
        used = [names[raw] for raw in self.used]
        return Schema.of_numbers(used, self.names is not None, self.categories)

    @as_input_error(_DAMAGED, AttributeError)  # other errors may be about the table
    def transform(self, table: Any) -> Any:
        """Run a table through all the transformers, with scikit-learn's own code."""
        return run_steps(self.steps, table)

    def read(
        self, network: Network | None, given: list[Column] | None = None
    ) -> tuple[list[Column], Network | None] | None:
        """Describe each output of these transformers as a function of one raw feature.

        Return (those Columns, the network that takes them), or None if a step cannot be read. The
        steps start from the raw features, or from the Columns `given`. If they end in weighted
        sums, as PCA does, those become a new first layer of `network`.
        """
        made = self.made if given is None else StepReader().steps(self.steps, given)
        if made is None:
            return None
        if all(isinstance(part, Column) for part in made):
            return made, network
        mixes = [
            Mix([part], np.ones(1), 0, 0) if isinstance(part, Column) else part for part in made
        ]
        columns = list(dict.fromkeys(column for mix in mixes for column in mix.columns))
        if network is None:
            return columns, None
        place, weights = {c: k for k, c in enumerate(columns)}, np.zeros((len(columns), len(mixes)))
        for j, mix in enumerate(mixes):
            np.add.at(weights[:, j], [place[column] for column in mix.columns], mix.weights)
        shifts, sizes = np.array([(mix.shift, mix.shift_size) for mix in mixes]).T
        builder = Builder([[len(columns)]])
        x = Affine(np.arange(len(columns)), weights, shifts, sizes, shifts.shape, len(columns) + 8)
        y = builder.append(builder.activate(x, "linear"), network)
        single = 2.0**-24 if any(column.dtype == np.float32 for column in columns) else 0
        return columns, builder.finish(y, precision=max(network.precision, single))


def _first_step(steps: Sequence[Any]) -> Any:
    """Return the first real transformer, looking inside pipelines and past "passthrough"."""
    first = next(step for step in steps if step is not None and not isinstance(step, str))
    return _first_step([s for _, s in first.steps]) if kind_of(first) == "Pipeline" else first


def _width_after(steps: Sequence[Any]) -> int:
    """Return the number of input columns of the first step that knows it, or 0."""
    return next((step.n_features_in_ for step in steps if hasattr(step, "n_features_in_")), 0)


def _used(first: Any, width: int) -> set[int]:
    """Return the indices, out of `width` columns, that a pipeline's `first` step reads."""
    if isinstance(first, Branches) and all(first.branches):
        return set().union(*(_used(_first_step(own), width) for own in first.branches))
    if kind_of(first) == "ColumnTransformer":
        return {i for _, _, chosen in used_parts(first) for i in chosen}
    return set(range(width))
