"""Giving up early on exact rules that are out of reach, and only on those."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer

from experiments.threshold_cases import random_case
from pyrulex import LimitError, Network, extract, extract_bdd
from pyrulex.constraints import as_constraint, within
from pyrulex.constraints.estimate import observed_count
from pyrulex.extraction import exact
from pyrulex.methods.exact.forecast import Forecast
from pyrulex.models import as_model


def network(*sizes, seed=0, signs=False):
    case = random_case(sizes, seed, signs)
    return Network.from_layers(case["weights"], case["biases"])


def rows(width, count=60):
    return np.random.default_rng(0).choice([-1, 1], (count, width))


def kind(model, X, **options):
    return extract(model, X, samples=200, **options).guarantee.kind


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("sizes", "signs"), [((20, 10, 1), False), ((19, 8, 6, 3), False), ((30, 4, 2), True)]
)
def test_the_forecast_is_below_the_true_size_but_not_far(sizes, signs, seed):
    net = network(*sizes, seed=seed, signs=signs)
    nodes, forecast = extract_bdd(net, order="given").node_count, Forecast(net)
    assert not forecast.exceeds(nodes, list(net.inputs))
    assert forecast.exceeds(nodes // 20, list(net.inputs))


def test_a_dense_network_is_refused_before_any_node_is_made():
    counts = []
    with pytest.raises(LimitError, match="more than 10,000,000 nodes"):
        extract_bdd(network(34, 12, 1), progress=lambda _, count: counts.append(count))
    assert not any(counts)


def test_tables_in_stages_meet_a_limit_that_just_fits():
    """Only the first ten inputs weigh much, so there are 1,000 states but few nodes."""
    case = random_case((26, 6, 1), 0)
    case["weights"][0] = (
        np.array(case["weights"][0]) * np.r_[[1] * 10, [0.25] * 5, [0] * 11][:, None]
    )
    net = Network.from_layers(case["weights"], case["biases"])
    diagram, X = extract_bdd(net, order="given"), rows(26, 3000)
    tight = extract_bdd(net, order="given", max_nodes=diagram.node_count)
    assert np.array_equal(np.ravel(tight.predict(X)), net.evaluate(X).ravel())


def test_an_order_that_is_hopeless_leaves_the_other():
    """Each unit reads a pair of neighbours. The order by weight tears all pairs apart."""
    first = np.kron(np.eye(20), [[2], [1]])
    net = Network.from_layers([first, np.ones((20, 1))], [np.full(20, -2), [0]])
    diagram = extract_bdd(net, max_nodes=60_000)
    X = rows(40, 500)
    assert diagram.node_count < 1000
    assert np.array_equal(np.ravel(diagram.predict(X)), net.evaluate(X).ravel())


@pytest.mark.parametrize("sizes", [(34, 12, 1), (36, 3, 1), (120, 5, 1)])
def test_auto_gives_a_tree_for_a_large_threshold_network(sizes):
    assert kind(network(*sizes), rows(sizes[0])) == "measured"


def test_auto_is_exact_for_a_majority():
    majority = Network.from_layers([np.ones((101, 1))], [[0]])
    assert extract(majority, rows(101)).count("y0") == 2**100


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("radius", [None, 2])
def test_only_auto_with_rows_keeps_to_the_steps(monkeypatch, jobs, radius):
    net = network(18, 10, 1) if radius is None else network(60, 20, 3, signs=True)
    X = rows(len(net.inputs))
    ball = radius and within(radius, dict.fromkeys(net.inputs, True))
    if radius:
        X = np.where(np.eye(60), -1, 1)
    options = {"constraint": ball, "n_jobs": jobs}
    assert kind(net, X, **options) == "exact"
    monkeypatch.setattr(exact, "AUTO_SWEEP_STEPS", 1_000_000)
    assert kind(net, X, **options) == "measured"
    assert kind(net, X, max_nodes=100_000, **options) == "exact"
    assert extract(net, X, "exact", **options).guarantee.kind == "exact"
    assert extract(net, **options).guarantee.kind == "exact"


def test_auto_gives_up_on_a_constraint_that_takes_too_many_steps(monkeypatch):
    X = pd.DataFrame(rows(14, 14) > 0).add_prefix("b")
    options = {"model": lambda X: X.b0, "X": X, "constraint": "observed"}
    assert kind(**options) == "exact"
    monkeypatch.setattr(exact, "AUTO_STEPS", 20_000)
    assert kind(**options) == "measured"
    assert extract(method="exact", **options).guarantee.kind == "exact"


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_auto_labels_fewer_inputs_of_a_larger_network(monkeypatch):
    X = rows(12, 200) > 0
    small, large = (
        MLPClassifier(sizes, max_iter=3, random_state=0).fit(X, X[:, 0] ^ X[:, 1])
        for sizes in [(4,), (100, 100)]
    )
    monkeypatch.setattr(exact, "AUTO_STEPS", 1_000_000)
    assert [kind(small, X), kind(large, X)] == ["exact", "measured"]


@pytest.mark.filterwarnings("ignore")
def test_observed_inputs_are_estimated_for_numbers_in_bins():
    X = np.random.default_rng(0).random((25, 6))
    bins = KBinsDiscretizer(4, strategy="uniform")
    pipeline = make_pipeline(bins, MLPClassifier((3,), max_iter=3, random_state=0))
    model = as_model(pipeline.fit(X, X[:, 0] > 0.5), X, discrete=True)
    cells = bins.transform(X).toarray().reshape(25, 6, 4).argmax(axis=2)
    pairs = {(i, j, r[i], r[j]) for r in cells for i in range(6) for j in range(i)}
    count = sum(
        all((i, j, r[i], r[j]) in pairs for i in range(6) for j in range(i))
        for r in product(range(4), repeat=6)
    )
    estimate = observed_count(as_constraint("observed"), model.schema, model.rows)
    assert estimate == pytest.approx(count, rel=0.3)
