"""A diagram's questions about pairs, its counterfactuals and its timeouts, against enumeration."""

import pickle
from dataclasses import replace
from functools import cache
from itertools import product
from math import inf
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pyrulex
from pyrulex._util.deadline import check_time
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING
from pyrulex.diagram.joined import join_rules
from pyrulex.errors import InputError, LimitError, UndecidedError
from pyrulex.tree.labels import LabelTrees

FEATURES = (
    Feature("age", "integer", range=(0, 3), missing=True),
    Feature("debt", "real", range=(0, 4)),
    Feature("size", "category", ("s", "m", "l"), ranked=True),
    Feature("area", "category", ("n", "w", MISSING)),
    *map(Feature.boolean, ("red", "blue")),
)
# Each cell of debt has two values for each unit of its length, so rows weigh as inputs do.
VALUES = {
    "age": [0, 1, 2, 3, None],
    "debt": [0.25 + k / 2 for k in range(8)],
    "size": [*"sml"],
    "area": ["n", "w", None],
    "red": [False, True],
    "blue": [False, True],
}
NAMES = list(VALUES)
PLACES = np.array(list(product(*(range(len(values)) for values in VALUES.values()))))
SPACE = pd.DataFrame(product(*VALUES.values()), columns=NAMES)
AGE, DEBT, SIZE, AREA, RED, BLUE = PLACES.T
DIFFERENT = PLACES[:, None] != PLACES
TESTS = {
    "age <= 1": AGE <= 1,
    "age = 2": AGE == 2,
    "age is missing": AGE == 4,
    "debt > 1": DEBT >= 2,
    "debt <= 3": DEBT < 6,
    "size >= m": SIZE >= 1,
    "size = m": SIZE == 1,
    "area = n": AREA == 0,
    "area is missing": AREA == 2,
    "red": RED == 1,
    "blue": BLUE == 1,
}
CONSTRAINTS = {
    "true": np.ones(len(SPACE), bool),
    "debt > 1 -> age <= 1": (DEBT < 2) | (AGE <= 1),
    "exactly(1, [red, blue])": RED + BLUE == 1,
    "at_most(1, [red, blue]) and (red -> size = m)": (RED + BLUE < 2) & ((RED == 0) | (SIZE == 1)),
}


@cache
def built(seed):
    """A diagram, the valid inputs, their labels with "" for none, and if flags are one-hot."""
    random = np.random.default_rng(seed)
    constraint, valid = list(CONSTRAINTS.items())[seed % 4]
    tests = random.choice(list(TESTS), 4, replace=False).tolist()
    rules, y = [], np.full(len(SPACE), "", "U1")
    for signs in product([True, False], repeat=4):
        label = str(random.choice([*"aaabc", *[""] * (seed % 3 == 2)]))
        label = "a" if seed % 5 == 0 and signs[0] else label
        if label:
            body = [t if sign else f"not ({t})" for t, sign in zip(tests, signs, strict=True)]
            rules.append((body, label))
            y[np.all([TESTS[t] == s for t, s in zip(tests, signs, strict=True)], axis=0)] = label
    d = join_rules(Schema(FEATURES), rules, constraint, "abc", random.permutation(NAMES).tolist())
    return replace(d, rows=d.schema.encode(SPACE)), valid, y, seed % 4 > 1


def place(row):
    """The row of SPACE that every test treats as it does this one."""
    own = {name: None if pd.isna(value) else value for name, value in row.items()}
    own["debt"] = VALUES["debt"][max(0, int(np.ceil(2 * own["debt"])) - 1)]
    return np.flatnonzero(([VALUES[n].index(own[n]) for n in NAMES] == PLACES).all(axis=1))[0]


def moves(names, valid):
    free = np.isin(NAMES, names)
    return DIFFERENT.any(axis=2) & ~DIFFERENT[:, :, ~free].any(axis=2) & valid[:, None] & valid


