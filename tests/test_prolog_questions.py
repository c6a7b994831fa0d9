"""The rows that Python sends to the live REPL."""

import numpy as np
import pandas as pd

import pyrulex
from pyrulex.auditing.prolog_questions import PrologQuestions
from pyrulex.engine import Term, terms


def test_a_black_box_answers_many_rows_in_one_call():
    X = pd.DataFrame({"pay": [1.5, np.nan, 7.25, 1.5] * 50, "town": [*"abba"] * 50})
    calls = []

    def model(rows):
        calls.append(len(rows))
        return np.where(rows["pay"] > 5, "yes", "no")

    questions = PrologQuestions(pyrulex.audit(model, X))
    calls.clear()
    rows = list(map(terms.write, questions.answer(Term("rows", 0, 1000))))
    assert calls == [len(X)]
    assert rows == 50 * [
        f"'-'(['='('pay',{pay}),'='('town','{town}')],'{answer}')"
        for pay, town, answer in [
            (1.5, "a", "no"),
            ("'special'('missing')", "b", "no"),
            (7.25, "b", "yes"),
            (1.5, "a", "no"),
        ]
    ]
