"""Every export decides as predict does on gaps, other categories, orders and dates."""

from datetime import UTC, date, datetime, timedelta, timezone
from functools import cache

import numpy as np
import pandas as pd
import pytest
from databases import database  # noqa: F401
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from support import PASTE_EACH, case_file, swipl

from pyrulex import extract
from pyrulex.constraints import TRUE, implies, var
from pyrulex.constraints.formula import Linear
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.data.values import MISSING, OTHER
from pyrulex.models import as_model
from pyrulex.results.export import FROM_GRAPH
from pyrulex.results.export.report.form import form_section
from pyrulex.results.export.report.page import About, document
from pyrulex.results.graph import Flat, Graph
from pyrulex.results.guarantee import Guarantee

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NAN = float("nan")
DAYS = [date(1969, 12, 31), date(2024, 2, 29), date(2024, 3, 1), date(2100, 3, 1)]
TIMES = [datetime(2024, 1, 31, 23, 30) + timedelta(seconds=s) for s in (0, 0.000001, 0.5, 3600)]
ZONED = [
    t.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=h)))
    for t, h in zip(TIMES, (5.5, -8, 0, 1), strict=True)
]
# Each feature, its column's type in SQL, its good cells, and its bad ones.
COLUMNS = [
    (Feature("n", missing=True), float, [-1.5, 0.0, 2.0, None, NAN], [float("inf")]),
    (Feature("y", fill=2.0), float, [-1.5, 0.0, 3.0, None, NAN], []),
    (Feature("age", "integer", range=(0, 9), missing=True), float, [0.0, 2.0, None], [0.5, 10.0]),
    (Feature("size", "ordinal", (0, 1, 2), missing=True), int, [0, 1, 2, None], [7]),
    (Feature.boolean("wet").taking(MISSING), bool, [True, False, None], []),
    (Feature("on", "boolean", (False, True), fill=1.0), bool, [True, False, None], []),
    (
        Feature("c", "category", ("NA", "nan", OTHER, MISSING)),
        str,
        ["NA", "nan", "z", "", None],
        [],
    ),
    (Feature("f", "category", ("a", "b", OTHER), fill=OTHER), str, ["a", "b", "A", "", None], []),
    (Feature("g", "category", ("a", "b"), fill="b"), str, ["a", "b", "", None], ["z"]),
    (Feature("o", "category", ("a", "b", OTHER)), str, ["a", "b", "z"], ["", None]),
    (Feature("shop", "category", (0, 7, OTHER, MISSING)), float, [0.0, 7.0, 3.0, None, NAN], []),
    (
        Feature("cut", "category", ("(0, 5]", "(5, 10]", "(10, 20]", MISSING), ranked=True),
        str,
        ["(0, 5]", "(5, 10]", "(10, 20]", None],
        ["7"],
    ),
    (Feature("d", "integer", time="date", missing=True), date, [*DAYS, None], []),
    (Feature("given", time="datetime"), datetime, TIMES, [None]),
    (
        Feature("text", time="datetime", missing=True),
        str,
        [*(t.isoformat() for t in TIMES + ZONED), "2024-02-01", "2024-01-31 23:30Z", "", None],
        ["2023-02-29", "31/01/2024", "2024-13-01", "2024", "2024-01-31 25:00"],
    ),
]
SQL_TYPES = {float: "DOUBLE PRECISION", int: "BIGINT", bool: "BOOLEAN", str: "TEXT"}
SQL_TYPES |= {date: "DATE", datetime: "TIMESTAMP"}


def pick(random, items):
    return items[random.integers(len(items))]


def random_test(random, schema, feature, cells):
    codes = feature.encode(np.array(cells, object))
    values = list(dict.fromkeys(map(feature.value, codes.tolist())))
    name, bound = var(feature.name), pick(random, [v for v in values if v not in (MISSING, OTHER)])
    chosen = name.isin(values[k] for k in random.permutation(len(values))[:2])
    tests = [chosen, ~chosen, name == pick(random, values)]
    if feature.ordered:
        tests += [name > bound, name <= bound, ~(name >= bound)]
    if feature.kind == "boolean":
        tests += [name, ~name]
    if feature.kind == "real" and not feature.time:
        tests += [Linear(((2.0, feature.name), (1.0, chosen)), ">", 0.5)] * 2
    return pick(random, tests).resolve(schema)


