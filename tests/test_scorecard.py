"""Scorecards, against their printed text in exact decimals, and against the model itself."""

import csv
import io
import json
import pickle
import re
import subprocess
import sys
from datetime import date
from decimal import ROUND_FLOOR, Decimal, localcontext
from functools import cache

import numpy as np
import pandas as pd
import pytest
from databases import database  # noqa: F401
from sklearn.datasets import load_iris
from support import OWN_CASES, swipl

import pyrulex
from pyrulex import InputError, Scorecard, extract
from pyrulex.constraints import MISSING, OTHER, var
from pyrulex.constraints.formula import Interval
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.scorecard.card import Card, CardTerm, Slope

SCHEMA = Schema(
    (
        Feature("a"),
        Feature("b", missing=True),
        Feature("job", "category", ("x", "O'Neil", "<b>", OTHER, MISSING)),
        Feature.boolean("on"),
        Feature("day", time="date"),
    )
)
SQL_TYPES = {"a": "DOUBLE PRECISION", "b": "DOUBLE PRECISION", "job": "TEXT", "on": "BOOLEAN"}
LABELS = [("no", "yes"), ("low", "mid", "high"), (), (2, 5), (7, 3, 1, 4)]
TENTHS = [k / 10 for k in range(-10, 31)]
CONDITIONS = [
    var("a") > 0.3,
    Interval("a", 0.1, 2, low_open=True),
    var("b") <= 1.1,
    var("b").is_missing(),
    var("job") == "O'Neil",
    var("job").isin(["x", "<b>"]),
    var("job") != "x",
    var("on"),
    var("day") > date(2024, 1, 5),
]


def number(text):
    is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", str(text))
    return Decimal(date.fromisoformat(text).toordinal() if is_date else str(text))


def meets(condition, row):
    """A printed condition, read with none of the product's code."""
    first, *rest = condition.split(" ")
    if first == "not":
        return not meets(" ".join(rest), row)
    if not rest:
        return bool(row[first])
    if first not in row:
        flipped = {"<": ">", "<=": ">="}[rest[0]]
        return meets(f"{rest[1]} {flipped} {first}", row) and meets(" ".join(rest[1:]), row)
    cell = row[first]
    if rest[0] == "is":
        return (cell is None) != ("not" in rest)
    if rest[0] in ("=", "!=", "in", "not"):
        listed = " ".join(rest[1 + (rest[0] == "not") :]).strip("{}").split(", ")
        texts = [text.strip('"') for text in listed]
        own = "<missing>" if cell is None else str(cell).removesuffix(".0")
        return (own in texts) == (rest[0] in ("=", "in"))
    if cell is None:
        return False
    excess = number(cell) - number(rest[1])
    return {">": excess > 0, ">=": excess >= 0, "<": excess < 0, "<=": excess <= 0}[rest[0]]


def by_hand(result, rows):
    """(totals, answer as text) for each row, as a person would get them from the print."""
    text = str(result).split("\n\n")[1]
    text = re.sub(r"\n +(?=[^-+\d ]|[-\d.]+ <)", " ", text[text.index("Add the points") :])
    start = re.search(r"((?:[-+]?[\d.]+ +)+)to start with\n?", text)
    head, base = " ".join(text[: start.start()].split()), start[1].split()
    decimals = re.search(r"round to (\d+) decimals", head)
    two = re.search(r"Above 0 the answer is (\S+), and else (\S+)\.", head)
    lines = [line.split() for line in text[start.end() :].splitlines()]
    for row in rows:
        with localcontext(prec=800):
            totals = list(map(Decimal, base))
            for line in lines:
                slope, _, conditions = (" " + " ".join(line[len(base) :])).partition(" if ")
                times = Decimal(all(meets(c, row) for c in conditions.split(" and ") if c))
                if slope:
                    name, side, knot = slope.split()[4:]
                    units = 0 if row[name] is None else number(row[name]) - number(knot)
                    times *= max(0, units if side in ("above", "after") else -units)
                totals = [t + times * Decimal(p) for t, p in zip(totals, line, strict=False)]
            if decimals:
                step = Decimal(10) ** -int(decimals[1])
                totals = [(t + step / 2).quantize(step, ROUND_FLOOR) for t in totals]
        if len(base) > 1:
            yield totals, head.split()[-len(base) :][totals.index(max(totals))]
        else:
            yield totals, two[1 + (totals[0] <= 0)] if two else str(float(totals[0]))


