"""`pyrulex repl MODEL DATA`, against the model's own predict."""

import os
import pty
import select
import signal
import subprocess
import sys

import pytest
import skops.io
from support import ROOT
from test_cli_audit import GRID, MODEL

ANSWERS = MODEL.predict(GRID)
GRANTED, REFUSED = (ANSWERS == 5).sum(), ((GRID.pay >= 17) & (ANSWERS != 5)).sum()


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repl")
    skops.io.dump(MODEL, folder / "model.skops")
    GRID.to_csv(folder / "rows.csv", index=False)
    return [sys.executable, "-m", "pyrulex", "repl", folder / "model.skops", folder / "rows.csv"]


GOALS = {
    "audit_row(_A, 419, X)": "X = [pay=20, debt=4, sex=m, region=south].",
    "aggregate_all(count, (audit_row(_A, _, _R), audit_evaluate(_A, _R, 5)), X)": f"X = {GRANTED}.",
    "audit_evaluate(_A, [30, 9, f, north], X)": "X = 5.",
    "audit_explain(_A, [20, 0, f, north], X)": "X = [pay>=",
    "audit_counterfactual(_A, [0, 0, f, north], X, [where(sex = row(sex))])": "X = [pay=11].",
    "findall(_C, audit_counterfactual(_A, [10, 0, f, north], _C), X)": "X = [[pay=11], [sex=m]].",
    "assertz(concept(above(_N), pay > _N)), assertz(concept(rich, above(18)))": "true.",
    "audit_verdict(_A, rich implies '5', X)": "X = proven.",
    "audit_verdict(_A, pay - 2 * debt >= 11 implies p(5) > 0.6, X)": "X = proven.",
    "audit_verdict(_A, above(17) implies '5', X)": "X = refuted([pay=18, debt=4, sex=f,",
    "audit_verdict(_A, above(20) implies '5', vacuous(X, _))": "X = (above(20)implies'5').",
    'aggregate_all(count, audit_counterexample(_A, "pay >= 17 -> 5", _), X)': f"X = {REFUSED}.",
    "audit_independent(_A, [sex, region], X, [where(rich)])": "X = proven.",
    "audit_monotone(_A, debt, 5, X, [rising(false)])": "X = proven.",
    "catch(audit_verdict(_A, age > 3, _), error(pyrulex_input(_), _), X = bad)": "X = bad.",
    "catch(audit_evaluate(_A, [pay = 'x\\n).'], _), error(pyrulex_input(_), _), X = 0)": "X = 0.",
    "audit_evaluate(_A, [0, 0, f, north], 5)": "false.",
}


def test_piped_goals(command):
    goals = "".join(f"audit(_A), {goal}.\n" for goal in GOALS) + "nonsense(.\nhalt(3).\n"
    done = subprocess.run(command, input=goals, capture_output=True, text=True, timeout=120)
    answers = done.stdout.strip().split("\n\n")
    assert [own[: len(start)] for own, start in zip(answers, GOALS.values(), strict=True)] == list(
        GOALS.values()
    )
    assert done.returncode == 3 and "Syntax error" in done.stderr


def test_ctrl_c_stops_a_question_and_leaving_ends_python(command):
    terminal, theirs = pty.openpty()
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    os.close(theirs)

    def expect(text):
        seen = b""
        while text not in seen:
            assert select.select([terminal], [], [], 60)[0], seen
            seen += os.read(terminal, 4096)

    try:
        expect(b"?- ")
        os.write(
            terminal,
            b"audit(A), X is 7 * 111, writeln(X), repeat, audit_verdict(A, '5', proven).\n",
        )
        expect(b"777")
        os.killpg(process.pid, signal.SIGINT)
        expect(b"interrupted")
        os.write(terminal, b"audit(A), audit_evaluate(A, [20, 0, f, north], L), Y is L * 111.\n")
        expect(b"555")
        os.write(terminal, b"halt.\n")
        assert process.wait(60) == 0
    finally:
        process.kill()
        os.close(terminal)


def test_without_python_there_is_no_audit():
    goal = "use_module(library(pyrulex)), catch(audit(_), E, print_message(error, E))"
    swipl = ["swipl", "-p", f"library={ROOT / 'prolog'}", "-g", goal, "-t", "halt"]
    assert "pyrulex repl MODEL DATA" in subprocess.run(swipl, capture_output=True, text=True).stderr
