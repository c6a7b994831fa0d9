"""Audits of small random models, against enumeration with the model's own library."""

from functools import partial

import numpy as np
import pytest
from audit_cases import (
    FUNCTIONS,
    HEADS,
    STEPS,
    dated_case,
    keras_case,
    onnx_case,
    plain_case,
    sklearn_case,
)
from audit_checks import (
    CHECKS,
    answer_is,
    as_dict,
    check_holds,
    check_share,
    random_premise,
    some_rows,
)

import pyrulex

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CASES = {
    **{name: partial(plain_case, activation=name) for name in FUNCTIONS},
    **{f"{name} head": partial(plain_case, head=name) for name in HEADS},
    **{name: partial(sklearn_case, steps=name) for name in STEPS},
    **{name: partial(sklearn_case, limit=name) for name in ("constraint", "observed", "ranges")},
    "no hidden layer": partial(plain_case, depth=0),
    "four hidden layers": partial(plain_case, depth=4, limit="constraint"),
    "dates": dated_case,
    "keras": keras_case,
    "onnx": partial(onnx_case, head="several"),
    "real relu": partial(plain_case, activation="relu", head="several", real=True),
    "real regression": partial(plain_case, activation="silu", head="value", real=True),
    "real gaps": partial(sklearn_case, steps="log1p", head="logit", real=True, gaps=True),
    "real onnx": partial(onnx_case, real=True),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param](list(CASES).index(request.param))


@pytest.mark.parametrize("check", CHECKS)
def test_answers_agree_with_enumeration(case, check):
    check(case, np.random.default_rng(0))


def test_share_bounds(case):
    check_share(case, np.random.default_rng(1))


def test_the_claims_are_a_mix_of_true_and_false_ones():
    seen = check_holds(plain_case(0, "relu", "several"), np.random.default_rng(0))
    assert set(seen) == {"proven", "refuted"}


@pytest.mark.parametrize("seed", range(3))
def test_an_audit_and_a_diagram_agree(seed):
    random = np.random.default_rng(seed)
    case = sklearn_case(seed, head=["logit", "several"][seed % 2], limit="constraint", gaps=False)
    audit, diagram = case.audit, pyrulex.extract(case.model, case.X, "exact", **case.options)
    for answer in random.choice(case.answers, 6):
        claim = (random_premise(case, random) >> answer_is(case, answer)).text
        assert audit.holds(claim).status == diagram.holds(claim).status, claim
    for name in case.X:
        ours, theirs = audit.independent(name), diagram.independent(name)
        assert ours.status == theirs.status, name
        assert np.array_equal(ours.rows, theirs.rows), name
        (low, high), (share, _) = ours.share(), theirs.share()
        assert low - 1e-9 <= share <= high + 1e-9, name
    for name in ("age", "kids", "size"):
        for rising in (True, False):
            ours, theirs = (r.monotone(name, "a", rising=rising) for r in (audit, diagram))
            assert ours.status == theirs.status, name
            assert np.array_equal(ours.rows, theirs.rows), name
    for row in map(as_dict, some_rows(case, random, 4)):
        fixed = ["age", "region", "kids"]
        ours, theirs = (r.counterfactual(row, fixed=fixed) for r in (audit, diagram))
        assert (ours is None) == (theirs is None)
        assert ours is None or len(ours.changes) == len(theirs.changes)


def test_two_jobs_give_the_same_answers():
    case = sklearn_case(0, "scaled", "several", gaps=True)
    rows, both = case.X[:12], pyrulex.audit(case.model, case.X, n_jobs=2)
    each = rows.to_dict("records")
    assert list(map(str, both.explain_all(rows))) == [str(case.audit.explain(r)) for r in each]
    alone = [str(case.audit.counterfactual(row, fixed=["region"])) for row in each]
    assert list(map(str, both.counterfactual_all(rows, fixed=["region"]))) == alone
