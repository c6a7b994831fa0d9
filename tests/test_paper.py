"""A small version of `make paper`."""

import pandas as pd
import pytest

from experiments.paper.__main__ import main
from pyrulex import Perceptron

pytest.importorskip("keras")


def test_a_small_run_repeats_exactly(tmp_path):
    for name in "ab":
        options = ["--folder", str(tmp_path / name), "--trials", "3", "--jobs", "1"]
        main(["table1", "sharing", "--sizes", "1", "6", *options])
        main(["figures", "figure8", "figure9", "training", "--epochs", "2", *options])
    tables = sorted((tmp_path / "a").glob("*.csv"))
    assert len(tables) == 6
    for path in tables:
        assert path.read_text() == (tmp_path / "b" / path.name).read_text()
    table1 = pd.read_csv(tmp_path / "a" / "table1.csv")
    assert list(table1) == ["inputs", "tree", "patterns", "nodes", "nodes_per_pattern"]
    assert table1.nodes[0] == pytest.approx(table1.patterns[0] + 2)
    figure9 = pd.read_csv(tmp_path / "a" / "figure9.csv")
    assert figure9.constraint.tolist() == [(n + 1) * (6 - n) for n in range(7)]
    assert pd.read_csv(tmp_path / "a" / "training.csv").epoch.tolist() == [0, 1, 2]


def test_the_worked_examples_from_python():
    g = Perceptron({"c": 1, "d": 2, "e": 3, "f": 5}, 4)
    (f,) = g.search_tree().children
    assert (g.search_tree().imin, f.imin, f.children[0].imin, g.pattern_count()) == (-11, -1, 5, 2)
    three_of_five = Perceptron(dict.fromkeys("abcde", -1), 0)
    assert (three_of_five.pattern_count(), three_of_five.bdd_size()) == (10, 9)
    assert three_of_five.bdd()[1][-1][1] == "not a"
