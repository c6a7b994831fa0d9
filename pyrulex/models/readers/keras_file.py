"""Keras's two kinds of file, the zip archive and HDF5, opened without running anything in them."""

import io
import json
import re
import shutil
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import InputError, require
from pyrulex.models.readers.sizes import check_archive, check_unpacked
from pyrulex.models.readers.source import as_input_error

Config = dict[str, Any]
LayerPath = tuple[str, ...]  # the names of the models around a layer, and then its own

_CODE = ("__lambda__", "TFSMLayer", "TorchModuleWrapper")
_DAMAGE = (
    *(OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError, EOFError),
    *(zipfile.BadZipFile, zlib.error),
)


@dataclass(eq=False)
class KerasFile:
    """A Keras model in a file. Only `live` imports Keras, which takes seconds."""

    path: Path

    @cached_property
    def is_archive(self) -> bool:
        """Whether the file is a zip archive and not HDF5, which Keras 2 also saved as .keras."""
        import h5py

        return not h5py.is_hdf5(self.path)

    @cached_property
    def config(self) -> Config:
        """The model's configuration, with its training options under "compile_config"."""
        with self.reading():
            if self.is_archive:
                config = json.loads(self._member("config.json"))
            else:
                with self.weight_file() as file:
                    training = json.loads(file.attrs.get("training_config", "{}"))
                    config = json.loads(file.attrs["model_config"]) | {"compile_config": training}
            return {"class_name": str(config["class_name"]), **config}

    @cached_property
    def live(self) -> Any:
        """The live model, loaded by Keras in safe mode. A file that holds code is refused."""
        # Keras's safe mode can be switched off for a whole process, so it is not relied on alone.
        if any(map(_is_code, _objects(self.config))):
            raise InputError(
                f"{self.path} cannot be loaded safely, for it holds code. If you trust the file, "
                "load it yourself and pass the live model"
            )
        keras = require("keras", "tensorflow")
        problem = f"Keras cannot load {self.path.name} safely"
        with as_input_error(problem), self._loadable() as path:
            return keras.saving.load_model(path, compile=False, safe_mode=True)

    @contextmanager
    def _loadable(self) -> Iterator[Path]:
        """Yield a path that Keras 3 can load: the file, or an updated copy of a Keras 2 file."""
        import h5py

        config = self.config if self.is_archive else _modernised(self.config)
        if self.is_archive or (config == self.config and self.path.suffix in (".h5", ".hdf5")):
            yield self.path
            return
        with TemporaryDirectory() as folder:
            copy = Path(shutil.copyfile(self.path, Path(folder, "model.h5")))
            with h5py.File(copy, "r+") as file:
                file.attrs["model_config"] = json.dumps(config)
            yield copy

    @contextmanager
    def weight_file(self) -> Iterator[Any]:
        """Open the HDF5 file that holds the weights, for the length of a `with` block."""
        import h5py

        with self.reading():
            stored = io.BytesIO(self._member("model.weights.h5")) if self.is_archive else self.path
            file = h5py.File(stored)
        with file:
            yield file

    def weights(self, file: Any, names: LayerPath) -> list[Array]:
        """Read one layer's weight arrays from the open HDF5 `file`.

        `names` has the names of the nested models around the layer, and then its own.
        """
        with self.reading():
            stored = self._archived(file, names) if self.is_archive else _in_hdf5(file, names)
            if any(data.external or data.is_virtual or data.file != file for data in stored):
                raise InputError(f"{self.path} keeps its weights in other files")
            check_unpacked(self.path, sum(data.nbytes for data in stored))
            return [np.asarray(data) for data in stored]

    def _archived(self, file: Any, names: LayerPath) -> list[Any]:
        """Find one layer's weight datasets in the HDF5 `file` of a .keras archive.

        `names` has the names of the nested models around the layer, and then its own. The file
        itself names layers by class and number, such as "dense_2".
        """
        config, steps = self.config, list[str]()
        folder = "layers" if any(key.startswith("layers") for key in file) else _KERAS_2_FOLDER
        for name in names:
            seen: Counter[str] = Counter()
            for layer in config["config"]["layers"]:
                kind = _snake_case(layer["class_name"])
                if layer["config"]["name"] == name:
                    config, steps = layer, [*steps, folder, _numbered(file, kind, seen[kind])]
                    break
                seen[kind] += "trainable" in layer["config"] or kind == "input_layer"
        group = file["/".join(steps) if steps[0] in file else "\\".join(steps)]["vars"]
        return [group[str(i)] for i in range(len(group))]

    def _member(self, name: str) -> bytes:
        """Read one member of the zip archive, after checking the archive's size."""
        check_archive(self.path)
        with zipfile.ZipFile(self.path) as archive:
            return archive.read(name)

    def reading(self) -> AbstractContextManager[None]:
        """Return a context in which the errors that a damaged file causes become InputErrors."""
        return as_input_error(f"{self.path} is not a whole Keras model", _DAMAGE)


