"""Recognising an activation or a layer normalisation that an ONNX graph spells out in several
nodes.

A *pattern* is a tuple of an operator and the patterns of its arguments, a number for a constant
of that value, or a name, which stands for the same tensor wherever it occurs.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from pyrulex.errors import require

Pattern = tuple[Any, ...] | str | float
Bindings = dict[str, Any]

# PyTorch's softplus is the identity above a threshold. From here on, that is within rounding.
_LEAST_THRESHOLD = 15


def _gelu(curve: Pattern) -> list[Pattern]:
    """List the ONNX subgraphs that compute a GELU, 0.5 * x * (1 + curve), as nested tuples.

    `curve` is the subgraph of its erf or tanh. There is one for each order of the multiplications.
    """
    gate = ("Add", curve, 1.0)
    return [
        ("Mul", ("Mul", "x", gate), 0.5),
        ("Mul", ("Mul", "x", 0.5), gate),
        ("Mul", ("Mul", gate, 0.5), "x"),
    ]


_ERFS = [("Erf", ("Div", "x", math.sqrt(2))), ("Erf", ("Mul", "x", math.sqrt(0.5)))]
_TANHS = [
    ("Tanh", ("Mul", ("Add", "x", ("Mul", cube, 0.044715)), math.sqrt(2 / math.pi)))
    for cube in (("Pow", "x", 3.0), ("Mul", "x", ("Mul", "x", "x")))
]
_CENTRED = ("Sub", "x", ("ReduceMean", "x"))
_VARIANCES: list[Pattern] = [
    ("ReduceMean", ("Pow", _CENTRED, 2.0)),
    ("ReduceMean", ("Mul", _CENTRED, _CENTRED)),
]
# Keras also subtracts the squared mean of the centred values, which is 0 but for rounding.
_RESIDUE = ("Mul", ("ReduceMean", _CENTRED), ("ReduceMean", _CENTRED))
_VARIANCES.append(("Max", ("Sub", _VARIANCES[1], _RESIDUE), 0.0))
_NORMS = [("Sqrt", ("Add", variance, "epsilon")) for variance in _VARIANCES]
_SCALED = ("Mul", "x", "beta")
_SCALED_SOFTPLUS = (
    "Where",
    ("Greater", _SCALED, "threshold"),
    "x",
    ("Div", ("Softplus", _SCALED), "divisor"),
)
# Each is an operator, its attributes, and the patterns that compute it of "x".
_SPELLINGS: list[tuple[str, dict[str, Any], list[Any]]] = [
    ("Swish", {}, [("Mul", "x", ("Sigmoid", "x"))]),
    ("Mish", {}, [("Mul", "x", ("Tanh", ("Softplus", "x")))]),
    ("Softsign", {}, [("Div", "x", ("Add", ("Abs", "x"), 1.0))]),
    ("Gelu", {}, [form for curve in _ERFS for form in _gelu(curve)]),
    ("Gelu", {"approximate": "tanh"}, [form for curve in _TANHS for form in _gelu(curve)]),
    ("Softplus", {}, [("Where", ("Greater", "x", "threshold"), "x", ("Softplus", "x"))]),
    ("LayerNormalization", {}, [("Div", _CENTRED, norm) for norm in _NORMS]),
    ("LayerNormalization", {}, [("Mul", _CENTRED, ("Reciprocal", norm)) for norm in _NORMS]),
    ("LayerNormalization", {}, [("Mul", _CENTRED, ("Mul", ("Reciprocal", _NORMS[-1]), "scale"))]),
]


class Patterns:
    """Finds the patterns in one graph, given its nodes and its constants by name."""

    def __init__(self, nodes: Any, constants: Mapping[str, Any]) -> None:
        self.makers = {node.output[0]: node for node in nodes if node.output}
        self.constants = constants

    def fused(self, node: Any) -> Any:
        """Return one ONNX node to replace the subgraph ending in `node`, if it is a known function.

        Exporters spell out functions such as GELU in elementary operators. If no such spelling
        matches, `node` itself is returned.
        """
        make_node = require("onnx", "onnx").helper.make_node
        for found in self._matches(_SCALED_SOFTPLUS, node.output[0], {}):
            is_undone = self._number(found["beta"]) == self._number(found["divisor"])
            if is_undone and self._options(found) is not None:
                return make_node("Identity", node.input[2:], node.output)
        for kind, options, patterns in _SPELLINGS:
            for pattern in patterns:
                for found in self._matches(pattern, node.output[0], {}):
                    if (more := self._options(found)) is not None:
                        inputs = [found[name] for name in ("x", "scale") if name in found]
                        return make_node(kind, inputs, node.output, **options, **more)
        return node

    def _options(self, found: Bindings) -> dict[str, Any] | None:
        """Return the attributes of the one node that replaces a matched subgraph, such as epsilon.

        `found` has what the pattern's variables matched. Return None if a matched constant is out
        of range, so that the subgraph must not be replaced.
        """
        if "threshold" in found and not self._number(found["threshold"]) >= _LEAST_THRESHOLD:
            return None
        if "scale" in found and found["scale"] not in self.constants:
            return None
        if "epsilon" in found:
            epsilon = self._number(found["epsilon"])
            return {"epsilon": epsilon, "axis": found["axis"]} if epsilon > 0 else None
        return {}

    def _number(self, name: str) -> float:
        """Return the value of a constant that is a single float, and NaN for any other tensor."""
        value = np.asarray(self.constants.get(name, np.nan))
        is_number = value.size == 1 and value.ndim < 2 and value.dtype.kind in "fi"
        return float(value.item()) if is_number else np.nan

    def _matches(self, pattern: Pattern, name: str, found: Bindings) -> Iterator[Bindings]:
        """Yield each way in which the subgraph that computes the tensor `name` matches `pattern`.

        Each is a dict from the pattern's variables to what they match, and extends the dict
        `found`.
        """
        if isinstance(pattern, str):
            if found.get(pattern, name) == name:
                yield found | {pattern: name}
        elif isinstance(pattern, float):
            if math.isclose(self._number(name), pattern, rel_tol=2.0**-24):
                yield found
        elif (node := self.makers.get(name)) and node.op_type == pattern[0]:
            if node.domain not in ("", "ai.onnx"):
                return
            inputs = list(node.input)
            if node.op_type == "ReduceMean":
                axis = self._kept_axis(node)
                if axis is None or found.get("axis", axis) != axis:
                    return
                inputs, found = inputs[:1], found | {"axis": axis}
            elif node.attribute:
                return
            for order in [inputs, inputs[::-1]] if node.op_type in ("Add", "Mul") else [inputs]:
                ways = [found] if len(order) == len(pattern) - 1 else []
                for part, argument in zip(pattern[1:], order, strict=False):
                    ways = [more for way in ways for more in self._matches(part, argument, way)]
                yield from ways

    def _kept_axis(self, node: Any) -> int | None:
        """Return the axis that a ReduceMean node averages over; None unless it is one, and kept."""
        options = {item.name: item for item in node.attribute}
        axes = list(options["axes"].ints) if "axes" in options else []
        if len(node.input) > 1:
            axes = np.ravel(self.constants.get(node.input[1], [])).tolist()
        is_kept = "keepdims" not in options or options["keepdims"].i
        return axes[0] if len(axes) == 1 and is_kept else None
