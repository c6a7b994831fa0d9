"""Comparisons of a model with itself at another threshold, and the checks of their verdicts."""

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.case import Case, require
from experiments.random_questions.formulas import TRUE, linear_premise, premise
from experiments.random_questions.questions import QUESTIONS, TIMEOUT


@QUESTIONS.add(1, lambda case: case.model.head in ("binary", "threshold"))
def compare(case: Case, random: Generator) -> bool:
    where = pick(random, [premise, linear_premise])(random, case.columns)
    where, threshold = pick(random, [where, TRUE]), float(random.uniform(0.3, 0.7))
    verdict = case.audit.compare(case.model.source, where.text, TIMEOUT, threshold=threshold)
    about = f"compare({where.text!r}, threshold={threshold}) is {verdict.status}"
    compared, scores = case.valid & where.holds(case.grid, None), case.outputs[:, 1]
    is_clear = case.clear & (abs(scores - threshold) > case.noise)
    differs = compared & is_clear & ((scores > threshold) != case.answers)
    if verdict.status == "refuted":
        row, answer = case.example(example := verdict.counterexample)
        score = case.model.outputs(case.as_returned(example))[0, 1]
        is_other = (score > threshold) != answer[0] or abs(score - threshold) <= case.noise
        require(where.holds(row, None)[0] and is_other, f"{about} by {example}")
    elif verdict.status != "undecided":
        case.require_none(compared if verdict.status == "vacuous" else differs, about)
    is_right = np.asarray(verdict.rows == differs[case.in_X])[is_clear[case.in_X]]
    require(is_right.all(), f"{about}, with the wrong rows")
    return bool(verdict.status != "undecided")
