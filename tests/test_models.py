"""A model gets its rows as X had them, and is read alike whatever rows come later."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from support import OWN_CASES, all_rows

import pyrulex
from pyrulex import InputError, Network, extract, extract_bdd

B = all_rows(4).astype(int)
LEVELS = pd.Categorical(["low", "mid", "high"] * 9, ["low", "mid", "high"], ordered=True)
REALS = np.random.default_rng(0).uniform(0, 10, (300, 2))


@pytest.mark.parametrize(
    ("X", "model"),
    [
        (pd.DataFrame(B > 0, columns=list("abcd")), lambda X: np.where(~X.a, "off", "on")),
        (B > 0, lambda X: np.where(~X[:, 0], "off", "on")),
        (pd.DataFrame({"c": LEVELS}), lambda X: (X.c >= "mid") & (X.c.cat.codes < 9)),
        (pd.DataFrame({"a": [1.0, 2, 3]}), lambda X: X.a**-1 > 0.4),
        (pd.DataFrame({"a": [1, 2, 3]}, dtype="Int64"), lambda X: (X.a & 1).to_numpy(int)),
        (pd.DataFrame(B), lambda X: X[0] > 0),
        (B, lambda X: X[:, 0] ^ X[:, 1]),
        (B, lambda X: X[:, 0] == 0),
    ],
)
def test_the_model_sees_the_dtypes_and_labels_of_x(X, model):
    diagram = extract(model, X, "exact")
    assert diagram.predict(X).tolist() == np.asarray(model(X)).tolist()
    assert diagram.verify(model)
    assert diagram.compare(model).count == 0


def test_a_model_that_changes_its_rows_changes_nothing_else():
    def model(X):
        X /= 10
        return X[:, 0] > 0.5

    X = REALS.copy()
    tree = extract(model, X, effort=0.02)
    assert np.array_equal(X, REALS)
    assert (tree.predict(X) == (X[:, 0] > 5)).mean() > 0.98


def test_one_hot_follows_the_models_column_names():
    table = pd.DataFrame({"s": LEVELS})
    model = MLPClassifier(solver="lbfgs", random_state=0).fit(
        pd.get_dummies(table), table.s == "low"
    )
    assert np.array_equal(extract(model, table, encoder="one-hot").predict(table), table.s == "low")
    with pytest.raises(InputError, match="own order"):
        extract(lambda X: X[:, 0] > 0, table, encoder="one-hot")


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda X: X[:, 0] + X[:, 1] + 1, {"class_names": ["one", "two", "three"]}),
        (lambda X: np.where(X[:, 0] > 0, 5, 2), {"class_names": ["no", "yes"]}),
        (lambda X: X[:, :2] * 3.0 + 0.2, {"output": "independent"}),
        (lambda X: X[:, 0] * -3.0 + 0.2, {"class_names": ["no", "yes"]}),
        (LogisticRegression().fit(B, np.where(B[:, 0], "y", "n")), {"output": "probability"}),
    ],
)
def test_other_rows_do_not_change_the_reading(model, options, tmp_path):
    diagram = extract(model, B, **options)
    diagram.save(tmp_path / "d.json")
    for result in (diagram, pyrulex.load(tmp_path / "d.json")):
        assert result.fidelity(model, B[:2]) == 1
        assert result.compare(model).count == 0
        assert result.verify(model)


def test_a_saved_diagram_still_lists_every_rule(tmp_path):
    diagram = extract(lambda X: X.sum(axis=1) % 2, all_rows(7) * 1)
    diagram.save(tmp_path / "d.json")
    table = pyrulex.load(tmp_path / "d.json").table()
    assert len(table) == 128
    assert table.equals(diagram.table())


def test_a_diagram_of_a_function_pickles():
    diagram = pickle.loads(pickle.dumps(extract(lambda X: X[:, 0] > 0, B)))
    assert diagram.count(True) == 8


def test_several_outputs_compare_with_their_tree():
    diagram = extract_bdd(Network.from_layers([[[1, 1], [1, 0], [0, -1]]], [[-1, 0]]))
    assert diagram.compare(diagram.to_ruletree()).count == 0


def test_two_names_for_one_threshold_output():
    table = pd.read_csv(OWN_CASES / "votes.csv")
    diagram = extract(OWN_CASES / "votes.json", table, class_names=["democrat", "republican"])
    assert np.array_equal(diagram.predict(table), table.party)


def test_the_default_estimator_takes_text_columns():
    table = pd.DataFrame({"kind": list("ab") * 30, "size": np.linspace(0, 1, 60)})
    classifier = pyrulex.RuleClassifier(options={"effort": 0.02}).fit(table, table.kind == "a")
    assert classifier.score(table, table.kind == "a") == 1


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (B, {"max_node": 1}, "no option 'max_node'"),
        (B, {"max_nodes": 0}, "max_nodes"),
        (REALS, {"random_state": "a"}, "random_state"),
        (REALS, {"holdout": None}, "holdout"),
        (REALS, {"constraint": "x0 > 100"}, "no row"),
        (REALS[:, 0], {}, "single feature"),
        (np.array([[2**53], [2**53 + 1]]), {"method": "exact"}, "whole numbers"),
    ],
)
def test_mistakes_are_named(X, options, message):
    with pytest.raises(InputError, match=message):
        extract(lambda rows: rows[:, 0] > 0, X, **options)
