"""The Keras reader and exact extraction, against Keras's own predictions."""

import subprocess
import sys
from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import OWN_CASES, all_rows

from pyrulex import InputError, LimitError, extract, extract_bdd, load_network

keras = pytest.importorskip("keras")
layers = keras.layers
X = np.random.default_rng(0).normal(3, 2, (200, 6)).astype(np.float32)


def shaken(model):
    """Random weights everywhere: scales of both signs, and variances that stay positive."""
    random = np.random.default_rng(1)
    for weight in model.weights:
        if "float" in weight.dtype:
            values = random.normal(size=weight.shape) * 0.7
            weight.assign(abs(values) + 0.1 if "variance" in weight.name else values)
    return model


def sequential():
    normalise = layers.Normalization()
    model = keras.Sequential(
        [
            keras.Input((2, 3)),
            layers.Rescaling(0.5, offset=-1),
            layers.Flatten(),
            normalise,
            layers.Dense(5, use_bias=False, name="zeta"),
            layers.BatchNormalization(),
            layers.Activation("tanh"),
            layers.Dropout(0.5),
            layers.Dense(5, name="alpha"),
            layers.LeakyReLU(0.1),
            layers.BatchNormalization(scale=False),
            layers.Dense(4),
            layers.PReLU(),
            layers.Dense(4),
            layers.ReLU(6),
            layers.Dense(3, activation="softmax"),
        ]
    )
    shaken(model)
    normalise.adapt(X)
    return model


def functional():
    x = keras.Input((6,))
    a = layers.Dense(6, "gelu")(layers.Normalization(mean=[1.0] * 6, variance=[4.0] * 6)(x))
    b = keras.Sequential([keras.Input((6,)), layers.Dense(6, "selu")])(layers.Add()([a, x]))
    c = layers.Dense(4, "swish")(layers.Concatenate()([b, x, layers.Subtract()([a, b])]))
    d = layers.Dense(3, "softplus")(layers.Dense(3)(layers.ELU(0.5)(c)))
    return shaken(keras.Model(x, layers.Dense(2)(d)))


@pytest.mark.parametrize("form", ["live", ".keras", ".h5"])
@pytest.mark.parametrize("build", [sequential, functional])
def test_reader_matches_keras(build, form, tmp_path):
    source = model = build()
    if form != "live":
        model.save(source := tmp_path / f"model{form}")
    expected = model(X.reshape(-1, *model.input_shape[1:])).numpy()
    assert np.allclose(load_network(source).forward(X), expected, rtol=1e-3, atol=1e-3)


def test_reading_a_file_does_not_import_keras():
    program = f"import pyrulex, sys; pyrulex.load_network({str(OWN_CASES / 'mushroom.keras')!r})"
    done = subprocess.run([sys.executable, "-c", f"{program}; sys.exit('keras' in sys.modules)"])
    assert done.returncode == 0


def test_an_unknown_layer_is_refused_by_name_but_works_as_a_black_box():
    stack = [layers.Dense(4), layers.UnitNormalization(name="odd"), layers.Dense(1, "sigmoid")]
    model = shaken(keras.Sequential([keras.Input((6,)), *stack]))
    with pytest.raises(InputError, match=r"'odd' \(UnitNormalization\)"):
        load_network(model)
    rows = all_rows(6).astype(int)
    assert np.array_equal(extract(model, rows, "exact").predict(rows), model(rows)[:, 0] > 0.5)


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_a_file_with_code_is_not_run(suffix, tmp_path):
    model = keras.Sequential([keras.Input((2,)), layers.Lambda(lambda x: x * 2), layers.Dense(2)])
    model.save(path := tmp_path / f"model{suffix}")
    with pytest.raises(InputError, match="safely"):
        extract(path, all_rows(2), "exact")


