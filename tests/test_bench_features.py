"""The clock with which the benchmark of features times commands and the live REPL."""

import pickle
import subprocess

import pytest
from test_cli_audit import GRID, MODEL

from experiments.bench_features.clock import Clock


def test_a_check_that_fails_is_timed_but_an_error_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("experiments.bench_features.clock.PYRULEX", ("sh", "-c"))
    clock = Clock(tmp_path, cpu=True)
    clock.command("not passed", "exit 4")
    with pytest.raises(subprocess.CalledProcessError):
        clock.command("bad input", "exit 2")
    assert list(clock.cells) == [("not passed", "command")]


def test_a_goal_with_an_error_is_not_timed(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(MODEL))
    GRID.to_csv(tmp_path / "rows.csv", index=False)
    files = tmp_path / "model.pkl", tmp_path / "rows.csv", "--allow-pickle"
    clock = Clock(tmp_path, cpu=True)
    with pytest.raises(RuntimeError, match="nonsense"):
        clock.live_repl("start", files, {"good": "audit_evaluate(A, Row, _)", "bad": "nonsense("})
    assert list(clock.cells) == [("start", "REPL"), ("good", "REPL")]
