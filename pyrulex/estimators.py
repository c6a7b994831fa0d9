"""Rule extraction as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from pyrulex._util.options import choice
from pyrulex.data.schema import as_table
from pyrulex.data.values import Array, gaps, time_codes
from pyrulex.extraction import extract
from pyrulex.models.encoders import NAMED
from pyrulex.models.readers.load import open_model
from pyrulex.models.readers.sklearn import is_sklearn
from pyrulex.scorecard.scorecard import Scorecard
from pyrulex.tree import RuleTree


class _RuleEstimator(BaseEstimator):
    """The parameters, fitting and prediction that RuleClassifier and RuleRegressor share."""

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "distil",
        max_rules: int | None = None,
        max_conditions: int | None = None,
        max_depth: int | None = None,
        splits: str = "axis",
        constraint: Any = None,
        encoder: Any = None,
        class_names: Any = None,
        threshold: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = 1,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.max_rules = max_rules
        self.max_conditions = max_conditions
        self.max_depth = max_depth
        self.splits = splits
        self.constraint = constraint
        self.encoder = encoder
        self.class_names = class_names
        self.threshold = threshold
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the model on X and y, unless it is trained already, and extract its rules.

        Returns this estimator. `y` is needed only for an untrained model.
        """
        X = self._rows(X, reset=True)
        model = self._default_model(X) if self.estimator is None else self.estimator
        encoder = self.encoder
        if is_sklearn(model) and not _is_fitted(model):
            model, encoder = self._trained(model, X, y)
        settings = self.get_params(deep=False) | {"encoder": encoder}
        del settings["estimator"]
        options = settings.pop("options") or {}
        if not is_classifier(self):
            options = {"output": "value", **options}
        self.estimator_, self.rules_ = model, extract(model, X, **settings, **options)
        if is_classifier(self):
            has_classes = isinstance(self.rules_, RuleTree | Scorecard)
            labels = self.rules_.labels if has_classes else self.rules_.outputs
            own = getattr(model, "classes_", labels) if self.class_names is None else labels
            self.classes_ = np.asarray(own)
        return self

    def _default_model(self, X: Any) -> Any:
        """Make an untrained pipeline for X that ends in a small neural network.

        It imputes and scales numbers and dates, and one-hot encodes text.
        """
        mlp = MLPClassifier if is_classifier(self) else MLPRegressor
        network = mlp(
            hidden_layer_sizes=(32,), solver="lbfgs", alpha=1, random_state=self.random_state
        )
        if self.encoder is not None:
            return make_pipeline(StandardScaler(), network)
        text = _text_columns(X)
        gappy = any(gaps(column).any() for column in _columns(X))
        imputer = [SimpleImputer(add_indicator=True, keep_empty_features=True)] * gappy
        dates = [i for i, dtype in enumerate(getattr(X, "dtypes", ())) if dtype.kind == "M"]
        if not (text or dates):
            return make_pipeline(*imputer, StandardScaler(), network)
        columns = make_column_transformer(
            (_one_hot(), text),
            (make_pipeline(FunctionTransformer(_days), *imputer, StandardScaler()), dates),
            remainder=make_pipeline(*imputer, StandardScaler()),
        )
        return make_pipeline(columns, network)

    def _trained(self, model: Any, X: Any, y: Any) -> tuple[Any, Any]:
        """Train a clone of `model` on X and y, and return (trained model, encoder of its inputs).

        An unfitted encoder is trained with the model in one pipeline, and None is returned in its
        place.
        """
        if y is None:
            raise ValueError("an untrained model requires y to be passed, but the target y is None")
        _, y = check_X_y(np.zeros((len(X), 1)), y, y_numeric=not is_classifier(self))
        if is_classifier(self):
            check_classification_targets(y)
        model, encoder = clone(model), self.encoder
        if isinstance(encoder, str):
            every = choice("encoder", encoder, NAMED) == "one-hot"
            chosen = list(range(X.shape[1])) if every else _text_columns(X)
            encoder = make_column_transformer((_one_hot(), chosen), remainder="passthrough")
        if hasattr(encoder, "transform"):
            if isinstance(encoder, BaseEstimator) and not _is_fitted(encoder):
                return make_pipeline(clone(encoder), model).fit(X, y), None
            return model.fit(encoder.transform(X), y), encoder
        return model.fit(X if encoder is None else encoder(X), y), encoder

    def predict(self, X: Any) -> Array:
        """Return the rules' prediction for each row of X."""
        check_is_fitted(self)
        otherwise = self._fallback() if self.method == "proven" else ...
        answers = self.rules_.predict(self._rows(X, reset=False), otherwise)
        return (
            answers.astype(self.classes_.dtype)
            if is_classifier(self) and answers.ndim == 1
            else answers
        )

    def _fallback(self) -> Any:
        """Return the underlying model, which predicts the rows that no proven rule covers.

        If it was given as a file name, it is loaded, since `predict` would take that text for a
        label.
        """
        return open_model(self.estimator_, (self.options or {}).get("allow_pickle", False))

    def _rows(self, X: Any, reset: bool) -> Any:
        """Validate X as scikit-learn does, and return it as a dense array or a DataFrame.

        A DataFrame is not converted, since it may hold categories. With `reset`, as in fitting, its
        columns are recorded; otherwise they are checked against that record.

        A DataFrame is not converted, since it may hold categories. `reset` records its columns.
        """
        named = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        if named:
            return validate_data(self, X, reset=reset, skip_check_array=True)
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
            X = np.array(X, object)  # or the numbers among text would become text
        X = validate_data(
            self, X, reset=reset, dtype=None, accept_sparse="csr", ensure_all_finite="allow-nan"
        )
        if X.dtype.kind == "O" and not _text_columns(X):
            return X.astype(float)
        return X.toarray() if hasattr(X, "toarray") else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags


