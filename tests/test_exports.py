"""Every export is run, and must agree with predict on every row."""

import csv
import io
import json
import re
import subprocess
import xml.etree.ElementTree as ET
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from databases import database  # noqa: F401
from support import OWN_CASES, PASTE_EACH, all_rows, swipl

import pyrulex
from pyrulex import InputError, LimitError, Network, extract, extract_bdd
from pyrulex.constraints import at_most, iff, implies, var
from pyrulex.data.schema import Schema
from pyrulex.tree import AxisRule, Leaf, LinearRule, RuleTree

NAMES = ["price ($)", "O'Neil", "Höhe", "Y", "a.b", "<b>", "=1+1", "select", 'q"\\', "node"]
LABELS = ["it's </script>", "=2+2", "{}&amp;"]


def on_thresholds():
    """Rows exactly on each threshold, and one float to either side."""
    cuts = [0.1, 1e-7, 1e9 + 1, -2.5, 0.30000000000000004]
    node = LinearRule([0.1, 0, 0, -3, 0.7, 0, 0, 0, 0, 0], 0.22, Leaf({0}), Leaf({1}))
    for i, cut in enumerate(cuts):
        node = AxisRule(i, cut, Leaf({i % 3}), node) if i % 2 else AxisRule(i, cut, node, Leaf({2}))
    edges = [[np.nextafter(c, -np.inf), c, np.nextafter(c, np.inf)] for c in cuts]
    rows = [[*row, 0, 0, 0, 0, 0] for row in product(*edges)]
    return RuleTree.of(node, Schema.of_numbers(NAMES), LABELS), pd.DataFrame(rows, columns=NAMES)


def shared_graph():
    even, odd = Leaf({0}), Leaf({1})
    for i in range(10):
        even, odd = AxisRule(i, 0.5, odd, even), AxisRule(i, 0.5, even, odd)
    rows = pd.DataFrame(all_rows(10)[::3] * 1.0, columns=NAMES)
    return RuleTree.of(even, Schema.of_numbers(NAMES), [2, 5]), rows


def space():
    domains = [["NA", "None", "it's", "<b>"], [1, 2, 3], [False, True], ["?", "=1"], [0, 1]]
    return pd.DataFrame(product(*domains), columns=NAMES[:5])


def awkward_model(rows):
    first = rows[NAMES[0]].isin(["it's", "NA"]) ^ rows[NAMES[2]]
    return np.array(LABELS)[first.astype(int) + (rows[NAMES[1]] + rows[NAMES[4]] > 2)]


def categorical():
    a, b, c, d, e = map(var, NAMES[:5])
    valid = implies(a == "NA", b >= 2) & at_most(2, [c, e, d != "?"]) & ~iff(c, a == "<b>")
    return extract(awkward_model, space(), "exact", constraint=valid), space()


def mixed_tree():
    return extract(awkward_model, space(), "hypinv", samples=300), space()


def votes():
    diagram = extract_bdd(OWN_CASES / "votes.json", "within(9, inputs)")
    return diagram, pd.DataFrame(all_rows(16)[::199] * 2 - 1, columns=diagram.inputs)


def several_outputs():
    network = Network.from_layers([[[1, 1], [1, 0], [0, -1]]], [[-1, 0]])
    return extract_bdd(network), pd.DataFrame(all_rows(3), columns=network.inputs)


def regression():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)), columns=NAMES[:3])
    options = {"output": "value", "splits": "sparse", "effort": 0.005}
    return extract(lambda t: t.sum(axis=1), rows, "distil", 5, **options), rows


def constant():
    return extract(lambda rows: np.full(len(rows), 7), space(), "exact"), space()


BUILDERS = [
    on_thresholds,
    shared_graph,
    categorical,
    mixed_tree,
    votes,
    several_outputs,
    regression,
    constant,
]


@cache
def built(builder):
    result, rows = builder()
    valid = result.valid(rows) if result.exact else np.ones(len(rows), bool)
    answers = iter(result.predict(rows[valid]).tolist())
    return (
        result,
        rows.astype(object).to_dict("records"),
        [next(answers) if v else None for v in valid],
    )


@pytest.fixture(params=BUILDERS, ids=lambda builder: builder.__name__)
def case(request):
    return built(request.param)


def spoilt(result, rows):
    """A row with a gap where the result takes none."""
    strict = next(f for f in result.schema.features if not f.missing and f.fill is None)
    return [rows[0] | {strict.name: None}]


def test_python(case):
    result, rows, wanted = case
    module = {}
    exec(result.export("python"), module)
    found = [module["predict"](row) for row in rows + spoilt(result, rows)]
    assert [list(a) if isinstance(a, tuple) else a for a in found] == [*wanted, None]
    assert module["predict"](list(rows[5].values())) == found[5]


