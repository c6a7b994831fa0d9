"""The rows that are one of a pair: many at once, and within a time limit."""

import pickle

import numpy as np
import pandas as pd
import pytest

from pyrulex import InputError, LimitError, Network, audit
from pyrulex._util.deadline import TimeUp
from pyrulex.auditing import affected_rows
from pyrulex.results import answers

WIDTH = 1e-4


@pytest.fixture(scope="module")
def needle():
    """The answer is yes only where z is above a half, and x is within WIDTH of 0.1 + 0.7 * z."""
    hidden = [[1, -1, 0], [-0.7, 0.7, -1]], [-0.1, 0.1, 0.5]
    last = [[-1], [-1], [-1]], [WIDTH]
    model = Network.from_layers(
        *zip(hidden, last, strict=True), ["relu", "sigmoid"], inputs=["x", "z"]
    )
    X = pd.DataFrame(np.random.default_rng(0).random((1500, 2)), columns=["x", "z"])
    X = X[abs(X.z - 0.5) > 2 * WIDTH]
    return audit(model, X, class_names=["no", "yes"]), X, model.forward(X.to_numpy())[:, 0] > 0.5


@pytest.fixture
def short_of_time(monkeypatch):
    """The time ends at the 100th search of a row."""
    looks = iter(range(1, 10**9))

    def require_time(budget):
        if next(looks) == 100:
            raise TimeUp

    monkeypatch.setattr(affected_rows, "require_time", require_time)


def test_a_needle_is_found_on_each_row_that_has_one(needle):
    a, X, is_yes = needle
    assert np.array_equal(a.independent("x").rows, X.z > 0.5)
    above = X.x > 0.1 + 0.7 * X.z
    assert np.array_equal(a.monotone("x", "yes").rows, (X.z > 0.5) & (above | is_yes))
    falling = a.monotone("x", "yes", rising=False)
    assert np.array_equal(falling.rows, (X.z > 0.5) & (~above | is_yes))


def test_rows_that_the_time_does_not_reach_are_masked(needle, short_of_time):
    a, X, _ = needle
    verdict, wanted = a.independent("x"), (X.z > 0.5).to_numpy()
    some = verdict.rows_within()
    assert 0 < some.count() == verdict.counts.checked < len(X) and (some == wanted).all()
    assert "random rows" in str(verdict.counts) and "not reached" in str(verdict.counts)
    assert np.flatnonzero(~some.mask).max() > len(X) / 2
    assert np.array_equal(verdict.rows, wanted) and type(verdict.rows) is np.ndarray


def test_rows_never_passes_off_a_part_as_the_whole(needle, monkeypatch):
    a, X, _ = needle
    monkeypatch.setattr(answers, "_ROW_SECONDS", 1e-9)
    verdict = a.independent("x")
    with pytest.raises(LimitError, match=f"only 0 of {len(X):,} rows"):
        _ = verdict.rows
    assert np.array_equal(verdict.rows_within(None).filled(), X.z > 0.5)
    with pytest.raises(InputError, match="timeout"):
        verdict.rows_within(0)


def test_rows_whose_search_is_left_open_are_masked_and_counted(needle, monkeypatch):
    a, X, _ = needle
    monkeypatch.setattr(affected_rows, "_ROW_NODES", 0)
    verdict = a.independent("x")
    rows, counts = verdict.rows, verdict.counts
    assert np.ma.is_masked(rows) and (rows == (X.z > 0.5).to_numpy()).all()
    assert (counts.checked, counts.left_open) == (len(X), rows.mask.sum())
    assert f"{counts.left_open:,} rows left open" in str(counts)
    assert pickle.loads(pickle.dumps(verdict)).rows.tolist() == rows.tolist()


def test_a_pickle_does_not_pass_off_a_part_as_the_whole(needle, monkeypatch):
    monkeypatch.setattr(answers, "_PICKLE_SECONDS", 1e-9)
    with pytest.raises(InputError, match="pickled without its rows"):
        _ = pickle.loads(pickle.dumps(needle[0].independent("x"))).effects


def test_an_answer_that_another_batch_rounds_otherwise_is_not_affected(monkeypatch):
    """The answer is 100 * z, and x adds to it only where x + z is above 1.5."""
    weights, biases = [[[0, 1], [1, 1]], [[100], [1]]], [[0, -1.5], [0]]
    model = Network.from_layers(weights, biases, ["relu", "linear"], inputs=["x", "z"])
    X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["x", "z"])
    random, decide = np.random.default_rng(0), affected_rows.SearchedRows.decide

    def rounded_either_way(self, codes):
        answers = decide(self, codes)
        return np.nextafter(answers, random.choice([-np.inf, np.inf], answers.shape))

    monkeypatch.setattr(affected_rows.SearchedRows, "decide", rounded_either_way)
    rows = audit(model, X, output="value").independent("x").rows
    assert np.array_equal(rows, X.z + X.x.max() > 1.5)
