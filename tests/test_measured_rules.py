"""Segments and the main conditions of reasons, against brute force and the model's own answers."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex._util.deadline import Budget
from pyrulex.auditing.measured_rule import MeasuredReasons
from pyrulex.constraints import all_of, any_of, var
from pyrulex.constraints.domain import Domain
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import OTHER
from pyrulex.results.beam_search import BinnedRows
from pyrulex.results.diagram_reason import DiagramRows
from pyrulex.results.guarantee import percent
from pyrulex.results.measured_rules import MainRule, find_segments, fitted_rows
from pyrulex.results.reason import Reason
from pyrulex.results.rule import IfThen

JOBS = tuple("abcdefgh")
SCHEMA = Schema(
    (
        Feature("age", "integer", range=(18, 79)),
        Feature("debt", missing=True),
        Feature("job", "category", JOBS),
        Feature.boolean("owner"),
    )
)


def people(count, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": random.integers(18, 80, count),
            "debt": np.where(random.random(count) < 0.1, np.nan, random.random(count) * 100),
            "job": random.choice(JOBS, count),
            "owner": random.random(count) < 0.5,
        }
    )


def segments(X, breaks, checked=None, schema=SCHEMA):
    return find_segments(schema, schema.encode(X), np.asarray(breaks), checked)


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_rule_on_flags(seed):
    random = np.random.default_rng(seed)
    codes = (random.random((400, 6)) < 0.5).astype(float)
    hits = codes @ random.normal(size=6) + 0.3 * random.normal(size=400) > 0.3
    schema = Schema(tuple(Feature.boolean(f"x{i}") for i in range(6)))

    def merit(covered):
        return hits[covered].sum() - 3 * (~hits[covered]).sum()

    best = max(
        merit((codes[:, list(chosen)] == values).all(axis=1))
        for length in range(4)
        for chosen in combinations(range(6), length)
        for values in product((0, 1), repeat=length)
    )
    found = BinnedRows.of(schema, codes, {}, 8).best_rule(hits, ~hits, lambda h, m, _: h - 3 * m, 3)
    assert merit(IfThen(tuple(found), None, schema).holds(codes)) == best


@pytest.mark.parametrize(
    ("where", "text"),
    [
        (lambda X: (X.age > 60) & X.job.isin(["b", "f"]), "job in {b, f} and age > 60"),
        (lambda X: X.age.between(31, 40) & X.owner, "30 < age <= 40 and owner"),
        (lambda X: X.debt.isna() & (X.job != "c"), "debt is missing and job != c"),
        (lambda X: ~(X.debt <= 80), "debt > 80 or debt is missing"),
    ],
)
def test_a_planted_segment_is_found(where, text):
    X = people(3000)
    (found,) = segments(X, where(X))
    assert str(all_of(found.conditions)) == text
    assert (found.covers(X) == where(X)).all()
    assert str(found) == f"{text}: {where(X).sum()} of {where(X).sum()} rows (100.0%)"


def test_segments_count_the_checked_rows_and_hold_on_new_ones():
    def draw(X, random):
        chance = np.select([(X.age > 55) & X.owner, X.job == "a"], [0.6, 0.4], 0.01)
        return random.random(len(X)) < chance

    random, X, new = np.random.default_rng(1), people(6000), people(6000, 1)
    breaks, checked = draw(X, random), random.random(6000) < 0.7
    found = segments(X, breaks, checked)
    assert [set(all_of(s.conditions).features) for s in found] == [{"age", "owner"}, {"job"}]
    for segment in found:
        covered = pickle.loads(pickle.dumps(segment)).covers(X)
        assert segment.support == covered.sum()
        assert segment.broken == (covered & checked & breaks).sum()
        assert segment.rate == breaks[covered & checked].mean()
        assert draw(new, random)[segment.covers(new)].mean() == pytest.approx(
            segment.rate, abs=0.08
        )
        assert "checked rows" in str(segment)
    assert len(pickle.dumps(found)) < 3000


def test_there_is_no_segment_without_a_pattern():
    X, random = people(1000), np.random.default_rng(0)
    assert segments(X, np.zeros(1000, bool)) == segments(X, np.ones(1000, bool)) == ()
    assert segments(X, X.owner, np.zeros(1000, bool)) == segments(X, X.owner, X.owner) == ()
    shares = [0.003, 0.02, 0.1, 0.5, 0.9] * 4
    assert sum(bool(segments(X, random.random(1000) < share)) for share in shares) <= 2


def test_two_rows_among_many_get_a_segment():
    X = people(20_000)
    breaks = X.index.isin(X.debt[X.age < 20].nlargest(2).index)
    (found,) = segments(X, breaks)
    assert found.broken == 2
    assert 5 <= found.support <= 30


def test_a_segment_is_found_in_a_sample_of_a_wide_table(monkeypatch):
    monkeypatch.setattr("pyrulex.results.measured_rules._MOST_CELLS", 80_000)
    X = np.random.default_rng(0).integers(0, 10, (5000, 80))
    breaks = (X[:, 70] > 6) & (X[:, 3] < 2)
    (found,) = segments(X, breaks, schema=Schema.numeric(80))
    assert (found.covers(X) == breaks).all()
    assert found.support == found.broken == breaks.sum()


def test_covers_takes_values_that_x_lacks():
    X = people(2000)
    (found,) = segments(X, (X.job != "c") & (X.age > 60))
    odd = {"age": [200, 70, None, "old"], "debt": "?", "job": ["a", "new", "a", "a"], "owner": 7}
    assert found.covers(pd.DataFrame(odd)).tolist() == [True, True, False, False]


def test_no_condition_names_a_rare_value_of_an_identifier():
    names = ["shared"] * 100 + [f"id{k // 4}" for k in range(400)]
    schema = Schema((Feature("name", "category", tuple(dict.fromkeys(names))),))
    X = pd.DataFrame({"name": names})
    assert segments(X, X.name.isin(["id1", "id2", "id3"]), schema=schema) == ()
    assert str(segments(X, X.name != "shared", schema=schema)[0]).startswith("name != shared:")


def dirty(count, seed):
    random, X = np.random.default_rng(seed), people(count, seed)
    sizes = random.choice(["S", "M", "L", "XL"], count)
    return X.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 365, count), "D"),
        size=pd.Categorical(sizes, ["S", "M", "L", "XL"], ordered=True),
    ).join(pd.get_dummies(random.choice(["red", "green", "blue"], count), prefix="colour"))


def three_classes(X):
    late = (pd.to_datetime(X.day) > "2024-07-01") & X["size"].isin(["L", "XL"])
    return np.select([late, X.debt.isna() | (X.colour_red > 0)], ["late", "open"], "fine")


@pytest.fixture(scope="module")
def black_box():
    return pyrulex.audit(three_classes, dirty(600, 0))


def test_main_conditions_are_measured_by_the_models_own_answers(black_box):
    X, new = dirty(600, 0), dirty(3000, 1)
    answers, unseen = three_classes(X), ~X.index.isin(fitted_rows(600, X.shape[1])[0])
    for k in range(12):
        reason = black_box.explain(X.iloc[[k]])
        main = pickle.loads(pickle.dumps(reason)).main
        covered, same = main.covers(X), answers == answers[k]
        assert (reason.conditions, reason.proven) == (main.conditions, False)
        assert (main.label, main.support, covered[k]) == (answers[k], covered.sum(), True)
        held_out = covered & unseen & (X.index != k)
        assert (main.unseen, main.agreement) == (held_out.sum(), same[held_out].mean())
        assert 1 <= len(main.conditions) <= 4
        kept_out = [
            (IfThen(others, None, main.schema).covers(X) & ~covered & ~same).sum()
            for others in combinations(main.conditions, len(main.conditions) - 1)
        ]
        assert list(main.kept_out) == kept_out[::-1] == sorted(kept_out, reverse=True)
        assert (three_classes(new)[main.covers(new)] == main.label).mean() > 0.95
        assert main.covers(new).mean() > 0.05


def test_a_row_outside_the_ranges_is_covered(black_box):
    row = dirty(600, 0)[:1].assign(age=150, day=pd.Timestamp("2031-01-01"), job="new")
    assert black_box.explain(row).main.covers(row).all()


def test_main_conditions_of_a_regression_with_two_outputs():
    def model(X):
        return np.c_[X[:, 0], X[:, 1] > 0.5] * 10.0

    X, new = np.random.default_rng(0).random((2, 800, 3))
    main = pyrulex.audit(model, X, output="value").explain([0.5, 0.9, 0.1], within=2).main
    covered = main.covers(new)
    assert set(all_of(main.conditions).features) == {"x0", "x1"}
    assert covered.mean() > 0.1
    assert (abs(model(new[covered]) - [5, 10]) <= 2).all(axis=1).mean() > 0.97


def test_neither_threads_nor_an_earlier_time_limit_change_a_rule(black_box):
    prover = black_box.prover

    def main(measured, k, timeout=None):
        same = prover.is_decision(prover.given.decisions[k])
        return measured.main(prover.rows[k], same, "same", Budget.of(timeout))

    alone, shared = MeasuredReasons(prover), MeasuredReasons(prover)
    assert main(shared, 0, 1e-9).holds(prover.rows)[0]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda k: main(shared, k), range(6))) == [
            main(alone, k) for k in range(6)
        ]


def test_a_model_that_refuses_synthetic_rows_is_measured_on_real_ones():
    def model(X):
        if (X[:, 0] != X[:, 1]).any():
            raise ValueError("the columns must be equal")
        return np.where(X[:, 0] > 0.5, "a", "b")

    X = np.random.default_rng(0).random((300, 1)).repeat(2, axis=1)
    covered = pyrulex.audit(model, X).explain([0.9, 0.9]).main.covers(X)
    assert (covered == (model(X) == "a")).mean() > 0.95


def test_a_single_row_has_no_agreement():
    reason = pyrulex.audit(lambda X: np.where(X[:, 0] > 0, "a", "b"), [[1.0]]).explain([1.0])
    assert (reason.main.conditions, reason.main.agreement) == ((), None)
    assert "agreement is unknown" in str(reason)


def printable(conditions):
    schema = Schema((*SCHEMA.features, Feature("land", "category", (*range(30), OTHER))))
    short = (var("job") == "<b>", var("age") <= 40)
    main = MainRule(short, "no", schema, 500, 0.98, unseen=150, kept_out=(90, 1), total=2000)
    return Reason(conditions, "no", schema, 300, main=main, minimal=True, domain=Domain(schema))


def test_a_reason_prints_its_main_conditions_and_then_its_proven_rule():
    reason = printable((var("age") <= 35, var("land").isin(range(20))))
    assert str(reason).splitlines() == [
        "For this row, the answer is no",
        "Main conditions, the weightiest first (measured, not proven):",
        '  1. job = "<b>"  (alone rules out 90 rows with another answer)',
        "  2. age <= 40    (alone rules out 1 row with another answer)",
        "  They cover 500 rows of X (25.0%).",
        "  The model gives this answer to 98.0% of the 150 held-out rows that they cover.",
        "Proven rule: every valid input that meets these 2 conditions gets this answer.",
        "  - age <= 35",
        "  - land is one of 20 values",
        "  It covers 300 rows of X (15.0%). No condition can be dropped.",
        "  This is a summary. The reason's .conditions has the whole rule.",
    ]
    assert [part.guarantee for part in reason.parts()] == ["measured", "proven"]
    assert reason.parts(whole=True)[1].conditions == tuple(map(str, reason.conditions))
    assert "summary" not in str(reason.parts(whole=True)[1])
    assert "job = &quot;&lt;b&gt;&quot;" in reason._repr_html_()


def test_a_long_proven_rule_is_summed_up():
    flags = [f"f{k}" for k in range(9)]
    many = (any_of(flags), *(var(f"x{k}") > k for k in range(20)), var("age") <= 35)
    lines = printable(many).parts()[1].conditions
    assert lines[:3] == ("age <= 35", "one of f0, f1, f2 and 6 others", "x0 > 0")
    assert lines[8:] == ("and 14 more conditions, on x6, x7, x8 and 11 others",)


def test_a_percentage_is_never_rounded_to_all_or_none():
    shares = [0, 0.0001, 0.25, 0.99999, 1]
    assert list(map(percent, shares)) == ["0.0%", "under 0.1%", "25.0%", "over 99.9%", "100.0%"]


def test_a_diagrams_reason_finds_its_main_conditions_on_demand():
    X = np.array(list(product((0, 1), repeat=8)))
    diagram = pyrulex.extract(lambda X: np.where(X[:, 0] & X[:, 5], "a", "b"), X, method="exact")
    found, codes = diagram.explain(X[-1]), diagram.schema.encode(X[-1])
    rule = IfThen(found.conditions, found.label, diagram.schema)
    reason = DiagramRows(diagram.nodes, diagram.rows).reason(rule, codes)
    assert (reason, hash(reason), str(reason)) == (rule, hash(rule), str(rule))
    main = pickle.loads(pickle.dumps(reason)).main
    assert (main.covers(X) == X[:, 0] & X[:, 5]).all()
    assert (main.label, main.support, main.agreement) == ("a", 64, 1)
    with pytest.raises(pyrulex.InputError, match="this diagram has none"):
        DiagramRows(diagram.nodes, None).reason(rule, codes).main  # noqa: B018