def made(seed):
    """A small tree, or for every third seed a graph with too many paths to list."""
    random = np.random.default_rng(seed)
    columns = [COLUMNS[(seed + 4 * k) % len(COLUMNS)] for k in range(3)]
    schema = Schema(tuple(column[0] for column in columns))

    def test():
        feature, _, cells, _ = pick(random, columns)
        return random_test(random, schema, feature, cells)

    depth = 9 if seed % 3 == 0 else 3
    tests = [test() for _ in range(2 * depth)]
    low = np.array([0, 0, *range(2 * depth)])
    high = np.array([0, 0, *(k ^ 1 for k in range(2 * depth))])
    graph = Graph(tests, np.array([2 * depth] * 2 + [*range(2 * depth)][::-1]), low, high, 2)
    guard = implies(test(), test()) if seed % 4 == 0 else TRUE
    flat = Flat(schema, graph, len(graph) - 1, ["no", "yes"], guard)
    rows = [{f.name: pick(random, cells) for f, _, cells, _ in columns} for _ in range(40)]
    rows += [rows[0] | {f.name: cell} for f, _, _, bad in columns for cell in bad]
    readable, codes = schema.encode_readable(rows)
    leaves = graph.walk(flat.root, schema, codes)
    answers = iter(np.where(flat.valid(codes), np.array(flat.answers, object)[leaves], None))
    wanted = [next(answers) if ok else None for ok in readable]
    return flat, rows, wanted, {f.name: kind for f, kind, _, _ in columns}


def imputing(numbers, texts):
    scaled = make_pipeline(
        SimpleImputer(strategy="median"), FunctionTransformer(np.log1p), StandardScaler()
    )
    coded = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    steps = make_column_transformer((scaled, numbers), (coded, texts))
    return make_pipeline(steps, MLPClassifier((16,), max_iter=15, random_state=0))


def records(table):
    """Rows of plain cells, and each column's type."""
    kinds = {"f": float, "i": int, "b": bool, "M": datetime, "O": str}
    types = {name: kinds[dtype.kind] for name, dtype in table.dtypes.items()}
    cells = table.astype(object).where(table.notna(), None).to_dict("records")
    plain = {pd.Interval: str, pd.Timestamp: pd.Timestamp.to_pydatetime}
    rows = [{k: plain.get(type(v), lambda v: v)(v) for k, v in row.items()} for row in cells]
    return rows, types


def extracted(kind):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "job": random.choice(np.array(["a", "NA", "?", np.nan], object), 300),
            "band": pd.cut(random.uniform(0, 22, 300), [0, 5, 10, 15, 20]),
        }
    )

    def model(t):
        late = (t.day > "2024-02-10") ^ ~(t.pay < 3) if "day" in t else False
        return np.where((t.band.cat.codes > 1) ^ t.job.isna() ^ late, "yes", "no")

    if kind != "diagram":
        X["pay"] = np.where(random.random(300) < 0.2, np.nan, random.uniform(0, 9, 300))
        X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(90, size=300), "D")
    if kind == "pipeline":
        X = X[["job", "pay"]]
        model = imputing(["pay"], ["job"]).set_params(mlpclassifier__solver="lbfgs")
        model.fit(X, np.where((X.pay > 4) ^ (X.job == "a"), "yes", "no"))
    options = {} if kind == "diagram" else {"effort": 0.02, "max_rules": 12}
    result = extract(model, X.dropna() if kind == "pipeline" else X, **options)
    assert result.exact == (kind == "diagram")
    X = X[:80].replace({"job": {"?": "new"}}) if kind == "pipeline" else X[:80]
    rows, types = records(X)
    rows = [row | {"job": row["job"] or NAN} for row in rows]  # the models tell NaN from other gaps
    return result.flat(), rows, result.predict(X).tolist(), types


