"""Damaged and odd input gives a right result, or else an error of ours that names the cause."""

import json
import zipfile
from contextlib import suppress
from datetime import datetime
from random import Random

import h5py
import numpy as np
import onnx
import pandas as pd
import pytest
from mutation import ODD_TEXT, damaged_document, damaged_sequence
from support import ROOT, swipl

import pyrulex
from pyrulex import InputError, LimitError
from pyrulex.constraints import MISSING, OTHER, parse
from pyrulex.constraints.builders import value_test
from pyrulex.data.cells import Typing
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Rows, Schema
from pyrulex.data.table_file import read_cells, read_table
from pyrulex.models import as_model
from pyrulex.models.readers import sizes
from pyrulex.models.readers.load import read_network

FILES = ROOT / "tests" / "files"
REFUSALS = (InputError, LimitError)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # overflow, from huge numbers

# Constraints

SCHEMA = Schema(
    (
        Feature.boolean("a").taking(MISSING),
        Feature("x", range=(-5, 5), cuts=(-1, 0, 1, 2.5), missing=True),
        Feature("c", "category", ("p", "q r", "1", "missing", OTHER, MISSING)),
        Feature("o", "category", ("lo", "mid", "hi", MISSING), ranked=True),
        Feature("d", range=(19_000, 20_000), cuts=(19_753,), time="date"),
    )
)
NUMBERS = ["0", "1", "-1", "2.5", "-0.0", "1e400", "nan", "1_0", "9" * 400, "<missing>"]
VALUES = {
    "a": ["true", "0", "yes", "<missing>"],
    "x": NUMBERS,
    "c": ["p", '"q r"', "1", "missing", "<other>", '""'],
    "o": ["lo", "mid", "hi", "<missing>"],
    "d": ["2024-01-31", "2024-02-30", '"0001-01-01T00:00+01:00"', '"9999-12-31T23:59:59.999999"'],
}


def random_text(random, depth):
    name, order = random.choice(list(VALUES)), random.choice(["<", "<=", ">", ">="])
    first, second = random.choices(VALUES[name], k=2)
    texts = [
        *(f"{name} {op} {first}" for op in ("=", "!=", order)),
        f"{name} not in [{first}, {second}]",
        f"{first} < {name} {order} {second}",
        f"{name} is not missing",
        f"{random.choice(NUMBERS)} * x - (c = p) {order} 1",
    ]
    if depth:
        a, b = (random_text(random, depth - 1) for _ in range(2))
        texts = [f"not ({a})", f"({a}) or {b}", f"and(({a}), {b})", f"at_most(1, [{a}, {b}])"]
    return random.choice(texts)


def test_a_constraint_is_refused_or_prints_as_what_it_means():
    random, read = Random(0), 0
    codes = [[random.choice(f.cell_codes) for f in SCHEMA.features] for _ in range(200)]
    rows = Rows(SCHEMA, np.array(codes))
    for _ in range(1500):
        text = random_text(random, random.randrange(3))
        if random.random() < 0.3:
            text = damaged_sequence(random, text, [*ODD_TEXT, *"()[]{},<>=-*\\"])
        try:
            formula = parse(text).resolve(SCHEMA)
        except REFUSALS:
            continue
        again, read = parse(f"not ({formula})").resolve(SCHEMA), read + 1
        assert np.array_equal(again.holds(rows), ~formula.holds(rows)), text
    assert read > 200


def test_nested_calls_are_read_once():
    assert str(parse("and((" * 40 + "a" + "), b)" * 40)) == "a" + " and b" * 40


def test_overlong_text_is_refused():
    with pytest.raises(LimitError, match="2,000,000 characters"):
        parse("a or " * 400_000 + "a")
    with pytest.raises(InputError, match="at character 9"):
        parse(f"at_most({'9' * 5000}, inputs)")


def test_the_last_moment_is_a_date():
    never = parse('d < "9999-12-31T23:59:59.999999"').resolve(SCHEMA)
    assert never.high == datetime.max


def test_a_flag_that_is_on_or_missing_says_so():
    assert str(value_test(SCHEMA["a"], [1, 2])) == "a in {true, <missing>}"


# Tables

