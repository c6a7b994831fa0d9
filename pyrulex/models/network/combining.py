"""Networks made of other networks: a weighted mean of several, and steps after the output."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pyrulex.data.schema import default_names
from pyrulex.data.values import Array
from pyrulex.models.network.builder import Affine, Builder, Unsupported, side_by_side
from pyrulex.models.network.network import Network


def followed_by(network: Network, step: Callable[[Builder, Affine], Affine]) -> Network:
    """Return the network with more layers after its outputs.

    `step(builder, outputs)` adds them to the builder, and returns the new output tensor.
    """
    builder = Builder([[len(network.inputs)]])
    builder.layers, builder.end = list(network.layers), network.signal_count
    y = step(builder, Affine.of(network.output_signals))
    y = y if y.is_plain else builder.activate(y, "linear")
    outputs = default_names("y", len(y))
    return replace(network, layers=tuple(builder.layers), outputs=outputs, output_signals=y.sources)


def one_output(network: Network, is_probability: bool = True) -> Network:
    """Reduce a two-class network to one output, the score of the second class.

    A final softmax becomes a sigmoid. Otherwise the second output is kept if `is_probability`, and
    else the difference of the two logits.
    """
    if len(network.outputs) == 1:
        return network
    last, weights, activation = network.last_layer, np.array([[-1], [1]]), "linear"
    if last is not None and last.activation == "softmax":
        layers = (*network.layers[:-1], replace(last, activation="linear"))
        network, activation = replace(network, layers=layers), "sigmoid"
    elif is_probability:
        weights = weights.clip(0)
    return followed_by(network, lambda b, y: b.activate(b.dense(y, weights), activation))


def weighted_mean(
    networks: Sequence[Network], inputs: Sequence[Array], weights: Array, width: int
) -> Network:
    """Put networks side by side, and average their outputs.

    Args:
        networks: the members, which have equally many outputs.
        inputs: for each member, the positions of the inputs that it takes.
        weights: each member's weight.
        width: the number of inputs in all.

    Returns:
        One network that computes the mean.
    """
    if any(network.columns for network in networks):
        raise Unsupported("a member of the ensemble looks up or bins its own inputs")
    if len({len(network.outputs) for network in networks}) > 1:
        raise Unsupported("the members of the ensemble have different numbers of outputs")
    if weights.min() < 0:
        raise Unsupported("a member of the ensemble has a negative weight")
    builder = Builder([[width]])
    outputs = [
        builder.append(builder.inputs[0].take(own), network)
        for network, own in zip(networks, inputs, strict=True)
    ]
    shares = np.kron(weights[:, None] / weights.sum(), np.eye(len(outputs[0])))
    mean = _loosened(builder.dense(side_by_side(outputs), shares), len(networks))
    return builder.finish(mean, precision=max(network.precision for network in networks))


def piecewise_linear(network: Network, xs: Array, ys: Array) -> Network:
    """Return the network with a piecewise linear curve applied to its single output.

    The curve joins the points (xs, ys), and is flat beyond them. Each slope is one clipped ReLU,
    since a difference of two plain ReLUs would give looser bounds.
    """
    xs, ys = np.asarray(xs, float), np.asarray(ys, float)
    sloped = np.flatnonzero(np.diff(ys))
    starts, widths, rises = xs[sloped], np.diff(xs)[sloped], np.diff(ys)[sloped]

    def curve(builder: Builder, x: Affine) -> Affine:
        if not len(sloped):
            return _loosened(x.scaled(0, ys[0]))
        ramps = builder.activate(builder.dense(x, [6 / widths], -6 * starts / widths), "relu6")
        return _loosened(builder.dense(ramps, rises[:, None] / 6, ys[0]))

    return followed_by(network, curve)


def _loosened(x: Affine, steps: int = 4) -> Affine:
    """Return the tensor x with a larger allowance for rounding errors.

    It covers `steps` more operations, and intermediate results near 1, as in computing 1 - p.
    """
    return replace(x, bias_size=x.bias_size + 1, steps=x.steps + steps)
