"""ONNX operators and skl2onnx's forms, against ONNX Runtime and scikit-learn."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import all_rows

from pyrulex import InputError, extract, load_network
from pyrulex.models import as_model

parser = pytest.importorskip("onnx.parser")
onnx = pytest.importorskip("onnx")
runtime = pytest.importorskip("onnxruntime")
to_onnx = pytest.importorskip("skl2onnx").to_onnx
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

ROWS = all_rows(6).astype(np.float32)
SHAPES = {"W": (6, 6), "V": (6, 2), "U": (2, 6), "b": (6,), "c": (6, 1)}
NUMBERS = """
    low = Constant <value_float = -0.5> () high = Constant <value_float = 1.5> ()
    zero = Constant <value_int = 0> () first = Constant <value_ints = [0]> ()
    one = Constant <value_ints = [1]> () rest = Constant <value_ints = [-1]> ()
    far = Constant <value_ints = [-99]> () order = Constant <value_ints = [5, -2, 0, 0, 1, 2]> ()
"""
STEPS = {
    "Clip": "h = Clip(z, low, high)",
    "Clip from below": "h = Clip(z, low)",
    "Clip from above": "h = Clip(z, , high)",
    "Gelu": "h = Gelu(z)",
    "Gelu by tanh": 'h = Gelu <approximate = "tanh"> (z)',
    "PRelu": "h = PRelu(z, b)",
    "Selu": "h = Selu(z)",
    "SiLU": "s = Sigmoid(z) h = Mul(s, z)",
    "Gather": "h = Gather <axis = 1> (z, order)",
    "Slice": "h = Slice(z, rest, far, one, rest)",
    "Split": "p, q = Split <axis = 1, num_outputs = 2> (z) h = Concat <axis = 1> (q, p)",
    "computed batch": "s = Shape(z) n = Gather(s, zero) m = Unsqueeze(n, first) "
    "t = Concat <axis = 0> (m, rest) h = Reshape(z, t)",
    "MatMul(W, x)": "t = Transpose(z) m = MatMul(W, t) a = Add(m, c) r = Relu(a) h = Transpose(r)",
    "Gemm(W, x)": "t = Gemm <transB = 1> (W, z, c) h = Transpose(t)",
    "MatMul(W, column)": "t = Unsqueeze(z, rest) m = MatMul(W, t) h = Squeeze(m, rest)",
}
NOT_READ = {
    "Mul": "s = Sigmoid(x) h = Mul(s, z)",
    "Slice": "h = Slice(z, rest, far, first, rest)",
    "Gather": "h = Gather <axis = 0> (z, order)",
    "MatMul": "h = MatMul(W, z)",
    "Softmax": "t = Transpose(z) s = Softmax(t) h = Transpose(s)",
}


def graph(body, given="float[N, 6] x", result="float[N, 2] y"):
    header = '<ir_version: 9, opset_import: ["" : 20]>'
    model = parser.parse_model(f"{header} g ({given}) => ({result}) {{ {NUMBERS} {body} }}")
    random = np.random.default_rng(0)
    for name, shape in SHAPES.items():
        weights = random.normal(size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, name))
    return model


def run(model, rows):
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    return runtime.InferenceSession(model.SerializeToString(), options).run(None, {"x": rows})[0]


def assert_read(model, rows, wanted, **options):
    assert len(np.unique(wanted)) > 1
    assert as_model(model, rows, **options).network is not None
    assert np.array_equal(extract(model, rows, "exact", **options).predict(rows), wanted)


@pytest.mark.parametrize("name", STEPS)
def test_operators(name):
    model = graph(f"z = MatMul(x, W) {STEPS[name]} y = MatMul(h, V)")
    assert np.allclose(load_network(model).forward(ROWS), run(model, ROWS), atol=1e-5)
    assert as_model(model, ROWS).network is not None


@pytest.mark.parametrize("kind", NOT_READ)
def test_what_mixes_rows_or_is_unknown_is_not_read(kind):
    with pytest.raises(InputError, match=f"node {kind}"):
        load_network(graph(f"z = MatMul(x, W) {NOT_READ[kind]} y = MatMul(h, V)"))


@pytest.mark.parametrize(("shape", "bias"), [([6], "b"), ([6, 1], "c")], ids=["vector", "column"])
def test_weights_times_a_single_row(shape, bias):
    body = f"z = MatMul(W, x) a = Add(z, {bias}) h = Tanh(a) y = MatMul(U, h)"
    model = graph(body, f"float{shape} x", f"float{[2, *shape[1:]]} y")
    rows = 4 * ROWS - 2
    assert_read(model, rows, [run(model, row.reshape(shape)).argmax() for row in rows])


def test_log_softmax():
    body = "z = MatMul(x, W) h = Tanh(z) s = MatMul(h, V) y = LogSoftmax(s)"
    logs = run(model := graph(body), ROWS)
    assert_read(model, ROWS, logs.argmax(axis=1))
    assert_read(model, ROWS, np.exp(logs[:, 1]) >= 0.3, threshold=0.3)
    labelled = graph(f"{body} k = ArgMax <axis = 1> (y)", result="int64[N, 1] k")
    assert_read(labelled, ROWS, logs.argmax(axis=1))


def mlp():
    return MLPClassifier((8,), solver="lbfgs", max_iter=60, random_state=0)


@pytest.mark.parametrize("labels", [["no", "yes"], [2, 5, 7]])
def test_output_class_labels(labels):
    model = mlp().fit(ROWS, np.array(labels)[ROWS[:, :3].sum(axis=1).astype(int) % len(labels)])
    options = {"zipmap": False, "output_class_labels": True}
    assert_read(to_onnx(model, ROWS[:1], options=options), ROWS, model.predict(ROWS))


@pytest.mark.parametrize("zipmap", [False, True])
def test_several_labels(zipmap):
    model = mlp().fit(ROWS, np.column_stack([ROWS[:, 0] != ROWS[:, 1], ROWS[:, 2:4]]).astype(int))
    assert_read(to_onnx(model, ROWS[:1], options={"zipmap": zipmap}), ROWS, model.predict(ROWS))


@pytest.mark.parametrize("drop", [None, "first"])
def test_text_gaps_and_names_with_spaces(drop):
    cells = product(["young", "mid", "old"], [1, 2, 7], [0, 1, 2, np.nan], [0, 1])
    table = pd.DataFrame(cells, columns=["age group", "shop", "2nd-cars", "owner"])
    table = table.astype({"age group": object, "2nd-cars": np.float32, "owner": np.float32})
    steps = make_column_transformer(
        (OneHotEncoder(drop=drop), [0, 1]),
        (make_pipeline(SimpleImputer(), StandardScaler()), [2, 3]),
    )
    y = ((table["age group"] == "mid") ^ (table["2nd-cars"] > 1)) | (table.shop == 2)
    model = make_pipeline(steps, mlp()).fit(table, y * 1)
    converted = to_onnx(model, table[:1])
    assert_read(converted, table[table.columns[::-1]], model.predict(table))
    assert list(extract(converted, table, "exact").schema.names) == list(table.columns)
