"""Put random questions to one random model, and record how each ended."""

import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

import pyrulex
from experiments.random_questions import black_boxes, comparisons, wrappers  # noqa: F401 (they add to QUESTIONS and MODELS)
from experiments.random_questions.case import Case, FalseAnswer
from experiments.random_questions.models import MODELS
from experiments.random_questions.questions import QUESTIONS

PER_MODEL = 100
RIGHT, UNDECIDED, REFUSED = "right", "undecided", "refused"
FALSE, CONTRADICTED, CRASHED = "false", "contradicted", "crashed"
OUTCOMES = (RIGHT, UNDECIDED, REFUSED, FALSE, CONTRADICTED, CRASHED)
# "contradicted" is a false proof that pyrulex itself noticed on the rows of X, and withheld.
FAILURES = (FALSE, CONTRADICTED, CRASHED)


@dataclass(frozen=True)
class Record:
    question: str
    outcome: str
    cause: str
    seconds: float


@dataclass(frozen=True)
class Trial:
    seed: int
    model: str
    description: str
    records: list[Record]


def run_trial(seed: int, count: int = PER_MODEL, model: str | None = None) -> Trial:
    """Ask `count` questions. The seed draws the kind of model too, unless `model` names one."""
    random = np.random.default_rng(seed)
    drawn = MODELS.draw(random)
    kind = MODELS[model or drawn.name]
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        case = Case(random, kind.function(random))
        while not _is_telling(case):
            case = Case(random, kind.function(random))
        opened = _record("audit", lambda: case.audit is not None)
        if opened.outcome != RIGHT:  # each question that the model should have had counts
            return Trial(seed, kind.name, str(case), [opened] * count)
        records = []
        for own in random.spawn(count):
            question = QUESTIONS.draw(own, case)
            records.append(_record(question.name, partial(question.function, case, own)))
    return Trial(seed, kind.name, str(case), records)


def _is_telling(case: Case) -> bool:
    """Answers about a model that nearly always says the same could be right by luck."""
    counts = np.unique(case.answers[case.valid], return_counts=True)[1]
    return bool(counts.max() <= 0.9 * counts.sum() and case.clear[case.in_X].any())


def _record(name: str, ask: Callable[[], bool]) -> Record:
    start, cause = time.process_time(), ""
    try:
        outcome = RIGHT if ask() else UNDECIDED
    except FalseAnswer as error:
        outcome, cause = FALSE, str(error)
    except pyrulex.ContradictionError as error:
        outcome, cause = CONTRADICTED, str(error)
    except (pyrulex.UndecidedError, pyrulex.LimitError) as error:
        outcome, cause = UNDECIDED, str(error)
    except pyrulex.InputError as error:
        outcome, cause = REFUSED, str(error)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        outcome, cause = CRASHED, f"{error!r:.300} at {Path(place.filename).name}:{place.lineno}"
    return Record(name, outcome, cause, time.process_time() - start)
