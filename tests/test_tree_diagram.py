"""A tree that becomes a diagram gives the same answers, and claims no more than it did."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex import InputError, RuleTree, to_diagram
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, OTHER
from pyrulex.tree import AxisRule, GapRule, Leaf, LinearRule, SetRule

SCHEMA = Schema(
    (
        Feature("real", missing=True),
        Feature("whole", "integer"),
        Feature("filled", fill=1.0),
        Feature("grade", "ordinal", (1, 2, 3)),
        Feature.boolean("flag").taking(MISSING),
        Feature("colour", "category", ("red", "blue", OTHER, MISSING)),
        Feature("size", "category", ("s", "m", "l", MISSING), ranked=True),
    )
)
CUTS = [-1, 0, 0.5, 1, 1.5, 2]
NUMBERS = [-1e30, 1e30, *CUTS, *np.nextafter(CUTS, 9), *np.nextafter(CUTS, -9)]
VALUES = {
    "real": [*NUMBERS, np.nan],
    "whole": NUMBERS,
    "filled": [*NUMBERS, np.nan],
    "grade": [1, 2, 3],
    "flag": [0, 1, np.nan],
    "colour": ["red", "blue", "pink", None],
    "size": ["s", "m", "l", None, "unknown"],
}


def random_node(rng, depth):
    if not depth:
        return Leaf({int(rng.integers(3))} if rng.random() < 0.9 else set())
    i, branches = rng.integers(len(SCHEMA)), [random_node(rng, depth - 1) for _ in range(2)]
    if i == 5:
        return SetRule(i, rng.choice(4, 2, replace=False), *branches)
    if rng.random() < 0.15:
        return GapRule(i, *branches)
    return AxisRule(i, rng.choice(CUTS), *branches, gaps=rng.random() < 0.5)


@pytest.mark.parametrize("seed", range(25))
def test_it_answers_and_refuses_as_the_tree_does(seed):
    rng = np.random.default_rng(seed)
    tree = RuleTree.of(random_node(rng, 5), SCHEMA, ["a", "b", "c"])
    X = pd.DataFrame({name: rng.choice(values, 2000) for name, values in VALUES.items()})
    diagram = to_diagram(tree)
    assert diagram.predict(X, "none").tolist() == tree.predict(X, "none").tolist()


def test_dates():
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=200)})
    tree = pyrulex.extract(lambda X: np.where(X["day"] > "2020-03-01", "late", "early"), days)
    hours = pd.DataFrame({"day": pd.date_range("2020-02-20", periods=500, freq="h")})
    for X in days, hours:
        assert to_diagram(tree).predict(X, "none").tolist() == tree.predict(X, "none").tolist()


def test_it_keeps_the_measured_guarantee(tmp_path):
    def model(X):
        return np.where(X["x"] + X["y"] > 0, "yes", "no")

    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=list("xyz"))
    tree = pyrulex.extract(model, X, max_rules=4)
    diagram = to_diagram(tree)
    diagram.save(tmp_path / "d.json")
    loaded, pickled = pyrulex.load(tmp_path / "d.json"), pickle.loads(pickle.dumps(diagram))
    for result in diagram, diagram.sift(), diagram.to_ruletree(), loaded, pickled:
        assert result.guarantee == tree.guarantee and not result.exact
        assert result.method == "distil" and str(result) == str(tree)
    assert "Approximate rules" in diagram.export("html")
    assert "the tree, not the model" in str(diagram.explain(X[:1]))
    assert diagram.independent("z") and diagram.compare(tree).count == 0
    assert tree.predict(diagram.counterfactual(X[:1]))[0] != tree.predict(X[:1])[0]
    for ask in diagram.compare, diagram.verify:
        with pytest.raises(InputError, match="fidelity"):
            ask(model)
    before = diagram.predict(X)
    tree.root = Leaf({0})
    assert (diagram.to_ruletree().predict(X) == before).all()


def test_what_cannot_become_a_diagram():
    schema = Schema.numeric(2)
    with pytest.raises(InputError, match="axis tests"):
        to_diagram(RuleTree.of(LinearRule([1, 1], 0, Leaf({0}), Leaf({1})), schema, "ab"))
    with pytest.raises(InputError, match="regression"):
        to_diagram(RuleTree.of(AxisRule(0, 0, Leaf(value=1), Leaf(value=2)), schema, []))
    with pytest.raises(InputError, match="takes a RuleTree"):
        to_diagram("tree")