CELLS = [
    *("", "NA", "1", "2.5", '"1,5"', "1.234", "1 234", "(3)", "inf", "1e999", "true", "007", "x"),
    *("2024-01-31", "01/02/2024", "0001-01-01T00:00+01:00", "2024-01-31 25:00", "Jan 5, 2024"),
    *("5 \N{LATIN SMALL LETTER LONG S}ep 2024", "\N{ARABIC-INDIC DIGIT THREE}", "total", '"', "\0"),
]


def test_a_table_is_refused_or_keeps_its_rows(tmp_path):
    random, path, read = Random(0), tmp_path / "rows.csv", 0
    for _ in range(500):
        pools = [random.sample(CELLS, random.randint(1, 2)) for _ in range(2)]
        lines = [f"{k}" + "".join("," + random.choice(p) for p in pools) for k in range(3)]
        path.write_text("\n".join(["row,a,b", *lines]), encoding="utf-8")
        sort = random.choice([None, None, "text", "number", "time", "category"])
        try:
            table = Typing(sorts={"a": sort}).table(read_cells(path), path)
        except REFUSALS:
            continue
        if '"' not in pools[0] + pools[1]:  # a pair of those may rightly join two lines
            assert list(table.row) == [0, 1, 2]
        for feature in Feature("a"), Feature("a", time="date"), Feature.boolean("b"):
            Schema((feature,)).encode_readable(table)
        read += 1
    assert read > 200


@pytest.mark.parametrize("last", ["4,w", '4,"w"'])
def test_a_stray_quote_swallows_no_rows(last, tmp_path):
    (path := tmp_path / "rows.csv").write_text(f'a,b\n1,"x\ny"\n2,"y\n3,z\n{last}\n')
    with pytest.raises(InputError, match="line 4: a quote is not closed"):
        read_table(path)


def test_long_whole_numbers_stay_apart(tmp_path):
    (path := tmp_path / "rows.csv").write_text(f"id,b\n{2**53},x\n{2**53 + 1},y\n")
    assert read_table(path).id.tolist() == [2**53, 2**53 + 1]


@pytest.mark.parametrize("form", ["%d/%d/%Y", "%", "%Q"])
def test_a_bad_date_format_is_named(form):
    with pytest.raises(InputError, match="no date format"):
        Typing(date_format=form)


# Saved results


def rows_and_model():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "colour": random.choice(["red", "green", None], 200),
            "wet": random.random(200) < 0.5,
            "debt": np.where(random.random(200) < 0.2, np.nan, random.normal(size=200).round(1)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 90, 200), "D"),
        }
    )

    def model(X):
        late = X.day > pd.Timestamp("2024-02-10")
        return np.where(X.debt.fillna(2) + (X.colour == "red") - X.wet + late > 1, "yes", "no")

    return X, model


@pytest.mark.parametrize(
    "options",
    [
        {"method": "distil", "max_rules": 5, "effort": 0.05},
        {"method": "scorecard", "max_conditions": 6},
    ],
    ids=["tree", "scorecard"],
)
def test_a_damaged_result_is_refused_or_works_throughout(options, tmp_path):
    (X, model), random, path, opened = rows_and_model(), Random(0), tmp_path / "rules.json", 0
    pyrulex.extract(model, X, **options).save(path)
    whole = json.loads(path.read_text())
    for _ in range(300):
        document, change = damaged_document(random, whole)
        path.write_text(json.dumps(document))
        try:
            result = pyrulex.load(path)
        except REFUSALS:
            continue
        with suppress(*REFUSALS):  # such as for a feature that now has another name
            assert len(result.predict(X[:9], otherwise=None)) == 9
            assert all(map(result.export, ["text", "csv", "sql", "python", "prolog", "html"]))
            opened += 1
        result.save(path)
        assert pyrulex.load(path).guarantee == result.guarantee, change
    assert 30 < opened < 200


def refused_by_the_repl(paths):
    goal = (
        f"forall(member(F, {[str(path) for path in paths]}), "
        "catch((load_diagram(F, _), writeln(opened)), error(pyrulex_input(_), _), writeln(no)))"
    )
    return [line == "no" for line in swipl(goal).split()]


def test_no_wrong_number_turns_a_diagram_into_another(tmp_path):
    pyrulex.load(FILES / "diagram_v1.json").save(whole := tmp_path / "whole.json")
    document, paths = json.loads(whole.read_text()), []
    for key in ("test", "low", "high", "roots"):
        for i, number in enumerate(document[key]):
            changed = [*document[key][:i], number ^ 1, *document[key][i + 1 :]]
            paths.append(path := tmp_path / f"{key}{i}.json")
            path.write_text(json.dumps(document | {key: changed}))
            with pytest.raises(InputError, match="damaged"):
                pyrulex.load(path)
    assert refused_by_the_repl([whole, *paths]) == [False] + [True] * len(paths)


