"""The options that limit proven rules, against the real model on every input of a small space."""

import pandas as pd
import pytest
from test_proven import ALL, X, trained

import pyrulex
from pyrulex import InputError

MODEL = trained()
ANSWERS = MODEL.predict(ALL)


@pytest.fixture(scope="module")
def audited():
    return pyrulex.audit(MODEL, X)


def true_rules(result):
    rules = list(result.rules())
    assert all((ANSWERS[rule.covers(ALL)] == rule.label).all() for rule in rules)
    return rules


def test_rules_for_one_label_are_measured_on_its_rows(audited, tmp_path):
    result = audited.rules(3, timeout=0.5, label="top", holdout=0.2)
    assert {rule.label for rule in true_rules(result)} == {"top"}
    own, coverage = X[MODEL.predict(X) == "top"], result.summary.coverage
    assert (coverage.rows.covered, coverage.rows.total) == (result.covers(own).sum(), len(own))
    assert 0 < coverage.unseen.rows < 50 and "unseen class top rows" in str(result)
    result.save(tmp_path / "r.json")
    assert str(pyrulex.load(tmp_path / "r.json")) == str(result)


@pytest.mark.parametrize("without", ["town", ["job", "town"]])
def test_no_rule_names_a_feature_to_do_without(audited, without):
    rules = true_rules(audited.rules(3, timeout=0.5, without=without))
    named = {name for rule in rules for own in rule.conditions for name in own.features}
    assert rules and named.isdisjoint([without] if without == "town" else without)


def test_a_column_stands_for_its_one_hot_group():
    rows = pd.get_dummies(X, dtype=int)
    network = pyrulex.Network.from_layers(
        [[[0], [1], [1.2], [0], [0], [0], [0]]], [[-2.1]], ["sigmoid"]
    )
    result = pyrulex.audit(network, rows).rules(timeout=0.5, without=["job_b"], holdout=0)
    assert (result.covers(rows) == ~rows.debt.isin([1, 2])).all()


def test_no_rule_is_longer_than_asked(audited):
    rules = true_rules(audited.rules(4, timeout=0.5, max_length=2))
    assert max(len(rule.conditions) for rule in rules) == 2


def test_limits_that_no_rule_meets_give_no_rules(audited):
    result = audited.rules(timeout=0.5, without=["age", "debt", "job"])
    assert not list(result.rules()) and result.undecided_count == len(ALL)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"label": "high"}, "unknown label 'high'"),
        ({"without": ["sex"]}, "unknown input 'sex'"),
        ({"without": 3}, "without takes the names"),
        *(({"max_length": bad}, "max_length must be") for bad in (0, 1.5, True, "2")),
    ],
)
def test_bad_limits_are_refused(audited, options, cause):
    with pytest.raises(InputError, match=cause):
        audited.rules(**options)