def test_sign_layers_become_thresholds_and_keras_decides_ties():
    stack = [layers.Dense(3, keras.ops.sign), layers.Dense(1, keras.ops.sign)]
    model = keras.Sequential([keras.Input((6,)), *stack])
    random = np.random.default_rng(0)
    model.set_weights([random.choice([-1.0, 1], w.shape) * (w.ndim - 1) for w in model.weights])
    network = load_network(model)
    assert network.is_threshold
    rows = all_rows(6) * 2.0 - 1
    wanted = model(rows).numpy() > 0
    assert not np.array_equal(network.evaluate(rows), wanted)  # sign(0) is 0, not 1
    assert np.array_equal(extract_bdd(network).evaluate(rows), wanted)


def test_one_linear_output_is_read_as_the_loss_says(tmp_path):
    model = shaken(keras.Sequential([keras.Input((6,)), layers.Dense(1)]))
    rows = all_rows(6).astype(int)
    with pytest.raises(InputError, match='output="logit"'):
        extract(model, rows, "exact")
    model.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    model.save(path := tmp_path / "logit.keras")
    for source in (model, path):
        assert np.array_equal(extract(source, rows, "exact").predict(rows), model(rows)[:, 0] > 0)
    squashed = shaken(keras.Sequential([keras.Input((6,)), layers.Dense(1, "sigmoid")]))
    squashed.compile(loss=keras.losses.BinaryCrossentropy(from_logits=True))
    assert np.array_equal(extract(squashed, rows).predict(rows), squashed(rows)[:, 0] > 0.5)
    model.compile(loss="mse")
    assert np.allclose(load_network(model).predict(rows), model(rows)[:, 0], atol=1e-5)


def test_preprocessing_layers_take_raw_rows():
    region, rooms = (
        keras.Input((1,), dtype="string", name="region"),
        keras.Input((1,), name="rooms"),
    )
    code = layers.StringLookup(vocabulary=["north", "south", "NA"], output_mode="one_hot")(region)
    joined = layers.Concatenate()([layers.Rescaling(1.0)(keras.ops.cast(code, "float32")), rooms])
    model = keras.Model({"rooms": rooms, "region": region}, layers.Dense(1, "sigmoid")(joined))
    model.layers[-1].set_weights([np.array([[0], [5], [0], [0], [1.0]]), np.array([-7.5])])
    rows = pd.DataFrame(product(["north", "south", "NA"], range(1, 5)), columns=["region", "rooms"])
    rules = [str(rule) for rule in extract(model, rows, "exact").rules() if rule.label == 1]
    assert rules == ["if region = north and rooms >= 3 then 1"]


def test_tic_tac_toe_equals_keras_on_every_board():
    model = keras.saving.load_model(OWN_CASES / "tic_tac_toe.keras")
    table = pd.read_csv(OWN_CASES / "tic_tac_toe.csv").iloc[:, :-1]
    diagram = extract(model, table, "exact", encoder="one-hot", class_names=["no", "yes"])
    boards = np.array(list(product("box", repeat=9)))
    one_hot = (boards[:, :, None] == np.array(list("box"))).reshape(-1, 27).astype(np.float32)
    wanted = np.where(model(one_hot)[:, 0] > 0.5, "yes", "no")
    assert np.array_equal(diagram.predict(boards), wanted)
    assert diagram.count("yes") == 8251
    assert diagram.verify()


def test_mushroom_has_few_short_proven_rules():
    table = pd.read_csv(OWN_CASES / "mushroom.csv")
    labels, path = table.pop("edibility"), OWN_CASES / "mushroom.keras"
    options = {"encoder": "one-hot", "class_names": ["edible", "poisonous"]}
    diagram = extract(path, table, "exact", constraint="observed", **options)
    rules = list(diagram.rules(table))
    assert diagram.valid_count == 129_059
    assert len(rules) <= 13
    assert np.mean([len(rule.conditions) for rule in rules]) <= 2.5
    assert np.any([rule.covers(table) for rule in rules], axis=0).all()
    for rule in rules:
        assert set(labels[rule.covers(table)]) == {rule.label}
    assert diagram.fidelity(path, table) == 1
    assert diagram.verify()
    with pytest.raises(LimitError, match=r"6,292,638,793,728 valid inputs.*observed"):
        extract(path, table, "exact", **options)
