"""Counterfactuals with costs, probabilities and references to the row, against enumeration."""

import pickle
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import pyrulex
from pyrulex import InputError
from pyrulex.constraints import parse
from pyrulex.constraints.exact_linear import normalised
from pyrulex.constraints.row_values import with_row_values
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.values import MISSING
from pyrulex.errors import UndecidedError

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NUMBERS = ["age", "pay"]
GRID = pd.DataFrame(
    product(range(20, 40), [*range(1, 16), np.nan], ["cook", "clerk", "nurse"], [False, True]),
    columns=[*NUMBERS, "job", "owner"],
)


@cache
def model():
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(), ["job"]),
        remainder="passthrough",
    )
    score = GRID.age / 2 + GRID.pay.fillna(8) + 4 * (GRID.job == "nurse") + 3 * GRID.owner
    network = MLPClassifier((6,), max_iter=10, learning_rate_init=0.02, random_state=0)
    return make_pipeline(columns, network).fit(GRID, np.where(score > 27, "grant", "deny"))


@cache
def asked(kind):
    if kind == "diagram":
        return pyrulex.extract(model(), GRID, method="exact")
    return pyrulex.audit(model() if kind == "network" else lambda X: model().predict(X), GRID)


@cache
def grant():
    return model().predict_proba(GRID)[:, 1]


def same(column, value):
    return column.isna() if pd.isna(value) else column == value


def parts(row, cost, counts_changes=False):
    """What each feature adds to the distance from the row, for every input."""
    found = pd.DataFrame({name: 1.0 * ~same(GRID[name], row[name]) for name in GRID})
    for name in [] if counts_changes else NUMBERS:
        found[name] = (abs(GRID[name] - row[name]) / GRID[name].std(ddof=0)).fillna(found[name])
    return found * [cost.get(name, 1) for name in GRID]


def place(found):
    return np.flatnonzero(np.all([same(GRID[name], found[name]) for name in GRID], axis=0))[0]


WHERES = {
    "true": lambda g, r: g.age > 0,
    "row.age <= age <= row.age + 5": lambda g, r: g.age.between(r.age, r.age + 5),
    "job = row.job and owner >= row.owner": lambda g, r: (g.job == r.job) & (g.owner >= r.owner),
    "pay / row.age <= 0.4": lambda g, r: 5 * g.pay <= 2 * r.age,
    "pay <= row.pay + 1": lambda g, r: (g.pay <= r.pay + 1) | same(g.pay, r.pay),
    "pay / age <= row.pay / row.age": lambda g, r: g.pay * r.age <= r.pay * g.age,
    "age + 2 * owner <= row.age + 2": lambda g, r: g.age + 2 * g.owner <= r.age + 2,
}


@pytest.mark.parametrize(
    ("kind", "seed"), [*product(["network", "diagram"], range(15)), *product(["black box"], (1, 2))]
)
def test_the_cheapest_change_that_meets_the_conditions(kind, seed):
    random = np.random.default_rng(seed)
    k = random.choice(np.flatnonzero(GRID.pay.isna() == (seed % 4 == 0)))
    row, where = GRID.iloc[k], list(WHERES)[seed % (len(WHERES) - 2 * (kind == "diagram"))]
    spread = 12 if seed % 3 == 0 else 1
    cost = {
        name: 10 ** random.uniform(-spread, spread) for name in random.permutation(list(GRID))[1:]
    }
    to, is_wanted = None, (grant() > 0.5) != (grant()[k] > 0.5)
    if kind == "network" and seed % 2:
        to, is_wanted = (
            "p(grant) >= 0.8 and age >= row.age",
            (grant() >= 0.8) & (GRID.age >= row.age),
        )
    allowed, each = is_wanted & WHERES[where](GRID, row), parts(row, cost, kind == "diagram")
    try:
        found = asked(kind).counterfactual(GRID[k : k + 1], (), to, where, 60, cost=cost)
    except UndecidedError:
        assert kind == "black box" and not allowed.any()
        return
    assert (found is None) == (not allowed.any())
    if found is None:
        return
    at, distances = place(found), each.sum(axis=1)
    assert allowed[at] and found.label == ["deny", "grant"][int(grant()[at] > 0.5)]
    assert found.distance == pytest.approx(distances[at], rel=1e-9, abs=0)
    assert found.nearest == (kind != "black box")
    assert found.distance <= distances[allowed].min() * (1.01 if kind != "diagram" else 1 + 1e-12)
    listed = each.loc[at, list(found.changes)].tolist()
    assert listed == sorted(each.loc[at][each.loc[at] > 0], reverse=True)
    own = max(grant()[at], 1 - grant()[at])
    assert found.probability == (pytest.approx(own) if kind == "network" else None)
    for name, value in found.changes.items():
        step = np.sign(row[name] - value) if name in NUMBERS else np.nan
        assert not allowed[place(found | {name: row[name] if np.isnan(step) else value + step})]


def test_printing_and_refusals():
    X = pd.DataFrame({"a": range(21), "b": range(21)})
    network = pyrulex.Network.from_layers([[[1.0], [0.5]]], [[-22.25]], ["sigmoid"])
    a, row = pyrulex.audit(network, X, class_names=["no", "yes"]), {"a": 0, "b": 0}
    assert str(a.counterfactual(row, cost={"b": 10})) == (
        "Nearest change: b from 0 to 5, a from 0 to 20 gives yes (probability 0.5622).\n"
        "Its distance, 11.6, is proven to be the least, to within 1%."
    )
    with pytest.raises(InputError, match=r"fixed=\['a'\]"):
        a.counterfactual(row, cost={"a": np.inf})
    with pytest.raises(InputError, match="at least"):
        a.counterfactual(row, cost={"a": 1e-200})
    with pytest.raises(InputError, match=r"'row\.c' names no input of the row"):
        a.counterfactual(row, where="a >= row.c")
    for claim in "a >= row.a", "row.a <= a", "a <= row.a + 5":
        with pytest.raises(InputError, match="only in a counterfactual's where="):
            a.holds(claim)


