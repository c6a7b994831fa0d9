"""Questions to an audit on which a careless search would give a false answer, or none."""

import itertools
import os
import pickle
import subprocess
import sys
import threading

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnx import TensorProto, helper, numpy_helper
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Binarizer, FunctionTransformer

import pyrulex
from pyrulex._util.deadline import is_cancelled
from pyrulex._util.parallel import spread


def onnx_network(*layers):
    """A float32 model from (weights, bias, operator or None), and a function that runs it."""
    nodes, constants, name = [], [], "x"
    for k, (weights, bias, operator) in enumerate(layers):
        for letter, value in (("w", weights), ("b", bias)):
            constants.append(numpy_helper.from_array(np.float32(value), f"{letter}{k}"))
        nodes.append(helper.make_node("Gemm", [name, f"w{k}", f"b{k}"], [name := f"sum{k}"]))
        if operator:
            nodes.append(helper.make_node(operator, [name], [name := f"unit{k}"]))
    ends = (
        [helper.make_tensor_value_info(own, TensorProto.FLOAT, [None, width])]
        for own, width in (("x", len(layers[0][0])), (name, len(layers[-1][1])))
    )
    graph = helper.make_graph(nodes, "network", *ends, constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return model, lambda rows: session.run(None, {"x": np.float32(rows)})[0][:, 0].astype(float)


def grid(**values):
    return pd.DataFrame(itertools.product(*values.values()), columns=list(values))


def test_a_regression_target_that_a_row_just_reaches_is_found():
    X = grid(a=range(10), b=range(10))
    model, predict = onnx_network(([[0.1], [0.7]], [0], None))
    audit = pyrulex.audit(model, X, output="value")
    for b in range(10):
        target = float(predict([[9, b]])[0])
        found = audit.counterfactual({"a": 0, "b": b}, fixed=["b"], to=f"y0 >= {target!r}")
        assert found.changes == {"a": 9} and found.label == target


def test_a_timestamp_that_float32_rounds_gets_a_true_reason():
    start = 1_700_000_000
    X = grid(t=range(start + 60, start + 69), b=range(3))
    model, predict = onnx_network(([[1, 0], [0, 1]], [-start, 0], None), ([[1], [0.5]], [0], None))
    audit, answers = pyrulex.audit(model, X, output="value"), predict(X)
    assert answers.min() < 2 and answers.max() > 127
    assert audit.holds("y0 < 120").status == "refuted"
    assert predict(pd.DataFrame([audit.counterfactual(X.iloc[0], to="y0 >= 120")]))[0] >= 120
    assert answers[audit.explain(X.iloc[0], within=90).covers(X)].max() <= 90


@pytest.mark.parametrize("seed", [12, 96])
def test_the_nearest_input_of_one_of_three_classes(seed):
    X = grid(u="abcd", v="abcd", w="abcd")
    weights, bias = np.random.default_rng(seed).normal(size=(12, 3)).round(1), [0, 0.013, 0.027]
    answers = (pd.get_dummies(X).to_numpy(float) @ weights + bias).argmax(axis=1)
    network = pyrulex.Network.from_layers([weights], [bias], ["softmax"])
    audit = pyrulex.audit(network, X, encoder="dummies")
    for (_, row), label in itertools.product(X.iterrows(), set(answers.tolist())):
        found = audit.counterfactual(row, to=label)
        assert found.nearest
        assert found.distance == (X[answers == label] != row).sum(axis=1).min()


def test_a_row_whose_search_is_left_open_is_masked():
    """The second number is so large that its rounding hides a narrow bump in the first."""
    model, predict = onnx_network(
        ([[1, 1, 1, 0], [0, 0, 0, 1]], [-4.1, -4.3, -4.5, -1e7], "Relu"),
        ([[5], [-10], [5], [1]], [-0.5], "Sigmoid"),
    )
    X = pd.DataFrame({"x": [1.5, 0, 10, 5], "n": 10**7 + np.array([0, 5, 5, -5])})
    assert list(predict([[1.5, 1e7], [4.3, 1e7]]) > 0.5) == [False, True]
    rows = pyrulex.audit(model, X).independent("x", timeout=1).rows_within(None)
    assert rows.filled(True)[0]


@pytest.fixture(scope="module")
def loans():
    X = pd.DataFrame({"debt": np.linspace(0, 40, 81), "income": np.arange(81) % 7})
    network = pyrulex.Network.from_layers([[[-1.0], [0.1]]], [[18.5]], ["sigmoid"])
    return network, X


def test_a_changed_value_keeps_to_the_given_range(loans):
    audit = pyrulex.audit(*loans, ranges={"debt": (0, 10)})
    found = audit.counterfactual({"debt": 30.5, "income": 0})
    assert list(found.changes) == ["debt"] and 9.7 <= found["debt"] <= 10 and found.nearest


def test_a_range_on_which_the_model_overflows_is_refused(loans):
    with pytest.raises(pyrulex.InputError, match=r"'debt'.*overflow"):
        pyrulex.audit(*loans, ranges={"debt": (-1e308, 1e308)})


def test_independent_names_what_it_takes(loans):
    with pytest.raises(pyrulex.InputError, match="the name of a feature, a list of names"):
        pyrulex.audit(*loans).independent([["debt"], 3])


def test_an_audit_survives_pickling(loans):
    audit = pickle.loads(pickle.dumps(pyrulex.audit(*loans, class_names=["no", "yes"])))
    assert audit.holds("debt <= 18 -> yes") and not audit.holds("debt <= 19 -> yes")


def test_threads_are_cancelled_when_their_caller_stops():
    started, cancelled = threading.Event(), threading.Event()

    def work(item):
        if item == 0:
            return started.wait(60)
        started.set()
        while not is_cancelled():
            cancelled.wait(0.01)
        cancelled.set()

    results = spread(work, [0, 1], 2, threads=True)
    assert next(results)
    with pytest.warns(UserWarning, match="tasks"):
        results.close()
    assert cancelled.wait(60)


def test_an_audit_works_without_the_compiler():
    script = """
import pandas, pyrulex
X = pandas.DataFrame({"a": range(10), "b": [0.5, 1.5] * 5})
network = pyrulex.Network.from_layers([[[1.0], [0.1]], [[1.0]]], [[-2], [-3]], ["relu", "sigmoid"])
audit = pyrulex.audit(network, X, class_names=["no", "yes"])
row = {"a": 1, "b": 1.0}
print(audit.counterfactual(row).changes, audit.explain(row), audit.holds("a <= 4 -> no").status)
print(audit.independent("a").share(1)[0] > 0.9, len(list(audit.rules(2, 1).rules())))
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    run = subprocess.run(
        [sys.executable, "-c", script], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    assert run.stdout.startswith("{'a': 5} For this row, the answer is no")
    assert "  - a <= 4\n" in run.stdout and "proven\nTrue" in run.stdout


def test_an_example_for_a_float32_column_keeps_to_the_premise():
    X = pd.DataFrame({"x": np.float32([0.1, 0.6, 1.2, 1.7]), "n": [1, 2, 3, 4]})
    network = pyrulex.Network.from_layers([[[1], [0]]], [[-0.7]], ["sigmoid"])
    audit, edge = pyrulex.audit(network, X, class_names=["low", "high"]), float(X.x[2])
    assert 0.7 < float(audit.holds(f"x < {edge!r} -> low").counterexample["x"]) < edge
    found = audit.counterfactual(X.iloc[[0]], where=f"x > {edge!r}")
    assert edge < float(found["x"]) < 1.22


def test_a_range_that_short_integers_cannot_hold_is_refused_before_bins():
    X = pd.DataFrame({"n": np.arange(100, dtype=np.int8)})
    steps = FunctionTransformer(np.log1p), Binarizer(threshold=3.0)
    model = make_pipeline(*steps, MLPClassifier((2,), solver="lbfgs", random_state=0))
    with pytest.raises(pyrulex.InputError, match="int8 cannot hold"):
        pyrulex.audit(model.fit(X, X.n > 19), X, ranges={"n": (0, 300)})
