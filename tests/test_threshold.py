"""Exact extraction against enumeration, pyeda, CUDD and the known cases."""

import json
from dataclasses import replace
from itertools import combinations, islice, product
from math import comb

import numpy as np
import pytest
from support import (
    OWN_CASES,
    ROOT,
    all_rows,
    assert_prime_cover,
    random_constraint,
    random_units,
    run_units,
    swipl,
)

import pyrulex
from experiments.bench_exact import run_cudd
from experiments.threshold_cases import random_case
from pyrulex import InputError, LimitError, Network, extract_bdd
from pyrulex.constraints import at_most, one_hot, var, within
from pyrulex.constraints.formula import Variable

KNOWN = [*sorted((ROOT / "tests/files/threshold").glob("*.json")), OWN_CASES / "votes.json"]


def majority(width):
    return Network.from_layers([np.ones((width, 1))], [[0]])


def dense(*sizes, seed=0, binary=False):
    case = random_case(sizes, seed, binary)
    return Network.from_layers(case["weights"], case["biases"])


def test_no_known_case_is_missing():
    assert len(KNOWN) == 11


@pytest.mark.parametrize("path", KNOWN, ids=lambda path: path.stem)
def test_known_cases(path):
    expected = json.loads(path.read_text())["expected"]
    diagram = extract_bdd(pyrulex.load_network(path), order="given")
    assert diagram.node_count == expected["nodes"]
    assert [diagram.count(output) for output in diagram.outputs] == expected["counts"]
    printed = swipl(
        f"load_network('{path}', N), extract_bdd(N, D, [order(given)]), bdd_size(D, S),"
        "findall(C, bdd_count(D, _, C), Cs), print([S|Cs])"
    )
    assert json.loads(printed) == [expected["nodes"], *expected["counts"]]
    auto = extract_bdd(path).node_count
    assert auto <= expected["nodes"] // (2 if path.stem == "binary_40_5" else 1)


@pytest.mark.parametrize("seed", range(120))
def test_paper_tuned_pyeda_and_enumeration_agree(seed):
    random = np.random.default_rng(seed)
    inputs, units, outputs = random_units(random, random.integers(1, 9))
    values = {
        "input_values": [(-1, 1), (0, 1)][seed % 2],
        "unit_values": [(-1, 1), (-0.5, 0.5), (0, 1)][seed % 3],
    }
    rows = all_rows(len(inputs))
    active = run_units(inputs, units, outputs, rows, **values)
    network = Network.from_units(inputs, units, outputs, **values)
    assert np.array_equal(network.evaluate(rows), active)
    text, valid = random_constraint(random, inputs, rows)
    if seed % 4 == 0:
        text, valid = None, np.ones(len(rows), bool)
    if not valid.any():
        with pytest.raises(InputError, match="unsatisfiable"):
            extract_bdd(network, text)
        return
    order = list(random.permutation(inputs))
    tuned, paper = (extract_bdd(network, text, order, method=m) for m in ("tuned", "paper"))
    sifted = tuned.sift()
    assert sifted.node_count <= tuned.node_count == paper.node_count
    for diagram in (tuned, paper, sifted, extract_bdd(network, text)):
        assert np.array_equal(diagram.evaluate(rows), active & valid[:, None])
        assert np.array_equal(diagram.valid(rows), valid)
        assert list(map(diagram.count, outputs)) == active[valid].sum(axis=0).tolist()
    assert tuned.verify().complete
    assert tuned.verify()
    rules = list(tuned.rules())
    for output, column in zip(outputs, active[valid].T, strict=True):
        assert_prime_cover([r for r in rules if r.label == output], rows[valid], column)


@pytest.mark.parametrize("seed", range(16))
def test_states_and_tables_together_match_enumeration(seed):
    """Beyond 16 inputs, the walk over states and the tables both take part."""
    random = np.random.default_rng(seed)
    inputs, units, outputs = random_units(random, 18)
    network = Network.from_units(inputs, units, outputs)
    rows = (np.arange(1 << 18)[:, None] >> np.arange(18) & 1).astype(bool)
    text, valid = random_constraint(random, inputs, rows)
    diagram = extract_bdd(network, f"({text}) | i3 & i9", "given")
    valid = valid | rows[:, 3] & rows[:, 9]
    assert np.array_equal(diagram.evaluate(rows), network.evaluate(rows) & valid[:, None])