@cache
def made(seed):
    """A card whose totals often tie, in tenths that doubles do not hold; rows; and the answers."""
    random, labels = np.random.default_rng(seed), LABELS[seed % len(LABELS)]
    width = len(labels) if len(labels) > 2 else 1

    def pick(items):
        return items[random.integers(len(items))]

    def points(choices):
        return tuple(pick(choices) for _ in range(width))

    terms = [CardTerm((pick(CONDITIONS),), points([-2, -1, 0, 1])) for _ in range(3)]
    terms.append(CardTerm((CONDITIONS[seed % 4], CONDITIONS[4 + seed % 5]), points([-1, 2])))
    for name, knot in ("a", pick([0, 0.1, 0.7])), ("b", 0.3), ("day", 19727):
        sizes = [-0.5, 0.5] if name == "day" else [-10, 5, 10]
        slope = Slope(name, knot, pick([True, False]))
        terms += [CardTerm((CONDITIONS[7],) * pick([0, 0, 1]), points(sizes), slope)] * (seed < 9)
    result = Scorecard(Card(points([-1, 0, 1]), tuple(terms), 4), SCHEMA, labels)
    rows = [
        {
            "a": pick([*TENTHS, 5e-324, float(np.nextafter(0.3, 1))]),
            "b": pick([*TENTHS[8:20], None]),
            "job": pick(["x", "O'Neil", "<b>", "new", None]),
            "on": pick([True, False]),
            "day": f"2024-01-0{random.integers(1, 10)}",
        }
        for _ in range(150)
    ]
    return result, rows, list(by_hand(result, rows))


@pytest.fixture(params=range(12))
def case(request):
    """The last two rows are invalid, or with no slope one is."""
    result, rows, wanted = made(request.param)
    bad = [rows[0] | {"a": None}, *[rows[0] | {"a": 1e308}] * bool(result.card.slopes)]
    return result, rows + bad, [answer for _, answer in wanted] + ["None"] * len(bad)


def test_it_decides_as_printed(case):
    result, rows, wanted = case
    assert list(map(str, result.predict(rows, otherwise=None))) == wanted
    assert result.covers(rows).tolist() == [answer != "None" for answer in wanted]
    with pytest.raises(InputError, match="row 0"):
        result.predict(rows[-1])


def test_the_totals_are_those_on_paper_and_often_tie():
    ties = 0
    for result, rows, wanted in map(made, range(12)):
        totals = [list(map(float, own)) for own, _ in wanted]
        assert result.scores(rows).reshape(len(rows), -1).tolist() == totals
        ties += sum(own == [0] or own.count(max(own)) > 1 for own in totals)
    assert ties > 100


def test_a_tie_that_doubles_miss():
    card = Card((-51,), (CardTerm((), (10,), Slope("bmi", 25)),))
    assert 10 * (30.1 - 25) - 51 > 0
    result = Scorecard(card, Schema.of_numbers(["bmi"]), ["no", "yes"])
    assert result.predict([[30.1], [30.100001]]).tolist() == ["no", "yes"]
    assert str(result).endswith("-51 to start with\n+10 for each unit of bmi above 25")


def test_slopes_that_cancel():
    card = Card((0,), (CardTerm((), (0.1,), Slope("a", 0)), CardTerm((), (-0.3,), Slope("b", 0))))
    result = Scorecard(card, Schema.of_numbers("ab"), ["no", "yes"])
    assert not result.scores(np.arange(0, 100_000, 7)[:, None] * [3, 1]).any()


@pytest.mark.parametrize(
    ("knot", "points", "base", "tie", "above"),
    [(1e9, 10, -3, 1e9 + 0.3, 1e9 + 0.4), (1e-7, 1e7, -3, 4e-7, 4.0001e-7)],
)
def test_numbers_of_any_size(knot, points, base, tie, above):
    result = Scorecard(Card((base,), (CardTerm((), (points,), Slope("a", knot)),)), SCHEMA, [0, 1])
    rows = [made(0)[1][0] | {"a": a} for a in (tie, above)]
    assert result.predict(rows).tolist() == [0, 1] == [int(a) for _, a in by_hand(result, rows)]


