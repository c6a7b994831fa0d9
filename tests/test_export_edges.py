"""Exported code decides as pyrulex does on awkward numbers, flags, names and column types."""
# ruff: noqa: F811

import math
from decimal import Decimal
from itertools import product

import numpy as np
import pytest
from databases import database  # noqa: F401
from support import swipl

from pyrulex import InputError, Network, extract_bdd
from pyrulex.constraints import TRUE, at_most, var
from pyrulex.constraints.formula import Linear
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.results.export.prolog import to_prolog
from pyrulex.results.export.python import to_python
from pyrulex.results.export.sql import to_sql
from pyrulex.results.export.sql_numbers import as_double, double
from pyrulex.results.graph import Flat, Graph

A, AB = [Feature("a")], [Feature("a"), Feature("b")]


def parity(features, tests, answers=("even", "odd"), guard=TRUE):
    """Whether an odd number of the tests hold, so that each one decides."""
    test, low, high, even, odd = [len(tests)] * 2, [0, 1], [0, 1], 0, 1
    for k in reversed(range(len(tests))):
        test += [k, k]
        low += [even, odd]
        high += [odd, even]
        even, odd = len(test) - 2, len(test) - 1
    graph = Graph(tests, *(np.array(part, np.int32) for part in (test, low, high)), 2)
    return Flat(Schema(tuple(features)), graph, even, answers, guard)


def linear(bound, **weights):
    return Linear(tuple((w, name) for name, w in weights.items()), ">", bound)


def own_answers(flat, rows):
    def answer(row):
        try:
            return flat.answers[flat.walk(flat.schema.encode([row]))[0]]
        except InputError:
            return None

    return list(map(answer, rows))


def in_python(flat, rows):
    module = {}
    exec(to_python(flat), module)
    return list(map(module["predict"], rows))


def in_prolog(flat, rows, folder):
    special = {"nan": "1.5NaN", "inf": "1.0Inf", "-inf": "-1.0Inf"}

    def pair(name, value):
        return f"{name} = {special.get(str(value), str(value).lower())}"

    facts = (f"row([{', '.join(map(pair, row, row.values()))}]).\n" for row in rows)
    (folder / "rules.pl").write_text(to_prolog(flat) + "".join(facts), encoding="utf-8")
    printed = swipl("forall(row(R), (predict(R, A) -> writeln(A) ; nl))", folder / "rules.pl")
    return [line or None for line in printed.splitlines()]


def around(value):
    return [math.nextafter(value, -math.inf), value, math.nextafter(value, math.inf)]


def decimals():
    rows = [{"a": 10 + 7 * k, "b": 10 * k} for k in range(40)]
    return parity(AB, [linear(10.0, a=1.0, b=-0.7)]), rows


def large_integers():
    values = [2**31 - 1, 2**53, 2**53 + 1, 2**53 + 2, 2**63 - 1, -(2**63)]
    rows = [{"a": a, "b": b} for a, b in product(values, values)]
    return parity(AB, [linear(0.0, a=1.0, b=1.0), var("a") > float(2**53)]), rows


def not_finite():
    values = [1.0, math.nan, math.inf, -math.inf, 1.7976931348623157e308]
    return parity(AB, [var("a") > 2.0]), [{"a": a, "b": b} for a, b in product(values, values)]


def vanishing_products():
    values = [k * 5e-324 for k in range(-7, 8)]
    rows = [{"a": a, "b": b} for a, b in product(values, [0.0, 1e-300, 1e-270])]
    return parity(AB, [linear(0.0, a=0.1, b=1e-50)]), rows


def seeded(count):
    random = np.random.default_rng(count)
    tests, rows = [], []
    for k in range(count):
        u, v, a, b, cut = (round(x, 1 + 3 * k) for x in random.normal(size=5).tolist())
        tests += [linear(u * a + v * b, a=u, b=v), var("a") > cut]
        rows += [{"a": x, "b": y} for x in around(a) + around(cut) for y in around(b)]
    return parity(AB, tests), rows


def seeded_rules():
    return seeded(2)


def seeded_walk():
    flat, rows = seeded(8)
    assert "RECURSIVE" in to_sql(flat)
    return flat, rows


