"""The clock with which the benchmark of features times commands and the live REPL."""

import pickle
import subprocess

import pytest
from test_cli_audit import GRID, MODEL

from experiments.bench_features.clock import Clock


@pytest.fixture
def files(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(MODEL))
    GRID.to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "model.pkl", tmp_path / "rows.csv", "--allow-pickle"


def test_a_refuted_claim_is_timed_but_an_error_is_not(tmp_path, files):
    clock = Clock(tmp_path, cpu=True)
    clock.command("refuted", "audit", *files, "--claim", "pay >= 0 -> 5", "--strict")
    with pytest.raises(subprocess.CalledProcessError):
        clock.command("wrong", "no-such-command")
    assert list(clock.cells) == [("refuted", "command")]


def test_a_goal_with_an_error_is_not_timed(tmp_path, files):
    clock = Clock(tmp_path, cpu=True)
    with pytest.raises(RuntimeError, match="nonsense"):
        clock.live_repl("start", files, {"good": "audit_evaluate(A, Row, _)", "bad": "nonsense("})
    assert list(clock.cells) == [("start", "REPL"), ("good", "REPL")]
