"""The scikit-learn and ONNX readers, against the libraries' own predictions."""

import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from support import ROOT, all_rows

from pyrulex import InputError, extract, load_network

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
random = np.random.default_rng(0)
X = random.normal(5, 3, (150, 4))
TABLE = pd.DataFrame(
    product(["north", "NA", "?"], ["S", "M", "L"], range(1, 6), [False, True]),
    columns=["region", "size", "rooms", "garden"],
)
LABELS = np.array(["low", "mid", "high"])[
    (TABLE.rooms > 2).astype(int) + ((TABLE.region == "north") ^ TABLE.garden)
]


def mlp(**options):
    return MLPClassifier((8,), solver="lbfgs", max_iter=60, random_state=0, **options)


def columns(*numeric):
    return make_column_transformer(
        (OneHotEncoder(drop="first"), ["region"]),
        (make_pipeline(OrdinalEncoder(), MinMaxScaler()), ["size"]),
        (make_pipeline(*numeric), ["rooms"]),
        ("passthrough", ["garden"]),
    )


@pytest.mark.parametrize("activation", ["relu", "tanh", "logistic", "identity"])
def test_mlps(activation):
    model = make_pipeline(StandardScaler(), mlp(activation=activation))
    model.fit(X, X.argmax(axis=1) * 3 + 2)
    network = load_network(model)
    assert np.allclose(network.forward(X), model.predict_proba(X))
    assert np.array_equal(network.predict(X), model.predict(X))
    regressor = MLPRegressor(hidden_layer_sizes=(5,), activation=activation, max_iter=20)
    assert np.allclose(load_network(regressor.fit(X, X[:, 0])).predict(X), regressor.predict(X))


@pytest.mark.parametrize("numeric", [StandardScaler, PolynomialFeatures])
def test_pipelines_speak_in_raw_terms(numeric):
    table = TABLE.assign(note="unused")
    model = make_pipeline(columns(numeric()), mlp()).fit(table, LABELS)
    diagram = extract(model, table, "exact")
    assert diagram.inputs == tuple(TABLE.columns)
    assert diagram.valid_count == len(TABLE)
    assert np.array_equal(diagram.predict(table[table.columns[::-1]]), model.predict(table))
    assert diagram.fidelity(model, table) == 1
    with pytest.raises(InputError, match="lack the column 'rooms'"):
        diagram.predict(TABLE.drop(columns="rooms"))


def test_a_pipeline_folds_into_one_network():
    model = make_pipeline(columns(StandardScaler()), mlp()).fit(TABLE, LABELS)
    network = load_network(model)
    assert network.inputs[:4] == ("region=?", "region=NA", "region=north", "size=L")
    coded = pd.get_dummies(TABLE, prefix_sep="=")[list(network.inputs)]
    assert np.allclose(network.forward(coded), model.predict_proba(TABLE))
    with pytest.raises(InputError, match="PolynomialFeatures"):
        load_network(make_pipeline(PolynomialFeatures(), mlp()).fit(X, X[:, 0] > 5))


def test_a_fitted_encoder_beside_the_model():
    encoder = OneHotEncoder().fit(TABLE)
    model = mlp().fit(encoder.transform(TABLE), LABELS)
    for given in (encoder, "one-hot"):
        diagram = extract(model, TABLE, "exact", encoder=given)
        assert np.array_equal(diagram.predict(TABLE), model.predict(encoder.transform(TABLE)))
    with pytest.raises(InputError, match="encoder"):
        extract(model, TABLE, "exact")
    with pytest.raises(InputError, match="every category"):
        extract(model, TABLE[:20], "exact", encoder="one-hot")


def test_multi_label_outputs_are_independent():
    rows = all_rows(5).astype(int)
    model = mlp().fit(rows, np.column_stack([rows[:, 0] ^ rows[:, 1], rows[:, 2]]))
    assert np.array_equal(extract(model, rows, "exact").predict(rows), model.predict(rows))


def test_files(tmp_path):
    skops = pytest.importorskip("skops.io")
    model = make_pipeline(columns(StandardScaler()), MLPClassifier(max_iter=30)).fit(TABLE, LABELS)
    skops.dump(model, tmp_path / "m.skops")
    assert extract(tmp_path / "m.skops", TABLE, "exact").fidelity(model, TABLE) == 1
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(model))
    with pytest.raises(InputError, match="pickle"):
        load_network(tmp_path / "m.pkl")
    assert len(load_network(tmp_path / "m.pkl", allow_pickle=True).outputs) == 3
    with pytest.raises(InputError, match="not fitted"):
        load_network(MLPClassifier())


@pytest.mark.parametrize("labels", [["low", "high"], [2, 5, 7]])
def test_skl2onnx(labels, tmp_path):
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    rows = all_rows(6).astype(np.float32)
    y = np.array(labels)[rows[:, :4].sum(axis=1).astype(int) % len(labels)]
    model = make_pipeline(StandardScaler(), mlp()).fit(rows, y)
    (path := tmp_path / "m.onnx").write_bytes(to_onnx(model, rows[:1]).SerializeToString())
    assert np.allclose(load_network(path).forward(rows), model.predict_proba(rows), atol=1e-4)
    assert np.array_equal(extract(path, rows, "exact").predict(rows), model.predict(rows))
    regressor = MLPRegressor(max_iter=20).fit(rows, rows[:, 0])
    network = load_network(to_onnx(regressor, rows[:1]))
    assert np.allclose(network.predict(rows), regressor.predict(rows), atol=1e-4)


def test_onnx_with_text_columns():
    to_onnx = pytest.importorskip("skl2onnx").to_onnx
    table = TABLE[["region", "size", "rooms"]].astype({"region": object, "size": object})
    encoder = make_column_transformer((OneHotEncoder(), list(table.columns)))
    model = make_pipeline(encoder, mlp()).fit(table, (table.rooms > 2) * 1)
    diagram = extract(to_onnx(model, table[:1]), table, "exact")
    assert np.array_equal(diagram.predict(table), model.predict(table))


@pytest.mark.parametrize("name", ["keras", "torch", "torch_legacy"])
def test_onnx_as_keras_and_pytorch_write_it(name):
    runtime = pytest.importorskip("onnxruntime")
    path = ROOT / "tests" / "files" / f"{name}.onnx"
    session = runtime.InferenceSession(path)
    rows = all_rows(6).astype(np.float32)
    wanted = np.vstack(
        [session.run(None, {session.get_inputs()[0].name: r[None]})[0] for r in rows]
    )
    assert np.allclose(load_network(path).forward(rows), wanted, atol=1e-5)
    assert np.array_equal(extract(path, rows, "exact").predict(rows), wanted.argmax(axis=1))
