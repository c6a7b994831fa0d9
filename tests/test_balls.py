"""Wide networks on few inputs that are close to each other, against enumeration and the sweep."""

from dataclasses import replace
from itertools import combinations, pairwise

import numpy as np
import onnxruntime
import pytest

import pyrulex
from experiments.threshold_cases import onnx_classifier, random_case
from pyrulex import InputError, LimitError, Network
from pyrulex.constraints import all_of, at_least, at_most, var, within
from pyrulex.diagram.nodes import canonical
from pyrulex.methods.exact.hamming import threshold
from pyrulex.methods.exact.hamming.deviations import Deviations

WIDTH = 33
NAMES = [f"x{i}" for i in range(WIDTH)]
CENTRE = np.random.default_rng(0).random(WIDTH) < 0.5
WEIGHTS = {
    "signs": [-1, 1],
    "tenths": [-0.3, -0.1, 0, 0.1, 0.2],
    "too long for a float": [-1 / 3, 1 / 3, -1e-30, 1e-30, 2 / 3, -2 / 3],
}


def ball(radius, start=0):
    return within(radius, dict(zip(NAMES[start:], CENTRE[start:].tolist(), strict=True)))


def near(radius, centre=CENTRE):
    flips = (f for k in range(radius + 1) for f in combinations(range(WIDTH), k))
    return np.array([centre ^ np.isin(np.arange(WIDTH), f) for f in flips])


def layers(values, seed=0):
    random, sizes = np.random.default_rng(seed), [WIDTH, 12, 7, 3]
    weights = [random.choice(values, shape) for shape in pairwise(sizes)]
    return weights, [random.choice(values, size) for size in sizes[1:]]


@pytest.fixture
def listed(monkeypatch):
    """Small networks use deviations too. The list grows each time that inputs are labelled so."""
    calls, batches = [], Deviations.batches
    monkeypatch.setattr(threshold, "MANY_WEIGHTS", 0)
    monkeypatch.setattr(
        Deviations, "batches", lambda deviations: calls.append(1) or batches(deviations)
    )
    return calls


def check(diagram, rows, wanted):
    """The diagram is reduced, and its valid inputs are just these rows, with these answers."""
    assert diagram.valid_count == len(rows)
    assert np.array_equal(diagram.predict(rows), wanted)
    assert len(canonical(diagram.nodes).packed) == len(diagram.nodes.packed)


@pytest.mark.parametrize("kind", WEIGHTS)
@pytest.mark.parametrize(("radius", "values"), [(1, (-1, 1)), (2, (0, 0.5)), (3, (-1, 1))])
def test_deviations_and_the_sweep_equal_the_network(monkeypatch, listed, kind, radius, values):
    network = Network.from_layers(*layers(WEIGHTS[kind], radius), unit_values=values)
    rows = near(radius)
    ours = pyrulex.extract_bdd(network, ball(radius), n_jobs=radius)
    assert listed
    check(ours, rows, network.evaluate(rows))
    monkeypatch.setattr(threshold, "MANY_WEIGHTS", np.inf)
    swept = pyrulex.extract_bdd(network, ball(radius), ours.order)
    assert np.array_equal(canonical(ours.nodes).packed, canonical(swept.nodes).packed)
    assert len(ours.nodes.packed) == len(swept.nodes.packed)


def other_shapes():
    rows, off = near(2), np.zeros(WIDTH, bool)
    yield at_most(2), near(2, off)
    yield at_least(WIDTH - 2), near(2, ~off)
    yield ball(2) & (var("x3") | var("x20")), rows[rows[:, 3] | rows[:, 20]]
    fixed = all_of(var(NAMES[i]) == bool(CENTRE[i]) for i in range(9))
    yield ball(2, 9) & fixed, rows[(rows[:, :9] == CENTRE[:9]).all(axis=1)]
    yield ball(2, 2), near(4)[(near(4)[:, 2:] != CENTRE[2:]).sum(axis=1) <= 2]
    yield ball(2) & ~ball(1), rows[(rows != CENTRE).sum(axis=1) == 2]
    yield ball(0), CENTRE[None]


@pytest.mark.parametrize(("constraint", "rows"), list(other_shapes()), ids=range(7))
def test_other_constraints_and_units_that_skip_layers(listed, constraint, rows):
    random, units = np.random.default_rng(0), {}
    for name in "abcde":
        units[name] = ({source: int(random.integers(-2, 3)) for source in [*NAMES, *units]}, 0)
    network = Network.from_units(NAMES, units, ["c", "e"], input_values=(0, 1))
    auto, given = (pyrulex.extract_bdd(network, constraint, order) for order in ("auto", "given"))
    assert len(listed) >= 2
    check(auto, rows, network.evaluate(rows))
    check(given, rows, network.evaluate(rows))
    assert auto.node_count <= given.node_count


