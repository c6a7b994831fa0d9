"""Linear conditions, ratios, probabilities and several outputs in an audit, against enumeration."""

import operator
from fractions import Fraction
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyrulex
from pyrulex._util.deadline import Budget
from pyrulex.constraints import p, parse, var
from pyrulex.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

OPS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
GRID = pd.DataFrame(product(range(11), range(1, 11), range(-3, 4)), columns=list("abc"))
X = pd.concat([GRID.iloc[[0, -1]], GRID.sample(4, random_state=0)], ignore_index=True)
a, b, c = (GRID[name].to_numpy() for name in "abc")


@cache
def model(kind):
    if kind == "values":
        network = MLPRegressor(
            hidden_layer_sizes=(8, 6), max_iter=60, learning_rate_init=0.02, random_state=0
        )
        y = np.column_stack([a - b, abs(c) + a / 2, b]) / 5
    else:
        network = MLPClassifier((8,), max_iter=40, learning_rate_init=0.02, random_state=0)
        cuts = [0] if kind == "two" else [-4, 0, 4]
        y = np.array(list("uvwz"))[np.digitize(a - b + c, cuts)]
    return make_pipeline(StandardScaler(), network).fit(GRID, y)


@cache
def audit(kind, constraint=None):
    return pyrulex.audit(model(kind), X, constraint)


def place(row):
    return int(np.flatnonzero((pd.Series(dict(row)) == GRID).all(axis=1))[0])


def check(asked, claim, holds, valid=True):
    verdict = asked.holds(claim, timeout=60)
    broken = valid & ~holds
    assert verdict.status == ("refuted" if broken.any() else "proven"), claim
    assert not broken.any() or broken[place(verdict.counterexample)]


def check_both_sides(asked, text, values, premise="true", given=True, valid=True):
    """Claim bounds on a number that just hold, and that just fail."""
    own = values[np.ones(len(GRID), bool) & given & valid]
    for (op, end), shift in product((("<=", own.max()), (">", own.min())), (-1e-4, 1e-4)):
        holds = OPS[op](values, end + shift) | ~np.array(given)
        if "p(" not in text or -("-" in text) < end + shift < 1:  # or else it is vacuous
            check(asked, f"{premise} -> {text} {op} {float(end + shift)!r}", holds, valid)


PREMISES = {
    "a <= 0.4 * b": 5 * a <= 2 * b,
    "a + 2*b - c > 25": a + 2 * b - c > 25,
    "a = b": a == b,
    "a != b and b <= c": (a != b) & (b <= c),
    "a / b < 0.3": 10 * a < 3 * b,
    "(a + 1) / (c - 5) >= -0.5": 2 * (a + 1) <= 5 - c,
    "0.1 * a + 0.2 * b = 0.3": a + 2 * b == 3,
    "2 < a - b <= 4": (a - b > 2) & (a - b <= 4),
    "3 * (c > 0) + a - b > 9": 3 * (c > 0) + a - b > 9,
    "-a + 3 > 2 * (b - c) or 9 <= a": (3 - a > 2 * (b - c)) | (a >= 9),
}


@pytest.mark.parametrize("premise", PREMISES)
def test_premises(premise):
    given, labels = PREMISES[premise], model("two").predict(GRID)
    for label in "uv":
        check(audit("two"), f"{premise} -> {label}", ~given | (labels == label))
    y = model("values").predict(GRID)
    check_both_sides(audit("values"), "y1 - 2 * y0", y[:, 1] - 2 * y[:, 0], premise, given)
    check_both_sides(audit("values"), "y2 - 0.2 * b", y[:, 2] - 0.2 * b, premise, given)


@pytest.mark.parametrize("kind", ["two", "four"])
def test_probabilities(kind):
    u, v = model(kind).predict_proba(GRID).T[:2]
    for premise in ("a = b", "2 < a - b <= 4"):
        for text, values in {"p(u)": u, "p(v)": v, "1 * p(v) - p(u)": v - u}.items():
            check_both_sides(audit(kind), text, values, premise, PREMISES[premise])


def test_probability_of_a_model_with_a_threshold():
    asked = pyrulex.audit(model("two"), X, threshold=0.8)
    check_both_sides(asked, "p(u)", model("two").predict_proba(GRID)[:, 0], "a = b", a == b)


