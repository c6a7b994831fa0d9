import numpy as np
import pytest
from support import all_rows, random_constraint

from pyrulex import InputError, LimitError
from pyrulex.constraints import at_most, iff, implies, one_hot, parse, var
from pyrulex.data.schema import Feature, Rows, Schema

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
