"""The base of Diagram: prediction, and translating rows, labels and claims for Prolog."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from pyrulex.constraints import Constraint, as_constraint, var
from pyrulex.constraints.formula import Variable
from pyrulex.constraints.terms import value_term
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, Array, Special, label_array
from pyrulex.diagram.listing import Lister
from pyrulex.diagram.nodes import Nodes, formula_term, output_key
from pyrulex.engine import Term
from pyrulex.errors import InputError, listing
from pyrulex.models.form import raw_row
from pyrulex.results.graph import refuse_invalid, refuse_undecided
from pyrulex.results.questions import Queryable
from pyrulex.results.result import Result
from pyrulex.results.spelling import Row


class DiagramBase(Queryable, Result):
    """A diagram's nodes and named outputs, with the helpers that all of its queries share."""

    nodes: Nodes
    outputs: Sequence[Any]
    rows: Array | None
    cover_seconds: float | None

    @property
    def schema(self) -> Schema:
        """The features, each with the values or intervals that the diagram tells apart."""
        return self.nodes.schema

    def _predict(self, codes: Array) -> Array:
        active = self.nodes.evaluate(self._checked(codes))
        if self.nodes.classes:
            return label_array(self.outputs)[active.argmax(axis=1)]
        return active[:, 0] if active.shape[1] == 1 else active

    @cached_property
    def _lister(self) -> Lister:
        return Lister(self.nodes, self.outputs, self.cover_seconds)

    def _position(self, output: Any) -> int:
        """Return the index of `output` in `self.outputs`, matching it by value or else by `str`."""
        for names, name in (self.outputs, output), (list(map(str, self.outputs)), str(output)):
            if name in names:
                return names.index(name)
        raise InputError(f"unknown output {output!r}; the choices are {listing(self.outputs)}")

    def _key(self, output: Any) -> str:
        """Return the internal name that identifies one of the outputs in Prolog queries."""
        return output_key(self._position(output))

    def _claim_term(self, claim: Constraint | str) -> Any:
        """Translate a claim, a formula over features and outputs, into a Prolog term."""
        return formula_term(self._resolved_claim(claim), self.schema)

    def _resolved_claim(self, claim: Constraint | str) -> Constraint:
        """Resolve a claim against the features, and put each output's key in the place of its name.

        A name that belongs to both a feature and an output means the feature.
        """

        def resolve(test: Constraint) -> Constraint:
            is_output = isinstance(test, Variable) and test.name in map(str, self.outputs)
            if is_output and test.features[0] not in self.inputs:
                return var(self._key(test.features[0]))
            return test.resolve(self.schema)

        return as_constraint(claim).substitute(resolve)

    def _checked(self, codes: Array) -> Array:
        """Return the encoded rows unchanged, but raise if one is invalid or has no answer."""
        refuse_invalid(
            self.constraint, self.schema, codes, self.nodes.holds(self.nodes.valid, codes)
        )
        return self._decided(codes)

    def _decided(self, codes: Array) -> Array:
        """Return the encoded rows unchanged, but raise an error if no rule applies to one."""
        if self.nodes.undecided:
            refuse_undecided(self.nodes.holds(self.nodes.undecided, codes), "no rule applies to it")
        return codes

    def _answered(self, codes: Array) -> Array:
        nodes = self.nodes
        return nodes.holds(nodes.valid, codes) & ~nodes.holds(nodes.undecided, codes)

    def _values(self, codes: Array) -> list[Any]:
        """Convert the first of the encoded rows `codes` to a list of feature values for Prolog."""
        pairs = zip(self.schema.features, codes[0].tolist(), strict=True)
        return [value_term(c if f.time and c == c else f.value(c)) for f, c in pairs]

    def _row(self, equations: Any) -> Row:
        """Translate Prolog's list of `Name = Value` into a dict of raw values."""
        row = raw_row(self.schema, self._codes(equations), self.view.form)
        return {term.args[0]: row[term.args[0]] for term in equations}

    def _codes(self, equations: Any) -> Array:
        """Translate Prolog's list of `Name = Value` into one encoded row, shaped (1, features)."""
        codes = self.schema.example
        for name, value in (term.args for term in equations):
            feature = self.schema[name]
            own = Special[value.args[0].upper()] if isinstance(value, Term) else value
            is_code = feature.time and own is not MISSING
            codes[0, self.schema.index[name]] = own if is_code else feature.code(own)
        return codes
