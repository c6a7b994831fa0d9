"""Audits of awkward models and rows, bad input, and time limits."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from audit_cases import plain_case, sklearn_case
from audit_checks import as_dict
from scipy.linalg import block_diag
from support import ROOT

from pyrulex import InputError, Network, UndecidedError, audit, extract

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SQUARE = pd.DataFrame({"x": [0, 0.5, 1], "z": [0, 0.25, 1]})
GRID = pd.DataFrame([(x, z) for x in range(10) for z in range(10)], columns=["x", "z"])


def network(*layers, activation="relu"):
    """A network of x and z, from each layer's weights and biases. It ends in a sigmoid."""
    kinds = [activation] * (len(layers) - 1) + ["sigmoid"]
    return Network.from_layers(*zip(*layers, strict=True), kinds, inputs=["x", "z"])


def audited(model, X, **options):
    return audit(model, X, class_names=["no", "yes"], **options)


@pytest.mark.parametrize("width", [1e-5, 1e-9])
def test_a_needle_is_never_proven_away(width):
    needle = network(([[1, -1], [0, 0]], [-0.3137, 0.3137]), ([[-1 / width], [-1 / width]], [1]))
    a = audited(needle, SQUARE)
    verdict = a.holds("no")
    assert not verdict
    assert not a.independent("x")
    assert not a.monotone("x", "no")
    assert a.holds("x <= 0.3136 or x >= 0.3138 -> no")
    assert not a.explain({"x": 0.9, "z": 0.5}).covers(SQUARE.assign(x=0.3137)).any()
    if width == 1e-5:
        assert abs(verdict.counterexample["x"] - 0.3137) < width
        assert abs(a.counterfactual({"x": 0.9, "z": 0.5})["x"] - 0.3137) < width


def test_a_needle_among_a_billion_whole_numbers():
    needle = network(([[1, -1], [0, 0]], [-314159265, 314159265]), ([[-2], [-2]], [1]))
    a = audited(needle, pd.DataFrame({"x": [0, 10**9], "z": [0, 5]}))
    assert a.holds("no").counterexample["x"] == 314159265
    assert a.holds("x != 314159265 -> no")
    assert a.counterfactual({"x": 7, "z": 3}).changes == {"x": 314159265}


@pytest.mark.parametrize("activation", ["relu", "tanh", "gelu"])
@pytest.mark.parametrize("tiny", [1e-50, 5e-324])
def test_tiny_weights_give_the_verdicts_of_zero(activation, tiny):
    def verdicts(w):
        hidden = ([[1, w, -w], [w, -w, w]], [-4.5, w, 0])
        a = audited(network(hidden, ([[2], [1], [w]], [-0.5]), activation=activation), GRID)
        asked = [a.independent("z"), a.independent("x"), a.monotone("x", "yes")]
        asked += [a.holds("x >= 5 -> yes"), a.holds("x >= 4 -> yes")]
        row = {"x": 8, "z": 1}
        return [v.status for v in asked], str(a.explain(row)), a.counterfactual(row)

    assert verdicts(tiny) == verdicts(0)
    assert verdicts(tiny)[0] == ["proven", "refuted", "proven", "proven", "refuted"]


@pytest.mark.parametrize("weights", [(1, -1), (0.1, -0.1), (0.3, -0.1)])
def test_a_tie_goes_the_way_of_the_model(weights):
    model = network((np.array(weights)[:, None], [0]))
    a, answers = audited(model, GRID), model.predict(GRID, class_names=["no", "yes"])
    for k in np.flatnonzero(abs(GRID @ weights) < 1e-9):
        row, own = as_dict(GRID[k : k + 1]), answers[k]
        point = f"x = {row['x']} and z = {row['z']}"
        assert a.holds(f"{point} -> {own}").status != "refuted"
        assert not a.holds(f"{point} -> not {own}")
        rule = a.explain(row)
        assert rule.label == own
        assert rule.covers(GRID)[k]
        assert (answers[rule.covers(GRID)] == own).all()
        found = a.counterfactual(row)
        assert answers[found["x"] * 10 + found["z"]] == found.label != own


def test_a_threshold_unit_is_active_at_its_threshold_in_decimals():
    model = network(([[0.1], [0.7]], [-0.8]), ([[3]], [0]), activation="threshold")
    a = audited(model, GRID)
    assert not a.holds("x = 1 and z = 1 -> no")
    assert a.holds("x >= 1 and z >= 1 -> yes").status != "refuted"
    assert a.holds("x <= 7 and z = 0 -> no")


@pytest.mark.parametrize("X", [SQUARE, GRID, GRID[22:23]], ids=["real", "whole", "one row"])
def test_a_constant_model(X):
    a, row = audited(network(([[0, 0], [0, 0]], [1, -1]), ([[1], [1]], [1])), X), X.iloc[0]
    assert a.holds("yes")
    assert a.holds("no").status == "refuted"
    rule = a.explain(row)
    assert (rule.conditions, rule.label, rule.minimal, rule.support) == ((), "yes", True, len(X))
    assert a.counterfactual(row) is None
    assert a.counterfactuals(row) == []
    assert a.monotone("x", "yes")
    verdict = a.independent("x")
    assert verdict
    assert not verdict.rows.any()
    assert verdict.share() == (0, 0)