_KERAS_2_FOLDER = "_layer_checkpoint_dependencies"


def _numbered(file: Any, kind: str, earlier: int) -> str:
    """Return the name of a layer's folder in a Keras weights file, such as "dense_2".

    `kind` is its base name, and `earlier` the number of layers of that kind before it. Keras 2.13
    lists each layer twice, and so counts in twos.
    """
    earlier *= 2 if _KERAS_2_FOLDER in file else 1
    return f"{kind}_{earlier}" if earlier else kind


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _in_hdf5(file: Any, names: LayerPath) -> list[Any]:
    """Find the datasets of the layer at the path `names`, in a model saved as HDF5.

    A nested model's weights share one group, where each has its layer's name before its own.
    """
    group = file["model_weights"][names[0]]
    listed = np.array(group.attrs["weight_names"]).astype(str).tolist()
    if len(names) > 1:
        listed = [name for name in listed if name.split("/")[-2:-1] == [names[-1]]]
    return [group[name] for name in listed]


def _modernised(config: Config) -> Config:
    """Rewrite a Keras 2 configuration's input shapes and call numbers so that Keras 3 loads it."""
    config = deepcopy(config)
    for entry in list(_objects(config)):
        match entry:
            case {"class_name": "Sequential", "config": {"layers": [first, *_] as layers}}:
                # The input's shape was an option of the first layer.
                own = first["config"]
                if first["class_name"] != "InputLayer" and "batch_input_shape" in own:
                    start = {"batch_input_shape": own["batch_input_shape"]}
                    start |= {"name": f"{own['name']}_input", "dtype": own.get("dtype")}
                    layers.insert(0, {"class_name": "InputLayer", "config": start})
                for layer in layers[1:]:
                    layer["config"].pop("batch_input_shape", None)
            case {"layers": layers, "output_layers": ends}:
                # The calls of a nested model were counted from 1. Keras 3 allows for that, except
                # for a Sequential, and in Keras 2's links of four items.
                once = {c["name"]: c["class_name"] for c in layers if len(c["inbound_nodes"]) == 1}
                for link in _objects([ends, *(layer["inbound_nodes"] for layer in layers)], list):
                    kind = once.get(str(link[0])) if link[1:2] == [1] else None
                    if kind == "Sequential" or (kind in ("Functional", "Model") and len(link) == 4):
                        link[1] = 0
    return config


def _objects(config: Any, kind: type = dict) -> Iterator[Any]:
    """Yield every value of the type `kind` in a nested configuration, at any depth."""
    waiting = [config]
    while waiting:
        if isinstance(item := waiting.pop(), kind):
            yield item
        if isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item


def _is_code(entry: Config) -> bool:
    """Whether a configuration entry holds code that loading would run, such as a lambda."""
    old_forms = entry.get("function_type"), entry.get("output_shape_type")
    return entry.get("class_name") in _CODE or "lambda" in old_forms
