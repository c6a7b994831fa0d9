"""Every kind of result that release 0.2.0 saved opens whole."""

import json
import subprocess
import sys

import pytest
from support import ROOT, swipl

import pyrulex

FILES = ROOT / "tests" / "files"
# What that release printed for each result, and answered for the rows.
EXPECTED = json.loads((FILES / "v2_expected.json").read_text())
ROWS = EXPECTED.pop("rows")
REWORDED = {
    " by distil": ', fitted by the method "distil"',
    "of 6 conditions": "of 5 terms with 6 conditions in all",
    "In the target's units, the difference is": "The model's own answer differs by",
    "up to about": "by at most about",
    "of those rows": "of the tested rows",
}


@pytest.mark.parametrize("kind", EXPECTED)
def test_version_2_opens_whole_and_saves_as_version_3(kind, tmp_path):
    path, again = FILES / f"{kind}_v2.json", tmp_path / "rules.json"
    result = pyrulex.load(path)
    result.save(again)
    assert [json.loads(p.read_text())["version"] for p in (path, again)] == [2, 3]
    assert str(pyrulex.load(again)) == str(result)
    for own in result, pyrulex.load(again):
        assert own.predict(ROWS, otherwise=None).tolist() == EXPECTED[kind]["answers"]
    lines = EXPECTED[kind]["printed"].splitlines()
    if kind == "proven":  # whose other lines counted cells
        lines = [line for line in lines if " then " in line or line.startswith("Any number")]
    printed = " ".join(str(result).split())
    assert len(lines) > 2
    for line in lines:
        for old, new in REWORDED.items():
            line = line.replace(old, new)
        assert " ".join(line.split()) in printed


def test_version_2_opens_without_prolog():
    paths = [str(FILES / f"{kind}_v2.json") for kind in EXPECTED]
    program = f"import pyrulex\nfor path in {paths!r}: print(str(pyrulex.load(path)).split()[0])"
    printed = subprocess.check_output([sys.executable, "-c", program], env={"PATH": ""}, text=True)
    assert printed.split() == [own["printed"].split()[0] for own in EXPECTED.values()]


@pytest.mark.parametrize("kind", ["diagram", "observed", "exact_tree", "tree", "proven"])
def test_version_2_answers_in_the_repl(kind):
    names = pyrulex.load(FILES / f"{kind}_v2.json").schema.names
    answered = [pair for pair in zip(ROWS, EXPECTED[kind]["answers"], strict=True) if pair[1]]
    rows = ", ".join(f"[{', '.join(str(row[n]).lower() for n in names)}]" for row, _ in answered)
    printed = swipl(
        f"load_diagram('{FILES / f'{kind}_v2.json'}', D),"
        f"forall(( member(Row, [{rows}]), bdd_evaluate(D, Row, [Label]) ), writeln(Label))"
    )
    assert answered and printed.split() == [label for _, label in answered]
