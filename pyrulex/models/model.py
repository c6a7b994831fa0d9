"""A model as the extractors see it: a function from rows of codes to decisions."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from pyrulex._util.deadline import Budget, check_time, seconds_left
from pyrulex.data.schema import Schema
from pyrulex.data.values import Array, Special, label_array
from pyrulex.errors import InputError
from pyrulex.models.network import Network
from pyrulex.models.network.activations import sigmoid, softmax
from pyrulex.models.network.bounds import output_rounding
from pyrulex.models.network.encoding import Encoding
from pyrulex.models.network.monotone import InnerCut, Link

_CELLS = 1 << 19  # numbers held at once, so that a batch stays in the cache
_FEWEST_ROWS = 256  # in a batch
_MOMENT = 0.2  # seconds that a model may run without a look at the time limit


@dataclass(eq=False)
class Model:
    """Any model, as a function from rows of codes to decisions. Make one with `as_model`.

    Attributes:
        schema: the raw features.
        ask: runs the user's model on codes, and gives its output.
        task: "classes", "independent" (each output is on or off by itself) or "value".
        labels: the classes or outputs. With `gives_labels`, it grows when the model gives a new
            one.
        cut: a single or independent score is on above this. Of several classes, the largest wins.
        gives_labels: whether `ask` gives labels, and not scores.
        network: our copy of the layers, which takes `inputs(codes)`; None for a black box.
        obstacle: why there is no `network` or no `encoding`, as a clause.
        encoding: how each feature reaches the network, if the preprocessing could be read.
        transform: otherwise, a function from codes to the network's inputs.
        ask_probabilities: gives the model's own class probabilities.
        ask_scores: gives the model's own values of the outputs of `network`.
        is_probability: whether the single score is a probability, cut at a threshold of its own.
        inner_cut: the same cut before the layers that calibrate the score, if it ends in such.
        link: the increasing function that turns the output of `network` into a regression's value.
        rows: the codes of X.
        taking: asks the model in which of some features it accepts a gap, or another category.
        take_rows: gives the rows of X at some positions, with their original cells.
        view: the options with which the model was read.
        value_count: how many numbers a regression gives for each row.
    """

    schema: Schema
    ask: Callable[[Array], Any]
    task: str
    labels: list[Any]
    cut: float = 0.5
    gives_labels: bool = False
    network: Network | None = None
    obstacle: str = ""
    encoding: Encoding | None = None
    transform: Callable[[Array], Array] | None = None
    ask_probabilities: Callable[[Array], Any] | None = None
    ask_scores: Callable[[Array], Any] | None = None
    is_probability: bool = False
    rows: Array | None = field(default=None, repr=False)
    taking: Callable[[list[int], Special], list[int]] = lambda places, special: []
    take_rows: Callable[[Array], Any] | None = None
    view: Any = field(default=None, repr=False)
    value_count: int = 1
    inner_cut: InnerCut | None = None
    link: Link | None = None

    @property
    def additive(self) -> bool:
        """Whether the weights are known, and first-layer sums are additive in the raw features."""
        return self.network is not None and self.encoding is not None

    @property
    def is_copy(self) -> bool:
        """Whether `network` was read from a model that can also be run, to check it against."""
        return self.network is not None and self.ask_scores is not None

    def is_known(self, codes: Array) -> Array:
        """Return a mask of the encoded rows on which the network read from the model is valid.

        It is not valid for a number within rounding of a bin edge, or one that the preprocessing
        rejects.
        """
        return self.encoding.is_known(codes) if self.encoding else np.ones(len(codes), bool)

    def inputs(self, codes: Array) -> Array:
        """Convert encoded rows to the input matrix of the network read from the model."""
        make = self.encoding.expand if self.encoding else self.transform
        assert make is not None
        return make(codes)

    def need_network(self, method: str) -> Network:
        """Return the network read from the model, or raise an InputError if it is a black box.

        `method` names what needs the layers, for the message.
        """
        if self.network is None:
            raise InputError(f"{method} needs the network's layers, but {self.obstacle}")
        return self.network

    @cached_property
    def scorer(self) -> Network:
        """The model's network without a final softmax, which never changes the predicted class."""
        network = self.need_network("this")
        last = network.last_layer
        by_largest = self.task == "classes" and len(network.outputs) > 1
        if last is None or last.activation != "softmax" or not by_largest:
            return network
        return replace(network, layers=(*network.layers[:-1], replace(last, activation="linear")))

    def itself(self) -> "Model":
        """Return this model without its copied weights, so that its library gives every answer."""
        return replace(self, network=None)

    def without_copy(self, mismatch: str) -> "Model":
        """Return this model as a black box, because its copied network failed the comparison.

        `mismatch` describes the difference, and is kept for messages.
        """
        view = replace(self.view, basis="mismatch", cause=mismatch)
        obstacle = f"our copy of them differs from the model: {mismatch}"
        return replace(self, network=None, obstacle=obstacle, view=view)

    def with_one_answer(self) -> "Model":
        """Return this model as one that gives a single class or number for each row.

        A single on/off output becomes the classes False and True. Several raise an InputError.
        """
        if self.task != "independent":
            return self
        if len(self.labels) > 1:
            raise InputError(
                f"a tree gives one answer a row, but the model has {len(self.labels)} outputs that "
                'can be on together. Pass a function for one of them, or use method="exact"'
            )
        return replace(self, task="classes", labels=[False, True])

    def decide(self, codes: Any, exactly: bool = True) -> Array:
        """Return the model's decision for each of the encoded rows `codes`.

        That is an index in `labels`, a boolean for each on/off output, or a regression's value.
        Unless `exactly`, a score within rounding of the boundary may fall to either side.
        """
        return self.in_batches(lambda part: self._decide(part, exactly), codes)

    def answers(self, decisions: Array) -> Array:
        """Convert decisions (class indices, booleans or numbers) to the user's own answers.

        A class index becomes its label, and a matrix with one column becomes a vector.
        """
        if self.task == "classes":
            return label_array(self.labels)[decisions]
        return decisions[:, 0] if decisions.shape[1:] == (1,) else decisions

    def active(self, codes: Array) -> Array:
        """Run the model on encoded rows, and return a boolean (rows, labels) matrix.

        It is true for each row's predicted class, or for each of its outputs that is on.
        """
        return self.indicators(self.decide(codes))

    def indicators(self, decisions: Array) -> Array:
        """Convert class indices to a one-hot boolean matrix; on/off outputs stay as they are."""
        return decisions if decisions.ndim > 1 else decisions[:, None] == range(len(self.labels))

    def probabilities(self, codes: Array) -> Array:
        """Return the class probabilities of encoded rows, shaped (rows, labels).

        They are 0 or 1 for a model that gives only labels.
        """
        if self.network is not None:
            network = self.network
            scores = self.in_batches(lambda part: network.forward(self.inputs(part)), codes)
        elif self.gives_labels and self.ask_probabilities is None:
            return self.active(codes).astype(float)
        else:
            scores = self._numbers(
                self.in_batches(self.ask_probabilities or self.ask, codes), codes
            )
        if scores.shape[1] == 1:
            if self.is_probability:  # the odds are scaled so that the cut falls on a half
                on = scores * (1 - self.cut) / (scores * (1 - self.cut) + (1 - scores) * self.cut)
            else:
                on = scores if self.cut == 0.5 else sigmoid(scores - self.cut)
            return np.hstack([1 - on, on])
        return scores if is_distribution(scores) else softmax(scores)

    def settle(self, low: Array, high: Array) -> tuple[Array, Array]:
        """Find the rows whose decision is certain, given bounds `low` and `high` on their scores.

        Return (each row's decision at `low`, a mask of the rows for which all scores within the
        bounds give that decision).
        """
        if self.task == "independent" or low.shape[1] == 1:
            sure = np.asarray(((low > self.cut) | (high < self.cut)).all(axis=1))
            return self._read(low), sure
        best = low.argmax(axis=1)
        rivals = np.where(np.arange(low.shape[1]) == best[:, None], -np.inf, high)
        return best, low.max(axis=1) > rivals.max(axis=1)

    def in_batches(self, function: Callable[[Any], Any], codes: Any) -> Array:
        """Apply `function` to the rows `codes` in batches, and concatenate the results.

        Batches bound the memory, and the time limit is checked between them.
        """
        width = self.network.signal_count if self.network else len(self.schema)
        size = max(_FEWEST_ROWS, _CELLS // width)
        if not len(codes):
            if self.task == "value":
                return self._read(np.zeros((0, self.value_count)))
            return np.zeros((0, len(self.labels)) if self.task == "independent" else 0, int)
        # A model cannot be interrupted, so under a time limit its batches grow while it is quick.
        step = size if seconds_left() == np.inf else _FEWEST_ROWS
        parts, done, unchecked = [], 0, Budget.of(_MOMENT)
        while done < len(codes):
            if unchecked.left < 0:
                check_time()
            quick = Budget.of(_MOMENT / 2)
            parts.append(np.atleast_1d(function(codes[done : done + step])))
            done += step
            if quick.left > 0:
                step = min(size, 4 * step)
        return np.concatenate(parts)

    def agrees(self, codes: Array, decisions: Array) -> Array:
        """Return a mask of the encoded rows on which the copied network gives these `decisions`.

        A row also passes if rounding could explain the difference, or the copy is not valid for it.
        """

        def agrees(rows: Array) -> Array:
            signals, scores = self._signals(codes[rows])
            if self.task == "value":
                rounding = output_rounding(self.scorer, signals)
                low, high = scores - rounding, scores + rounding
                if self.link:
                    low = self.link.bound(low, -1, self.scorer.precision)
                    high = self.link.bound(high, 1, self.scorer.precision)
                values = decisions[rows].reshape(scores.shape)
                return np.asarray(((low <= values) & (values <= high)).all(axis=1))
            same = (self._read(scores) == decisions[rows]).reshape(len(rows), -1).all(axis=1)
            same[self._unsure(codes[rows], signals, scores)] = True
            return same

        return self.in_batches(agrees, np.arange(len(codes))) | ~self.is_known(codes)

    def _decide(self, codes: Array, exactly: bool) -> Array:
        """Return the decisions for one batch of encoded rows, by the copied network if any.

        If `exactly`, the user's model itself decides the rows whose decision rounding could change,
        and those for which the copy is not valid.
        """
        if self.network is None:
            return self._own_decision(codes)
        if exactly and not (known := self.is_known(codes)).all():
            asked = self._own_decision(codes[~known])
            decisions = np.empty((len(codes), *asked.shape[1:]), asked.dtype)
            decisions[~known] = asked
            if known.any():
                decisions[known] = self._decide(codes[known], exactly)
            return decisions
        signals, scores = self._signals(codes)
        if self.task == "value":
            return self._read(self.link(scores) if self.link else scores)
        decisions = self._read(scores)
        if exactly and len(unsure := self._unsure(codes, signals, scores)):
            decisions[unsure] = self._own_decision(codes[unsure])
        return decisions

    def _signals(self, codes: Array) -> tuple[Array, Array]:
        """Run the copied network on encoded rows; return (all input and unit values, scores)."""
        signals = self.scorer.signals(self.inputs(codes))
        return signals, self._numbers(signals[:, self.scorer.output_signals], codes)

    def _unsure(self, codes: Array, signals: Array, scores: Array) -> Array:
        """Return the indices of the encoded rows whose decision floating-point error could change.

        `signals` are the network's input and unit values on those rows, and `scores` its outputs.
        """
        # The bound for the batch's largest signals settles most rows; the rest get their own.
        unsure = np.arange(len(codes))
        if all(layer.activation != "threshold" for layer in self.scorer.layers):
            largest = np.maximum(signals.max(axis=0), -signals.min(axis=0))[None]
            rounding = output_rounding(self.scorer, largest)
            unsure = np.flatnonzero(~self.settle(scores - rounding, scores + rounding)[1])
        if len(unsure):
            rounding = output_rounding(self.scorer, signals[unsure])
            unsure = unsure[~self.settle(scores[unsure] - rounding, scores[unsure] + rounding)[1]]
        return unsure

    def _own_decision(self, codes: Array) -> Array:
        """Run the user's model itself on encoded rows; return class indices, booleans or values."""
        output = self.ask(codes)
        if not self.gives_labels:
            return self._read(self._numbers(output, codes))
        if np.size(output) != len(codes):
            raise InputError(f"the model gave {np.size(output)} labels for {len(codes)} rows")
        distinct, inverse = np.unique(np.ravel(output), return_inverse=True)
        for label in distinct.tolist():
            if label != label:
                raise InputError("the model gave NaN")
            if label not in self.labels:
                self.labels.append(label)
        return np.array([self.labels.index(label) for label in distinct.tolist()])[inverse]

    def _read(self, scores: Array) -> Array:
        """Convert a (rows, outputs) matrix of scores to decisions.

        A regression keeps its values. A single score, or an on/off output, is compared with the
        threshold `cut`. Of several classes, the index of the largest score is returned.
        """
        if self.task == "value":
            return scores if self.value_count > 1 else scores[:, 0]
        if self.task == "independent":
            return scores > self.cut
        return (
            (scores[:, 0] > self.cut).astype(int) if scores.shape[1] == 1 else scores.argmax(axis=1)
        )

    def _numbers(self, output: Any, codes: Array) -> Array:
        """Convert a model's `output` for the rows `codes` to a float matrix, one line for each row.

        Raise an InputError if it has another number of rows, or holds NaN.
        """
        scores = np.asarray(output, float)
        if scores.shape[:1] != (len(codes),):
            raise InputError(f"the model gave the shape {scores.shape} for {len(codes)} rows")
        scores = scores.reshape(len(codes), -1)
        for row in np.flatnonzero(np.isnan(scores).any(axis=1))[:1]:
            shown = self.schema.row(codes[row]) if isinstance(codes, np.ndarray) else "a row of X"
            raise InputError(f"the model gave NaN for {shown!s:.300}")
        return scores


def is_distribution(scores: Array) -> bool:
    """Whether each row of scores is non-negative and sums to 1, as probabilities do."""
    return bool(scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1, atol=1e-3))