def assert_verdict(verdict, y, sure, possible):
    ends, maybe = (pairs.any(axis=0) | pairs.any(axis=1) for pairs in (sure, possible))
    assert verdict.status == ("refuted" if ends.any() else "undecided" if maybe.any() else "proven")
    if verdict.status == "refuted":
        first, second = map(place, verdict.pair)
        assert sure[first, second]
        assert verdict.labels == (y[first], y[second])
    if verdict.status == "undecided":
        assert y[place(verdict.open_input)] == "" and maybe[place(verdict.open_input)]
    assert np.array_equal(np.ma.filled(verdict.rows, False), ends)
    assert np.array_equal(np.ma.getmaskarray(verdict.rows), maybe & ~ends)
    return ends, maybe


@pytest.mark.parametrize("seed", range(12))
def test_independent(seed):
    d, valid, y, grouped = built(seed)
    known = (y != "")[:, None] & (y != "")
    for name in NAMES:
        pairs = moves(["red", "blue"] if grouped and name in ("red", "blue") else [name], valid)
        differ, verdict = y[:, None] != y, d.independent(name)
        ends, maybe = assert_verdict(verdict, y, pairs & known & differ, pairs & (differ | ~known))
        assert verdict.share() == pytest.approx((ends[valid].mean(), maybe[valid].mean()))
        assert not d.exact or verdict.share()[0] == verdict.share()[1]


@pytest.mark.parametrize("seed", range(12))
def test_monotone(seed):
    d, valid, y, _ = built(seed)
    for name in ("age", "debt", "size", *["red"] * (seed % 4 != 2)):
        own, pairs = PLACES[:, NAMES.index(name)], moves([name], valid)
        ordered = SPACE[name].notna().to_numpy()
        up = pairs & (own[:, None] < own) & ordered[:, None] & ordered
        for label, rising in product("ab", (True, False)):
            way = up if rising else up.T
            sure = way & (y == label)[:, None] & (y != label) & (y != "")
            possible = way & np.isin(y, [label, ""])[:, None] & (y != label)
            assert_verdict(d.monotone(name, label, rising), y, sure, possible)


@pytest.mark.parametrize("seed", range(12))
def test_counterfactuals(seed):
    d, valid, y, _ = built(seed)
    random = np.random.default_rng(seed)
    wheres = [(None, valid), ("debt > 2.5 or blue", (DEBT >= 5) | (BLUE == 1)), *TESTS.items()]
    for i in random.choice(np.flatnonzero(valid & (y != "")), 12):
        where, meets = wheres[random.choice([0, 1, random.integers(len(wheres))])]
        fixed, to = random.choice(NAMES, random.integers(3)), random.choice([None, None, *"ab"])
        allowed = valid & meets & ~DIFFERENT[i][:, np.isin(NAMES, fixed)].any(axis=1)
        wanted, far = (y == to) if to else (y != y[i]) & (y != ""), DIFFERENT[i].sum(axis=1)
        row, options = SPACE.iloc[[i]], {"fixed": fixed.tolist(), "to": to, "where": where}
        if allowed.any() and not (allowed & wanted).any() and (y[allowed] == "").any():
            with pytest.raises(UndecidedError):
                d.counterfactuals(row, **options)
            continue
        found = d.counterfactuals(row, count=4, **options)
        first = d.counterfactual(row, **options)
        assert str(first) == str(found[0] if found else None)
        for one in found:
            j = place(one)
            assert allowed[j] and wanted[j] and one.label == y[j]
            assert one.distance == far[j] == far[allowed & wanted].min()
            assert one.nearest == (far[allowed & (y == "")] >= far[j]).all()
            allowed = allowed & ~DIFFERENT[i][:, DIFFERENT[i, j]].all(axis=1)
        assert len(found) == 4 or not (allowed & wanted).any()