def walked_units(random, width):
    """Whole weights. Small ones make states merge, and heavy early ones decide units on the way."""
    inputs, units = [f"i{k}" for k in range(width)], {}
    for k in range(random.integers(2, 5)):
        weights = random.choice([[-1, 1], [-2, -1, 0, 1, 3]][k % 2], width)
        weights[random.integers(6, size=2)] *= random.choice([1, 4, 9])
        read = inputs[: random.choice([7, width, width])]
        units[f"u{k}"] = (dict(zip(read, weights.tolist(), strict=False)), random.integers(-2, 3))
    for k in range(3):
        sources = [*units, *random.choice(inputs, random.integers(3)).tolist()]
        weights = random.choice([-2, -1, 1, 2], len(sources)).tolist()
        units[f"v{k}"] = (dict(zip(sources, weights, strict=True)), random.integers(-1, 2))
    return inputs, units, ["u1", "v1", "v2"][random.integers(3) :]


def wide_space(kind, random):
    """Rows, a constraint and where it holds. Over 65,536 are valid, too many for one table."""
    if kind in ("free", "formula"):
        rows = (np.arange(1 << 19)[:, None] >> np.arange(19) & 1).astype(bool)
        text, valid = "true", np.ones(len(rows), bool)
        while kind == "formula" and not 0.3 < valid.mean() < 0.95:
            text, valid = random_constraint(random, [f"i{k}" for k in range(19)], rows)
        return rows, text, valid
    names = np.array([f"i{k}" for k in range(33)])
    if kind == "one_hot":
        rows = np.eye(3, dtype=bool)[list(product(range(3), repeat=11))].reshape(-1, 33)
        text = " & ".join(f"one_hot([{', '.join(group)}])" for group in names.reshape(-1, 3))
    else:
        chosen = [c + (33,) * (5 - k) for k in range(6) for c in combinations(range(33), k)]
        rows = np.eye(34, 33, dtype=bool)[chosen].any(axis=1)
        text = f"at_most(5, [{', '.join(names)}])"
    return rows, text, np.ones(len(rows), bool)


@pytest.mark.parametrize("kind", ["free", "formula", "one_hot", "at_most"])
def test_the_walk_over_states_matches_enumeration(kind):
    random = np.random.default_rng(0)
    rows, text, valid = wide_space(kind, random)
    assert valid.sum() > 1 << 16
    for trial in range(6):
        inputs, units, outputs = walked_units(random, rows.shape[1])
        input_off, unit_off = -(trial % 2), -(trial % 3 > 0)
        signals = dict(zip(inputs, np.where(rows.T, 1, input_off).astype(np.int16), strict=True))
        for name, (weights, threshold) in units.items():
            total = sum(signals[source] * weight for source, weight in weights.items())
            signals[name] = np.where(total >= threshold, 1, unit_off)
        wanted = np.column_stack([(signals[name] == 1) & valid for name in outputs])
        network = Network.from_units(
            inputs, units, outputs, input_values=(input_off, 1), unit_values=(unit_off, 1)
        )
        diagram = extract_bdd(network, text, "given" if trial < 4 else "auto")
        assert np.array_equal(diagram.evaluate(rows), wanted)
        assert list(map(diagram.count, outputs)) == wanted.sum(axis=0).tolist()


@pytest.mark.parametrize(
    "case",
    [
        random_case([30, 4, 2], 1, binary=True),
        random_case([26, 3, 3, 2], 2, binary=True),
        random_case([19, 5, 1], 3),
        random_case([28, 3], 4),
        random_case([34, 5, 2], 5, kind="at_most", k=3),
        random_case([44, 3, 1], 6, binary=True, kind="within", radius=9, centre=[1, -1] * 22),
    ],
)
def test_same_nodes_and_counts_as_cudd(case, tmp_path):
    (path := tmp_path / "case.json").write_text(json.dumps(case))
    diagram = extract_bdd(path, order="given")
    _, nodes, counts, _ = run_cudd(case)
    assert (diagram.node_count, list(map(diagram.count, diagram.outputs))) == (nodes, counts)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_float_is_its_shortest_decimal(dtype):
    network = Network.from_layers(
        [np.array([[0.1], [0.7]], dtype)], [np.array([-0.8], dtype)], ["threshold"]
    )
    assert network.forward([[1, 1]]).tolist() == [[1]]
    assert extract_bdd(network).count("y0") == 1


