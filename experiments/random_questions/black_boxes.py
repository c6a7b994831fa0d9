"""The other kinds of question, put to an audit that can only ask the model."""

from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.case import Case
from experiments.random_questions.claims import holds, holds_barely, holds_linear, holds_probability
from experiments.random_questions.counterfactuals import counterfactual, counterfactuals
from experiments.random_questions.pairs import independent, monotone
from experiments.random_questions.questions import (
    QUESTIONS,
    is_classifier,
)
from experiments.random_questions.reasons import explain


@QUESTIONS.add(4)
def black_box(case: Case, random: Generator) -> bool:
    """Put one of the questions above to an audit that can only ask the model."""
    questions = [
        holds,
        holds_linear,
        independent,
        monotone,
        explain,
        counterfactual,
        counterfactuals,
    ]
    questions += [holds_barely, holds_probability] * is_classifier(case)
    return bool(pick(random, questions)(case.black_box, random))