def test_sql(case, database):  # noqa: F811
    result, rows, wanted = case
    found = database.answers(result.export("sql"), rows, SQL_TYPES | {"day": "DATE"})
    assert list(map(str, found)) == wanted


def test_sql_is_one_plain_sum(database):  # noqa: F811
    terms = (CardTerm((var("a") > 1,), (0.1,)), CardTerm((), (0.123,), Slope("a", 0.7)))
    result = Scorecard(Card((0.2,), terms), Schema.of_numbers(["a"]))
    rows = [{"a": a} for a in np.random.default_rng(0).normal(2, 3, 300).tolist()]
    assert "SELECT" not in result.export("sql")
    assert database.answers(result.export("sql"), rows) == result.predict(rows).tolist()


def test_python(case):
    result, rows, wanted = case
    module = {}
    exec(result.export("python"), module)
    assert [str(module["predict"](row)) for row in rows] == wanted


def test_prolog(case, tmp_path):
    result, rows, wanted = case

    def term(cell):
        return json.dumps("" if cell is None else cell)

    facts = (f"row([{', '.join(f'{k} = {term(v)}' for k, v in row.items())}]).\n" for row in rows)
    (tmp_path / "card.pl").write_text(result.export("prolog") + "".join(facts))
    goal = "forall(row(R), (predict(R, A) -> writeln(A) ; writeln('None')))"
    assert swipl(goal, tmp_path / "card.pl").split() == wanted


def test_saving(case, tmp_path):
    result, rows, wanted = case
    result.save(tmp_path / "card.json")
    for copy in pyrulex.load(tmp_path / "card.json"), pickle.loads(pickle.dumps(result)):
        assert str(copy) == str(result)
        assert list(map(str, copy.predict(rows, otherwise=None))) == wanted


@pytest.mark.parametrize(
    "change",
    [
        {"points": ["1"]},
        {"points": [1, 2]},
        {"slope": {"feature": "job", "knot": 0}},
        {"slope": {"feature": "a", "knot": "x"}},
        {"slope": {"feature": "z", "knot": 0}},
    ],
)
def test_a_damaged_file(change, tmp_path):
    made(0)[0].save(path := tmp_path / "card.json")
    document = json.loads(path.read_text())
    document["terms"][0] |= change
    path.write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        pyrulex.load(path)


@pytest.mark.parametrize("seed", [0, 1])
def test_probabilities(seed):
    result, rows, wanted = made(seed)
    odds = np.exp([[0.0] * (len(own) == 1) + [float(t) / 4 for t in own] for own, _ in wanted])
    found = result.predict_proba(rows)
    assert found == pytest.approx(odds / odds.sum(axis=1, keepdims=True))
    assert [result.labels[k] for k in found.argmax(axis=1)] == [answer for _, answer in wanted]


def small():
    terms = (
        CardTerm((var("job") == "<b>",), (12,)),
        CardTerm((var("a") > 2, var("on")), (3,)),
        CardTerm((), (0.8,), Slope("a", 1)),
        CardTerm((var("a") <= 0,), (-4,)),
        CardTerm((var("b").is_missing(),), (2,)),
    )
    return Scorecard(Card((-5,), terms), SCHEMA, ["no", "yes"])


def test_printing_and_tables():
    result = small()
    lines = [
        "  -5 to start with",
        "  -4 if a <= 0",
        "+0.8 for each unit of a above 1",
        "  +2 if b is missing",
        ' +12 if job = "<b>"',
        "  +3 if a > 2 and on",
    ]
    assert str(result).splitlines()[-6:] == lines
    assert result.condition_count == 6
    listed = [(float(line.split()[0]), line.split(maxsplit=1)[1]) for line in lines]
    assert list(zip(result.table().points, result.table().term, strict=True)) == listed
    cells = csv.DictReader(io.StringIO(result.export("csv")))
    assert [(float(row["points"]), row["term"]) for row in cells] == listed
    rows = made(0)[1]
    assert result.table(rows).support[4] == sum(row["job"] == "<b>" for row in rows)
    assert "&lt;b&gt;" in result.export("html") and "<b>" not in result.export("html")
    with pytest.raises(InputError, match=r"plot\(\)"):
        result.export("dot")
    with pytest.raises(InputError, match="distil"):
        result.rules()


