"""Our copy of a model is checked against the model: a faulty reader never gives wrong rules."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import OWN_CASES, all_rows

from pyrulex import InputError, extract
from pyrulex.models.network import Network, builder

keras = pytest.importorskip("keras")
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
X = all_rows(10).astype(np.float32)
Y = (X @ np.random.default_rng(0).normal(size=10) + X[:, 0] * X[:, 1] > 1) * 1


def in_sklearn():
    network = MLPClassifier((6,), solver="lbfgs", alpha=5, max_iter=30, random_state=0)
    model = make_pipeline(StandardScaler(), network).fit(X, Y)
    return model, model.predict(X)


def in_onnx():
    model = pytest.importorskip("skl2onnx").to_onnx(in_sklearn()[0], X[:1])
    session = pytest.importorskip("onnxruntime").InferenceSession(model.SerializeToString())
    return model, session.run(None, {"X": X})[0]


def in_keras():
    stack = [keras.layers.Dense(6, "relu"), keras.layers.Dense(1, "sigmoid")]
    model = keras.Sequential([keras.Input((10,)), *stack])
    mlp = MLPClassifier((6,), solver="lbfgs", alpha=5, max_iter=30, random_state=0).fit(X, Y)
    model.set_weights([mlp.coefs_[0], mlp.intercepts_[0], mlp.coefs_[1], mlp.intercepts_[1]])
    return model, model(X).numpy()[:, 0] > 0.5


def one_weight_off(layer):
    weights = layer.weights.copy()
    weights[3] += 0.01
    return replace(layer, weights=weights)


FAULTS = {
    "activation": lambda layer: replace(layer, activation="tanh"),
    "bias": lambda layer: replace(layer, bias=layer.bias * 0),
    "order": lambda layer: replace(layer, weights=layer.weights[::-1]),
    "slight": one_weight_off,
}


@pytest.mark.parametrize("fault", [None, *FAULTS])
@pytest.mark.parametrize("build", [in_sklearn, in_onnx, in_keras])
def test_a_faulty_reader_still_gives_the_models_rules(build, fault, monkeypatch):
    model, wanted = build()

    def faulty(layers, *rest, **options):
        return Network((FAULTS[fault](layers[0]), *layers[1:]), *rest, **options)

    if fault:
        monkeypatch.setattr(builder, "Network", faulty)
    rules = extract(model, X[::37], "exact")
    assert np.array_equal(rules.predict(X), wanted)
    assert rules.view.basis == ("mismatch" if fault else "model")
    assert ("the model itself was asked" in str(rules)) == bool(fault)
    if fault:
        with pytest.raises(InputError, match="our copy of them differs"):
            extract(model, X, "deepred")


def test_a_fault_that_shows_only_on_the_valid_inputs_is_found(monkeypatch):
    """The copy has one more unit, which fires only where nearly all of 40 flags are on."""
    rows = np.random.default_rng(0).integers(2, size=(200, 40))
    mlp = MLPClassifier((4,), solver="lbfgs", max_iter=20, random_state=0).fit(rows, rows[:, 0])
    chain = Network.from_layers

    def faulty(weights, biases, *rest, **options):
        weights = [np.c_[weights[0], np.ones(40)], np.r_[weights[1], [[-1e3]]]]
        return chain(weights, [np.r_[biases[0], -37], biases[1]], *rest, **options)

    monkeypatch.setattr(Network, "from_layers", faulty)
    rules, valid = extract(mlp, rows, "exact", constraint="at_least(39, inputs)"), 1 - np.eye(40)
    assert rules.view.basis == "mismatch"
    assert np.array_equal(rules.predict(valid), mlp.predict(valid))


def test_a_replaced_method_is_the_model():
    model = in_sklearn()[0]
    model.predict = lambda rows: (rows.sum(axis=1) == 10) * 1
    assert extract(model, X, "exact").count(1) == 1


def test_without_the_library_the_rules_are_of_the_weights():
    program = f"""
import sys
sys.modules["keras"] = None
import pandas, pyrulex
X = pandas.read_csv({str(OWN_CASES / "tic_tac_toe.csv")!r}).iloc[:, :-1]
rules = pyrulex.extract({str(OWN_CASES / "tic_tac_toe.keras")!r}, X, encoder="one-hot")
print(rules.count(1), rules)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert printed.startswith("8251 ")
    assert "weights as read" in printed
    assert "equal to the model" not in printed