@pytest.mark.parametrize("activation", ["Sign", "Relu"])
@pytest.mark.parametrize("values", [[-1, 1], [-0.3, -0.1, 0.1, 0.2], np.linspace(-1, 1, 998)])
def test_a_real_model_decides_its_own_ties(listed, activation, values):
    """Sign gives 0 on a tie, and tenths in single floats round to either side of one."""
    model, rows = onnx_classifier(*layers(values), activation), np.float32(2 * near(3) - 1)
    diagram = pyrulex.extract(model, np.r_[rows[:50], -rows[:1]], "exact", constraint=ball(3))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    assert listed
    check(diagram, rows, session.run(None, {"x": rows})[0].argmax(axis=1))


def test_a_black_box_with_categories(listed):
    def model(rows):
        return np.where((rows[:, 0] < rows[:, 1]) ^ (rows[:, 2] == "v3"), "low", "high")

    values = [f"v{i}" for i in range(60)]
    rows = np.array([(a, b, c) for a in values for b in values for c in ("v0", "v3")])
    diagram = pyrulex.extract(model, rows, "exact")
    assert listed
    check(diagram, rows, model(rows))


def test_limits_and_errors(listed):
    network = Network.from_layers(*layers(WEIGHTS["tenths"]))
    with pytest.raises(LimitError, match="more than 200 nodes"):
        pyrulex.extract_bdd(network, ball(3), max_nodes=200)
    with pytest.raises(LimitError, match="within 1e-06 s"):
        pyrulex.extract_bdd(network, ball(3), timeout=1e-6)
    with pytest.raises(InputError, match="unsatisfiable"):
        pyrulex.extract_bdd(network, ball(1) & ~ball(2))
    for order in "best", NAMES[1:]:
        with pytest.raises(InputError, match=r"order|every"):
            pyrulex.extract_bdd(network, ball(1), order)
    assert 0 < pyrulex.extract_bdd(network, ball(1), timeout=100).cover_seconds < 100


def test_verify_sees_inputs_all_over_a_ball():
    network, asked = Network.from_layers(*layers(WEIGHTS["signs"])), []
    diagram = pyrulex.extract_bdd(network, ball(2))
    assert replace(
        diagram, truth=lambda rows: asked.append(rows) or network.evaluate(rows)
    ).verify()
    flips = np.concatenate(asked) != CENTRE
    assert len(np.unique(flips, axis=0)) > len(near(2)) / 2
    assert flips.any(axis=0).all()


def test_a_hopeless_network_under_a_constraint_is_refused_by_its_states():
    case = random_case((90, 3, 1), 0)
    network = Network.from_layers(case["weights"], case["biases"])
    with pytest.raises(LimitError, match="partial sums"):
        pyrulex.extract_bdd(network, "x0 or x1", max_nodes=1000)


def test_a_network_whose_states_only_merge_late_is_not_refused():
    """The first 14 inputs give 16,384 sums, which the next four decide. 60 more never matter."""
    random = np.random.default_rng(0)
    first = np.r_[random.uniform(-1, 1, (14, 4)), 100 * np.eye(4), np.full((60, 4), 1e-6)]
    network = Network.from_layers([first, np.ones((4, 1))], [np.zeros(4), [-1]])
    assert pyrulex.extract_bdd(network, order="given").count("y0") == 5 * 2**74


@pytest.mark.parametrize(
    "values", [[-1, 1], np.arange(-40, 40) / 10, [1 / 3, -2 / 3, 1, 1e-30], [1, 1, 1, 1000, 0]]
)
def test_a_lone_unit_keeps_to_the_limit_on_nodes(values):
    weights = np.random.default_rng(0).choice(values, (70, 1))
    network = Network.from_layers([weights], [[0]], input_values=(0, 1) if min(values) else (-1, 1))
    nodes = pyrulex.extract_bdd(network, order="given").node_count - 2
    with pytest.raises(LimitError, match="more than 1 nodes"):
        pyrulex.extract_bdd(network, max_nodes=1)
    assert pyrulex.extract_bdd(network, order="given", max_nodes=nodes).node_count == nodes + 2