def test_a_wide_range_does_not_pass_a_flip_off_as_rounding():
    a = audited(network(([[1], [1]], [-9.5])), GRID, ranges={"x": (-1e18, 1e18)})
    assert not a.independent("z")
    assert not a.monotone("z", "no")


def test_an_outlier_in_float32_does_not_pass_a_flip_off_as_rounding():
    from sklearn.neural_network import MLPClassifier

    X = pd.concat([GRID, pd.DataFrame({"x": [1e7], "z": [0]})]).astype(np.float32)
    model = MLPClassifier((2,), max_iter=1).fit(X, X.x > 4)
    model.coefs_[0][:], model.coefs_[1][:] = np.eye(2), [[1], [0.2]]
    model.intercepts_[0][:], model.intercepts_[1][:] = 0, -5.5
    assert model.predict(X.iloc[[50, 59]]).tolist() == [False, True]
    assert not audit(model, X).independent("z")


def test_fixed_features_may_come_as_an_iterator():
    a = audited(network(([[3], [1]], [-13.5])), GRID)
    found = a.counterfactual_all(GRID[20:24], fixed=iter(["x"]))
    assert [own.changes for own in found] == [{"z": 8}] * 4


def test_a_rare_class():
    model = Network.from_layers(
        [[[0, 1, 30], [0, -1, 30]]], [[0, 0.5, -535]], "softmax", inputs=["x", "z"]
    )
    a = audit(model, GRID[:-1], class_names=["a", "b", "rare"])
    assert a.holds("not rare").counterexample == {"x": 9, "z": 9}
    assert a.counterfactual({"x": 0, "z": 0}, to="rare") == {"x": 9, "z": 9}
    assert a.counterfactual({"x": 0, "z": 0}, to="rare", fixed=["z"]) is None
    assert a.explain({"x": 9, "z": 9}).support == 0


def test_a_row_outside_the_ranges_stretches_them_for_its_question_only():
    a = audited(network(([[1], [0.01]], [-12.5])), GRID)
    before, row = str(a), {"x": 15, "z": 2}
    rule = a.explain(row)
    assert rule.label == "yes"
    assert rule.covers(pd.DataFrame({"x": [15, 12, 16], "z": 2})).tolist() == [True, False, False]
    assert a.counterfactual(row).changes == {"x": 12}
    assert a.explain({"x": 2.5, "z": 2}).covers(pd.DataFrame({"x": [2.5], "z": 2})).all()
    assert a.holds("no")
    assert a.counterfactual({"x": 3, "z": 2}) is None
    assert not a.explain({"x": 3, "z": 2}).covers(pd.DataFrame([row])).any()
    assert str(a) == before


@pytest.mark.parametrize("region", ["east", np.nan])
def test_a_new_category_is_valid_for_its_question_only(region):
    case = sklearn_case(0, "scaled", "logit", gaps=False)
    a, rows = (
        case.audit,
        case.grid.assign(region=region).astype({"region": object}).drop_duplicates(),
    )
    before, answers = str(a), case.model.predict(rows)
    for k in (0, 100, 200):
        row = as_dict(rows[k : k + 1])
        rule, found = a.explain(row), a.counterfactual(row)
        assert rule.covers(rows)[k]
        assert (answers[rule.covers(rows)] == rule.label).all()
        assert (case.answers[rule.covers(case.grid)] == rule.label).all()
        assert (
            case.model.predict(pd.DataFrame([found], dtype=object))[0] == found.label != answers[k]
        )
    assert a.holds('region in ["NA", north, south, west]')
    assert not a.explain(as_dict(case.X[:1])).covers(rows).any()
    assert str(a) == before


def test_printing_states_the_valid_inputs():
    a = sklearn_case(0, "scaled", "logit", gaps=True, limit="ranges").audit
    assert list(a.inputs) == ["age", "kids", "member", "region", "size"]
    assert list(a.labels) == ["a", "b"]
    assert all(part in str(a) for part in ("age", "18", "30", "missing", "region"))


def test_rules_of_a_black_box_are_refused_with_advice():
    from sklearn.ensemble import RandomForestClassifier

    forest = RandomForestClassifier(2).fit(GRID, GRID.x > 4)
    for model in (forest, lambda rows: rows.x > 4):
        a = audit(model, GRID)
        assert not a.can_prove
        with pytest.raises(InputError, match="extract"):
            a.rules()


def test_a_tree_points_to_audit():
    tree = extract(network(([[1], [1]], [-1])), SQUARE, "distil")
    for question in ("holds", "independent", "monotone", "counterfactual", "counterfactuals"):
        with pytest.raises(InputError, match="audit"):
            getattr(tree, question)("x")


