"""Comparing a diagram with another result, whose tests are first translated to our features."""

from __future__ import annotations

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, var
from pyrulex.constraints.formula import Among, Interval, Linear
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import MISSING, Special
from pyrulex.diagram.base import DiagramBase
from pyrulex.diagram.nodes import feature_term, formula_term, pack
from pyrulex.engine import Term
from pyrulex.errors import InputError, listing
from pyrulex.results.answers import Comparison


class Comparing(DiagramBase):
    """The part of a Diagram that compares it with anything that has an `indicator_graph`."""

    def _compared(self, other: Any) -> Comparison:
        """Count the inputs on which this diagram and another result disagree, and find one."""
        graph, valid, roots = other.indicator_graph()
        undecided = roots.pop(None, 0)
        if not self.nodes.classes and len(self.outputs) == 1 and roots.keys() <= {False, True}:
            roots = {self.outputs[0]: roots.get(True, 0)}
        elif not self.nodes.classes and list(roots) == [(k,) for k in range(len(self.outputs))]:
            roots = dict(zip(self.outputs, roots.values(), strict=True))
        outputs = []
        for label, root in roots.items():
            known = str(label) in map(str, self.outputs) or label in self.outputs
            outputs.append(Term("-", self._key(label) if known else str(label), root))
        if not any(output.args[0].startswith("\0") for output in outputs):
            raise InputError(f"no label is shared: {listing(self.outputs)} and {listing(roots)}")
        ours = (self._translated(test, other.schema) for test in graph.tests)
        tests = [formula_term(test, self.schema) for test in ours]
        theirs = Term("other", Term("graph", pack(graph)), tests, valid, undecided, outputs)
        ranged = [feature_term(f) for f in map(self._accepted, other.schema.features) if f]
        count, total, example, left_open = self.nodes.ask(Term("compare", theirs, ranged)).args
        finite = all(feature.counts_values for feature in self.schema.features)
        return Comparison(
            count, total, None if example == "none" else self._row(example), left_open, finite
        )

    def _accepted(self, theirs: Feature) -> Feature | None:
        """Find which values of a feature another result accepts, so as to compare only on those.

        `theirs` is the feature as the other result describes it. Returns a Feature with the
        accepted values if it is ordered and bounded, or rejects missing values that this diagram
        accepts. Otherwise it does not restrict the comparison, and None is returned.
        """
        theirs = theirs if theirs.fill is None else theirs.taking(MISSING)
        if theirs.ordered and theirs.cell_count:
            return theirs
        if theirs.name in self.inputs and self.schema[theirs.name].missing and not theirs.missing:
            return Feature(theirs.name, range=(-inf, inf))
        return None

    def _translated(self, test: Constraint, theirs: Schema) -> Constraint:
        """Rewrite another result's `test` over this diagram's features, to compare the two.

        `theirs` is the other result's schema. If that result imputes missing values, the new test
        treats a missing value as the old one treats the imputed value.
        """

        def ours(part: Constraint) -> Constraint:
            if isinstance(part, Among):
                cells = self.schema[part.name].cell_values
                cells += (MISSING,) * bool(self.schema[part.name].listed_gaps)
                kept = (v for v in part.values if not isinstance(v, Special) or v in cells)
                part = replace(part, values=tuple(kept))
            return self._discrete(part)

        translated = test.substitute(ours)
        for feature in (theirs[name] for name in test.features):
            if feature.fill is not None and self.schema[feature.name].missing:
                filled = Rows(Schema((feature,)), np.array([[feature.code(feature.fill)]]))
                gap = var(feature.name).is_missing()
                translated = translated | gap if test.holds(filled)[0] else translated & ~gap
        return translated

    def _discrete(self, test: Constraint) -> Constraint:
        """Check a one-feature test against this diagram's schema, and return it in standard form.

        A numeric comparison of a Boolean feature becomes a test for the truth values that meet it.
        """
        if len(test.features) != 1:
            raise InputError(f"only tests of one feature can be compared exactly, not {test}")
        feature = self.schema[test.features[0]]
        if not isinstance(test, Interval | Linear) or feature.ordered:
            return test.resolve(self.schema)
        if feature.kind == "category":
            raise InputError(f"{feature.name!r} is a category, which {test} treats as a number")
        rows = Rows(Schema((Feature(feature.name),)), np.array(feature.signals)[:, None])
        return var(feature.name).isin(np.array(feature.values)[test.holds(rows)])
