"""The widest proven reason, against enumeration of all inputs and all boxes of a small space."""

import itertools

import numpy as np
import pandas as pd
import pytest
from test_proven import ALL, VALUES, X, trained

import pyrulex
from pyrulex.auditing import widest

MODEL = trained()
ANSWERS = MODEL.predict(ALL)
ROWS = ALL.sample(24, random_state=1)


def conditions(name):
    """The mask on all inputs of every interval of a number, or every set of categories."""
    values = list(VALUES[name])
    if name in ("age", "debt"):
        sets = [values[a:b] for a, b in itertools.combinations(range(len(values) + 1), 2)]
    else:
        sets = [own for k in range(len(values)) for own in itertools.combinations(values, k + 1)]
    return np.array([ALL[name].isin(own) for own in sets])


def widest_supports():
    """For each input, the most rows of X in a box around it that has only one answer."""
    boxes = np.ones((1, len(ALL)), bool)
    for name in VALUES:
        boxes = (boxes[:, None] & conditions(name)).reshape(-1, len(ALL))
    boxes = boxes[sum((boxes & (own == ANSWERS)).any(axis=1) for own in set(ANSWERS)) == 1]
    return (boxes * boxes[:, ALL.sample(250, random_state=0).index].sum(axis=1)[:, None]).max(0)


def true_reasons(audited):
    reasons = audited.explain_all(ROWS, timeout=None)
    for k, reason in zip(ROWS.index, reasons, strict=True):
        covered = reason.covers(ALL)
        assert reason.proven and covered[k] and (ANSWERS[covered] == reason.label).all()
        assert reason.main.covers(ALL)[k] and len(reason.main.conditions) <= 4
    return reasons


def test_reasons_are_nearly_the_widest_of_all_boxes():
    reasons = true_reasons(pyrulex.audit(MODEL, X))
    shares = [reason.support for reason in reasons] / widest_supports()[ROWS.index]
    assert all(reason.minimal for reason in reasons)
    assert shares.max() == np.median(shares) == 1 and shares.mean() > 0.95


def test_a_reason_does_not_depend_on_earlier_rows_or_on_threads():
    forward = pyrulex.audit(MODEL, X).explain_all(ROWS, timeout=None)
    backward = pyrulex.audit(MODEL, X, n_jobs=3).explain_all(ROWS[::-1], timeout=None)
    assert [own.conditions for own in forward] == [own.conditions for own in backward[::-1]]


@pytest.mark.parametrize("lacking", [{"_GROWING": 0}, {"_CHEAP_MOVE": 0, "_ONLY_SLICES": 1e-9}])
def test_with_too_little_work_a_box_is_peeled_until_it_is_proven(lacking, monkeypatch):
    for name, value in lacking.items():
        monkeypatch.setattr(widest, name, value)
    assert np.median([own.support for own in true_reasons(pyrulex.audit(MODEL, X))]) > 5


def test_a_row_near_the_boundary_gets_no_more_digits_than_it_needs():
    rows = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (300, 2)), columns=["a", "b"])
    network = pyrulex.Network.from_layers([[[1], [0]]], [[-4.3217]], ["sigmoid"])
    reason = pyrulex.audit(network, rows).explain({"a": 4.3234567, "b": 5})
    assert list(map(str, reason.conditions)) == ["a >= 4.323"]


def test_rare_categories_are_not_listed_for_the_few_rows_that_they_add():
    towns = [f"t{k:02}" for k in range(21)]
    rows = pd.get_dummies(pd.Series(towns[:1] * 980 + towns[1:]), prefix="town", dtype=int)
    weights = np.where(np.arange(21) % 2, -1.0, 1.0)[:, None]
    audited = pyrulex.audit(pyrulex.Network.from_layers([weights], [[0]], ["sigmoid"]), rows)
    assert audited.explain(rows[:1]).support == 980
    assert audited.explain(rows[-1:]).support == 981
