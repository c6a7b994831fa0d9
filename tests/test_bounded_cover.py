"""A cover of rows keeps to its effort, and its short cuts leave the rules true."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex.bdd import diagram, listing

EVERY = pd.DataFrame(product("abcdefg", "pqr", "wxyz"), columns=["u", "v", "w"])


def extracted(seed, X):
    answers = np.random.default_rng(seed).choice(["no", "yes"], len(EVERY))
    known = dict(zip(map(tuple, EVERY.to_numpy()), answers, strict=True))

    def model(rows):
        return np.array([known[tuple(row)] for row in np.asarray(rows)])

    return pyrulex.extract(model, X, method="exact"), answers


def assert_true(rules, answers):
    assert rules
    for rule in rules:
        assert set(answers[rule.covers(EVERY)]) == {rule.label}


def test_a_stopped_cover_is_true_says_so_and_is_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(diagram, "EFFORT", 200_000)
    result, answers = extracted(0, EVERY)
    rules = result.summary.rules
    assert_true(rules, answers)
    covered = np.any([rule.covers(EVERY) for rule in rules], axis=0).sum()
    assert covered == result.summary.coverage.rows.covered < len(EVERY)
    assert "stopped at its limit" in str(result)
    result.save(tmp_path / "rules.json")
    loaded = pyrulex.load(tmp_path / "rules.json")
    assert str(loaded) == str(result) and loaded.listing(1000).rules == rules
    assert np.any([rule.covers(EVERY) for rule in result.rules(EVERY)], axis=0).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_table_of_all_inputs_proves_the_same_rules_as_the_diagram(seed):
    result, answers = extracted(seed, EVERY)
    lister, some = result._lister, result.rows[::3]
    inputs = lister._every_input(result.rows)
    assert "unknown" not in inputs
    found = lister._covers(some, None, inputs)
    assert found == lister._covers(some, None, lister._every_input(some))
    assert_true(found[0], answers)


def test_repeated_rows_are_all_covered_and_counted(monkeypatch):
    monkeypatch.setattr(listing, "_MOST_REPEATED", 50)
    result, answers = extracted(1, EVERY)
    X = EVERY.iloc[:40].sample(300, replace=True, random_state=0)
    rules = list(result.rules(X))
    assert_true(rules, answers)
    assert [rule.support for rule in rules] == [rule.covers(X).sum() for rule in rules]
    assert np.any([rule.covers(X) for rule in rules], axis=0).all()