@pytest.mark.parametrize("name", ["diagram_v1.json", "tree_v1.json"])
def test_the_repl_opens_a_damaged_file_or_refuses_it_by_name(name, tmp_path):
    random, whole, paths = Random(0), json.loads((FILES / name).read_text()), []
    while len(paths) < 150:
        text = json.dumps(damaged_document(random, whole)[0])
        if not any(part in text for part in ("NaN", "Infinity", "0" * 300)):  # syntax errors there
            paths.append(path := tmp_path / f"{len(paths)}.json")
            path.write_text(text)
    assert 20 < sum(refused_by_the_repl(paths)) < 150


def test_a_count_of_300_digits_opens_in_python_and_in_the_repl(tmp_path):
    weights = np.eye(1000, 1)
    network = pyrulex.Network.from_layers([weights], [[0]])
    X = np.array([[1] * 1000, [-1] * 1000])
    pyrulex.extract(network, X, "exact").save(path := tmp_path / "rules.json")
    assert pyrulex.load(path).valid_count == 2**1000
    assert swipl(f"load_diagram('{path}', D), bdd_count(D, y0, N), print(N)") == str(2**999)


# Model files


def with_member(source, target, name, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for member in old.namelist():
            content = old.read(member)
            new.writestr(member, change(content) if member == name else content)
    return target


def test_a_damaged_keras_configuration_is_refused_or_read(tmp_path):
    random, read = Random(0), 0

    def change(content):
        return json.dumps(damaged_document(random, json.loads(content))[0])

    for _ in range(150):
        source = FILES / "keras_2" / f"{random.choice(['nested', 'functional'])}_2.13.keras"
        with suppress(*REFUSALS):
            network = read_network(with_member(source, tmp_path / "m.keras", "config.json", change))
            read += len(network.forward(np.zeros((1, len(network.inputs)))))
    assert 30 < read < 150


def test_sizes_that_a_keras_file_states_are_limited(tmp_path, monkeypatch):
    path = tmp_path / "m.h5"
    path.write_bytes((FILES / "keras_2" / "sequential_2.13.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        layer = next(g for g in file["model_weights"].values() if len(g.attrs["weight_names"]))
        del layer[name := layer.attrs["weight_names"][0]]
        layer.create_dataset(name, (10**6, 10**6), "f4", chunks=(10, 10))
    with pytest.raises(LimitError, match="unpacks"):
        read_network(path)
    monkeypatch.setattr(sizes, "MAX_BYTES", 5000)
    with pytest.raises(LimitError, match="unpacks"):
        read_network(FILES / "keras_2" / "sequential_2.13.keras")


def first_size(model, axis):
    return model.graph.input[0].type.tensor_type.shape.dim[axis]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda m: m.graph.ClearField("output"), "no output"),
        (lambda m: m.graph.initializer[0].dims.__setitem__(0, 1), "not a whole ONNX model"),
        (lambda m: setattr(first_size(m, 1), "dim_value", 10**9), "10,000,000 inputs"),
    ],
)
def test_a_damaged_onnx_file_is_refused(damage, message, tmp_path):
    damage(model := onnx.load(FILES / "torch.onnx"))
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(REFUSALS, match=message):
        read_network(tmp_path / "m.onnx")


def test_a_batch_of_size_minus_one_is_any_batch():
    whole, model = onnx.load(FILES / "keras.onnx"), onnx.load(FILES / "keras.onnx")
    first_size(model, 0).dim_value = -1
    X = np.random.default_rng(0).normal(size=(7, first_size(model, 1).dim_value))
    found, wanted = (as_model(own, X).itself().decide(X) for own in (model, whole))
    assert np.array_equal(found, wanted)


def test_a_skops_file_that_lacks_an_attribute_is_refused(tmp_path):
    import skops.io
    from sklearn.neural_network import MLPClassifier

    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = MLPClassifier((2,), solver="lbfgs", random_state=0).fit(X, X[:, 0])
    del model.intercepts_
    skops.io.dump(model, tmp_path / "m.skops")
    with pytest.raises(InputError, match=r"damaged .*intercepts_"):
        pyrulex.extract(tmp_path / "m.skops", X)
