"""scikit-learn's fitted transformers, read as what they do to each column."""

import sys
import warnings
from collections import UserList
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from pyrulex.data.values import Array, as_category, is_gap, plain, unseen_value
from pyrulex.models.network.builder import Unsupported
from pyrulex.models.network.columns import POSITIVE, Column

_MONOTONE = (
    *(np.log, np.log1p, np.log2, np.log10, np.exp, np.expm1, np.sqrt, np.cbrt),
    *(np.tanh, np.arctan, np.arcsinh, np.negative),
)
_ENCODERS = ("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
_NESTING = ("Pipeline", "FrozenEstimator", "ColumnTransformer", "FeatureUnion")
_ROWS = 256  # that an encoder is run on at once, since its output may be dense


@dataclass(frozen=True)
class Mix:
    """A weighted sum of columns, as PCA makes. Only linear steps may follow it."""

    columns: Sequence[Column]
    weights: Array
    shift: float
    shift_size: float

    def linear(self, step: Any, slope: float, shift: float) -> "Mix":
        """Return this weighted sum of columns times `slope` plus `shift`.

        `step` is ignored. It is accepted so that a single Column can be scaled by the same call.
        """
        size = self.shift_size * abs(slope) + abs(shift)
        return Mix(self.columns, self.weights * slope, self.shift * slope + shift, size)


@dataclass(frozen=True, eq=False)
class Subset:
    """The step by which bagging makes one array of a table, and gives a member some columns."""

    chosen: Array

    def transform(self, table: Any) -> Any:
        """Return the columns of `table` that this member of a bagging ensemble takes."""
        return (table.tocsr() if hasattr(table, "tocsr") else np.asarray(table))[:, self.chosen]


class Branches:
    """The steps of each member of an ensemble, as one step that puts their outputs side by side."""

    def __init__(self, branches: list[list[Any]], ensemble: Any) -> None:
        self.branches = branches
        self.feature_names_in_ = getattr(ensemble, "feature_names_in_", None)
        self.n_features_in_ = ensemble.n_features_in_

    def transform(self, table: Any) -> Array:
        """Run `table` through each ensemble member's transformers, and join the outputs."""
        return np.hstack([dense(run_steps(steps, table)) for steps in self.branches])


def run_steps(steps: Sequence[Any], table: Any) -> Any:
    """Pass a table through the `transform` of each fitted transformer in `steps`, in order."""
    for step in steps:
        table = quietly(step.transform)(table)
    return table


def kind_of(step: Any, library: str = "sklearn") -> str:
    """Return the class name of `step` if it is one of `library`'s own classes, or else "foreign".

    A user's subclass is foreign, and so is an object with a method replaced.
    """
    own = type(step).__module__.startswith(f"{library}.")
    replaced = any(callable(getattr(type(step), n, None)) for n in getattr(step, "__dict__", ()))
    return type(step).__name__ if own and not replaced else "foreign"


def quietly(method: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Wrap a method so that it does not warn of feature names or unknown categories.

    Nor does a Keras model inside it draw a progress bar for each call.
    """

    def call(table: Any) -> Any:
        with warnings.catch_warnings(), ExitStack() as stack:
            if (keras := sys.modules.get("keras")) and keras.utils.is_interactive_logging_enabled():
                keras.utils.disable_interactive_logging()
                stack.callback(keras.utils.enable_interactive_logging)
            warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
            warnings.filterwarnings("ignore", "Found unknown categories")
            return method(table)

    return call


def dense(table: Any) -> Array:
    """Convert a transformer's output, which may be sparse, to an array of floats."""
    numbers = np.asarray(table.toarray() if hasattr(table, "toarray") else table)
    return numbers if numbers.dtype.kind == "f" else numbers.astype(float)


def used_parts(transformer: Any) -> Iterator[tuple[str, Any, list[int]]]:
    """Yield (name, step, column positions) for each active part of a fitted ColumnTransformer."""
    for name, step, selection in transformer.transformers_:
        if step != "drop" and (chosen := _selected(transformer, selection)):
            yield name, step, chosen


def _selected(transformer: Any, selection: Any) -> list[int]:
    """Return the positions of the columns that one part of a ColumnTransformer selects.

    The selection is a name, a position, a list or a slice of either, or a boolean mask.
    """
    names = {name: i for i, name in enumerate(getattr(transformer, "feature_names_in_", ()))}
    if not isinstance(selection, slice):
        if isinstance(selection, UserList):  # some versions warn when this list itself is read
            selection = selection.data
        selection = [names.get(key, key) for key in np.atleast_1d(selection).tolist()]
    elif selection.start in names or selection.stop in names:  # a slice of names includes its end
        selection = slice(names.get(selection.start), names.get(selection.stop, len(names)) + 1)
    return list(np.arange(transformer.n_features_in_)[selection].tolist())


class StepReader:
    """Traces columns through transformers. `obstacle` names the first that cannot be read.

    What comes out of such a step is None, and the other branches are still followed, so that
    `categories` has the values of each raw column that some encoder knows.
    """

    def __init__(self) -> None:
        self.obstacle: str | None = None
        self.categories: dict[int, tuple[Any, ...]] = {}

    def steps(self, steps: Sequence[Any], columns: list[Any] | None) -> list[Any] | None:
        """Trace `columns` through the fitted transformers `steps`, and return the output columns.

        Each column describes a value as a function of the raw features. The result is None if a
        step cannot be described so.
        """
        for step in steps:
            if columns is None or step is None or isinstance(step, str):
                continue
            try:
                columns = self._step(step, columns)
            except (Unsupported, AttributeError):
                # An attribute is missing if a Mix meets a step that needs a Column, or if this
                # version of scikit-learn lacks one of the private attributes that we read.
                self.obstacle, columns = self.obstacle or type(step).__name__, None
        return columns

    def _step(self, step: Any, columns: list[Any]) -> list[Any] | None:
        """Trace `columns` through one fitted transformer, and return its output columns.

        Each column describes a value as a function of the raw features. The result is None if a
        nested step cannot be described so.
        """
        if isinstance(step, Subset):
            columns = _in_one_type(columns)
            return [columns[j] for j in step.chosen]
        if isinstance(step, Branches):
            made = [self.steps(steps, columns) for steps in step.branches]
            return None if None in made else [column for own in made for column in own or ()]
        columns = _validated(step, columns)
        match kind := kind_of(step):
            case "Pipeline":
                return self.steps([inner for _, inner in step.steps], columns)
            case "FrozenEstimator":
                return self.steps([step.estimator], columns)
            case "ColumnTransformer":
                parts = [(n, s, [columns[i] for i in chosen]) for n, s, chosen in used_parts(step)]
                return self._side_by_side(step, parts)
            case "FeatureUnion":
                parts = [(n, s, columns) for n, s in step.transformer_list if s != "drop"]
                return self._side_by_side(step, parts)
            case "SimpleImputer":
                return _imputed(step, columns)
            case "MissingIndicator":
                return [_gap_flag(columns[j], step.missing_values) for j in step.features_]
            case "KBinsDiscretizer":
                return [part for j, c in enumerate(columns) for part in _binned(step, j, c)]
            case "PCA" | "TruncatedSVD" if all(isinstance(c, Column) for c in columns):
                return _mixed(step, columns)
            case _ if kind in _ENCODERS:
                encoded = _encoded(step, columns)
                for raw, own in {c.raw: c.categories for c in encoded if c.categories}.items():
                    # Encoders that were fitted to different folds may know different values.
                    self.categories[raw] = tuple(dict.fromkeys(self.categories.get(raw, ()) + own))
                return encoded
            case _ if kind != "foreign" and hasattr(step, "get_support"):
                return [columns[j] for j in step.get_support(indices=True)]
        return [_alone(step, j, column) for j, column in enumerate(columns)]

    def _side_by_side(self, union: Any, parts: list[Any]) -> list[Any] | None:
        """Return the output columns of `union`, a ColumnTransformer or FeatureUnion.

        `parts` has (name, transformer, input columns) for each branch. The result is None if a
        branch cannot be read.
        """
        results = [(name, self.steps([step], columns)) for name, step, columns in parts]
        if any(own is None for _, own in results):
            return None
        weights = union.transformer_weights or {}
        joined = [
            _linear(column, np.multiply, weights[name]) if name in weights else column
            for name, own in results
            for column in own or ()
        ]
        return joined if _gives_frames(union) else _in_one_type(joined)


def _gives_frames(step: Any) -> bool:
    """Whether `set_output` or `set_config` makes the step return a DataFrame."""
    from sklearn import get_config, preprocessing

    # A step has this private attribute only after `set_output`, so another step shows if it exists.
    probe = preprocessing.Binarizer().set_output(transform="default")
    if not hasattr(probe, "_sklearn_output_config"):
        raise Unsupported
    own = getattr(step, "_sklearn_output_config", {})
    return bool(own.get("transform", get_config()["transform_output"]) != "default")


def _in_one_type(columns: list[Any], floats: Sequence[Any] = ()) -> list[Any]:
    """Cast preprocessing columns to their common dtype.

    If `floats` lists the allowed dtypes and the common one is not among them, use float64.
    """
    types = {column.dtype for column in columns if isinstance(column, Column)}
    common = np.result_type(*types) if types else np.dtype(float)
    common = np.dtype(float) if floats and common not in floats else common
    return [column.cast(common) if isinstance(column, Column) else column for column in columns]


def _validated(step: Any, columns: list[Any]) -> list[Any]:
    """Cast preprocessing columns to the dtype that the scikit-learn `step` converts them to.

    It makes one array of them all. So a float32 column is scaled in single precision, unless an
    int64 column stands beside it.
    """
    kind = kind_of(step)
    floats: Sequence[Any] = (np.float64, np.float32, np.float16)
    if kind in (*_NESTING, *_ENCODERS) or (kind == "FunctionTransformer" and not step.validate):
        return columns
    if hasattr(step, "get_support") and _gives_frames(step):
        return columns
    if kind == "KBinsDiscretizer" and step.dtype is not None:
        columns = [column.cast(step.dtype) for column in _in_one_type(columns)]
    if kind in ("KBinsDiscretizer", "PCA", "TruncatedSVD"):
        floats = floats[:2]
    elif (
        kind in ("Binarizer", "MissingIndicator", "FunctionTransformer")
        or hasattr(step, "get_support")
        or (kind == "SimpleImputer" and step.strategy in ("most_frequent", "constant"))
    ):
        floats = ()
    return [
        replace(column, finite=(*column.finite, column.function))
        if isinstance(column, Column) and column.breaks and column.shape == "curve"
        else column
        for column in _in_one_type(columns, floats)
    ]


def _linear(column: Any, operation: np.ufunc, constant: float, early: bool = False) -> Any:
    """Return a preprocessing column followed by `operation(value, constant)`.

    `operation` is `np.add`, `np.multiply` or `np.divide`. With `early`, the constant is first
    rounded to the column's float type.
    """

    def step(x: Array) -> Any:
        return operation(x, x.dtype.type(constant) if early else constant).astype(x.dtype)

    if operation is np.add:
        return column.linear(step, 1, constant)
    return column.linear(step, constant if operation is np.multiply else 1 / constant, 0)


@cache
def _scaler_rounds_early() -> bool:
    """Whether the installed StandardScaler rounds its constants to the input's float type.

    Versions differ in this, which moves a later bin's edge by one float.
    """
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_std=False).fit([[1 + 2.0**-30]])
    return not dense(scaler.transform(np.ones((1, 1), np.float32))).any()


def _alone(step: Any, j: int, column: Any) -> Any:
    """Apply a fitted transformer that treats each column alone, such as a scaler, to one column.

    `column` describes the step's input number j. Raise Unsupported for any other kind of step.
    """
    match kind_of(step):
        case "StandardScaler":
            early = _scaler_rounds_early()
            column = _linear(column, np.add, -step.mean_[j], early) if step.with_mean else column
            return _linear(column, np.divide, step.scale_[j], early) if step.with_std else column
        case "RobustScaler":
            column = _linear(column, np.add, -step.center_[j]) if step.with_centering else column
            return _linear(column, np.divide, step.scale_[j]) if step.with_scaling else column
        case "MinMaxScaler":
            column = _linear(_linear(column, np.multiply, step.scale_[j]), np.add, step.min_[j])
            return column.monotone(lambda x: x.clip(*step.feature_range)) if step.clip else column
        case "MaxAbsScaler":
            column, clips = _linear(column, np.divide, step.scale_[j]), getattr(step, "clip", False)
            return column.monotone(lambda x: x.clip(-1, 1)) if clips else column
        case "PowerTransformer":
            from scipy import special, stats

            power = special.boxcox if step.method == "box-cox" else stats.yeojohnson
            column = column.monotone(
                lambda x: power(x, step.lambdas_[j]).astype(x.dtype),
                domain=POSITIVE if step.method == "box-cox" else None,
            )
            return _alone(step._scaler, j, column) if step.standardize else column
        case "QuantileTransformer":
            quantiles, transform = step.quantiles_[:, j], step._transform_col
            return column.monotone(lambda x: transform(x.copy(), quantiles, False))
        case "Binarizer":
            return column.stepped(lambda x: x > step.threshold).cast(column.dtype)
        case "FunctionTransformer" if step.func is None:
            return column
        case "FunctionTransformer" if isinstance(step.func, np.ufunc) and not step.kw_args:
            return _after_ufunc(step.func, column)
    raise Unsupported


def _after_ufunc(function: Any, column: Column) -> Column:
    """Return the column after a NumPy ufunc, in the dtype that NumPy would use.

    NumPy computes on small integers in small floats: the logarithm of an int8 is a float16.
    """
    if function.nin != 1 or function.nout != 1:
        raise Unsupported
    if column.dtype.kind in "biu":
        with np.errstate(all="ignore"):
            column = column.cast(function(np.ones(1, column.dtype)).dtype)
    wraps_around = column.dtype.kind == "u"
    if function in _MONOTONE and not wraps_around:
        return column.monotone(function)
    return column.arbitrary(function)


def _is_marked(marker: Any, values: Array) -> Array:
    """Return which values an imputer with `missing_values=marker` takes as missing."""
    pandas = sys.modules.get("pandas")
    if pandas and marker is pandas.NA:
        return pandas.isna(values)
    if values.dtype != object:
        return values != values if marker != marker else values == marker
    is_marker = _is_nan if _is_nan(marker) else lambda cell: plain(cell == marker) is True
    return np.fromiter(map(is_marker, values.tolist()), bool, len(values))


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(value != value)


def _gap_flag(column: Column, marker: Any) -> Column:
    """Return the boolean column that says where a column holds the missing-value `marker`."""
    flag = _ready_for(marker, column).gap_flag(partial(_is_marked, marker))
    return flag.cast(bool)


def _ready_for(marker: Any, column: Column) -> Column:
    """Return the column with a discontinuity at an imputer's missing-value `marker`.

    That is needed only if the marker is a number such as -999. Otherwise the column is unchanged.
    """
    is_number = isinstance(marker, int | float | np.number) and not _is_nan(marker)
    return column.singling_out(marker) if is_number else column


def _imputed(step: Any, columns: list[Column]) -> list[Column]:
    """Return the columns that a SimpleImputer makes, followed by any indicator columns."""
    marker, kept = step.missing_values, []
    for column, value in zip(columns, map(plain, step.statistics_), strict=True):
        if not _is_nan(value):  # a column that was empty in training is dropped
            filled = _ready_for(marker, column).imputed(value, partial(_is_marked, marker))
            kept.append(filled if is_gap(marker) else replace(filled, filled=column.filled))
    flagged = step.indicator_.features_ if step.add_indicator else ()
    return _in_one_type(kept + [_gap_flag(columns[j], marker) for j in flagged])


def _binned(step: Any, j: int, column: Column) -> list[Column]:
    """Return the ordinal or one-hot columns that a KBinsDiscretizer makes of its column j."""
    number = column.binned(step.bin_edges_[j][1:-1])
    made = [number] if step.encode == "ordinal" else number.one_hot(range(step.n_bins_[j]))
    return [part.cast(column.dtype) for part in made]


def _mixed(step: Any, columns: list[Column]) -> list[Mix]:
    """Return the components of a PCA or TruncatedSVD, as weighted sums of the columns."""
    components = step.components_.astype(float)
    if getattr(step, "whiten", False):
        spread = np.sqrt(step.explained_variance_)
        components /= spread.clip(np.finfo(spread.dtype).eps)[:, None]
    mean = getattr(step, "mean_", np.zeros(len(columns)))
    return [Mix(columns, row, -row @ mean, abs(row) @ abs(mean)) for row in components]


def _encoded(step: Any, columns: list[Column]) -> list[Column]:
    """Return the output columns that the fitted categorical encoder `step` makes of `columns`.

    Each is a look-up table, filled by running the encoder on every category that it knows, on an
    unknown one, and on each spelling of a missing value.
    """
    from scipy.sparse import csr_array, issparse, vstack

    known = [[plain(v) for v in values if not is_gap(v)] for values in step.categories_]
    filler = [values[0] for values in step.categories_]

    def run(tried: dict[int, list[Any]]) -> Any:
        """Run the encoder with the `tried` values, by column index; None if it rejects them."""
        rows = np.array([filler] * max(map(len, tried.values())), object)
        for j, values in tried.items():
            rows[: len(values), j] = values
        numeric = all(own.dtype.kind not in "OU" for own in step.categories_)
        try:
            rows = rows.astype(float) if numeric else rows
            parts = (rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS))
            made = map(quietly(step.transform), parts)
            tables = (part if issparse(part) else dense(part).astype(float) for part in made)
            return vstack(list(map(csr_array, tables)), "csr")
        except (ValueError, TypeError):
            return None

    def run_each(tried: dict[int, list[Any]]) -> dict[int, Any]:
        """Encode the `tried` values of each column: in one call, or one by one if that fails."""
        if tried and (joint := run(tried)) is not None:
            return {j: joint[: len(values)] for j, values in tried.items()}
        return {j: run({j: values}) for j, values in tried.items()}

    lenient = getattr(step, "handle_unknown", None) != "error"
    tables = run_each(dict(enumerate(known)))
    others = run_each({j: [unseen_value(own)] for j, own in enumerate(known) if lenient})
    missings = run_each(
        {j: [np.nan] for j, own in enumerate(step.categories_) if lenient or any(map(_is_nan, own))}
    )
    # To an encoder of text, each other kind of gap is a value of its own, which it may know.
    pandas = sys.modules.get("pandas")
    kinds = [None, "", *([pandas.NA] if pandas else [])]
    texts = {j: set(own) for j, own in enumerate(step.categories_) if own.dtype.kind in "OU"}
    of_kinds = [
        run_each({j: [kind] for j, own in texts.items() if lenient or kind in own})
        for kind in kinds
    ]
    if (first := run({0: filler[:1]})) is None:
        raise Unsupported
    is_one_hot = kind_of(step) == "OneHotEncoder"  # the others give each column the same width
    widths = step._n_features_outs if is_one_hot else [first.shape[1] // len(known)] * len(known)
    encoded, ends = [], np.cumsum(widths)
    for j, (column, values) in enumerate(zip(columns, known, strict=True)):
        table, other, missing = tables[j], others.get(j), missings.get(j)
        if table is None or not values:
            raise Unsupported
        own = slice(ends[j] - widths[j], ends[j])
        rest = (np.nan if row is None else dense(row[:1, own])[0] for row in (other, missing))
        values, table = list(map(as_category, values)), csr_array(table[:, own])
        if j in texts:
            rejected = np.full((1, widths[j]), np.nan)
            rows = (rejected if (row := made.get(j)) is None else row[:, own] for made in of_kinds)
            values, table = [*values, *kinds], vstack([table, *map(csr_array, rows)])
        encoded += column.coded(values, table, *rest)
    return [column.cast(getattr(step, "dtype", float)) for column in encoded]
