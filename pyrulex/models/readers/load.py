"""Choosing the reader for a model."""

import os
from collections.abc import Sequence
from typing import Any

from pyrulex._util.files import existing
from pyrulex.data.schema import default_names
from pyrulex.errors import InputError
from pyrulex.models.network.builder import Unsupported
from pyrulex.models.network.network import Network
from pyrulex.models.readers.keras import is_keras, keras_source
from pyrulex.models.readers.keras_file import KerasFile
from pyrulex.models.readers.keras_layers import read_keras
from pyrulex.models.readers.onnx import is_onnx, load_onnx, onnx_source, read_onnx
from pyrulex.models.readers.sklearn import is_sklearn, read_sklearn, sklearn_source
from pyrulex.models.readers.skops_file import load_skops
from pyrulex.models.readers.source import Source
from pyrulex.models.readers.threshold_files import read_facts, read_json_network
from pyrulex.models.readers.torch import is_torch, read_torch, torch_source

_PICKLES = (".pkl", ".pickle", ".joblib")


def open_model(source: Any, allow_pickle: bool = False) -> Any:
    """Load the model in a file, by its suffix. An argument that is no path is returned as it is.

    A pickle is opened only with `allow_pickle`, since that runs code from it.
    """
    if not isinstance(source, str | os.PathLike):
        return source
    path = existing(source)
    match path.suffix.lower():
        case ".json":
            return read_json_network(path)
        case ".pl" | ".pro" | ".prolog":
            return read_facts(path)
        case ".keras" | ".h5" | ".hdf5":
            return KerasFile(path.resolve())
        case ".onnx":
            return load_onnx(path)
        case ".skops":
            return load_skops(path)
        case suffix if suffix in _PICKLES and allow_pickle:
            import joblib

            return joblib.load(path)
        case suffix if suffix in _PICKLES:
            raise InputError(
                f"{path} is a pickle, and opening one runs code from it. Save the model with skops "
                "or as ONNX; or, if you trust the file, pass --allow-pickle (allow_pickle=True)"
            )
    raise InputError(f"{path}: a model file must be .json, .pl, .keras, .h5, .onnx or .skops")


def read_network(source: Any, allow_pickle: bool = False) -> Network:
    """Copy a model of any kind, or its file, into a Network, or raise Unsupported."""
    model = open_model(source, allow_pickle)
    if isinstance(model, Network):
        return model
    if is_keras(model):
        return read_keras(model)
    if is_torch(model):
        return read_torch(model)
    if is_onnx(model):
        return read_onnx(model)
    if is_sklearn(model):
        return read_sklearn(model)
    raise Unsupported(f"cannot read a network from a {type(model).__name__}")


def as_source(model: Any, columns: Sequence[str] = ()) -> Source:
    """Describe a model of any library as a Source: how to run it, and its layers if readable.

    `columns` are the column names of X, if the model gets those columns without an encoder.
    """
    if isinstance(model, Network):
        return _network_source(model) if model.origin is None else as_source(model.origin, columns)
    if is_keras(model):
        return keras_source(model)
    if is_torch(model):
        return torch_source(model, len(columns))
    if is_onnx(model):
        return onnx_source(model, columns)
    if is_sklearn(model):
        return sklearn_source(model)
    if callable(model) or hasattr(model, "predict"):
        return Source(getattr(model, "predict", model))
    raise InputError(
        "the model must be a Network, a Keras, PyTorch, scikit-learn or ONNX model, a file or a "
        f"function; found a {type(model).__name__}"
    )


def _network_source(network: Network) -> Source:
    """Describe a Network that the user passed as the model: how to run it, and its names."""
    named = network.outputs != default_names("y", len(network.outputs))
    source = Source(network.forward, frame=False).read(lambda same: same, network)
    source.names = network.inputs if network.named else None
    if source.last_activation == "threshold":
        source.output, source.classes = "independent", network.outputs
    elif named and len(network.outputs) > 1:
        source.classes = network.outputs
    return source