def test_counterfactuals():
    probability = model("four").predict_proba(GRID)[:, 2]
    wanted = (probability >= 0.6) & (a + b <= 9) & (2 * c <= b)
    for k in (0, 300, 700):
        found = audit("four", "c / b <= 0.5").counterfactual(
            GRID.iloc[[k]].assign(c=-3), to="p(w) >= 0.6", where="a + b <= 9", timeout=60
        )
        home = GRID.iloc[k].to_dict() | {"c": -3}
        distances = (abs(GRID - pd.Series(home)) / X.std(ddof=0)).sum(axis=1).to_numpy()
        reached = place(home | found.changes)
        assert wanted[reached] and found.nearest
        assert distances[reached] <= 1.011 * distances[wanted].min()


@pytest.mark.parametrize("constraint", ["a - b + c >= 3", "a + c < 2 * b", "a = b"])
def test_constraints(constraint):
    valid = GRID.eval(constraint.replace(" = ", " == ")).to_numpy()
    asked, labels = audit("two", constraint), model("two").predict(GRID)
    check(asked, "v", labels == "v", valid)
    for name in "abc":
        others = [own for own in "abc" if own != name]
        flips = GRID.assign(y=labels)[valid].groupby(others).y.nunique().max() > 1
        verdict = asked.independent(name, timeout=60)
        assert verdict.status == ("refuted" if flips else "proven")
        assert all(valid[place(row)] for row in verdict.pair or ())
    k = np.flatnonzero(valid)[20]
    covered = asked.explain(GRID.iloc[[k]]).covers(GRID)
    assert covered[k] and valid[covered].all() and (labels[covered] == labels[k]).all()
    for question in (asked.rules, asked.independent("a").share):
        if constraint == "a + c < 2 * b":
            with pytest.raises(InputError, match="linear constraint"):
                question()


def test_several_outputs():
    asked, y = audit("values"), model("values").predict(GRID)
    for k, (axis, name) in product(range(3), enumerate("abc")):
        falls = (np.diff(y[:, k].reshape(11, 10, 7), axis=axis) < -1e-9).any()
        verdict = asked.monotone(name, f"y{k}", timeout=60)
        assert verdict.status == ("refuted" if falls else "proven")
        assert not falls or y[place(verdict.pair[0]), k] > y[place(verdict.pair[1]), k]
    assert asked.independent("c").rows.all()
    covered = asked.explain(GRID.iloc[[400]], within=0.5).covers(GRID)
    assert covered.sum() > 1 and (abs(y[covered] - y[400]) <= 0.5).all()
    found = asked.counterfactual(GRID.iloc[[0]], to="y0 > y1 - 0.5")
    assert np.diff(y[place(GRID.iloc[0].to_dict() | found.changes), :2]) < 0.5
    with pytest.raises(InputError, match="one of"):
        asked.monotone("a")
    with pytest.raises(InputError, match="3 numeric outputs"):
        pyrulex.extract(model("values"), X, "distil")


@pytest.mark.parametrize(
    ("kind", "constraint", "claim"),
    [("values", None, "y0 > y1"), ("four", "a + c < 2 * b", "a > b -> p(u) > 0.5")],
)
def test_report(kind, constraint, claim):
    text = audit(kind, constraint).export(claims=[claim], independent=["a"], explain=[0], timeout=2)
    assert claim in text and "\0" not in text


def test_each_way_to_break_a_claim_has_only_its_own_conditions():
    prover = audit("values").prover
    claim = prover.formula("y0 > y1 and y0 > y2 and (y1 > 0 or y2 > 0)")
    cases = prover.wanted(~claim, Budget()).cases
    assert sorted(len(goal.bias) for goal, _ in cases) == [1, 1, 2]


REALS = pd.DataFrame([[0, 0, 0], [1, 1, 1], [0.3, 0.6, 0.5]], columns=list("abc"))