def _columns(X: Any) -> list[Array]:
    """Split a table into an array for each column."""
    table = as_table(X)
    return list(table.values() if isinstance(table, dict) else table.T)


def _text_columns(X: Any) -> list[int]:
    """The positions of the columns that hold text, or pandas' categories."""
    dtypes = getattr(X, "dtypes", [None] * X.shape[1])
    return [
        i
        for i, (column, dtype) in enumerate(zip(_columns(X), dtypes, strict=True))
        if hasattr(dtype, "categories")
        or (column.dtype.kind in "OU" and any(isinstance(cell, str) for cell in column))
    ]


def _days(dates: Any) -> Array:
    """Convert a DataFrame of dates to a matrix of days since 1970."""
    return np.column_stack([time_codes(dates[name].to_numpy("M8[us]"), "date") for name in dates])


def _one_hot() -> OneHotEncoder:
    """Make a dense one-hot encoder that accepts unknown categories."""
    return OneHotEncoder(handle_unknown="ignore", sparse_output=False)


def _is_fitted(model: Any) -> bool:
    """Check whether a scikit-learn estimator has been trained."""
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def _has_probabilities(estimator: _RuleEstimator) -> bool:
    """Check whether the estimator's rules give probabilities, or will once it is fitted."""
    if hasattr(estimator, "rules_"):
        return hasattr(estimator.rules_, "predict_proba")
    return estimator.method not in ("auto", "exact", "proven")


class RuleClassifier(ClassifierMixin, _RuleEstimator):
    """A scikit-learn classifier that predicts with the rules extracted from a model.

    Args:
        estimator: Any model that `extract` takes, or an untrained scikit-learn one; by default a
            small network. `clone`, and so GridSearchCV, forgets a scikit-learn model's training
            unless it is wrapped in FrozenEstimator.
        method: As in `extract`. With "proven", the model predicts the rows that no rule covers.
        options: A dict of further options of `extract`. The other parameters go to `extract` too.

    Attributes:
        rules_: The result of `extract`.
        estimator_: The trained model.
        classes_: The labels.

    Example:
        classifier = RuleClassifier(max_rules=8).fit(X, y)
        print(classifier.rules_)
    """

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Return the rules' class probabilities for each row of X, in the order of `classes_`."""
        check_is_fitted(self)
        return self.rules_.predict_proba(self._rows(X, reset=False))


class RuleRegressor(RegressorMixin, _RuleEstimator):
    """A scikit-learn regressor that predicts with the rules extracted from a model.

    It has the parameters of RuleClassifier, and its attributes `rules_` and `estimator_`.
    """