def weighted_flags():
    features = [Feature.boolean("a", (-1, 1)), Feature("b", "category", ("x", "y", "z"))]
    rows = [{"a": a, "b": b} for a, b in product([-1, 1], "xyzw")]
    return parity(features, [linear(0.3, a=0.1, b=0.2), linear(0.15, a=0.1, b=0.2)]), rows


def numbered_categories():
    features = [Feature("a", "category", (2**53, 2**53 + 1)), Feature("b", "ordinal", (0.1, 2.5))]
    rows = [{"a": 2**53 + k, "b": b} for k, b in product(range(2), [*around(0.1), 2.5])]
    return parity(features, [var("a") == 2**53, var("b") > 0.1]), rows


def long_count():
    names = [f"f{k}" for k in range(1100)]
    rows = [{name: k < on for k, name in enumerate(names)} for on in range(4)]
    return parity(map(Feature.boolean, names), [var("f0")], guard=at_most(2, names)), rows


CASES = [
    decimals,
    large_integers,
    not_finite,
    vanishing_products,
    seeded_rules,
    seeded_walk,
    weighted_flags,
    numbered_categories,
    long_count,
]


@pytest.mark.parametrize("case", CASES)
def test_sql_decides_as_pyrulex(case, database):
    flat, rows = case()
    wanted = own_answers(flat, rows)
    assert {"even", "odd"} <= set(wanted)
    assert database.answers(to_sql(flat), rows) == wanted


@pytest.mark.parametrize("case", CASES)
def test_python_and_prolog_decide_as_pyrulex(case, tmp_path):
    flat, rows = case()
    assert in_python(flat, rows) == in_prolog(flat, rows, tmp_path) == own_answers(flat, rows)


def test_a_graph_of_thousands_of_nodes(database):
    random = np.random.default_rng(0)
    diagram = extract_bdd(Network.from_layers([random.normal(size=(24, 1))], [[0]]))
    bits = random.integers(2, size=(400, 24)).tolist()
    rows = [dict(zip(diagram.inputs, row, strict=True)) for row in bits]
    assert diagram.node_count > 5000
    assert database.answers(diagram.export("sql"), rows) == diagram.predict(rows).tolist()


def test_every_double_is_read_bit_for_bit(database):
    random = np.random.default_rng(0)
    values = (random.normal(size=300) * 10.0 ** random.integers(-323, 300, 300)).tolist()
    values += [round(random.normal(), k % 18) for k in range(900)]
    values += [k * 5e-324 for k in range(100)]
    steps = " ".join(f"WHEN {k} THEN {as_double(double(v))}" for k, v in enumerate(values))
    rows = [{"k": k} for k in range(len(values))]
    assert database.answers(f"CASE k {steps} END", rows) == values


@pytest.mark.parametrize("column_type", ["REAL", "NUMERIC(12, 3)", "INTEGER", "SMALLINT"])
def test_column_types(column_type, database):
    values = [0, 73, 90, 32767] + [0.1, 0.7, 10.7] * ("INT" not in column_type)
    rows = [{"a": a, "b": b} for a, b in product(values, values)]
    flat = parity(AB, [linear(10.0, a=1.0, b=-0.7), linear(0.8, a=1.0, b=1.0), var("a") > 0.1])
    stored = np.float32 if column_type == "REAL" and database.name != "sqlite" else float
    wanted = own_answers(flat, [{k: float(stored(v)) for k, v in row.items()} for row in rows])
    assert database.answers(to_sql(flat), rows, column_type) == wanted


def test_a_sum_that_could_overflow_has_no_answer(database, tmp_path):
    flat, rows = parity(A, [linear(0.0, a=30.0)]), [{"a": 1e300}, {"a": 1e308}]
    assert database.answers(to_sql(flat), rows) == in_prolog(flat, rows, tmp_path) == ["odd", None]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
@pytest.mark.parametrize("column_type", ["TEXT", "REAL", "BLOB"])
def test_text_in_a_column_of_numbers(column_type, database):
    flat, rows = parity(A, [var("a") > 9.0]), [{"a": a} for a in ["10", "8.5", "", "n/a", "12,5"]]
    wanted = ["odd", "even", None, None, None]
    assert database.answers(to_sql(flat), rows, column_type) == in_python(flat, rows) == wanted