def test_a_reason_is_against_a_typical_row():
    result, row = small(), {"a": 1, "b": 0, "job": "x", "on": True, "day": "2024-01-01"}
    result.observe(SCHEMA.encode([row | {"job": "<b>"}] * 3 + [row | {"a": 2}]))
    reason = result.explain(row | {"a": 3})
    assert (reason.label, reason.total) == ("no", -0.4)
    assert [(part.text, part.points, round(part.effect, 9)) for part in reason.terms] == [
        ('+12 if job = "<b>"', 0, -9),
        ("+3 if a > 2 and on", 3, 3),
        ("+0.8 for each unit of a above 1", 1.6, 1.4),
    ]
    assert str(reason).splitlines() == [
        "The answer is no, with a total of -0.4:",
        "       -5 to start with",
        "       +3 if a > 2 and on",
        "     +1.6 from +0.8 for each unit of a above 1",
        "The largest differences from a typical row: -9 for job, +3 for a with on, +1.4 for a.",
        "This explains the scorecard, not the model.",
    ]
    result.observe(SCHEMA.encode([row | {"a": 3}]))  # a term counts even if every row gets it
    assert [part.points for part in result.explain(row | {"a": 3}).terms] == [1.6, 3]


def test_a_reason_among_classes_is_the_lead_over_the_second():
    result, rows, wanted = made(1)
    for reason, (totals, answer) in zip(result.explain_all(rows), wanted, strict=True):
        assert (reason.label, reason.total) == (answer, float(max(totals) - sorted(totals)[-2]))
        printed = [float(line.split()[0]) for line in str(reason).splitlines() if line[0] in " +-"]
        assert sum(printed) == pytest.approx(reason.total)


def test_curves():
    result = small()
    result.spans = {"a": (-1, 6)}
    a, b, job, _ = map(result.curves().get, ["a", "b", "job", "on"])
    assert (a.values, a.points[:, 0].tolist()) == ((-1, 0, 0, 0, 1, 6), [-4, -4, -4, 0, 0, 4])
    assert (a.joint, b.gap.tolist(), job.points[:, 0].tolist()) == (1, [2], [0, 0, 12, 0, 0])
    assert job.groups() == [("<b>", (12,)), ("any other", (0,))]
    row = {"a": 1, "b": 0, "job": "x", "on": True, "day": "2024-01-01"}
    result.observe(SCHEMA.encode([row] * 2000 + [row | {"a": 500}]))
    assert result.curves()["a"].values[-1] == 500  # however rare the value is
    pytest.importorskip("matplotlib").use("agg")
    for own in result, made(1)[0]:
        figure = own.plot()
        figure.savefig(io.BytesIO())
        assert [axes.get_title() for axes in figure.axes] == list(own.card.features)


@cache
def table():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": random.integers(18, 80, 2500),
            "pay": np.where(random.random(2500) < 0.1, np.nan, random.uniform(0, 9, 2500).round(1)),
            "job": random.choice(["a", "b", "c", "d"], 2500),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(90, size=2500), "D"),
        }
    )


def amount(t):
    late = (t.day - pd.Timestamp("2024-01-01")).dt.days
    return np.asarray(0.1 * (t.age - 50) + (t.pay.fillna(9) - 5) + 3 * (t.job == "a") - late / 30)


