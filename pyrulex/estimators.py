"""Rule extraction as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from pyrulex.data.values import Array
from pyrulex.extraction import extract
from pyrulex.readers.sklearn import is_sklearn


class _RuleEstimator(BaseEstimator):
    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "distil",
        max_rules: int | None = None,
        splits: str = "axis",
        constraint: Any = None,
        encoder: Any = None,
        class_names: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = 1,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.max_rules = max_rules
        self.splits = splits
        self.constraint = constraint
        self.encoder = encoder
        self.class_names = class_names
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.options = options

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train the model on X and y, unless it is trained already, and extract its rules."""
        X = self._rows(X, reset=True)
        model = self.estimator
        if model is None:
            mlp = MLPClassifier if is_classifier(self) else MLPRegressor
            network = mlp(
                hidden_layer_sizes=(32,), solver="lbfgs", alpha=1, random_state=self.random_state
            )
            text = (
                list(X.select_dtypes(exclude=["number", "bool"])) if hasattr(X, "columns") else []
            )
            columns = make_column_transformer((OneHotEncoder(), text), remainder=StandardScaler())
            model = make_pipeline(columns if text else StandardScaler(), network)
        if is_sklearn(model) and not _is_fitted(model):
            if y is None:
                raise ValueError(
                    "an untrained model requires y to be passed, but the target y is None"
                )
            _, y = check_X_y(np.zeros((len(X), 1)), y, y_numeric=not is_classifier(self))
            if is_classifier(self):
                check_classification_targets(y)
            model = clone(model).fit(X, y)
        settings = self.get_params(deep=False)
        del settings["estimator"]
        options = settings.pop("options") or {}
        if not is_classifier(self):
            options = {"output": "value", **options}
        self.estimator_, self.rules_ = model, extract(model, X, **settings, **options)
        if is_classifier(self):
            labels = self.rules_.outputs if self.rules_.exact else self.rules_.labels
            own = getattr(model, "classes_", labels) if self.class_names is None else labels
            self.classes_ = np.asarray(own)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        answers = self.rules_.predict(self._rows(X, reset=False))
        return answers.astype(self.classes_.dtype) if is_classifier(self) else answers

    def _rows(self, X: Any, reset: bool) -> Any:
        """A DataFrame stays as it is, for it may hold categories."""
        named = hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)
        return validate_data(self, X, reset=reset, skip_check_array=named)


def _is_fitted(model: Any) -> bool:
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


class RuleClassifier(ClassifierMixin, _RuleEstimator):
    """Predicts with the rules of `estimator`, which are `rules_` after `fit`.

    `estimator` is any model that `extract` takes, or an untrained scikit-learn one; by default a
    small network. `clone`, and so GridSearchCV, forgets a scikit-learn model's training unless it
    is wrapped in FrozenEstimator. The other parameters, and those in `options`, go to `extract`.
    """


class RuleRegressor(RegressorMixin, _RuleEstimator):
    """As RuleClassifier, for a model that gives a number."""
