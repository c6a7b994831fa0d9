"""Bad and random input gives the right answer or one of our errors, never anything else."""

import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from support import OWN_CASES, ROOT

import pyrulex
from pyrulex import InputError, LimitError, Network, extract, extract_bdd, load_network
from pyrulex.constraints import parse
from pyrulex.data.table_file import read_table

NET = Network.from_layers([np.ones((3, 2))], [[0, 1]], ["softmax"])
FACTS = (
    b"inputs([a, b]).\nunit(y, 0.5).\nweight(a, y, 1).\nweight(b, y, -2).\nconstraint(a or b).\n"
)
LAYERS = {
    "weights": [[[1, 2], [0.5, -1]], [[1], [1]]],
    "biases": [[0, 1], [0]],
    "inputs": ["a", "b"],
}
LAYERS["constraint"] = {"kind": "one_hot", "groups": [[0, 1]]}


def mutants(content, count):
    random = np.random.default_rng(0)
    for _ in range(count):
        data = bytearray(content)
        for _ in range(random.integers(1, 4)):
            at, size = random.integers(len(data) + 1), random.integers(1, 6)
            start = random.integers(len(content))
            data[at : at + size * random.integers(2)] = [
                b"",
                content[start : start + size],
                random.bytes(1),
                random.choice([b"-", b'"', b"[", b",", b"1e999", b"null", b"\n", b"'"]),
            ][random.integers(4)]
        yield bytes(data)


def test_fuzzed_constraints_read_back_or_are_refused():
    text = (
        b"at_most(2, [a, 'b c', not d]) and (x in {1, y} -> z >= 2.5) <-> exactly 1 of (a, b) | ~q"
    )
    read = 0
    for mutant in mutants(text, 1500):
        with suppress(InputError):
            constraint = parse(mutant.decode("latin-1"))
            read += 1
            assert parse(str(constraint)) == constraint, mutant
    assert 50 < read < 1400


def test_fuzzed_claims_with_arithmetic_are_answered_or_refused():
    rows = pd.DataFrame({"x0": [1, 5, 9], "x1": [0.5, 2.5, 4.0], "x2": [0, 1, 1]})
    asked = pyrulex.audit(NET, rows, class_names=["no", "yes"])
    text = b"x1 / (x0 + 2) <= 0.4 and 2 * x0 - x1 > -3 * (x2 = 1) -> p(yes) - p(no) >= 0.1 or yes"
    read = 0
    for mutant in mutants(text, 600):
        with suppress(InputError, LimitError):
            claim = parse(mutant.decode("latin-1"))
            assert parse(str(claim)) == claim, mutant
            str(asked.holds(claim, timeout=0.2))
            read += 1
    assert 10 < read < 500


READERS = {
    "n.json": (json.dumps(LAYERS).encode(), extract_bdd),
    "n.pl": (FACTS, extract_bdd),
    "t.csv": (b'a,b,c\n1,"x, y",2.5\n3,z,-1\n4,z,1e3\n', read_table),
    "m.keras": ((OWN_CASES / "tic_tac_toe.keras").read_bytes(), load_network),
    "m.onnx": ((ROOT / "tests" / "files" / "keras.onnx").read_bytes(), load_network),
    "r.json": ((ROOT / "tests" / "files" / "diagram_v1.json").read_bytes(), pyrulex.load),
}


@pytest.mark.parametrize("name", READERS)
def test_fuzzed_files_are_read_or_refused(name, tmp_path):
    content, read = READERS[name]
    refused = 0
    for mutant in mutants(content, 400):
        (tmp_path / name).write_bytes(mutant)
        try:
            read(tmp_path / name)
        except InputError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    "method", ["auto", "exact", "distil", "anndt", "deepred", "hypinv", "eclaire"]
)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.zeros((0, 3)), "no rows"),
        (pd.DataFrame(), "no rows"),
        (np.zeros((5, 4)), "4 columns"),
        ([[1, 2, 3], [1, 2]], "differ in length"),
        ([[1, 0, np.inf]], "row 0, column 'x2'"),
        (None, "X"),
    ],
)
def test_bad_rows(method, X, message):
    with pytest.raises(InputError, match=message):
        extract(NET, X, method)


def test_a_model_that_gives_nonsense():
    X = np.random.default_rng(0).normal(size=(40, 2))
    with pytest.raises(InputError, match="NaN"):
        extract(lambda rows: np.full((len(rows), 2), np.nan), X)
    with pytest.raises(InputError, match="rows"):
        extract(lambda rows: np.zeros((3, 2)), X)


def test_stated_limits():
    with pytest.raises(LimitError, match="10,000"):
        extract_bdd(Network.from_layers([np.ones((10_001, 1))], [[0]]))
    deep, b, c = map(parse, "abc")
    with pytest.raises(LimitError, match="nesting"):
        for _ in range(2000):
            deep = ~(deep & b | c)
