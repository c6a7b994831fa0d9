"""Algorithms 1 and 2 of Bader's paper for one threshold unit. Prolog runs them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pyrulex import engine
from pyrulex.engine import Term
from pyrulex.models.network import Network
from pyrulex.models.readers.threshold_files import network_facts

_UNIT = "\0unit"


@dataclass(frozen=True)
class Pattern:
    """A node of the search tree of Algorithm 1.

    Attributes:
        literal: the literal that this node adds to its parent's pattern; None at the root.
        imin: the least weighted sum of any input that matches the pattern. If the unit's numbers
            are not whole, they are first scaled so that they are.
        marked: whether the pattern makes the unit active whatever the other inputs are.
        children: the nodes that extend the pattern.
    """

    literal: str | None
    imin: int
    marked: bool
    children: tuple[Pattern, ...]


class Perceptron:
    """A unit that is active iff the weighted sum of its -1/+1 inputs reaches the threshold.

    Args:
        weights: the weight of each input, by name.
        threshold: the least sum at which the unit is active.

    Example:
        >>> Perceptron({"a": 1, "b": 1, "c": 1}, 0).pattern_count()
        3
    """

    def __init__(self, weights: Mapping[str, float], threshold: float) -> None:
        self.network = Network.from_units(weights, {_UNIT: (weights, threshold)})

    def pattern_count(self) -> int:
        """Count the minimal input patterns that make the unit active, without listing them."""
        return self._ask("pattern_count")

    def search_tree(self) -> Pattern:
        """Build the pruned tree of input patterns of Bader's Algorithm 1, and return its root.

        The tree searches for the patterns that make the unit active, and can be exponentially
        large.
        """

        def pattern(tree: Term) -> Pattern:
            literal, imin, below = tree.args
            children = () if below == "marked" else tuple(map(pattern, below))
            return Pattern(
                _literal(literal) if literal != [] else None, imin, below == "marked", children
            )

        return pattern(self._ask("search_tree"))

    def bdd(self) -> tuple[int, list[tuple[int, str, int, int]]]:
        """Build the unit's BDD by Bader's Algorithm 2, which may leave equal nodes unshared.

        Returns:
            The root, and a tuple (node, literal, high child, low child) for each decision node.
        """
        root, nodes = self._ask("bdd").args
        return root, [(n.args[0], _literal(n.args[1]), n.args[2], n.args[3]) for n in nodes]

    def bdd_size(self) -> int:
        """Count the decision nodes of `bdd`."""
        return self._ask("bdd_size")

    def _ask(self, question: str) -> Any:
        return engine.call(Term("unit", network_facts(self.network), _UNIT, question))


def _literal(term: Any) -> str:
    return term if isinstance(term, str) else f"not {term.args[0]}"
