"""A cover of rows is true, cannot be shortened, and keeps to its effort and its time."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex.diagram import listing, row_cover
from pyrulex.diagram.row_cover import Effort
from pyrulex.errors import LimitError

EVERY = pd.DataFrame(product("abcdefg", "pqr", "wxyz"), columns=["u", "v", "w"])


def extracted(seed, X=EVERY):
    answers = np.random.default_rng(seed).choice(["no", "yes"], len(EVERY))
    return pyrulex.extract(lookup(EVERY, answers), X, method="exact"), answers


def lookup(every, answers):
    def keys(rows):
        return map(str, pd.DataFrame(rows).astype(object).to_numpy().tolist())

    known = dict(zip(keys(every), answers, strict=True))
    return lambda rows: np.array([known[key] for key in keys(rows)])


def covered(rules, X):
    return np.any([rule.covers(X) for rule in rules], axis=0)


def assert_true(rules, answers):
    assert rules
    for rule in rules:
        assert set(answers[rule.covers(EVERY)]) == {rule.label}


COLUMNS = {
    "flag": [False, True],
    "few": list("abcd"),
    "count": [0, 1, 2, 3, 4, 5],
    "many": [f"m{k}" for k in range(35)],
    "more": [f"n{k}" for k in range(33)],
    "only": ["one"],
    "gaps": [1.0, 2.0, 3.0, 4.0, 5.0, np.nan],
}


@pytest.mark.parametrize("constraint", [None, "observed"])
@pytest.mark.parametrize(
    "names",
    [
        "flag few count only",
        "count many flag",
        "few many count",
        "many more flag",
        "gaps few count flag",
    ],
)
def test_rules_are_true_needed_and_cover_the_rows(names, constraint):
    rng, names = np.random.default_rng(len(names)), names.split()
    every = pd.DataFrame(product(*map(COLUMNS.get, names)), columns=names)
    score = sum(rng.normal(size=40)[pd.factorize(every[name])[0]] for name in names)
    answers = np.digitize(score + rng.normal(0, 0.1, len(every)), np.quantile(score, [0.3, 0.7]))
    each_value = [every.sample(frac=1, random_state=0).drop_duplicates(name) for name in names]
    X = pd.concat([every.sample(len(every) // 8, replace=True, random_state=1), *each_value])
    result = pyrulex.extract(lookup(every, answers), X, method="exact", constraint=constraint)
    valid, codes = result.valid(every), result.schema.encode(every)
    rules, rows = list(result.rules(X)), result.schema.encode(X)
    for rule in rules:
        assert set(answers[rule.holds(codes) & valid]) == {rule.label}
        assert rule.support == rule.holds(rows).sum()
        for dropped in rule.conditions:
            rest = tuple(c for c in rule.conditions if c.features != dropped.features)
            assert len(set(answers[replace(rule, conditions=rest).holds(codes) & valid])) > 1
    holding = np.array([rule.holds(rows) for rule in rules])
    assert holding.any(axis=0).all()
    assert holding[:, holding.sum(axis=0) == 1].any(axis=1).all()  # each has a row of its own
    summary = result.summary
    times = np.sum([rule.holds(codes) & valid for rule in summary.rules], axis=0)
    assert summary.coverage.inputs == (times > 0).sum()
    assert summary.coverage.overlap == (times > 1).any()
    shares = [(rule.holds(codes) & valid).sum() / valid.sum() for rule in summary.rules]
    assert [n / valid.sum() for n in result._lister.input_counts(summary.rules)] == shares


def test_a_stopped_cover_is_true_says_so_and_is_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(row_cover, "SHORT", Effort(1, 8000))
    monkeypatch.setattr(row_cover, "WHOLE", Effort(1, 4000))
    result, answers = extracted(0)
    rules = result.summary.rules
    assert_true(rules, answers)
    assert covered(rules, EVERY).sum() == result.summary.coverage.rows.covered < len(EVERY)
    result.save(tmp_path / "rules.json")
    loaded = pyrulex.load(tmp_path / "rules.json")
    assert str(loaded) == str(result) and loaded.listing(1000).rules == rules
    for own in result, loaded:
        for text in str(own), own.export("text"), own.export("html"):
            assert "stopped at its limit" in text and "could not be estimated" in text
        with pytest.warns(UserWarning, match=f"these {len(rules)} cover"):
            assert list(own.table().support) == [rule.support for rule in rules]
        with pytest.warns(UserWarning, match="stopped at its limit"):
            assert len(own.export("csv").splitlines()) == len(rules) + 1
        assert covered(own.rules(EVERY), EVERY).all()


def test_a_fold_that_runs_out_is_mentioned(monkeypatch):
    monkeypatch.setattr(row_cover, "SHORT", Effort(1))
    X = EVERY.sample(42, random_state=0)
    result = extracted(0, X)[0]
    assert result.summary.coverage.unseen and "estimated" not in str(result)
    spent = result._row_lister._choice(40).spent
    monkeypatch.setattr(row_cover, "SHORT", Effort(1, 1.76 * spent))
    result = extracted(0, X)[0]
    assert result.summary.complete and "could not be estimated" in str(result)


def test_all_listings_share_the_seconds(monkeypatch, tmp_path):
    monkeypatch.setattr(listing, "_LEAST_IN_ALL", 0)
    monkeypatch.setattr(listing, "_LEAST_A_STEP", 0)
    result = replace(extracted(0)[0], cover_seconds=1e-9)
    assert "stopped at its limit" in str(result) and result._lister.budget.left < 0
    result.save(tmp_path / "rules.json")
    loaded = pyrulex.load(tmp_path / "rules.json")
    assert str(loaded) == str(result) and loaded.cover_seconds is None
    assert pickle.loads(pickle.dumps(result)).listing(1000).complete
    assert covered(result.rules(EVERY), EVERY).all()

    without_rows = replace(result, rows=None)
    assert "ran out of time" in str(without_rows)
    assert_true(without_rows.summary.rules, extracted(0)[1])
    with pytest.raises(LimitError, match="too little time"):
        without_rows.table()


def test_ample_time_changes_nothing():
    result = extracted(2)[0]
    assert str(replace(result, cover_seconds=1e6)) == str(result)


def test_the_order_and_the_repetition_of_the_rows_change_no_rule():
    result, X = extracted(1)[0], EVERY.iloc[:60]
    repeated = pd.concat([X] * 300).sample(frac=1, random_state=0)
    rules = [replace(rule, support=300 * rule.support) for rule in result.rules(X)]
    assert list(result.rules(repeated)) == rules


def test_many_rows_are_covered_in_rounds(monkeypatch):
    monkeypatch.setattr(row_cover, "_MOST_REPEATED", 50)
    monkeypatch.setattr(row_cover, "_ROUND", 16)
    result, answers = extracted(1)
    X = EVERY.sample(300, replace=True, random_state=0)
    rules = list(result.rules(X))
    assert_true(rules, answers)
    assert [rule.support for rule in rules] == [rule.covers(X).sum() for rule in rules]
    assert covered(rules, X).all() and len(list(result.rules(X, 30))) == 30


def test_no_rows_need_no_rules():
    assert not list(extracted(0)[0].rules(EVERY.iloc[:0]))


def test_a_row_is_covered_only_with_a_rule_for_each_of_its_active_outputs(tmp_path):
    random = np.random.default_rng(0)
    weights, bias = random.integers(-5, 6, (10, 4)), np.array([10, 0, 0, 0])
    weights[:, 0] = 1  # so that a few rules of y0 reach every row
    X = random.integers(2, size=(500, 10))
    active = (2 * X - 1) @ weights + bias >= 0
    diagram = pyrulex.extract(pyrulex.Network.from_layers([weights], [bias]), X)

    def explained(rules):
        own = ([rule for rule in rules if rule.label == output] for output in diagram.outputs)
        return (np.column_stack([covered(some, X) for some in own]) == active).all(axis=1)

    shown = diagram.summary
    assert shown.coverage.rows.covered == (explained(shown.rules) & active.any(axis=1)).sum() < 500
    diagram.save(tmp_path / "rules.json")
    for result in diagram, pyrulex.load(tmp_path / "rules.json"):
        assert explained(result.listed_rules()).all()
