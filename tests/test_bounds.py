"""The bounds on a network's signals and rounding, against points and real narrow arithmetic."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erf

from pyrulex.models.network.activations import ACTIVATIONS
from pyrulex.models.network.bounds import input_weights, output_rounding, signal_range, sum_rounding
from pyrulex.models.network.network import Layer, Network

KINDS = [
    # Layer normalisation has its own tests, in test_audit_bounds and test_library_arithmetic.
    *((name, None) for name in [*ACTIVATIONS, "threshold"] if name != "layer_norm"),
    *((name, value) for name in ("leaky_relu", "elu") for value in (-3.0, -0.5, 0.0, 2.5)),
    ("leaky_relu", np.array([-2, -0.3, 0.1, 4])),
]
EACH_KIND = pytest.mark.parametrize(("name", "parameter"), KINDS, ids=str)
EACH_TYPE = pytest.mark.parametrize("dtype", [np.float32, np.float16])
WIDTH, UNITS = 5, 4


def exponential_unit(z, alpha):
    return np.where(z > 0, z, alpha * (np.exp(np.minimum(z, 0)) - 1))


def softmax(z):
    raised = np.exp(z - z.max(axis=1, keepdims=True))
    return raised / raised.sum(axis=1, keepdims=True)


# The textbook formulas, each step of which rounds to the type of z.
FORMULAS = {
    "linear": lambda z, _: z,
    "relu": lambda z, _: z * (z > 0),
    "relu6": lambda z, _: np.minimum(z * (z > 0), 6),
    "leaky_relu": lambda z, slope: np.where(z > 0, z, z * (0.2 if slope is None else slope)),
    "elu": lambda z, alpha: exponential_unit(z, 1 if alpha is None else alpha),
    "selu": lambda z, _: 1.0507009873554805 * exponential_unit(z, 1.6732632423543772),
    "gelu": lambda z, _: z / 2 * (1 + erf(z / 2**0.5).astype(z.dtype)),
    "silu": lambda z, _: z / (1 + np.exp(-z)),
    "softplus": lambda z, _: np.maximum(z, 0) + np.log(1 + np.exp(-abs(z))),
    "mish": lambda z, _: z * np.tanh(FORMULAS["softplus"](z, None)),
    "gelu_tanh": lambda z, _: z / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (z + 0.044715 * z**3))),
    "softsign": lambda z, _: z / (1 + abs(z)),
    "tanh": lambda z, _: np.tanh(z),
    "sigmoid": lambda z, _: 1 / (1 + np.exp(-z)),
    "softmax": lambda z, _: softmax(z),
    "threshold": lambda z, _: np.where(z >= 0, 1, -1),
}


def random_network(random, name, parameter, dtype=np.float64):
    """Up to three layers, each reading any earlier signals, some of them twice."""
    layers, count = [], WIDTH
    for _ in range(random.integers(1, 4)):
        sources = np.r_[count - UNITS : count, random.integers(count, size=3)]
        numbers = random.normal(size=(len(sources) + 1, UNITS)) * random.choice([0.05, 0.5, 1.5])
        numbers = numbers.astype(dtype).astype(float)
        layers.append(Layer(numbers[1:], numbers[0], name, sources, parameter))
        count += UNITS
    return network_of(layers, WIDTH, dtype)


def network_of(layers, width, dtype):
    """Every unit is an output."""
    units = width + np.arange(sum(len(layer.bias) for layer in layers))
    names = [tuple(f"s{i}" for i in group) for group in (range(width), units)]
    network = Network(tuple(layers), *names, units)
    return replace(network, precision=max(network.precision, float(np.finfo(dtype).eps) / 2))


def rounded_sums(layer, signals, order):
    """Term by term, in the type of the signals."""
    weights = layer.weights.astype(signals.dtype)
    total = np.zeros((len(signals), len(layer.bias)), signals.dtype)
    for i in order:
        total += signals[:, [layer.sources[i]]] * weights[i]
    return total + layer.bias.astype(signals.dtype)


def run(network, X, random):
    """All signals, in the type of X."""
    signals = X
    for layer in network.layers:
        sums = rounded_sums(layer, signals, random.permutation(len(layer.sources)))
        parameter = None if layer.parameter is None else np.asarray(layer.parameter, X.dtype)
        with np.errstate(over="ignore"):
            units = FORMULAS[layer.activation](sums, parameter)
        signals = np.hstack([signals, units.astype(X.dtype)])
    return signals


def box_of_points(random, dtype=np.float64):
    radius = random.choice([0, 0.01, 0.5, 3])
    points = random.normal(size=WIDTH) + radius * random.uniform(-1, 1, (300, WIDTH))
    return points.astype(dtype)


def range_over(network, points, slack):
    sums = points.astype(float) @ input_weights(network)
    low, high = signal_range(network, sums.min(axis=0)[None], sums.max(axis=0)[None], slack)
    return low[0, len(network.inputs) :], high[0, len(network.inputs) :]


@EACH_KIND
def test_every_point_of_a_box_is_within_its_range(name, parameter):
    random = np.random.default_rng(0)
    for _ in range(40):
        network, points = random_network(random, name, parameter), box_of_points(random)
        low, high = range_over(network, points, np.full(len(network.outputs), 1e-12))
        units = run(network, points, random)[:, WIDTH:]
        assert (low <= units).all() and (units <= high).all()


@pytest.mark.parametrize(("name", "parameter"), [k for k in KINDS if k[0] != "softmax"], ids=str)
def test_the_range_of_one_layer_is_tight(name, parameter):
    random = np.random.default_rng(1)
    layer = Layer(np.ones((1, UNITS)), np.zeros(UNITS), name, np.array([0]), parameter)
    network = network_of([layer], 1, np.float64)
    for ends in np.sort(random.normal(size=(30, 2)) * 3):
        points = np.r_[np.linspace(*ends, 4000), np.clip(0, *ends)][:, None]
        units = run(network, points, random)[:, 1:]
        low, high = range_over(network, points, np.zeros(UNITS))
        assert (low <= units).all() and (units <= high).all()
        assert np.allclose([low, high], [units.min(axis=0), units.max(axis=0)], atol=1e-5)


@EACH_TYPE
@pytest.mark.parametrize("terms", [1, 7, 300])
def test_sums_round_within_their_bound_in_any_order(terms, dtype):
    random = np.random.default_rng(2)
    # Equal terms round the same way again and again, which random ones do not.
    weights = np.column_stack([random.normal(size=terms), np.full((terms, 3), [0.1, 0.7, -1.3])])
    weights = weights.astype(dtype).astype(float)
    layer = Layer(weights, np.array([0, 0, 100, -3.0]), "linear", np.arange(terms))
    X = np.vstack([np.ones(terms), random.normal(size=(50, terms)), np.eye(terms)]).astype(dtype)
    bound = sum_rounding(network_of([layer], terms, dtype), layer, abs(X).astype(float))
    for order in (range(terms), random.permutation(terms), np.argsort(-abs(weights[:, 0]))):
        error = abs(rounded_sums(layer, X, order) - (X.astype(float) @ weights + layer.bias))
        assert error.any()
        assert (error <= bound).all()


@EACH_TYPE
@EACH_KIND
def test_outputs_round_within_their_bound(name, parameter, dtype):
    random = np.random.default_rng(3)
    for _ in range(25):
        network, points = (
            random_network(random, name, parameter, dtype),
            box_of_points(random, dtype),
        )
        signals = network.signals(points)
        error = abs(run(network, points, random) - signals)[:, WIDTH:]
        bound = output_rounding(network, signals)
        assert (error <= bound).all()
        if name != "threshold":  # a bound that says nothing would be sound too
            assert bound[:, :UNITS].max() < 1e4 * network.precision


@EACH_TYPE
@EACH_KIND
def test_a_range_with_slack_holds_the_rounded_signals(name, parameter, dtype):
    random = np.random.default_rng(4)
    for _ in range(25):
        network, points = (
            random_network(random, name, parameter, dtype),
            box_of_points(random, dtype),
        )
        rounded = run(network, points, random).astype(float)
        sizes = abs(rounded).max(axis=0, keepdims=True)
        slack = np.hstack([sum_rounding(network, layer, sizes)[0] for layer in network.layers])
        low, high = range_over(network, points, slack)
        assert (low <= rounded[:, WIDTH:]).all() and (rounded[:, WIDTH:] <= high).all()


@EACH_TYPE
@pytest.mark.parametrize("alpha", [-40.0, 40.0])
def test_a_large_alpha_magnifies_the_rounding_of_an_elu(alpha, dtype):
    """Just below 0, `exp(z) - 1` is small, but has the rounding of a number near 1."""
    layer = Layer(np.ones((1, 1)), np.zeros(1), "elu", np.array([0]), alpha)
    network = network_of([layer], 1, dtype)
    points = -np.geomspace(1e-4, 1, 500).astype(dtype)[:, None]
    signals = network.signals(points)
    error = abs(run(network, points, np.random.default_rng(0)) - signals)[:, 1:]
    assert (error <= output_rounding(network, signals)).all()


@EACH_TYPE
def test_products_that_underflow_round_within_the_bound(dtype):
    tiny = float(np.finfo(dtype).smallest_subnormal)
    layer = Layer(np.full((20, 1), 3 * tiny), np.zeros(1), "linear", np.arange(20))
    X = np.full((1, 20), 0.5, dtype)
    error = abs(rounded_sums(layer, X, range(20)) - X.astype(float) @ layer.weights)
    assert 0 < error <= sum_rounding(network_of([layer], 20, dtype), layer, X.astype(float))