@pytest.mark.parametrize("seed", range(4))
def test_outputs_that_are_on_or_off_by_themselves(seed):
    random = np.random.default_rng(seed)
    weights, biases = random.integers(-2, 3, (5, 2)), random.integers(-2, 3, 2) + 0.5
    net = pyrulex.Network.from_layers([weights], [biases], ["threshold"])
    X = np.array(list(product([-1, 1], repeat=5)))
    on, d = X @ weights + biases >= 0, pyrulex.extract(net, X)
    for k, name in enumerate(d.inputs):
        flipped = on[np.arange(32) ^ (16 >> k)]
        swayed, verdict = (on != flipped).any(axis=1), d.independent(name)
        assert bool(verdict) != swayed.any()
        assert np.array_equal(verdict.rows, swayed) and verdict.share() == (swayed.mean(),) * 2
        assert verdict or verdict.labels[0] != verdict.labels[1]
        for column, output in enumerate(d.outputs):
            lost = (X[:, k] < 0) & on[:, column] & ~flipped[:, column]
            assert bool(d.monotone(name, output)) != lost.any()


def test_two_values_of_one_undecided_cell_may_differ():
    d = join_rules(
        Schema((Feature("x", "real", range=(0, 1)), Feature.boolean("on"))), [("on", "a")]
    )
    assert d.independent("x").status == d.monotone("x", "a").status == "undecided"
    assert d.independent("x").share() == (0, 0.5)


def test_errors_name_their_cause():
    d = built(0)[0]
    endless = Schema((Feature("x", "real", range=(0, inf)), Feature.boolean("on")))
    endless = join_rules(endless, [("x > 1 and on", "a"), ("x <= 1 or not on", "b")])
    for cause, ask in {
        "has no order": lambda: d.monotone("area", "a"),
        "one-hot group": lambda: built(2)[0].monotone("red", "a"),
        "nope": lambda: d.independent("nope"),
        "unknown output": lambda: d.monotone("age", "z"),
        "rising": lambda: d.monotone("age", "a", "down"),
        "count": lambda: d.counterfactuals(SPACE[:1], count=0),
        "timeout": lambda: d.holds("a", timeout=0),
        "no rows": lambda: endless.independent("on").rows,
        "x, whose range has no end": lambda: endless.independent("on").share(),
    }.items():
        with pytest.raises(InputError, match=cause):
            ask()


def test_a_verdict_can_be_pickled():
    verdict = built(1)[0].independent("age")
    assert pickle.loads(pickle.dumps(verdict)).share() == verdict.share()


def test_timeouts():
    net = pyrulex.load_network(Path(__file__).parent / "files/threshold/dense_16_10.json")
    d, row = pyrulex.extract_bdd(net), np.ones(16)
    name, label = d.inputs[-1], d.outputs[0]
    verdict = d.independent(name, timeout=60)
    assert verdict.status == "refuted" and verdict.share(1e-9) == (0, 1)
    assert d.holds(str(label), timeout=1e-9).status == "undecided"
    with pytest.raises(LimitError):
        d.influence(timeout=1e-9)
    assert d.counterfactual(row, timeout=60) == d.counterfactual(row)


def test_every_question_passes_its_timeout_on(monkeypatch):
    d, row, call = built(0)[0], SPACE[:1], pyrulex.engine.call

    def too_slow(request):
        if check_time() is not None:
            raise LimitError("no result")
        return call(request)

    monkeypatch.setattr(pyrulex.engine, "call", too_slow)
    for ask, *arguments in (d.holds, "a"), (d.independent, "age"), (d.monotone, "age", "a"):
        assert ask(*arguments, timeout=9).status == "undecided"
    for ask, *arguments in (
        *((ask, row) for ask in (d.explain, d.counterfactual, d.counterfactuals, d.robustness)),
        (d.count, "a"),
        (d.compare, d),
        (d.influence,),
    ):
        with pytest.raises(LimitError):
            ask(*arguments, timeout=9)


@pytest.mark.parametrize(
    "name", ["holds", "independent", "monotone", "counterfactual", "counterfactuals", "robustness"]
)
def test_a_tree_points_to_the_audit(name):
    tree = join_rules(Schema(FEATURES), [("red", True), ("not red", False)]).to_ruletree()
    for result in (tree, LabelTrees({"a": tree})):
        with pytest.raises(InputError, match=r"pyrulex\.audit"):
            getattr(result, name)("age", timeout=1)
