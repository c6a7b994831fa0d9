"""The saved format: released files open, damaged ones are named, and nothing is lost."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, swipl

import pyrulex
from pyrulex import InputError

FILES = ROOT / "tests" / "files"
ROWS = [
    {"colour": "red", "size": 3, "wet": True, "weight": 0.9},
    {"colour": "red", "size": 1, "wet": False, "weight": 0.9},
    {"colour": "blue", "size": 3, "wet": False, "weight": 0.1},
]
both = pytest.mark.parametrize("name", ["diagram_v1.json", "tree_v1.json"])


@both
def test_version_1_opens_without_prolog_or_tensorflow(name):
    program = (
        f"import pyrulex, sys; result = pyrulex.load({str(FILES / name)!r});"
        f"print(*result.predict({ROWS!r}), str(result).split()[0], 'keras' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], env={"PATH": ""}, text=True)
    assert printed.split() == [
        "ripe",
        "raw",
        "raw",
        "Exact:" if "diagram" in name else "Approximate:",
        "False",
    ]


def test_a_saved_diagram_answers_in_python_and_in_the_repl():
    diagram = pyrulex.load(FILES / "diagram_v1.json")
    assert (diagram.valid_count, diagram.count("ripe")) == (15, 4)
    assert diagram.verify(lambda t: np.where((t.colour == "red") & (t["size"] > 1), "ripe", "raw"))
    printed = swipl(
        f"load_diagram('{FILES / 'diagram_v1.json'}', D), bdd_count(D, ripe, N),"
        "bdd_explain(D, [red, 3, true], Why),"
        "catch(bdd_evaluate(D, [blue, 1, true], _), error(E, _), true),"
        "print(N-Why-E)"
    )
    assert printed.startswith("4-[colour=red,size>=2]-pyrulex_input(invalid_row(")


@both
def test_truncated_newer_and_foreign_files(name, tmp_path):
    text, path = (FILES / name).read_text(), tmp_path / "rules.json"
    for changed, message in [
        (text[:-40], "not complete"),
        (text.replace('"version":1', '"version":4'), "newer"),
        ("[]", "not a result"),
    ]:
        path.write_text(changed)
        with pytest.raises(InputError, match=message):
            pyrulex.load(path)


def places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@both
@pytest.mark.parametrize("version", [1, 3])
def test_any_damaged_field_is_refused_or_harmless(name, version, tmp_path):
    pyrulex.load(FILES / name).save(tmp_path / name)
    random = np.random.default_rng(0)
    text = ((FILES if version == 1 else tmp_path) / name).read_text()
    junk = [None, -1, 10**6, 1.5, "__import__('os')", [], {}, [[1]], True]
    refused = 0
    for _ in range(400):
        document = json.loads(text)
        spots = list(places(document))
        node, key = spots[random.integers(len(spots))]
        node[key] = junk[random.integers(len(junk))]
        (tmp_path / "rules.json").write_text(json.dumps(document))
        try:
            result = pyrulex.load(tmp_path / "rules.json")
            assert len(result.predict(ROWS)) == 3
            assert str(result)
        except InputError:
            refused += 1
    assert refused > 150


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    (path := tmp_path / "rules.json").write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(pyrulex.Error, match="No space left"):
        pyrulex.load(FILES / "tree_v1.json").save(path)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("rules.json", "old")]
