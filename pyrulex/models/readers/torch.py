"""Live PyTorch modules: running them, and copying their weights by way of ONNX."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyrulex.data.values import Array
from pyrulex.errors import Error, require
from pyrulex.models.network.bounds import with_short_operands
from pyrulex.models.network.builder import Unsupported
from pyrulex.models.network.network import Network
from pyrulex.models.readers.devices import torch_operand_precision
from pyrulex.models.readers.onnx import read_graph
from pyrulex.models.readers.source import Source, as_input_error


def is_torch(model: Any) -> bool:
    """Whether the object is a PyTorch module. Test `is_keras` first: such a model can be one."""
    return any(c.__module__ == "torch.nn.modules.module" for c in type(model).mro())


def torch_source(module: Any, columns: int = 0) -> Source:
    """Describe a PyTorch module as a Source: how to run it, and its layers if they are readable.

    `columns` is the number of columns of X, or 0 if that is unknown.
    """
    if hasattr(module, "predict"):
        return Source(partial(_predict, module), obstacle="the model has a predict of its own")
    source = Source(partial(_run, module), frame=False)
    if (width := _width(module, columns)) is None:
        source.obstacle = "the number of its inputs is not known"
        return source
    source.heads = len(_outputs(module, np.zeros((2, width))))

    def read(module: Any) -> Network:
        operands = torch_operand_precision(_tensor(module, []).device.type)
        graph = read_graph(_as_onnx(module, width))
        if graph.label is not None:
            raise Unsupported("it gives labels, and no scores to check a copy against")
        if graph.gives_logs:
            source.scores = lambda table: np.exp(_run(module, table), dtype=float)
        return with_short_operands(replace(graph.network, origin=module), operands)

    return source.read(read, module)


def read_torch(module: Any) -> Network:
    """Copy a module into a Network. After a log-softmax, its outputs are the probabilities."""
    source = torch_source(module)
    if source.network is None:
        raise Unsupported(source.obstacle)
    return source.network


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Put the module in eval mode without gradients, and restore each part's mode afterwards."""
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with require("torch", "torch").no_grad():
            yield
    finally:
        module.train(modes[0][1])
        for part, training in modes:
            part.training = training


def _tensor(module: Any, table: Any) -> Any:
    """Convert rows to a tensor with the dtype and the device of the module's weights."""
    torch = require("torch", "torch")
    stored = (*module.parameters(), *module.buffers(), torch.zeros(0))
    like = next(tensor for tensor in stored if tensor.is_floating_point())
    return torch.from_numpy(np.array(table, float, order="C")).to(like)


def _array(result: Any) -> Array:
    """Convert a module's result to a NumPy array, widening half precision to float32."""
    if not hasattr(result, "detach"):
        return np.asarray(result)
    is_half = result.is_floating_point() and result.element_size() < 4
    return (result.float() if is_half else result).numpy(force=True)


def _outputs(module: Any, table: Any) -> list[Array]:
    """Run the module on a table, and return each of its outputs as an array."""
    with _evaluating(module):
        try:
            result = module(_tensor(module, table))
        except RuntimeError:  # an Embedding takes only integers
            embeds = any(hasattr(part, "num_embeddings") for part in module.modules())
            if not embeds or (np.asarray(table, float) % 1).any():
                raise
            result = module(_tensor(module, table).long())
    if isinstance(result, dict):
        result = list(result.values())
    return list(map(_array, result if isinstance(result, tuple | list) else [result]))


def _run(module: Any, table: Any) -> Array:
    """Run the module on a table, and return its outputs side by side in one matrix."""
    with as_input_error(f"the module cannot be run on rows of {np.shape(table)[1]} numbers"):
        return np.hstack([part.reshape(len(table), -1) for part in _outputs(module, table)])


def _predict(module: Any, table: Any) -> Array:
    """Call the module's own `predict` on the table as it is or, if that fails, as a tensor."""
    with _evaluating(module):
        with suppress(TypeError, AttributeError, LookupError, RuntimeError):
            return _array(module.predict(table))
        return _array(module.predict(_tensor(module, table)))


def _width(module: Any, columns: int) -> int | None:
    """Find how many inputs a PyTorch module takes, by running it on rows of several widths.

    `columns`, the number of columns of X or 0, is tried first. Return None if it stays unclear.
    """

    def takes(width: int) -> bool:
        with suppress(Exception):  # whatever the user's forward raises
            return bool(_outputs(module, np.zeros((2, width))))
        return False

    if columns and takes(columns):
        return columns
    sizes = [part.in_features for part in module.modules() if hasattr(part, "in_features")]
    # The widest first, since a lone column can be broadcast to the width that is really meant.
    width = next(filter(takes, [*sizes, *range(sum(sizes) - 1, 0, -1)]), None)
    return None if width is None or takes(width + 1) else width


def _as_onnx(module: Any, width: int) -> Any:
    """Export a module with `width` inputs to ONNX, or raise Unsupported.

    Unlike a trace, torch.export refuses a `forward` that branches on the values of a row.
    """
    torch, rows = require("torch", "torch"), _tensor(module, np.zeros((2, width)))
    logged = logging.root.manager.disable
    logging.disable(logging.ERROR)  # the exporter's notes are about our use of it
    try:
        require("onnxscript", "torch")
        with _evaluating(module), warnings.catch_warnings(action="ignore"):
            shapes = ({0: torch.export.Dim.DYNAMIC},)
            program = torch.export.export(module, (rows,), dynamic_shapes=shapes, strict=False)
            return torch.onnx.export(
                program, dynamo=True, opset_version=20, verbose=False
            ).model_proto
    except Error as error:
        raise Unsupported(str(error)) from error
    except Exception as error:  # the exporter's errors have no common base
        cause = str(error).strip().partition("\n")[0]
        raise Unsupported(f"PyTorch cannot export it: {cause:.200}") from error
    finally:
        logging.disable(logged)