def test_sql(case, database):  # noqa: F811
    result, rows, wanted = case
    found = database.answers(result.export("sql"), rows + spoilt(result, rows))
    assert found == [captioned(result, a) if isinstance(a, list) else a for a in [*wanted, None]]


def captioned(result, flags):
    return ", ".join(name for name, on in zip(result.outputs, flags, strict=True) if on)


def test_prolog(case, tmp_path):
    result, rows, wanted = case
    (tmp_path / "rules.pl").write_text(result.export("prolog"), encoding="utf-8")
    (tmp_path / "rows.json").write_text(json.dumps(rows + spoilt(result, rows)))
    printed = swipl(
        f"use_module(library(http/json)), open('{tmp_path}/rows.json', read, In),"
        "json_read(In, Rows), findall(A, (member(json(Row), Rows),"
        "findall(N=V, (member(N=W, Row), "
        "(W = @(null) -> V = '' ; W = @(V) -> true ; V = W)), R),"
        "(predict(R, A) -> true ; A = null)), As), json_write_dict(current_output, As)",
        tmp_path / "rules.pl",
    )
    assert json.loads(printed) == [*wanted, None]


def texts_of(svg):
    return [node.text for node in ET.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_dot_and_svg(case):
    result, _, _ = case
    drawn = subprocess.run(
        ["dot", "-Tsvg"], input=result.export("dot").encode(), capture_output=True
    )
    assert (drawn.returncode, drawn.stderr) == (0, b"")
    flat = result.flat()
    words = set(" ".join(texts_of(drawn.stdout)).split())
    for leaf in range(flat.graph.leaves):
        assert set(flat.caption(leaf).split()) <= words
    assert set(" ".join(filter(None, texts_of(result.export("svg")))).split()) <= {
        *words,
        "yes",
        "no",
        "…",
    }


def test_dot_edges_lead_to_the_prediction():
    tree, rows, wanted = built(shared_graph)
    done = subprocess.run(["dot", "-Tjson"], input=tree.export("dot").encode(), capture_output=True)
    graph = json.loads(done.stdout)
    edges = {(e["tail"], e.get("style") != "dashed"): e["head"] for e in graph["edges"]}
    (root,) = {tail for tail, _ in edges} - set(edges.values())
    for row, answer in zip(rows, wanted, strict=True):
        node = root
        for name in NAMES[::-1]:
            assert graph["objects"][node]["label"].endswith("> 0.5")
            node = edges[node, row[name] > 0.5]
        assert graph["objects"][node]["label"] == str(answer)


def test_saved_files_open_whole(case, tmp_path):
    result, rows, _ = case
    result.save(tmp_path / "first.json")
    loaded = pyrulex.load(tmp_path / "first.json")
    assert (str(loaded), loaded.exact) == (str(result), result.exact)
    for form in ("python", "sql"):
        assert loaded.export(form) == result.export(form)
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_text() == (tmp_path / "first.json").read_text()
    assert len(rows) > 5


def test_tables_keep_text_as_text():
    tree, _, _ = built(on_thresholds)
    table = tree.table()
    assert table.label.tolist() == [rule.label for rule in tree.rules()]
    cells = [cell for row in csv.reader(io.StringIO(tree.export("csv"))) for cell in row]
    assert "'=2+2" in cells
    assert not any(cell.startswith("=") for cell in cells)
    assert all(condition in tree.export("text") for condition in table.conditions)
    assert "</script>" not in tree._repr_html_()


def test_exports_grow_with_the_nodes():
    majority = extract_bdd(Network.from_layers([np.ones((51, 1))], [[0]]))
    for form in ("text", "csv", "sql", "python", "prolog", "dot", "svg"):
        assert len(majority.export(form)) < 150 * majority.node_count
    # Every report carries the same styles and scripts, which even one of a single test has.
    frame = extract_bdd(Network.from_layers([np.ones((1, 1))], [[0]])).export("html")
    assert len(majority.export("html")) - len(frame) < 120 * majority.node_count
    random = np.random.default_rng(0)
    wide = extract_bdd(Network.from_layers([random.normal(size=(28, 1))], [[0]]))
    with pytest.raises(LimitError, match="too many rules"):
        wide.export("csv")
    with pytest.raises(InputError, match="unknown format"):
        wide.export("pdf")


def test_the_report_in_a_browser(case, open_report):
    result, rows, wanted = case
    html = result.export("html")
    assert not re.search(r'src=|href="[^#]|url\(|@import', html)
    page = open_report(html)
    lines = [pd.DataFrame([row]).to_csv(index=False) for row in rows]

    def shown(answer):
        if isinstance(answer, list):
            return captioned(result, answer) or "no output is active"
        if isinstance(answer, bool):
            return "republican" if answer else "not republican"
        return "No answer" if answer is None else str(answer).removesuffix(".0")

    assert page.evaluate(PASTE_EACH, lines) == list(map(shown, wanted))
    assert set(page.locator("#try .fields span").all_text_contents()) <= set(rows[0])
