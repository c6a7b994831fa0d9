"""Reading models and tables, and exact rules for a model that is read."""

import json
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas
import skops.io
from sklearn.neural_network import MLPClassifier

import pyrulex
from experiments.bench_features.clock import Clock
from experiments.bench_features.mixed import COLUMNS, mixed_case
from experiments.threshold_cases import random_case
from pyrulex.data.table_file import read_table


def run(clock: Clock, large: bool, seed: int) -> None:
    """A network of 200 hidden units, or 2,000."""
    import keras
    from skl2onnx import to_onnx

    hidden, X = 2000 if large else 200, np.random.default_rng(seed).normal(size=(20, 50))
    model = keras.Sequential(
        [keras.Input((50,)), keras.layers.Dense(hidden, "relu"), keras.layers.Dense(2)]
    )
    mlp = MLPClassifier((hidden,)).partial_fit(X, X[:, 0] > 0, classes=[False, True])
    model.save(clock.folder / "model.keras")
    model.save(clock.folder / "model.h5")
    skops.io.dump(mlp, clock.folder / "model.skops")
    (clock.folder / "model.onnx").write_bytes(
        to_onnx(mlp, X[:1].astype(np.float32)).SerializeToString()
    )
    for suffix in ("keras", "h5", "skops", "onnx"):
        clock(f"read a .{suffix} file", pyrulex.load_network, clock.folder / f"model.{suffix}")
    _old_keras(old := clock.folder / "old.h5", mlp)
    clock("read a .h5 file of Keras 2", pyrulex.load_network, old)
    if find_spec("torch"):
        _torch(clock, X.shape[1], hidden)
    _tables(clock, large, seed)
    _coded(clock, large, seed)


def _old_keras(path: Path, mlp: Any) -> None:
    """Write the network as Keras 2.2 did."""
    layers = [
        {"name": f"dense_{k}", "units": len(bias), "activation": activation, "use_bias": True}
        for k, (bias, activation) in enumerate(
            zip(mlp.intercepts_, ("relu", "sigmoid"), strict=True)
        )
    ]
    layers[0]["batch_input_shape"] = [None, mlp.n_features_in_]
    config = {
        "name": "old",
        "layers": [{"class_name": "Dense", "config": own | {"trainable": True}} for own in layers],
    }
    with h5py.File(path, "w") as file:
        file.attrs["keras_version"] = "2.2.4"
        file.attrs["model_config"] = json.dumps({"class_name": "Sequential", "config": config})
        for layer, *arrays in zip(layers, mlp.coefs_, mlp.intercepts_, strict=True):
            group = file.create_group(f"model_weights/{layer['name']}")
            group.attrs["weight_names"] = names = ["kernel:0", "bias:0"]
            group.update(zip(names, arrays, strict=True))


def _torch(clock: Clock, width: int, hidden: int) -> None:
    nn = import_module("torch.nn")
    first, second = (
        nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, 2)) for _ in range(2)
    )
    clock("read a first PyTorch module", pyrulex.load_network, first)
    clock("read another PyTorch module", pyrulex.load_network, second)


def _tables(clock: Clock, large: bool, seed: int) -> None:
    """A pipeline of 10 columns, or 100; a file of 10,000 rows, or 100,000."""
    case = mixed_case(seed, columns=COLUMNS * (10 if large else 1))
    clock("read a live pipeline", pyrulex.load_network, case.model)
    clock("read a pipeline's .skops file", pyrulex.load_network, case.saved(clock.folder)[0])
    X, rows = mixed_case(seed, 100_000 if large else 10_000).X, clock.folder / "dated.csv"
    seconds = np.random.default_rng(seed).integers(10**9, 2 * 10**9, len(X))
    times = pandas.to_datetime(seconds, unit="s")
    X.assign(day=times.strftime("%d/%m/%Y"), time=times).to_csv(rows, index=False)
    clock("read a CSV file with gaps and dates", read_table, rows)


def _coded(clock: Clock, large: bool, seed: int) -> None:
    """Exact rules on 10^4 inputs, or 10^5."""
    features = 5 if large else 4
    case = random_case([10 * features, 16, 2], seed) | {"activations": ["relu", "softmax"]}
    (clock.folder / "coded.json").write_text(json.dumps(case))
    table = pandas.DataFrame(np.repeat([[*"abcdefghij"]], features, axis=0).T).add_prefix("f")
    table.to_csv(clock.folder / "coded.csv", index=False)
    clock(
        "extract, exact by labelling",
        pyrulex.extract,
        clock.folder / "coded.json",
        table,
        encoder="one-hot",
    )
    clock.command(
        "extract, exact by labelling",
        "extract",
        clock.folder / "coded.json",
        clock.folder / "coded.csv",
        "--encoder",
        "one-hot",
    )