def test_python_takes_numpy_values_at_their_full_precision():
    flat = parity([Feature("a", "ordinal", (0.1, 0.5))], [var("a") > 0.1])
    rows = [{"a": np.float32(0.1)}, {"a": np.float32(0.5)}, {"a": Decimal("0.5")}]
    assert in_python(flat, rows) == [None, "odd", "odd"]


FLAGS = pytest.mark.parametrize(
    ("flag", "false"),
    [
        (Feature.boolean("a"), [0]),
        (Feature.boolean("a", (-1, 1)), [-1]),
        (Feature.boolean("a", (-1, 1), lenient=True), [-1, 0]),
    ],
)


def flag_rows(false, whole=False):
    values = [1, 0, -1, 2, 10, -10] + [0.4, 0.6, 1.4, -0.6, 1.0, -0.0] * (not whole)
    wanted = ["odd" if v == 1 else "even" if v in false else None for v in values]
    return [{"a": v} for v in values], wanted


@FLAGS
def test_flags_in_sql(flag, false, database):
    sql = to_sql(parity([flag], [var("a")]))
    for column_type in ["INTEGER", "REAL", "DOUBLE PRECISION", "NUMERIC(9, 3)", "TEXT"]:
        rows, wanted = flag_rows(false, whole=column_type == "INTEGER")
        assert database.answers(sql, rows, column_type) == wanted
    words = [{"a": "True"}, {"a": "false"}, {"a": "total"}]
    assert database.answers(sql, words) == ["odd", "even", None]
    is_zero = database.name == "sqlite" and 0 not in false  # SQLite's FALSE is the number 0
    assert database.answers(sql, [{"a": True}, {"a": False}]) == [
        "odd",
        None if is_zero else "even",
    ]


@FLAGS
def test_flags_in_python_and_prolog(flag, false, tmp_path):
    flat, (rows, wanted) = parity([flag], [var("a")]), flag_rows(false)
    rows += [{"a": value} for value in (True, False, np.True_, np.False_)]
    wanted += ["odd", "even"] * 2
    assert own_answers(flat, rows) == wanted
    assert in_python(flat, rows) == in_prolog(flat, rows, tmp_path) == wanted


@pytest.mark.parametrize("count", [3, 11])
def test_names_and_text(count, database):
    names = ["walk", "Node", "WALK_", "node_", "t", "a\\", "%s ?", "$1", '"; --', "é" * 70, "/*"]
    values = ("it's", "b\\", "B\\", "\\'", "")
    features = [Feature(name, "category", values) for name in names]
    flat = parity(features, [var(name).isin(values[:2]) for name in names[:count]], ("\\", "'\\n"))
    choices = np.random.default_rng(0).choice(values, (30, len(names))).tolist()
    rows = [dict(zip(names, row, strict=True)) for row in choices]
    assert ("RECURSIVE" in to_sql(flat)) == (count == 11)
    assert database.answers(to_sql(flat), rows) == in_python(flat, rows) == own_answers(flat, rows)


@pytest.mark.parametrize(("names", "cause"), [("aA", "'a' and 'A'"), ("a\0", "NUL")])
def test_names_that_sql_cannot_hold(names, cause):
    with pytest.raises(InputError, match=cause):
        to_sql(parity(map(Feature, names), [var("a") > 0.0]))


@pytest.mark.parametrize(
    ("answers", "wanted"),
    [
        ((0.1, 1 / 3), [0.1, 1 / 3]),
        ((1, 2.5), [1.0, 2.5]),
        ((-2, 2**62 + 1), [-2, 2**62 + 1]),
        ((1, "many"), ["1", "many"]),
        ((None, "007"), [None, "007"]),
    ],
)
def test_answer_types(answers, wanted, database):
    found = database.answers(to_sql(parity(A, [var("a") > 0.0], answers)), [{"a": 0}, {"a": 1}])
    assert list(map(repr, found)) == list(map(repr, wanted))
