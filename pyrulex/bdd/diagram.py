"""An exact result."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from pyrulex.bdd.nodes import Nodes
from pyrulex.bdd.verify import Verification, verify
from pyrulex.constraints import TRUE, Constraint, word
from pyrulex.engine import Term
from pyrulex.errors import InputError, listing
from pyrulex.rules import IfThen
from pyrulex.schema import Array, Rows, Schema


@dataclass(frozen=True, eq=False, repr=False)
class Diagram:
    """A binary decision diagram that equals a model on every valid input.

    Each output's diagram is "output and constraint".
    """

    nodes: Nodes
    outputs: Sequence[Any]
    constraint: Constraint = TRUE
    truth: Callable[[Array], Array] | None = field(default=None, kw_only=True)

    exact = True

    @property
    def schema(self) -> Schema:
        return self.nodes.schema

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.schema.names

    @property
    def order(self) -> tuple[str, ...]:
        """The inputs from the top of the diagram down."""
        return self.nodes.order

    @cached_property
    def node_count(self) -> int:
        """Nodes of the shared diagram: no complement edges, the sinks it reaches included."""
        return int(self.nodes.graph.reachable(self.nodes.roots).sum())

    @property
    def constructed(self) -> int | None:
        """How many decision nodes the extraction made, intermediate ones included."""
        return self.nodes.constructed

    @cached_property
    def valid_count(self) -> int:
        """The number of valid inputs."""
        return self.schema.size if self.nodes.valid == 1 else self.nodes.ask("valid")

    def count(self, output: Any) -> int:
        """The exact number of valid inputs that activate `output`."""
        return self.nodes.ask(Term("count", self._position(output)))

    def valid(self, X: Any) -> Array:
        """Which rows satisfy the constraint."""
        return self._holds(self.nodes.valid, self.schema.encode(X))

    def evaluate(self, X: Any) -> Array:
        """Which outputs are active, as a bool array (rows, outputs). None is on an invalid row."""
        return self._evaluate(self.schema.encode(X))

    def predict(self, X: Any) -> Array:
        """Whether each output is active; one column is flattened. An invalid row is an error."""
        active = self._evaluate(self._valid_codes(X))
        return active[:, 0] if active.shape[1] == 1 else active

    def rules(self, limit: int | None = None) -> Iterator[IfThen]:
        """Rules that cover every valid input that activates an output, lazily.

        No rule and no condition can be dropped. Invalid inputs are don't-cares.
        """
        return islice(self._all_rules(limit), limit)

    def sift(self) -> Diagram:
        """The same function, in an order found by sifting. It never has more nodes."""
        return replace(self, nodes=Nodes.from_term(self.nodes.ask("sift"), self.schema))

    def verify(self) -> Verification:
        """Cross-check with pyeda. The result is true if they agree, and says what was checked."""
        if self.truth is None:
            raise InputError("this diagram no longer has the model to be checked against")
        return verify(self.nodes, self.constraint, self.truth)

    def __repr__(self) -> str:
        return (
            f"<Diagram: {self.node_count:,} nodes, {len(self.schema)} inputs, "
            f"outputs {listing(self.outputs, 6)}>"
        )

    def __str__(self) -> str:
        lines = [f"Exact on all {self.valid_count:,} valid inputs ({self.node_count:,} nodes)."]
        if self.constraint != TRUE:
            lines.append(f"Valid means: {self.constraint!s:.200}")
        for position, output in enumerate(self.outputs[:20]):
            most = max(2, 20 // len(self.outputs))
            found, total = self.nodes.ask(Term("preview", position, most)).args
            lines += ["", f"{word(output)}: {self.count(output):,} inputs"]
            lines += [f"  {self._rule(conditions, output)}" for conditions in found]
            if total != len(found):
                rest = "many" if total == "unknown" else f"{total - len(found):,}"
                lines.append(f"  ... and {rest} more rules")
        return "\n".join(lines)

    def _position(self, output: Any) -> int:
        if output not in self.outputs:
            raise InputError(f"unknown output {output!r}; the choices are {listing(self.outputs)}")
        return self.outputs.index(output)

    def _holds(self, root: int, codes: Array) -> Array:
        return self.nodes.graph.walk(root, self.schema, codes) == 1

    def _evaluate(self, codes: Array) -> Array:
        return np.column_stack([self._holds(root, codes) for root in self.nodes.roots])

    def _valid_codes(self, X: Any) -> Array:
        codes = self.schema.encode(X)
        for row in np.flatnonzero(~self._holds(self.nodes.valid, codes))[:1]:
            broken = self.constraint.violated(Rows(self.schema, codes[[row]]))
            raise InputError(f"row {row} is not a valid input: it violates {broken!s:.300}")
        return codes

    def _rule(self, conditions: list[Any], label: Any) -> IfThen:
        resolved = (Constraint.from_term(term).resolve(self.schema) for term in conditions)
        return IfThen(tuple(resolved), label, self.schema)

    def _all_rules(self, limit: int | None) -> Iterator[IfThen]:
        # The engine keeps no cursor, so each batch starts over. Growing batches keep that linear.
        for position, output in enumerate(self.outputs):
            skip, size = 0, min(limit or 200, 5000)
            while True:
                batch = self.nodes.ask(Term("rules", position, skip, size))
                yield from (self._rule(conditions, output) for conditions in batch)
                if len(batch) < size:
                    break
                skip, size = skip + size, 8 * size