ROW = {"age": 20, "kids": 1, "member": True, "region": "north", "size": "mid"}
BAD_QUESTIONS = [
    ("height", lambda a: a.holds("height > 3 -> a")),
    ("east", lambda a: a.holds("region = east -> a")),
    ("zebra", lambda a: a.holds("age > 20 -> zebra")),
    ("timeout", lambda a: a.holds("a", timeout=-1)),
    ("kids", lambda a: a.explain({name: ROW[name] for name in ROW if name != "kids"})),
    ("age", lambda a: a.explain(ROW | {"age": "old"})),
    ("age", lambda a: a.explain(ROW | {"age": np.inf})),
    ("age", lambda a: a.explain(ROW | {"age": np.nan})),
    ("huge", lambda a: a.explain(ROW | {"size": "huge"})),
    ("height", lambda a: a.counterfactual(ROW, fixed=["height"])),
    ("zebra", lambda a: a.counterfactual(ROW, to="zebra")),
    ("height", lambda a: a.counterfactual(ROW, where="height > 3")),
    ("count", lambda a: a.counterfactuals(ROW, count=0)),
    ("count", lambda a: a.counterfactuals(ROW, count=0.5)),
    ("height", lambda a: a.independent("height")),
    ("region", lambda a: a.monotone("region", "a")),
    ("zebra", lambda a: a.monotone("age", "zebra")),
    ("label", lambda a: a.monotone("age")),
    ("independent", lambda a: a.monotone("age", "a").share()),
]


@pytest.fixture(scope="module")
def pipeline():
    return sklearn_case(0, "scaled", "several", gaps=False)


@pytest.mark.parametrize(("cause", "question"), BAD_QUESTIONS)
def test_a_bad_question_names_its_cause(pipeline, cause, question):
    with pytest.raises(InputError, match=cause):
        question(pipeline.audit)


@pytest.mark.parametrize(
    ("cause", "options"),
    [
        ("height", {"ranges": {"height": (0, 1)}}),
        ("age", {"ranges": {"age": (30, 18)}}),
        ("age", {"ranges": {"age": 30}}),
        ("age", {"ranges": {"age": (0, np.nan)}}),
        ("region", {"ranges": {"region": "north"}}),
        ("region", {"ranges": {"region": 3}}),
        ("height", {"constraint": "height > 3"}),
        ("constraint", {"constraint": "age > 25 and age < 22"}),
        ("threshold", {"threshold": 0.3}),
        ("n_jobs", {"n_jobs": 0}),
    ],
)
def test_a_bad_option_names_its_cause(pipeline, cause, options):
    with pytest.raises(InputError, match=cause):
        audit(pipeline.model, pipeline.X, **options)


def test_a_regression_needs_a_goal():
    case = plain_case(0, "relu", "value")
    with pytest.raises(InputError, match=r"\bto\b"):
        case.audit.counterfactual(as_dict(case.X[:1]))


def twins():
    """An audit of f(x) - f(x) + x0 for a large f. It says yes iff x0 > 0, which is hard to show."""
    random = np.random.default_rng(0)
    first, second, last = (random.normal(size=shape) for shape in [(30, 64), (64, 64), (64, 1)])
    weights = [
        np.hstack([first, first, np.eye(30, 1), -np.eye(30, 1)]),
        block_diag(second, second, np.eye(2)),
        np.vstack([last, -last, [[1], [-1]]]),
    ]
    biases = [np.zeros(matrix.shape[1]) for matrix in weights]
    model = Network.from_layers(weights, biases, ["relu", "relu", "sigmoid"])
    X = pd.DataFrame(random.uniform(-1, 1, (200, 30)), columns=model.inputs)
    return audited(model, X), X


@pytest.mark.parametrize("timeout", [1e-6, 0.05])
def test_a_time_limit_never_costs_the_truth(timeout):
    a, X = twins()
    assert a.holds("x0 >= 0.1 -> yes", timeout=timeout).status == "undecided"
    assert a.independent("x1", timeout=timeout).status == "undecided"
    assert a.monotone("x0", "yes", timeout=timeout).status == "undecided"
    row = X[X.x0 > 0.5][:1]
    rule = a.explain(as_dict(row), timeout=timeout)
    assert (rule.label, rule.minimal) == ("yes", False)
    assert rule.covers(row).all()
    assert not rule.covers(row.assign(x0=-1e-6)).any()
    with pytest.raises(UndecidedError):
        a.counterfactual(as_dict(row), fixed=["x0"], timeout=timeout)


INTERRUPTED = """
import signal
from test_audit_edges import twins

a, X = twins()
row = X[X.x0 > 0.5].iloc[0]
signal.signal(signal.SIGALRM, signal.default_int_handler)
for question in (
    lambda timeout: a.holds("x0 >= 0.1 -> yes", timeout=timeout),
    lambda timeout: a.independent("x1", timeout=timeout),
    lambda timeout: a.explain(row, timeout=timeout),
):
    question(0.05)  # so that it is not the compiler that is interrupted
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.3)
        question(1e6)
    except KeyboardInterrupt:
        print(a.holds("yes").status)
"""


def test_ctrl_c_stops_a_question_and_the_next_one_works():
    command = [sys.executable, "-c", INTERRUPTED]
    done = subprocess.run(command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=200)
    assert done.stdout.split() == ["refuted"] * 3, done.stderr
