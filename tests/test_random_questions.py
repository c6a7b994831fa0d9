"""A slice of `python -m experiments.random_questions`, and checks that it can fail."""

from dataclasses import replace

import pytest

import pyrulex
from experiments.random_questions import trial
from experiments.random_questions.__main__ import has_passed, main, print_problems, trials
from experiments.random_questions.faults import FAULTS, Fault
from experiments.random_questions.models import MODELS

SLICE = {"network": 8, "pipeline": 4, "wrapped_pipeline": 3, "onnx_graph": 3}


def test_no_random_question_gets_a_false_answer_and_few_get_none():
    done = []
    for model in (model for model in MODELS if MODELS[model].applies(None)):
        for own in trials(20 if "keras" in model else 100 * SLICE.get(model, 1), 0, 1, model):
            print_problems(own, model)
            done.append(own)
    assert has_passed(done)


def answer_every_claim(monkeypatch, status):
    holds = pyrulex.Audit.holds

    def changed(*arguments, **options):
        return replace(holds(*arguments, **options), status=status)

    monkeypatch.setattr(pyrulex.Audit, "holds", changed)


@pytest.mark.parametrize("status", ["proven", "vacuous"])
def test_a_false_answer_fails_the_run_and_names_its_seed(monkeypatch, capsys, status):
    answer_every_claim(monkeypatch, status)
    assert main(["--model", "network", "--seed", "2", "--count", "20"]) == 1
    printed = capsys.readouterr().out
    assert "--seed 2 --count 20 --model network" in printed
    assert "false, holds" in printed


def test_giving_up_does_not_pass(monkeypatch):
    answer_every_claim(monkeypatch, "undecided")
    done = trial.run_trial(2, 20, "network")
    assert {record.outcome for record in done.records} == {trial.RIGHT, trial.UNDECIDED}
    assert not has_passed([done])


@pytest.mark.parametrize(
    ("error", "outcome"), [(pyrulex.InputError, trial.REFUSED), (IndexError, trial.CRASHED)]
)
def test_a_model_that_gets_no_audit_counts_for_all_its_questions(monkeypatch, error, outcome):
    def fail(*_, **__):
        raise error("no audit")

    monkeypatch.setattr(pyrulex, "audit", fail)
    done = trial.run_trial(2, 20, "network")
    assert [record.outcome for record in done.records] == [outcome] * 20
    assert not has_passed([done])


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_still_applies(name):
    assert FAULTS[name].new in FAULTS[name].applied()


def test_a_fault_that_no_longer_applies_is_an_error():
    with pytest.raises(LookupError, match="0 times"):
        Fault("pyrulex/errors.py", "no such text", "", "network").applied()
