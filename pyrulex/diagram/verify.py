"""The cross-check with pyeda, which shares no code with the Prolog side.

The model and the constraint are evaluated in NumPy on each input of a sub-cube. pyeda builds its
own reduced diagram from those values, and another from our nodes. Its diagrams are canonical, so
the two agree iff they are the same object.

A number is checked at one value of each cell. The model is not asked about undecided inputs: there
the check is that they are valid, and that no output claims them.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from math import exp, inf, log, prod
from typing import Any

import numpy as np

from pyrulex._util.deadline import check_time
from pyrulex._util.progress import phase
from pyrulex.constraints import Constraint
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows
from pyrulex.data.values import Array
from pyrulex.diagram.nodes import Nodes
from pyrulex.errors import require

# pyeda builds some thousands of nodes a second, which sets these sizes.
WHOLE_INPUTS = 1 << 20
WHOLE_NODES = 12_000
CUBE_INPUTS = 1 << 11
CUBES = 24
# pyeda recurses down a ladder, and copies it at each step. A longer one is spelt in binary.
LADDER_CELLS = 128


@dataclass(frozen=True)
class Verification:
    """The outcome of a cross-check with pyeda. It is true if pyeda `agrees` with the diagram.

    Attributes:
        complete: whether every input was checked, and not only a sample.
        inputs: the number of inputs checked.
        basis: "model", or "weights" if the model could not be run and its weights answered.
        undecided: how many of the inputs had no answer to check.
        by_cell: whether one value stood for each interval between the cuts of a number.
        counted: whether the number of nodes was compared too.
    """

    agrees: bool
    complete: bool
    inputs: int
    basis: str = "model"
    undecided: int = 0
    by_cell: bool = False
    counted: bool = False

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        parts = [self._outcome]
        if self.by_cell:
            parts.append("It checked one value of each interval between cuts.")
        if self.undecided:
            parts.append(
                f"{self.undecided:,} of the inputs are not covered, with no answer to check."
            )
        if self.basis == "weights":
            parts.append("It checked the weights as read; the model itself was not run.")
        return " ".join(parts)

    @property
    def _outcome(self) -> str:
        if not self.agrees:
            return "pyeda DISAGREES with the diagram."
        if self.by_cell:
            return f"pyeda agrees on {self.inputs:,} inputs."
        if self.complete:
            nodes = ", and on the number of nodes" if self.counted else ""
            return f"pyeda agrees on all {self.inputs:,} inputs{nodes}."
        return (
            f"pyeda agrees on {CUBES} random sub-cubes with {self.inputs:,} inputs in all; "
            "the whole diagram is too large for it."
        )


@phase("checking with pyeda")
def verify(nodes: Nodes, constraint: Constraint, truth: Callable[[Array], Array]) -> Verification:
    """Check with the pyeda library that the BDDs in `nodes` match the constraint and the model.

    `truth` computes the model's outputs for encoded rows, as a bool array (rows, outputs). A large
    diagram is checked on random sub-cubes only. Returns a record of what was checked and found.
    """
    pyeda = require("pyeda.boolalg.bdd", "verify")
    schema = nodes.schema
    cells = prod(feature.cell_count for feature in schema.features)
    whole = cells <= WHOLE_INPUTS and len(nodes.graph) <= WHOLE_NODES
    by_cell = bool(schema.ranged)
    result = Verification(True, whole and not by_cell, 0, by_cell=by_cell)
    for fixed in [{}] if whole else _sub_cubes(nodes):
        check_time()
        codes = _cube(nodes, fixed)
        valid = constraint.holds(Rows(schema, codes))
        undecided = valid & nodes.holds(nodes.undecided, codes)
        wanted = np.zeros((len(codes), 2 + len(nodes.roots)), bool)
        wanted[:, 0], wanted[:, -1] = valid, undecided
        if (answered := valid & ~undecided).any():
            wanted[answered, 1:-1] = truth(codes[answered])
        theirs = [_from_values(pyeda, nodes, fixed, column) for column in wanted.T]
        ours = _from_nodes(pyeda, nodes, fixed)
        left_open = result.undecided + int(undecided.sum())
        result = replace(result, inputs=result.inputs + len(codes), undecided=left_open)
        if any(a is not b for a, b in zip(ours, theirs, strict=True)):
            return replace(result, agrees=False)
    if whole and all(feature.cell_count <= LADDER_CELLS for feature in schema.features):
        size = len({node for function in theirs[1:-1] for node in function.dfs_preorder()})
        agrees = size == int(nodes.graph.reachable(nodes.roots).sum())
        return replace(result, agrees=agrees, counted=True)
    return result


def _sub_cubes(nodes: Nodes) -> Iterator[dict[str, int]]:
    """Yield random sub-cubes of the input space that are small enough to check exhaustively.

    Each is a dict from the fixed features to the index of their value or interval, taken from a
    random valid input. The features in which a second valid input differs are left free first, so
    that the sub-cube contains many valid inputs.
    """
    random, schema, chances = np.random.default_rng(0), nodes.schema, _high_chances(nodes)
    for _ in range(CUBES):
        fixed, other = (_valid_input(nodes, chances, random) for _ in range(2))
        shuffled = [schema.features[index] for index in random.permutation(len(schema))]
        size = 1
        for feature in sorted(shuffled, key=lambda f: fixed[f.name] == other[f.name]):
            if size * feature.cell_count <= CUBE_INPUTS:
                size *= feature.cell_count
                del fixed[feature.name]
        yield fixed


def _high_chances(nodes: Nodes) -> dict[int, float]:
    """Map each node of the BDD of valid inputs to the probability of taking its high edge.

    Following edges with these probabilities samples the valid inputs uniformly.
    """
    graph, log_shares, chances = nodes.graph, {0: -inf, 1: 0.0}, {}
    for node in (np.flatnonzero(graph.reachable([nodes.valid])[2:]) + 2).tolist():
        _, value = nodes.levels[graph.test[node]]
        low = log_shares[graph.low[node]] + log(value / (value + 1))
        high = log_shares[graph.high[node]] - log(value + 1)
        log_shares[node] = np.logaddexp(low, high)
        chances[node] = exp(high - log_shares[node])
    return chances


def _valid_input(
    nodes: Nodes, chances: dict[int, float], random: np.random.Generator
) -> dict[str, int]:
    """Draw a valid input uniformly, as a dict from feature name to value or interval index.

    `chances` has the probability of taking the high edge at each node of the BDD of valid inputs.
    """
    graph, node = nodes.graph, nodes.valid
    cells = {f.name: int(random.integers(f.cell_count)) for f in nodes.schema.features}
    while node > 1:
        feature, value = nodes.levels[graph.test[node]]
        if random.random() < chances[node]:
            cells[feature.name], node = value, graph.high[node]
        else:
            cells[feature.name], node = int(random.integers(value)), graph.low[node]
    return cells


def _cube(nodes: Nodes, fixed: dict[str, int]) -> Array:
    """Enumerate all inputs of a sub-cube as encoded rows, with one value for each interval.

    `fixed` maps the features that do not vary to the index of their value or interval. The last
    feature in the diagram's variable order changes fastest.
    """
    schema = nodes.schema
    stride = count = prod(f.cell_count for f in schema.features if f.name not in fixed)
    codes = np.empty((count, len(schema)), order="F")
    for name in nodes.order:
        own = schema[name].cell_codes
        if name in fixed:
            codes[:, schema.index[name]] = own[fixed[name]]
        else:
            stride //= len(own)
            codes[:, schema.index[name]] = own[np.arange(count) // stride % len(own)]
    return codes


def _chooser(pyeda: Any, nodes: Nodes) -> Callable[[Feature, list[Any]], Any]:
    """Make a function `choose(feature, branches)` that builds a case split as a pyeda BDD.

    The BDD equals `branches[k]` where the feature has its k-th value or interval. `pyeda` is the
    library's BDD module, and the diagram `nodes` gives the variable order.
    """
    # pyeda orders variables by their first creation, so they are always made from the top.
    variables = {
        (feature.name, cell): pyeda.bddvar("pyrulex", level)
        for level, (feature, cell) in enumerate(nodes.levels)
    }

    def choose(feature: Feature, branches: list[Any]) -> Any:
        if feature.cell_count <= LADDER_CELLS:
            function = branches[0]
            for cell, branch in enumerate(branches[1:], 1):
                function = pyeda.ite(variables[feature.name, cell], branch, function)
            return function
        digit = 1
        while len(branches) > 1:
            pairs = zip_longest(branches[::2], branches[1::2], fillvalue=branches[-1])
            test = variables[feature.name, digit]
            branches = [low if low is high else pyeda.ite(test, high, low) for low, high in pairs]
            digit += 1
        return branches[0]

    return choose


def _from_values(pyeda: Any, nodes: Nodes, fixed: dict[str, int], values: Array) -> Any:
    """Build a pyeda BDD from the truth table `values` over the features that are not in `fixed`.

    The table follows the variable order of the diagram `nodes`, the last feature changing fastest.
    """
    choose = _chooser(pyeda, nodes)
    free = [nodes.schema[name] for name in nodes.order if name not in fixed]

    @cache
    def build(depth: int, table: bytes) -> Any:
        if len(table) == 1:
            return pyeda.BDDONE if table[0] else pyeda.BDDZERO
        step = len(table) // free[depth].cell_count
        parts = (table[start : start + step] for start in range(0, len(table), step))
        return choose(free[depth], [build(depth + 1, part) for part in parts])

    return build(0, values.tobytes())


def _from_nodes(pyeda: Any, nodes: Nodes, fixed: dict[str, int]) -> list[Any]:
    """Rebuild the diagram's BDDs in pyeda: the valid inputs, each output, and the undecided inputs.

    They are restricted by `fixed`, which maps some features to the index of a value or interval.
    """
    graph, choose = nodes.graph, _chooser(pyeda, nodes)

    @cache
    def build(node: int) -> Any:
        while node > 1:
            feature, value = nodes.levels[graph.test[node]]
            if feature.name not in fixed:
                return choose(feature, list(map(build, branches(node, feature))))
            node = int((graph.high if fixed[feature.name] == value else graph.low)[node])
        return pyeda.BDDONE if node else pyeda.BDDZERO

    def branches(node: int, feature: Feature) -> list[int]:
        taken = {}
        while node > 1 and (level := nodes.levels[graph.test[node]])[0] is feature:
            taken[level[1]], node = int(graph.high[node]), int(graph.low[node])
        return [taken.get(cell, node) for cell in range(feature.cell_count)]

    return [build(root) for root in (nodes.valid, *nodes.roots, nodes.undecided)]
