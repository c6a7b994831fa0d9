"""The rows that are one of a pair: many at once, and within a time limit."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from pyrulex import InputError, LimitError, Network, audit
from pyrulex.auditing import affected_rows as swayed
from pyrulex.auditing.questions import Questionnaire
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
    """The time ends at the 100th look at the clock."""
    looks, clock = iter(range(1, 10**9)), SimpleNamespace(monotonic=lambda: 0)

    def check(budget):
        if next(looks) == 100:
            clock.monotonic = lambda: 3600
            raise swayed._Late

    monkeypatch.setattr(swayed, "_check", check)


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
    assert 0 < some.count() < len(X) and (some == wanted).all()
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


def test_a_question_says_how_many_rows_it_tried(needle, short_of_time):
    a, X, _ = needle
    (found,) = Questionnaire(independent=["x"]).put_to(a)
    assert 0 < found.tried < found.total == len(X) and "random rows" in found.frequency
    assert found.affected and (X.z.iloc[list(found.affected)] > 0.5).all()


def test_rows_whose_search_is_left_open_are_masked_and_counted(needle, monkeypatch):
    a, X, _ = needle
    monkeypatch.setattr(swayed, "_ROW_NODES", 0)
    (found,) = Questionnaire(independent=["x"], timeout=None).put_to(a)
    rows = found.verdict.rows
    assert np.ma.is_masked(rows) and (rows == (X.z > 0.5).to_numpy()).all()
    assert (found.tried, found.left_open) == (len(X), rows.mask.sum())
    assert f"{found.left_open:,} more left open" in found.frequency