@pytest.mark.parametrize("kind", ["forest", "function", "no probabilities"])
def test_the_probability_of_a_black_box(kind):
    X, y = GRID[["age", "owner"]][::7], grant()[::7] > 0.5
    forest = RandomForestClassifier(3, random_state=0).fit(X, y)
    if kind == "no probabilities":
        found = pyrulex.audit(SVC().fit(X, X.age > 30), X).counterfactual(X[:1])
        assert found.probability is None and "probability" not in str(found)
        return
    a = pyrulex.audit(forest if kind == "forest" else lambda X: forest.predict_proba(X), X)
    found = pickle.loads(pickle.dumps(a.counterfactual(X[:1], to=f"p({a.labels[1]}) >= 0.6")))
    assert found.probability == forest.predict_proba(pd.DataFrame([found]))[0, 1] >= 0.6


def test_an_ordered_category_moves_no_further_than_it_must():
    grades = pd.Categorical(list("edcba") * 2, list("edcba"), ordered=True)
    X = pd.DataFrame({"grade": grades, "n": range(10)})
    a = pyrulex.audit(lambda X: np.where(X.grade.isin(list("cba")), "pass", "fail"), X[::-1])
    assert a.counterfactual(X[:1]).changes == {"grade": "c"}
    assert a.counterfactual(X[4:5]).changes == {"grade": "d"}


SCHEMA = Schema(
    (
        Feature("my x", range=(0, 1), missing=True),
        Feature("y", range=(0, 1)),
        Feature("day", "integer", range=(0, 9), time="date"),
        Feature("rank", "category", ("low", "mid", "top", MISSING), ranked=True),
        Feature("job", "category", ("cook", "row.y")),
        Feature.boolean("flag"),
    )
)
CODES = np.array(list(product([0.1, 0.7, np.nan], [0.2, 0.8], [0, 3], range(4), (0, 1), (0, 1))))
x, y, day, rank, job, flag = CODES.T


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ('"my x" >= "row.my x"', lambda k: (x >= x[k]) | np.isnan(x) & np.isnan(x[k])),
        ('"row.my x" < "my x"', lambda k: x > x[k]),
        ('"my x" != "row.my x"', lambda k: ~same(pd.Series(x), x[k])),
        ('y <= "row.my x" + 0.1', lambda k: y <= round(x[k] + 0.1, 9)),
        (
            '"my x" + y = "row.my x" + row.y',
            lambda k: (y == y[k]) & same(pd.Series(x), x[k]),
        ),
        ('"row.my x" is missing or y > row.y', lambda k: np.isnan(x[k]) | (y > y[k])),
        ("(y - row.y) / row.y > 0.5", lambda k: y > y[k]),
        (
            'y / "my x" <= row.y / "row.my x"',
            lambda k: (y / x).round(9) <= round(y[k] / x[k], 9),
        ),
        ("y * row.flag >= row.y / row.flag", lambda k: (flag[k] == 1) & (y >= y[k])),
        ("y + -row.y >= 0", lambda k: y >= y[k]),
        ("0.5 <= y <= row.y", lambda k: (y >= 0.5) & (y <= y[k])),
        ("0.5 > row.y -> flag", lambda k: (y[k] > 0.5) | (flag > 0)),
        ("row.day <= day <= row.day + 2", lambda k: day == day[k]),
        ("day = row.day and row.day > 1970-01-02", lambda k: (day == 3) & (day[k] == 3)),
        ("rank >= row.rank", lambda k: (rank == rank[k]) | (rank > rank[k]) & (rank < 3)),
        ("rank > row.rank", lambda k: (rank > rank[k]) & (rank < 3)),
        (
            "row.rank <= rank <= row.rank + 1",
            lambda k: (rank == rank[k]) | (rank == rank[k] + 1) & (rank < 3),
        ),
        ("rank not in {row.rank, low}", lambda k: (rank != rank[k]) & (rank > 0)),
        ("row.job = job", lambda k: job == job[k]),
        ("job = row.y", lambda k: job == 1),
        ("row.job = cook and row.flag", lambda k: (job[k] == 0) & (flag[k] == 1)),
        ("flag != row.flag", lambda k: flag != flag[k]),
        ("(job != row.job) + (y > row.y) < 2", lambda k: (job == job[k]) | (y <= y[k])),
    ],
)
def test_references_to_the_row(text, meaning):
    formula = parse(text)
    for k in range(0, len(CODES), 5):
        filled = with_row_values(formula, SCHEMA, CODES[k]).resolve(SCHEMA)
        assert (normalised(filled, SCHEMA).holds(Rows(SCHEMA, CODES)) == meaning(k)).all(), k


def test_a_feature_that_is_called_like_a_reference_wins():
    schema, formula = Schema.of_numbers(["x", "row.x"]), parse("x >= row.x")
    assert with_row_values(formula, schema, np.zeros(2)) == formula
    for text, cause in ("job > row.job", "no order"), ("y + row.job > 0", "is a category"):
        with pytest.raises(InputError, match=cause):
            with_row_values(parse(text), SCHEMA, CODES[0])