@cache
def built(key):
    return made(key) if isinstance(key, int) else extracted(key)


@pytest.fixture(params=[*range(20), "diagram", "tree", "pipeline"])
def case(request):
    return built(request.param)


def sql_answers(database, sql, rows, types):  # noqa: F811
    rows = [{k: None if types[k] is str and v != v else v for k, v in row.items()} for row in rows]
    if database.name == "sqlite":
        rows = [{k: str(v) if isinstance(v, date) else v for k, v in row.items()} for row in rows]
    return database.answers(sql, rows, {name: SQL_TYPES[kind] for name, kind in types.items()})


def test_sql(case, database):  # noqa: F811
    flat, rows, wanted, types = case
    assert sql_answers(database, FROM_GRAPH["sql"](flat), rows, types) == wanted


def test_sql_on_times_with_zones(database):  # noqa: F811
    schema = Schema((Feature("t", time="datetime"),))
    test = (var("t") > TIMES[1]).resolve(schema)
    graph = Graph([test], np.array([1, 1, 0]), np.zeros(3, int), np.ones(3, int), 2)
    sql = FROM_GRAPH["sql"](Flat(schema, graph, 2, ["early", "late"]))
    if database.name != "sqlite":
        database.connection.execute("SET TimeZone = 'Asia/Kolkata'")
    found = database.answers(sql, [{"t": str(time)} for time in ZONED], "TIMESTAMPTZ")
    assert found == ["early", "early", "late", "late"]


def test_python(case):
    flat, rows, wanted, _ = case
    module = {}
    exec(FROM_GRAPH["python"](flat), module)
    assert list(map(module["predict"], rows)) == wanted


def test_prolog(case, tmp_path):
    flat, rows, wanted, _ = case

    def term(cell):
        if isinstance(cell, bool | int | float):
            return str(cell).lower().replace("nan", "1.5NaN").replace("inf", "1.0Inf")
        return f"'{cell or ''}'"

    facts = (f"row([{', '.join(f'{k} = {term(v)}' for k, v in row.items())}]).\n" for row in rows)
    (tmp_path / "rules.pl").write_text(FROM_GRAPH["prolog"](flat) + "".join(facts))
    goal = "forall(row(R), (predict(R, A) -> writeln(A) ; writeln('None')))"
    assert swipl(goal, tmp_path / "rules.pl").split() == list(map(str, wanted))


def test_the_form(case, open_report):
    flat, rows, wanted, _ = case

    def typed(cell):
        text = "" if cell is None or cell != cell else str(cell).removesuffix(".0")
        return text.lower() if isinstance(cell, bool) else text

    page = open_report(document("Rules", About(), [form_section(flat, Guarantee("exact"))]))
    lines = ["\t".join(map(typed, row.values())) for row in rows]
    assert page.evaluate(PASTE_EACH, lines) == [answer or "No answer" for answer in wanted]


@pytest.mark.parametrize("form", ["dot", "svg"])
def test_pictures_name_gaps_and_dates(form):
    picture = FROM_GRAPH[form](built("tree")[0])
    assert "missing" in picture
    assert "2024-02-" in picture


@cache
def adult():
    train, test = (
        pd.read_csv(case_file(f"mixed/adult.{part}.csv.gz"), na_values="?")
        for part in ("train", "test")
    )
    X, test = train.iloc[:, :-1], test.iloc[:, :-1]
    numbers = list(X.select_dtypes("number"))
    model = imputing(numbers, [name for name in X if name not in numbers]).fit(X, train.iloc[:, -1])
    assert as_model(model, X).network is not None
    return extract(model, X, effort=0.05), test


def test_the_sql_of_a_pipeline_with_imputers_answers_every_row_of_adult(database):  # noqa: F811
    tree, test = adult()
    assert test.isna().any(axis=None)
    rows, types = records(test)
    parts = (rows[start : start + 2000] for start in range(0, len(rows), 2000))
    found = [a for part in parts for a in sql_answers(database, tree.export("sql"), part, types)]
    assert found == tree.predict(test).tolist()
