"""Wide tables take bounded work, and `observed` as a table agrees with its definition."""

import time
from itertools import combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex import extraction
from pyrulex._util.deadline import time_limit
from pyrulex.constraints import observed, observed_pairs, var
from pyrulex.data.schema import Rows
from pyrulex.methods.surrogate.width import MAX_COLUMNS, WIDE
from pyrulex.models import as_model


def letters(rows, sizes, seed=0):
    codes = np.random.default_rng(seed).integers(sizes, size=(rows, len(sizes)))
    return pd.DataFrame(np.char.add("v", codes.astype(str))).add_prefix("c")


def first_is_v0(rows):
    return np.where(rows["c0"] == "v0", "yes", "no")


@pytest.mark.parametrize("sizes", [[4], [2, 5, 3], [3, 3, 3, 3], [70, 2, 90]])
def test_table_and_formula_admit_the_inputs_whose_pairs_were_seen(sizes, monkeypatch):
    monkeypatch.setattr(observed_pairs, "_BATCH_BITS", 2**11)
    model = as_model(first_is_v0, letters(3 * max(sizes), sizes), discrete=True, wide=True)
    schema, codes = model.schema, model.rows
    every = np.array(list(product(*(feature.codes for feature in schema.features))), float)
    wanted = np.ones(len(every), bool)
    for i, j in combinations_with_replacement(range(len(sizes)), 2):
        seen = set(zip(codes[:, i], codes[:, j], strict=True))
        wanted &= [pair in seen for pair in zip(every[:, i], every[:, j], strict=True)]
    assert wanted.any() and not wanted.all()
    rows, flag = Rows(schema, every), var("c0") == "v0"
    either = ~wanted | flag.resolve(schema).holds(rows)
    for constraint, truth in ((observed, wanted), (~observed | flag, either)):
        formula, _ = observed_pairs.with_observed(constraint, schema, list(schema.names), codes)
        assert (formula.holds(rows) == truth).all()
        assert (
            observed_pairs.with_seen_pairs(constraint, schema, codes).holds(rows) == truth
        ).all()


def test_a_wide_table_gets_fewer_new_rows_and_still_its_rule():
    X = np.random.default_rng(0).normal(size=(100, 8 * WIDE))
    tree = pyrulex.extract(lambda rows: rows[:, 700] > 0, X, output="label", holdout=0, effort=0.2)
    assert tree.info["samples"] < len(X) + 20_000 / 8
    new = np.random.default_rng(1).normal(size=(300, X.shape[1]))
    assert (tree.predict(new) == (new[:, 700] > 0)).mean() > 0.95


@pytest.mark.parametrize("method", ["auto", "distil", "scorecard"])
def test_too_many_columns_are_refused_before_the_model_is_asked(method):
    with pytest.raises(pyrulex.LimitError, match="10,001 columns"):
        pyrulex.extract(lambda rows: pytest.fail("asked"), np.ones((5, MAX_COLUMNS + 1)), method)


def test_auto_spells_out_no_pairs_for_a_wide_table(monkeypatch):
    monkeypatch.setattr(observed_pairs, "_pairs", lambda *_: pytest.fail("spelt out"))
    X = letters(60, [5] * (WIDE + 1))
    tree = pyrulex.extract(first_is_v0, X, constraint="observed", holdout=0, samples=100)
    assert tree.guarantee.kind == "measured"
    assert (tree.predict(X) == first_is_v0(X)).all()


def test_reading_counts_towards_the_timeout(monkeypatch):
    def slow_reading(*args, **options):
        time.sleep(0.3)
        return as_model(*args, **options)

    monkeypatch.setattr(extraction.request, "as_model", slow_reading)
    monkeypatch.setattr(
        extraction.exact, "extract_labelled", lambda *_, **__: pytest.fail("went on")
    )
    with pytest.raises(pyrulex.LimitError, match=r"within 0\.25 s"):
        pyrulex.extract(first_is_v0, letters(20, [2, 2]), "exact", timeout=0.25)


def test_spelling_out_observed_stops_at_the_deadline():
    model = as_model(first_is_v0, letters(20, [3, 3]), discrete=True)
    with pytest.raises(pyrulex.LimitError, match="no result within"), time_limit(1e-9):
        observed_pairs.with_observed(observed, model.schema, ["c0", "c1"], model.rows)


@pytest.mark.parametrize("options", [{"method": "scorecard"}, {"splits": "oblique", "effort": 0.1}])
def test_the_columns_that_matter_are_found_among_hundreds(options):
    X = np.random.default_rng(0).normal(size=(2500, 520))

    def model(rows):
        return rows[:, 7] - rows[:, 515] > 0

    result = pyrulex.extract(model, X[:2000], max_conditions=6, **options)
    assert (result.predict(X[2000:]) == model(X[2000:])).mean() > 0.93


def test_a_tree_takes_a_gap_in_every_untested_column_where_a_black_box_does():
    letters = np.random.default_rng(0).choice(list("abc"), (60, 120)).astype(object)
    X = pd.DataFrame(letters, dtype=object).add_prefix("c")
    tree = pyrulex.extract(lambda rows: rows.c0 == "a", X, "distil", max_rules=2, samples=200)
    assert np.array_equal(tree.predict(X.assign(c119=None)), X.c0 == "a")
