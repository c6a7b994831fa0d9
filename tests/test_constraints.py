import numpy as np
import pytest
from support import all_rows, random_constraint

from pyrulex import InputError, LimitError
from pyrulex.constraints import at_most, iff, implies, one_hot, parse, var
from pyrulex.constraints.formula import Interval, Linear, all_of
from pyrulex.constraints.region import Region
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema

a, b, c = map(var, "abc")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a & ~b | c", a & ~b | c),
        ("a and not b or c", a & ~b | c),
        ("a | b -> c", implies(a | b, c)),
        ("a->b->c", implies(a, implies(b, c))),
        ("a <-> b", iff(a, b)),
        ("implies(a, or(b, c))", implies(a, b | c)),
        ("at_most(2, inputs)", at_most(2)),
        ("one_hot([a, b])", one_hot(["a", "b"])),
        ("'O''Neil' & Y & a.b & Höhe", var("O'Neil") & var("Y") & var("a.b") & var("Höhe")),
        ("a != x & b in {p, 'q r'}", (a != "x") & b.isin(["p", "q r"])),
    ],
)
def test_text_equals_objects(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize("seed", range(30))
def test_printed_constraints_read_back_and_hold_where_they_should(seed):
    names, rows = list("abcde"), all_rows(5)
    text, valid = random_constraint(np.random.default_rng(seed), names, rows, depth=3)
    schema = Schema(tuple(map(Feature.boolean, names)))
    again = parse(str(parse(text))).resolve(schema)
    assert np.array_equal(again.holds(Rows(schema, rows)), valid)


@pytest.mark.parametrize("text", ["", "a &", "(a", "a b", "halt(1)", "shell('ls')", "'open"])
def test_bad_text_is_refused_and_never_called(text):
    with pytest.raises(InputError, match="constraint"):
        parse(text)


def test_nesting_is_limited():
    with pytest.raises(LimitError, match="nesting"):
        parse("(" * 5000 + "a" + ")" * 5000)


def test_python_keywords_are_caught():
    with pytest.raises(InputError, match="&"):
        _ = a and b


MIXED = Schema((Feature("x"), Feature("price ($)"), Feature("-", "category", ("p", "q r", "1"))))
GRID = np.array(np.meshgrid(np.arange(-2, 6, 0.5), [-1, 2.5], range(3))).reshape(3, -1).T


def random_test(random):
    x, (low, high) = var("x"), sorted(random.choice(5, 2, replace=False).tolist())
    kind = var("-").isin(random.choice(["p", "q r", "1"], random.integers(1, 3), replace=False))
    weights = random.choice([-1, 1, 0.25, -1e-7, 3e20], 3).tolist()
    terms = list(zip(weights, random.permutation(["x", "price ($)"]).tolist(), strict=False))
    terms.insert(random.integers(3), (weights[2], kind))
    test = [
        *(x > low, x >= low, x < high, x <= high, x == low, kind, (x < low) | kind),
        Interval("x", low, high, *(random.random(2) < 0.5).tolist()),
        Linear(tuple(terms), str(random.choice(["<", "<=", ">", ">="])), -0.5),
    ][random.integers(9)]
    return ~test if random.random() < 0.3 else test


@pytest.mark.parametrize("seed", range(20))
def test_whatever_prints_parses_back(seed):
    random = np.random.default_rng(seed)
    first, second, third = (random_test(random) for _ in range(3))
    for formula in (first, first & second | ~third, implies(first, at_most(1, [second, third]))):
        assert parse(str(formula)).resolve(MIXED) == formula.resolve(MIXED)


@pytest.mark.parametrize("seed", range(100))
def test_a_region_is_the_inputs_that_take_its_path(seed):
    random, rows = np.random.default_rng(seed), Rows(MIXED, GRID)
    region, inside = Region(MIXED), np.ones(len(GRID), bool)
    while region is not None and random.random() < 0.85:
        assert np.array_equal(all_of(region.conditions()).holds(rows), inside)
        test, side = random_test(random).resolve(MIXED), int(random.integers(2))
        region, inside = region.split(test)[side], inside & (test.holds(rows) == side)
    assert region is not None or not inside.any()


@pytest.mark.parametrize(
    "text", ["x > 5 and x <= 3", "x >= 3 and x < 3", "x = 2 and x != 2", "not x < 4 and x = 3"]
)
def test_a_region_sees_that_comparisons_clash(text):
    assert Region(MIXED).split(parse(text).resolve(MIXED))[1] is None