@pytest.mark.parametrize(
    ("kind", "claim"),
    [
        ("two", "a <= b or 2 * a > 2 * b or u"),
        ("two", "a + b > 2 -> u"),
        ("two", "a < b and b < c and c <= a -> u"),
        ("two", "a > 0.5 and b <= 0.5 and a <= b -> u"),
        ("two", "p(u) <= 1"),
        ("four", "p(u) + p(v) <= 1.1"),
        ("values", "y0 > y1 or y1 > y2 or y2 >= y0"),
        ("values", "y0 - y1 > 1 -> y1 < y0"),
    ],
)
def test_vacuous_claims(kind, claim):
    verdict = pyrulex.audit(model(kind), REALS).holds(claim)
    assert verdict.status == "vacuous" and "\0" not in str(verdict)


def test_premises_that_no_valid_input_meets():
    assert audit("two").holds("a + b = 7 and a - b = 2 -> u").status == "vacuous"
    assert audit("two", "a + b <= 5").holds("a > 4 -> u").status == "vacuous"
    with pytest.raises(InputError, match="unsatisfiable"):
        audit("two", "a + b > 20")


def test_an_output_that_ends_in_a_relu_is_never_negative():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn = torch.nn
    network = nn.Sequential(nn.Linear(3, 5), nn.ReLU(), nn.Linear(5, 4), nn.ReLU())
    asked = pyrulex.audit(network, REALS * 20 - 10, output="value")
    assert asked.holds("y0 >= 0 and y1 + 2 * y2 >= 0 and y3 >= 0")
    logits = pyrulex.audit(network[:3], X, output="logit")
    with torch.no_grad():
        own = network[:3](torch.tensor(GRID.to_numpy(), dtype=torch.float32)).softmax(1).numpy()
    check_both_sides(logits, "p(2)", own[:, 2].astype(float), "a = b", a == b)


def test_a_comparison_with_a_gap_is_false():
    from sklearn.impute import SimpleImputer

    fitted = make_pipeline(SimpleImputer().fit(GRID), *model("two"))
    asked = pyrulex.audit(fitted, pd.concat([X, X[:1].assign(a=np.nan)]))
    assert pd.isna(asked.holds("a <= b or a > b").counterexample["a"])
    assert asked.holds("a <= b or a > b or a is missing")
    assert asked.holds("a + b > -100 or a - a = 0 -> a is not missing")


def test_text_and_python_agree():
    assert (var("a") <= 0.4 * var("b")) == parse("a <= 0.4 * b")
    assert (var("a") / var("b") > 2) == parse("a / b > 2")
    assert (p("u") - p("<=50K") >= 0.1) == parse('p(u) - p("<=50K") >= 0.1')
    for text in [*PREMISES, "1 / (2 * a - 1) < 2", "p(u) / p(v) > 2"]:
        assert parse(str(parse(text))) == parse(text)
    assert parse("x = a-b and p > 1 and g = -") == (
        (var("x") == "a-b") & (var("p") > 1) & (var("g") == "-")
    )


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("a * b > 1", "must be linear"),
        ("a / b > c", "must be linear"),
        ("b / a > 1", "divisor"),
        ("b / c > 1", "divisor"),
        ("a / 0 > 1", "divides by 0"),
        ("p(nobody) > 0.5", "unknown label"),
        ("a + nothing > 1", "nothing"),
    ],
)
def test_errors(claim, message):
    with pytest.raises(InputError, match=message):
        audit("two").holds(claim)


@pytest.mark.parametrize("claim", ["a + b > 3 -> u", "a >= b -> u", "a / b > 1", "p(u) > 0.5"])
def test_a_diagram_says_that_it_takes_none(claim):
    with pytest.raises(InputError, match="audit"):
        pyrulex.extract(model("two"), GRID, "exact").holds(claim)


def test_an_example_meets_a_strict_premise_as_it_is_printed():
    rows = pd.DataFrame({"x": [0.5, 1000.5, 9000.5], "y": [0, 0, 1]})
    network = pyrulex.Network.from_layers([[[1], [0]]], [[-5000]], ["sigmoid"], inputs="xy")
    asked = pyrulex.audit(network, rows, class_names=["no", "yes"])
    example = asked.holds("5 * x + y > 6217 -> yes").counterexample
    assert 5 * Fraction(repr(example["x"])) + example["y"] > 6217