def test_extreme_magnitudes_stay_exact():
    network = Network.from_layers([[[1e300], [-1e300], [1e-300]]], [[0]])
    rows = all_rows(3)
    wanted = np.where(rows[:, 0] == rows[:, 1], rows[:, 2], rows[:, 0])
    assert np.array_equal(extract_bdd(network).predict(rows), wanted)
    assert np.array_equal(network.evaluate(rows)[:, 0], wanted)


def test_majority_is_one_rule_with_an_exact_count():
    diagram = extract_bdd(majority(101))
    (rule,) = diagram.rules()
    assert str(rule) == f"if at least 51 of ({', '.join(diagram.inputs)}) then y0"
    assert str(rule) in str(diagram)
    assert diagram.count("y0") == 2**100
    assert extract_bdd(majority(101), at_most(52)).count("y0") == comb(101, 51) + comb(101, 52)


def test_m_of_n_with_negations_beside_other_inputs():
    network = Network.from_layers([[[1], [9], [-1], [1], [-1], [1]]], [[-9]])
    (rule,) = extract_bdd(network, order="given").rules()
    assert str(rule) == "if x1 and at least 3 of (x0, not x2, x3, not x4, x5) then y0"


def test_large_diagrams_print_briefly_and_give_rules_lazily():
    network = dense(20, 10, 1)
    diagram = extract_bdd(network, order="given")
    assert len(str(diagram).splitlines()) < 30
    rows = np.random.default_rng(0).random((50, 20)) < 0.5
    for rule in islice(diagram.rules(), 5):
        for condition in rule.conditions:
            rows[:, network.inputs.index(condition.features[0])] = isinstance(condition, Variable)
        assert rule.covers(rows).all()
        assert network.evaluate(rows).all()


def test_verify_can_fail_and_says_when_it_samples():
    diagram = extract_bdd(dense(10, 4, 1))
    assert not replace(diagram, truth=dense(10, 4, 1, seed=1).evaluate).verify()
    large = extract_bdd(dense(30, 4, 1), at_most(3))
    assert large.verify()
    assert "sub-cubes" in str(large.verify())
    assert not replace(large, truth=lambda rows: ~large.truth(rows)).verify()


def test_invalid_rows_are_refused_with_the_reason():
    diagram = extract_bdd(majority(4), one_hot(["x0", "x1"]) & ~var("x3"))
    assert diagram.predict([[1, -1, 1, -1], [-1, 1, -1, -1]]).tolist() == [True, False]
    with pytest.raises(InputError, match=r"row 1 .* violates exactly 1 of \(x0, x1\)"):
        diagram.predict([[1, 0, 0, 0], [1, 1, 0, 0]])
    with pytest.raises(InputError, match="row 0, column 'x2'"):
        diagram.evaluate([[1, 0, 0.5, 0]])


def test_a_callers_constraint_replaces_the_files(tmp_path):
    (path := tmp_path / "n.json").write_text(
        json.dumps(random_case([5, 1], 0, kind="at_most", k=1))
    )
    assert extract_bdd(path).valid_count == 6
    assert extract_bdd(path, "true").valid_count == 32
    assert extract_bdd(path, within(1, {"x0": True, "x1": False})).valid_count == 24


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraint": "x9"}, "unknown input 'x9'"),
        ({"constraint": "x0 & ~x0"}, "unsatisfiable"),
        ({"order": ["x0"]}, r"lacks \[x1, x2\]"),
        ({"order": ["x0", "x0", "x1"]}, "twice"),
        ({"order": "best"}, "best"),
        ({"max_nodes": 0}, "max_nodes"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        extract_bdd(majority(3), **options)


def test_other_activations_are_never_read_as_thresholds():
    with pytest.raises(InputError, match="threshold units"):
        extract_bdd(Network.from_layers([[[1]]], [[0]], ["tanh"]))


@pytest.mark.parametrize("limit", [{"max_nodes": 500}, {"timeout": 0.3}])
def test_limits_leave_the_engine_usable(limit):
    with pytest.raises(LimitError):
        extract_bdd(dense(30, 10, 1), **limit)
    assert extract_bdd(majority(3)).count("y0") == 4


def test_progress_is_reported():
    seen = []
    extract_bdd(dense(22, 10, 1), order="given", progress=lambda *report: seen.append(report))
    assert seen
    assert all(what in ("nodes", "states") and count > 0 for what, count in seen)
