"""A library release that drops a private attribute may cost us our copy, but never an answer."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    Binarizer,
    OneHotEncoder,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

from pyrulex.models import as_model
from pyrulex.models.readers.sklearn_steps import used_parts

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = pd.DataFrame(np.random.default_rng(0).integers(4, size=(60, 4)) * 1.0, columns=list("abcd"))


def hide(monkeypatch, owner, attribute):
    """Delete an attribute as far as pyrulex can see. The library itself still needs it."""
    original = owner.__getattribute__

    def lookup(self, name):
        if name == attribute and sys._getframe(1).f_globals["__name__"].startswith("pyrulex"):
            raise AttributeError(name)
        return original(self, name)

    monkeypatch.setattr(owner, "__getattribute__", lookup)


@pytest.mark.parametrize(
    ("step", "owner", "attribute", "stays_readable"),
    [
        (StandardScaler(), ColumnTransformer, "_transformer_to_input_indices", True),
        (PowerTransformer(), PowerTransformer, "_scaler", False),
        (QuantileTransformer(n_quantiles=9), QuantileTransformer, "_transform_col", False),
        (OneHotEncoder(), OneHotEncoder, "_n_features_outs", False),
        (StandardScaler(), Binarizer, "_sklearn_output_config", False),
    ],
)
def test_a_pipeline_is_answered_without_it(monkeypatch, step, owner, attribute, stays_readable):
    columns = ColumnTransformer([("step", step, ["a", "c"])], remainder="passthrough")
    pipeline = make_pipeline(columns, MLPClassifier((4,), "tanh", solver="lbfgs", random_state=0))
    pipeline.fit(X, X.a > X.b)
    assert as_model(pipeline, X).additive
    hide(monkeypatch, owner, attribute)
    model = as_model(pipeline, X)
    assert model.additive == stays_readable
    assert (model.answers(model.decide(model.rows)) == pipeline.predict(X)).all()


@pytest.mark.parametrize(
    "selection",
    [
        ["c", "a"],
        [3, -3],
        X.columns[1:3],
        [True, False, False, True],
        slice(1, None, 2),
        slice("b", "c"),
        slice("c", None),
        slice(None, "b"),
        lambda table: ["d"],
        [],
    ],
)
def test_selected_columns_are_those_that_the_transformer_passes_on(selection):
    columns = ColumnTransformer([("first", "passthrough", selection)], remainder="passthrough")
    positions = [i for _, _, chosen in used_parts(columns.fit(X)) for i in chosen]
    assert [positions] == columns.transform(X[:1] * 0 + np.arange(4)).tolist()


@pytest.mark.parametrize("attribute", ["_layers", "_functional", "_keras_history"])
@pytest.mark.parametrize("is_readable", [True, False])
def test_a_keras_model_is_answered_without_it(monkeypatch, attribute, is_readable):
    keras = pytest.importorskip("keras")
    keras.utils.set_random_seed(0)
    hidden = keras.layers.Dense(3, "relu" if is_readable else "squareplus")
    live = keras.Sequential([keras.Input((4,)), hidden, keras.layers.Dense(2, "softmax")])
    hide(monkeypatch, keras.Sequential, attribute)
    hide(monkeypatch, keras.KerasTensor, attribute)
    model = as_model(live, X.to_numpy())
    assert model.additive == is_readable
    assert (model.decide(model.rows) == live.predict(X.to_numpy(), verbose=0).argmax(axis=1)).all()