MODELS = {
    "two": lambda t: np.where(amount(t) > 0, "yes", "no"),
    "three": lambda t: np.array(["low", "mid", "high"])[np.digitize(amount(t), [-2, 2])],
    "value": amount,
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_black_box(kind, tmp_path):
    X, model, output = table(), MODELS[kind], "value" if kind == "value" else None
    result = extract(model, X[:2200], "scorecard", max_conditions=14, output=output)
    assert 0 < result.condition_count == result.guarantee.conditions <= 14
    assert (result.guarantee.kind, result.report.rows) == ("measured", 220)
    assert {label for label, _ in result.report.per_class} == set(result.labels)
    new = X[2200:]
    assert result.fidelity(model, new) > 0.85
    assert result.fidelity(model, new) == pytest.approx(result.report.fidelity, abs=0.08)
    rows = new.assign(day=new.day.astype(str)).astype(object).where(new.notna(), None)
    wanted = [answer for _, answer in by_hand(result, rows.to_dict("records"))]
    assert list(map(str, result.predict(new))) == wanted
    assert result.explain(new[:1], model).model_label == model(new[:1])[0]
    result.save(tmp_path / "card.json")
    loaded = pyrulex.load(tmp_path / "card.json")
    assert (str(loaded), loaded.guarantee) == (str(result), result.guarantee)
    assert (loaded.explain(new[:1]), loaded.spans) == (result.explain(new[:1]), result.spans)


def test_it_names_what_it_omits():
    result = extract(MODELS["two"], table()[:300], "scorecard", max_conditions=1)
    omitted = {name for name, _ in result.guarantee.omissions.shares}
    assert omitted == set(table()) - set(result.card.features)
    assert (result.report.rows, result.report.folds) == (300, 3)


def test_a_constant_model():
    result = extract(lambda t: ["yes"] * len(t), table()[:50], "scorecard")
    assert (result.condition_count, set(result.predict(table()))) == (0, {"yes"})
    assert result.predict_proba(table()[:1]).tolist() == [[1]]


def test_auto_gives_the_most_faithful_form_within_the_budget():
    X = np.random.default_rng(0).uniform(-1, 1, (2000, 5))
    options = {"max_conditions": 12, "effort": 0.05, "output": "label"}
    assert isinstance(extract(lambda x: x.sum(axis=1) > 0, X, **options), Scorecard)
    tree = extract(lambda x: x[:, 0] > 0.5, X, **options)
    assert isinstance(tree, pyrulex.RuleTree) and tree.condition_count <= 12
    del options["max_conditions"]
    assert isinstance(extract(lambda x: x.sum(axis=1) > 0, X, **options), pyrulex.RuleTree)


def test_auto_is_exact_only_if_that_fits():
    X = np.random.default_rng(0).integers(2, size=(2000, 7))
    options = {"max_conditions": 10, "effort": 0.05, "output": "label"}
    assert extract(lambda x: x[:, 0] + x[:, 1] > 1, X, **options).exact
    result = extract(lambda x: x.sum(axis=1) > 3, X, **options)
    assert isinstance(result, Scorecard) and result.condition_count <= 10
    assert (result.predict(X) == (X.sum(axis=1) > 3)).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "scorecard", "max_rules": 5}, "has max_conditions"),
        ({"method": "scorecard", "max_depth": 5}, "limits trees"),
        ({"method": "exact", "max_conditions": 5}, "trees and scorecards"),
        ({"max_conditions": 0}, "positive"),
        ({"max_conditions": 2.5}, "whole"),
        ({"method": "scorecard", "output": "independent"}, "one answer a row"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(InputError, match=cause):
        extract(lambda x: x, np.random.default_rng(0).random((20, 2)), **options)


def test_estimators():
    X, y = load_iris(return_X_y=True, as_frame=True)
    settings = {"method": "scorecard", "max_conditions": 8, "options": {"holdout": 0}}
    classifier = pyrulex.RuleClassifier(**settings).fit(X, y + 5)
    assert classifier.rules_.condition_count <= 8 and classifier.score(X, y + 5) > 0.9
    assert (classifier.predict_proba(X).argmax(axis=1) + 5 == classifier.predict(X)).all()
    assert pyrulex.RuleRegressor(**settings).fit(X, y).score(X, y) > 0.9


def test_the_command_line(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "pyrulex", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, input="")

    adult = [OWN_CASES / "adult.onnx", OWN_CASES / "adult.csv", "--target", "income"]
    done = run(
        "extract", *adult, "--method", "scorecard", "--max-conditions", "3", "-q", "-o", "a.json"
    )
    assert done.stdout.startswith(str(saved := pyrulex.load(tmp_path / "a.json")))
    assert saved.condition_count <= 3 and (done.returncode, done.stderr) == (0, "")
    result, rows, wanted = made(0)
    result.save(tmp_path / "card.json")
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    assert run("predict", "card.json", "rows.csv").stdout.split()[1:] == [a for _, a in wanted]
    assert f"row 1: {result.explain(rows[1])}\n" in run("explain", "card.json", "rows.csv").stdout
    assert run("export", "card.json", "-f", "sql").stdout == result.export("sql") + "\n"
    refused = run("repl", "card.json")
    assert refused.returncode == 2 and "not a scorecard" in refused.stderr
