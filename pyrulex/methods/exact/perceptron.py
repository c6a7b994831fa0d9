"""One threshold unit under the paper's Algorithms 1 and 2, which Prolog runs."""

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
    """A node of the search tree: the literal that it adds, and its pattern's minimal input.

    `imin` is in the unit's own scale if its numbers are whole, and else scaled so that they are.
    """

    literal: str | None
    imin: int
    marked: bool
    children: tuple[Pattern, ...]


class Perceptron:
    """Active iff the weighted sum of its inputs, each -1 or +1, is at least the threshold."""

    def __init__(self, weights: Mapping[str, float], threshold: float) -> None:
        self.network = Network.from_units(weights, {_UNIT: (weights, threshold)})

    def pattern_count(self) -> int:
        """The number of minimal patterns, found without listing them."""
        return self._ask("pattern_count")

    def search_tree(self) -> Pattern:
        """The pruned search tree of Algorithm 1. It can be exponentially large."""

        def pattern(tree: Term) -> Pattern:
            literal, imin, below = tree.args
            children = () if below == "marked" else tuple(map(pattern, below))
            return Pattern(
                _literal(literal) if literal != [] else None, imin, below == "marked", children
            )

        return pattern(self._ask("search_tree"))

    def bdd(self) -> tuple[int, list[tuple[int, str, int, int]]]:
        """Algorithm 2's root, and its (node, literal, high, low). Only its shortcuts are shared."""
        root, nodes = self._ask("bdd").args
        return root, [(n.args[0], _literal(n.args[1]), n.args[2], n.args[3]) for n in nodes]

    def bdd_size(self) -> int:
        """The number of decision nodes of `bdd`."""
        return self._ask("bdd_size")

    def _ask(self, question: str) -> Any:
        return engine.call(Term("unit", network_facts(self.network), _UNIT, question))


def _literal(term: Any) -> str:
    return term if isinstance(term, str) else f"not {term.args[0]}"
