"""Wide networks on a Hamming ball, against enumeration and against the sweep."""

from itertools import combinations, pairwise

import numpy as np
import pytest

import pyrulex
from pyrulex.bdd.ball import Ball
from pyrulex.constraints import at_least, at_most, within
from pyrulex.errors import LimitError
from pyrulex.exact import threshold
from pyrulex.exact.labelled import extract_labelled
from pyrulex.exact.parts import canonical
from pyrulex.model import as_model
from pyrulex.network import Network

WIDTH = 33
WEIGHTS = {
    "signs": [-1, 1],
    "tenths": [-0.3, -0.1, 0, 0.1, 0.2],
    "too long for a float": [-1 / 3, 1 / 3, -1e-30, 1e-30, 2 / 3, -2 / 3],
}


def case(kind, radius, **options):
    random, sizes = np.random.default_rng(radius), [WIDTH, 12, 7, 3]
    weights = [random.choice(WEIGHTS[kind], shape) for shape in pairwise(sizes)]
    biases = [random.choice(WEIGHTS[kind], size) for size in sizes[1:]]
    network, centre = Network.from_layers(weights, biases, **options), random.random(WIDTH) < 0.5
    return network, centre, within(radius, dict(zip(network.inputs, centre.tolist(), strict=True)))


def both_ways(monkeypatch, build):
    calls, nodes = [], Ball.nodes
    monkeypatch.setattr(threshold.FlippedNetwork, "beats_sweep", True)
    monkeypatch.setattr(Ball, "nodes", lambda *args: calls.append(1) or nodes(*args))
    listed = build().nodes
    assert calls
    monkeypatch.setattr(Ball, "of", lambda *_: None)
    ours, theirs = canonical(listed), canonical(build().nodes)
    assert (ours.order, ours.valid, ours.roots) == (theirs.order, theirs.valid, theirs.roots)
    assert np.array_equal(ours.packed, theirs.packed)
    assert len(listed.packed) == len(ours.packed)
    return listed


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(("radius", "values"), [(1, (-1, 1)), (2, (0, 0.5)), (3, (-1, 1))])
def test_a_ball_equals_the_network_and_the_sweep(monkeypatch, kind, radius, values):
    network, centre, ball = case(kind, radius, unit_values=values)
    nodes = both_ways(monkeypatch, lambda: pyrulex.extract_bdd(network, ball))
    flips = [f for k in range(radius + 1) for f in combinations(range(WIDTH), k)]
    rows = np.array([centre ^ np.isin(np.arange(WIDTH), f) for f in flips])
    assert np.array_equal(nodes.evaluate(nodes.schema.encode(rows)), network.evaluate(rows))


@pytest.mark.parametrize("ball", [at_most(2), at_least(WIDTH - 2)])
def test_counts_are_balls_and_units_may_skip_layers(monkeypatch, ball):
    random, names = np.random.default_rng(0), [f"x{i}" for i in range(WIDTH)]
    units = {}
    for name in "abcde":
        units[name] = ({source: int(random.integers(-2, 3)) for source in [*names, *units]}, 0)
    network = Network.from_units(names, units, ["c", "e"], input_values=(0, 1))
    both_ways(monkeypatch, lambda: pyrulex.extract_bdd(network, ball))


def test_a_labelled_model_gives_the_same_diagram(monkeypatch):
    network, _, ball = case("signs", 2)
    model = as_model(network, schema=network.boolean_schema, output="independent")
    both_ways(monkeypatch, lambda: extract_labelled(model, None, ball))


def test_the_limit_on_nodes_holds(monkeypatch):
    monkeypatch.setattr(threshold.FlippedNetwork, "beats_sweep", True)
    network, _, ball = case("signs", 2)
    with pytest.raises(LimitError, match="more than 50 nodes"):
        pyrulex.extract_bdd(network, ball, max_nodes=50)


def test_a_timeout_names_the_limit_that_was_given(monkeypatch):
    monkeypatch.setattr(threshold.Deadline, "left", lambda _: 1e-6)
    network, *_ = case("signs", 2)
    with pytest.raises(LimitError, match="within 1234 s"):
        pyrulex.extract_bdd(network, timeout=1234)
