"""A slice of `python -m experiments.random_models`, and a check that it can fail."""

from dataclasses import replace

import numpy as np
import pytest
from support import all_rows

from experiments.random_models import trial
from experiments.random_models.__main__ import main
from experiments.random_models.case import Case

for library in ("keras", "onnxruntime", "skl2onnx", "skops"):
    pytest.importorskip(library)


@pytest.mark.parametrize("library", range(3), ids=list(trial.LIBRARIES)[:3])
def test_no_random_model_gets_wrong_rules(library):
    trials = [trial.run_trial(seed) for seed in range(library, 45, 3)]
    assert [str(each) for each in trials if each.failed] == []
    outcomes = [each.outcome for each in trials]
    assert trial.READ in outcomes
    assert outcomes.count(trial.REFUSED) <= 3


def test_no_random_torch_module_gets_wrong_rules():
    pytest.importorskip("torch")
    assert {trial.run_trial(seed, "PyTorch").outcome for seed in range(8)} == {trial.READ}


def test_one_wrong_input_is_noticed():
    def parity(rows):
        return rows.sum(axis=1) % 2

    case = Case(parity, all_rows(8).astype(int), parity, [])
    other = replace(case, answer=lambda rows: parity(rows) | rows.all(axis=1))
    random = np.random.default_rng(0)
    assert trial.judge(case, random)[0] == trial.BLACK_BOX
    assert trial.judge(other, random) == (trial.WRONG, "1 of 256 inputs")


def test_a_crash_fails_the_run_and_names_its_seed(monkeypatch, capsys):
    monkeypatch.setattr("pyrulex.extract", lambda *_, **__: [][0])
    assert main(["--seed", "4", "--count", "1"]) == 1
    assert "seed 4: IndexError" in capsys.readouterr().out
