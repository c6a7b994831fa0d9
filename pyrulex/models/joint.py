"""Two models on common features, so that one search can put the same input to both.

Each model has its own codes for the columns of X, and its own preprocessing. The common features
keep apart all values that either model does. Their channels have the curves and the bin edges of
both, so that each network's own inputs are linear in them.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyrulex.constraints import Constraint, all_of, var
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema, as_table
from pyrulex.data.values import MISSING, Array, differs
from pyrulex.errors import InputError
from pyrulex.models.model import Model
from pyrulex.models.network.builder import Affine, Builder
from pyrulex.models.network.columns import Function
from pyrulex.models.network.encoding import Channel, Encoding

_FEW = (
    4096  # whole numbers, up to which each gets a bin if the other model takes them as categories
)
_PROBES = 8192  # numbers at which two curves must be equal, bit for bit, to count as the same


class Joint:
    """The features that two models have in common, and the way from those to each model's codes.

    Args:
        models: the two models, each read on the same X.
        schemas: their features, with the range of each number. The first sets the valid inputs.
        X: the raw rows.

    Attributes:
        schema: the common features.
        rows: X in their codes.
        taken: the condition that both models take an input.
        obstacle: why nothing can be proven on these features, as a clause; or empty.
    """

    def __init__(self, models: Sequence[Model], schemas: Sequence[Schema], X: Any) -> None:
        self.models, self.obstacle, first = models, "", schemas[0]
        if len(first) != len(schemas[1]) or (
            first.named and schemas[1].named and set(first.names) != set(schemas[1].names)
        ):
            names = sorted(set(first.names) ^ set(schemas[1].names))
            raise InputError(
                f"only one of the two models takes the columns {names}. To compare them, give each "
                "a pipeline that takes all columns, and drops those that it does not use"
            )
        second = schemas[1].index if set(first.names) == set(schemas[1].names) else first.index
        self._places = list(range(len(first))), [second[name] for name in first.names]
        self._own = [
            [schema.features[i] for i in places]
            for schema, places in zip(schemas, self._places, strict=True)
        ]
        cells = first.columns(as_table(X))
        self.schema = replace(first, features=tuple(map(self._common, range(len(first)), cells)))
        self.rows = self.schema.encode(X)
        self._tables: list[list[Any]] = [
            [_recoded(f, own, f.cell_codes) if f.discrete else None for f, own in self._pairs(k)]
            for k in (0, 1)
        ]
        self.taken = all_of(self._limits())

    def codes(self, k: int, codes: Array) -> Array:
        """Convert rows in the common codes to those of model k."""
        own = np.empty_like(codes)
        for i, (feature, theirs) in enumerate(self._pairs(k)):
            table, column = self._tables[k][i], codes[:, i]
            own[:, self._places[k][i]] = (
                _recoded(feature, theirs, column) if table is None else table[feature.cells(column)]
            )
        return own

    def networks(self) -> list[Model] | None:
        """Rewire both networks to take the same inputs, and return the models with those.

        The models serve only for their layers, and cannot be asked. The result is None if a model
        is a black box, or if there is an `obstacle`.
        """
        if self.obstacle or not all(model.additive for model in self.models):
            return None
        from scipy.sparse import block_diag, csc_array

        merged = [self._merged(i) for i in range(len(self.schema))]
        if self.obstacle:
            return None
        encoding, rewired = Encoding(tuple(channel for channel, _ in merged)), []
        for k, model in enumerate(self.models):
            assert model.network is not None and model.encoding is not None
            offsets, network = model.encoding.offsets, model.network
            order = np.concatenate([np.arange(offsets[i], offsets[i + 1]) for i in self._places[k]])
            weights = block_diag([csc_array(blocks[k]) for _, blocks in merged], "csc")[
                :, np.argsort(order)
            ]
            builder, zeros = Builder([[weights.shape[0]]]), np.zeros(len(order))
            x = Affine(builder.inputs[0].sources, weights, zeros, zeros, zeros.shape)
            options: dict[str, Any] = {
                "unit_values": network.unit_values,
                "precision": network.precision,
            }
            network = builder.finish(builder.append(x, network), **options)
            rewired.append(replace(self.recoded(k), network=network, encoding=encoding))
        return rewired

    def recoded(self, k: int) -> Model:
        """Return model k as a black box that takes the common codes."""
        model = self.models[k]

        def converted(ask: Any) -> Any:
            return ask and (lambda codes: ask(self.codes(k, codes)))

        asks = {name: converted(getattr(model, name)) for name in _ASKS}
        return replace(
            model, schema=self.schema, rows=self.rows, network=None, encoding=None, **asks
        )

    def _pairs(self, k: int) -> Iterator[tuple[Feature, Feature]]:
        """Yield each common feature, with the same feature as model k has it."""
        return zip(self.schema.features, self._own[k], strict=True)

    def _common(self, i: int, cells: Array) -> Feature:
        """Choose the common form of feature i, given its raw `cells` in X.

        That is the first of some candidates from which both models' codes for X can be recovered.
        """
        first, second = self._own[0][i], self._own[1][i]
        candidates = [first]
        if first.kind == second.kind == "category":
            candidates = [
                replace(own, name=first.name).including(
                    value for value in other.listed if value not in other.listed_gaps
                )
                for own, other in ((first, second), (second, first))
            ]
        for feature in [*candidates, *(own.taking(MISSING) for own in candidates)]:
            codes = feature.encode(cells)
            if not np.isinf(codes).any() and not any(
                differs(_recoded(feature, own[i], codes), model.rows[:, places[i]]).any()  # type: ignore[index]
                for model, own, places in zip(self.models, self._own, self._places, strict=True)
            ):
                return feature
        self.obstacle = f"the two models tell apart different values of {first.name!r}"
        return first

    def _limits(self) -> Iterator[Constraint]:
        """Yield a condition for each feature that has values which one of the models rejects."""
        for k in (0, 1):
            for feature, own in self._pairs(k):
                if not (feature.discrete or own.discrete):
                    continue
                codes = feature.cell_codes if feature.discrete else _whole_numbers(feature)
                if codes is not None and not np.isinf(_recoded(feature, own, codes)).any():
                    continue
                if codes is None:
                    codes = np.unique(self.rows[:, self.schema.index[feature.name]])
                codes = codes[~np.isinf(_recoded(feature, own, codes))]
                self.obstacle = f"only one of the two models takes all values of {feature.name!r}"
                yield var(feature.name).isin(map(feature.value, codes.tolist()))

    def _merged(self, i: int) -> tuple[Channel, list[Any]]:
        """Merge the two models' channels for feature i.

        Returns:
            The common channel, and for each model the matrix that turns its inputs into the
            model's own.
        """
        feature = self.schema.features[i]
        channels = [
            model.encoding.channels[places[i]]  # type: ignore[union-attr]
            for model, places in zip(self.models, self._places, strict=True)
        ]
        if feature.discrete:
            blocks = [
                own.sparse(tables[i]) for own, tables in zip(channels, self._tables, strict=True)
            ]
            return Channel(feature, tabulated=True), blocks
        numeric = [own for own in channels if not own.feature.discrete]
        curves: dict[Function, Function] = {}  # each with the first one that equals it
        for curve in (curve for own in numeric for curve in own.curves):
            curves[curve] = next((c for c in curves if _are_equal(c, curve, feature)), curve)
        distinct = list(dict.fromkeys(curves.values()))
        edges = np.hstack([np.vstack([own.edges, own.edge_bounds]) for own in numeric])
        if len(numeric) == 1:  # the other model takes each whole number as a category
            numbers: Any = _whole_numbers(feature)
            edges = np.hstack([edges, np.tile(numbers[~np.isnan(numbers)][:-1], (3, 1))])
        is_exact = edges[1] == edges[2]
        edges = np.hstack([np.unique(edges[:, is_exact], axis=1), edges[:, ~is_exact]])
        edges = edges[:, np.argsort(edges[0])]
        if (np.diff(edges[0]) == 0).any():
            self.obstacle = f"rounding may put {feature.name!r} in another bin for each model"
        channel = Channel(feature, False, tuple(distinct), edges[0], edges[1:])
        above = np.floor(edges[0]) + 1 if feature.whole else np.nextafter(edges[0], np.inf)
        probes = np.r_[edges[0, :1], above, [np.nan] * feature.missing]
        blocks = []
        for own, theirs in zip(channels, (self._own[0][i], self._own[1][i]), strict=True):
            block = np.zeros((len(channel.names), len(own.names)))
            if own in numeric:
                block[len(distinct) :] = own.expand(
                    np.where(np.isnan(probes), _gap_code(theirs), probes)
                )
                block[len(distinct) :][: channel.bins, : len(own.curves)] = 0
                block[[distinct.index(curves[c]) for c in own.curves], range(len(own.curves))] = 1
            else:
                inside = np.clip(np.floor(probes), *feature.range or ())
                block[len(distinct) :] = own.expand(_recoded(feature, theirs, inside))
            blocks.append(block)
        return channel, blocks


_ASKS = ("ask", "ask_probabilities", "ask_scores")


def _gap_code(feature: Feature) -> float:
    """Return the code of a missing number: NaN, or the value that the model fills in."""
    return float(feature.encode(np.array([np.nan]))[0])


def _recoded(feature: Feature, other: Feature, codes: Array) -> Array:
    """Convert codes of one feature to those of another for the same column; inf if it has none."""
    codes = other.encode(feature.decode(codes)).astype(float)
    return codes if other.gap_is_nan else np.where(np.isnan(codes), np.inf, codes)


def _whole_numbers(feature: Feature) -> Array | None:
    """Return all codes of a feature that takes few whole numbers, and otherwise None."""
    low, high = feature.range or (0, np.inf)
    if not (feature.whole and 0 < high - low < _FEW):
        return None
    return np.r_[np.arange(low, high + 1.0), [np.nan] * feature.missing]


def _are_equal(first: Function, second: Function, feature: Feature) -> bool:
    """Tell whether two preprocessing curves give the same floats all over a feature's range."""
    assert feature.range is not None
    shares = np.r_[np.linspace(0, 1, _PROBES // 2), np.geomspace(1e-9, 1, _PROBES // 2)]
    numbers: Any = np.interp(shares, [0, 1], feature.range)
    with np.errstate(all="ignore"):
        return first is second or np.array_equal(first(numbers), second(numbers))
