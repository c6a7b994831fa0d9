"""The pickles that ruleex saves, opened without running anything from them."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np

from pyrulex.errors import InputError
from pyrulex.tree.rule import AxisRule, Leaf, LinearRule, Rule
from pyrulex.tree.ruletree import RuleTree
from pyrulex.tree.traversal import bottom_up

_CLASSES = ("RuleTree", "AxisRule", "LinearRule", "Leaf")
_NUMPY = ("dtype", "scalar", "_reconstruct", "ndarray", "_frombuffer")


class _Stub:
    """A harmless stand-in for a class or function that a pickle names. It records its arguments."""

    kind = ""
    state: Any = None
    args: tuple[Any, ...] = ()

    def __init__(self, *args: Any) -> None:
        self.args = args

    def __setstate__(self, state: Any) -> None:
        has_slots = self.kind in _CLASSES and isinstance(state, tuple)
        self.state = (state[0] or {}) | state[1] if has_slots else state


class _Unpickler(pickle.Unpickler):
    """An unpickler that builds stubs for ruleex's and NumPy's names, and refuses others."""

    def find_class(self, module: str, name: str) -> Any:
        package = module.partition(".")[0]
        if package in ("builtins", "__builtin__") and name in ("set", "frozenset"):
            return frozenset
        if name in {"ruleex": _CLASSES, "numpy": _NUMPY}.get(package, ()):
            return type(name, (_Stub,), {"kind": name})
        raise pickle.UnpicklingError(f"it holds {module}.{name}, which is not part of a tree")


def _numbers(value: Any) -> Any:
    """Convert a value from a ruleex pickle to plain numbers and lists.

    It may be the inert placeholder that the safe unpickler makes in place of a NumPy array.
    """
    if isinstance(value, list | tuple | set | frozenset):
        return [_numbers(item) for item in value]
    if not isinstance(value, _Stub):
        return value
    shape: Any = ()
    if value.kind == "scalar":
        kind, data = value.args
    elif value.kind == "_frombuffer":
        data, kind, shape, _ = value.args
    else:
        _, shape, kind, _, data = value.state
    dtype = np.dtype(kind.state[1] + kind.args[0])
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds values of the type {dtype}")
    return np.frombuffer(data, dtype).reshape(shape).tolist()


def _node(stub: _Stub) -> Rule:
    """Build a tree node, without its branches, from a node in a ruleex pickle.

    `stub` is the inert placeholder in which the safe unpickler stored that node's attributes.
    """
    state = stub.state
    node: Rule = Leaf(description=str(state.get("description", "")))
    if stub.kind == "AxisRule":
        node = AxisRule(_numbers(state["i"]), _numbers(state["b"]))
    elif stub.kind == "LinearRule":
        node = LinearRule(_numbers(state["a"]), np.ravel(_numbers(state["b"]))[0])
    node.class_set = set(map(int, _numbers(state.get("class_set") or ())))
    if hits := _numbers(state.get("class_hits")):
        node.class_hits = np.array(hits, float)
    for name in ("num_true", "num_false"):
        setattr(node, name, int(_numbers(state.get(name)) or 0))
    return node


def load_ruleex(path: Path) -> RuleTree:
    """Read the tree in a pickle that ruleex saved at `path`. Any other file is an InputError."""
    try:
        with path.open("rb") as file:
            state = _Unpickler(file).load().state
        tree = RuleTree(int(_numbers(state["num_of_classes"])), int(_numbers(state["input_size"])))
        stubs, nodes = [state["root"]], {state["root"]: _node(state["root"])}
        for stub in stubs:
            for branch in ("true_branch", "false_branch"):
                if (child := stub.state.get(branch)) is not None:
                    if child not in nodes:
                        nodes[child] = _node(child)
                        stubs.append(child)
                    setattr(nodes[stub], branch, nodes[child])
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(f"{path} is not a tree that ruleex saved: {error!s:.200}") from None
    tree.root = nodes[state["root"]]
    bottom_up(tree.root)  # refuses a cycle
    return tree
