"""Files of Keras 2, against the scores that it gave, and activations that are no plain names."""

import json
import shutil

import h5py
import numpy as np
import pytest
from support import ROOT, all_rows, case_file

from pyrulex import extract, load_network
from pyrulex.models import as_model

keras = pytest.importorskip("keras")
tensorflow = pytest.importorskip("tensorflow")
pytestmark = pytest.mark.filterwarnings("ignore:Argument `alpha` is deprecated")

FOLDER = ROOT / "tests" / "files" / "keras_2"  # written by make_keras_2.py
ROWS = all_rows(6).astype(np.float32)
FAIRIFY = ["AC-1", "AC-3", "AC-4", "AC-6", "AC-8", "AC-11", "BM-1", "BM-7", "GC-1", "GC-3"]


def assert_as_saved(path, stem, basis):
    wanted = np.loadtxt(FOLDER / f"{stem}.txt")
    assert np.allclose(load_network(path).forward(ROWS)[:, 1], wanted, atol=1e-5)
    result = extract(path, ROWS, "exact")
    assert np.array_equal(result.predict(ROWS), wanted > 0.5)
    assert result.view.basis == basis


@pytest.mark.parametrize("form", ["2.13.h5", "2.13.keras", "tf_keras.keras"])
@pytest.mark.parametrize("kind", ["sequential", "functional", "nested"])
def test_files(kind, form):
    path = FOLDER / f"{kind}_{form}"
    assert_as_saved(path, path.stem, "model" if path.suffix == ".h5" else "weights")


def test_hdf5_under_the_name_keras(tmp_path):
    path = shutil.copy(FOLDER / "functional_2.13.h5", tmp_path / "model.keras")
    assert_as_saved(path, "functional_2.13", "model")


def test_a_sequential_without_an_input_layer(tmp_path):
    path = shutil.copy(FOLDER / "sequential_2.13.h5", tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:  # as Keras 2.3 wrote it
        config = json.loads(file.attrs["model_config"])
        del config["config"]["layers"][0]
        config["config"]["build_input_shape"] = [None, 6]
        file.attrs["model_config"] = json.dumps(config)
    before = path.read_bytes()
    assert_as_saved(path, "sequential_2.13", "model")
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", FAIRIFY)
def test_public_networks_match_a_plain_forward_pass(name):
    functions = {"relu": lambda z: z.clip(0), "sigmoid": lambda z: 1 / (1 + np.exp(-z))}
    with h5py.File(path := case_file(f"fairify/{name}.h5")) as file:
        layers = [c["config"] for c in json.loads(file.attrs["model_config"])["config"]["layers"]]
        z = rows = np.random.default_rng(0).integers(0, 5, (200, layers[0]["batch_input_shape"][1]))
        for layer in layers:
            group = file["model_weights"][layer["name"]]
            kernel, bias = (group[key][()] for key in group.attrs["weight_names"])
            z = functions[layer["activation"]](z @ kernel + bias)
    assert np.allclose(load_network(path).forward(rows), z, atol=1e-9)
    model = as_model(path, rows)
    assert model.view.basis == "model" and model.network is not None


@pytest.mark.parametrize("suffix", ["", ".keras", ".h5"])
@pytest.mark.parametrize("activation", ["LeakyReLU", "tf.nn.relu"])
def test_a_layer_or_function_as_the_activation(activation, suffix, tmp_path):
    keras.utils.set_random_seed(0)
    function = keras.layers.LeakyReLU(0.1) if activation == "LeakyReLU" else tensorflow.nn.relu
    layers = [keras.layers.Dense(5, function), keras.layers.Dense(2, "softmax")]
    source = model = keras.Sequential([keras.Input((6,)), *layers])
    if suffix:
        model.save(source := tmp_path / f"model{suffix}")
    assert np.allclose(load_network(source).forward(ROWS), model(ROWS), atol=1e-5)
    assert as_model(source, ROWS).network is not None
