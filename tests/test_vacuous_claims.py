"""Claims that say nothing of the model, where a proof ends, and answers that are pickled."""

import copy
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest

from pyrulex import InputError, Network, audit, extract
from pyrulex.auditing.findings import Explained
from pyrulex.cli import main
from pyrulex.diagram.from_tree import to_diagram
from pyrulex.results.counterfactual import Counterfactual

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LABELS = ["no", "yes"]
RULE = "job_a -> n <= 25"
NAMES = ["n", "m", "job_a", "job_b", "job_c"]
GRID = pd.DataFrame(
    [(n, m, *job) for n in range(1, 32) for m in range(4) for job in np.eye(3, dtype=int)],
    columns=NAMES,
).query("job_a == 0 or n <= 25")
WEIGHTS, BIAS = np.array([[1.0], [2], [3], [0], [0]]), [-20.5]
MODEL = Network.from_layers([WEIGHTS], [BIAS], ["sigmoid"], inputs=NAMES)
IS_YES = GRID.to_numpy() @ WEIGHTS[:, 0] + BIAS[0] > 0
LOANS = pd.DataFrame({"amount": [250, 9000.5, 18424], "duration": [4, 30, 72]})


def loan_model(activation="sigmoid"):
    return Network.from_layers([[[0.001], [0]]], [[-10]], [activation], inputs=list(LOANS))


@pytest.fixture(scope="module")
def loans():
    return audit(loan_model(), LOANS, class_names=["approve", "reject"])


@pytest.fixture(scope="module")
def audited():
    return audit(MODEL, GRID, RULE, class_names=LABELS)


@pytest.fixture(scope="module")
def exact():
    return extract(MODEL, GRID, "exact", constraint=RULE, class_names=LABELS)


@pytest.fixture(params=["audited", "exact"])
def asked(request):
    return request.getfixturevalue(request.param)


def random_formula(random, depth):
    """Its text, and its truth on the grid as a function of whether the answer is yes."""
    if depth == 0:
        kind = random.integers(5)
        if kind < 2:
            return LABELS[kind], lambda yes: yes == kind
        if kind == 2:
            flag = random.choice(NAMES[2:])
            return flag, lambda _: GRID[flag].to_numpy() > 0
        name, top = ("n", 40) if kind == 3 else ("m", 6)
        text = f"{name} {random.choice(['<', '>', '<=', '>='])} {random.integers(-2, top)}"
        return text, lambda _: GRID.eval(text).to_numpy()
    (a, left), (b, right) = (random_formula(random, random.integers(depth)) for _ in range(2))
    return [
        (f"({a} or {b})", lambda yes: left(yes) | right(yes)),
        (f"({a} -> {b})", lambda yes: ~left(yes) | right(yes)),
        (f"(not ({a} and {b}))", lambda yes: ~(left(yes) & right(yes))),
        (f"(not {a} or {b})", lambda yes: ~left(yes) | right(yes)),
    ][random.integers(4)]


def test_random_claims_against_enumeration(asked):
    random, seen = np.random.default_rng(0), []
    for _ in range(200):
        parts = [random_formula(random, 3) for _ in range(random.integers(1, 3))]
        expected = "proven"
        if not all(truth(IS_YES).all() for _, truth in parts):
            expected = "refuted"
        elif any(
            ("yes" in text or "no" in text.replace("not", ""))
            and all(truth(np.full(len(GRID), yes)).all() for yes in (False, True))
            for text, truth in parts
        ):
            expected = "vacuous"
        claim = " and ".join(text for text, _ in parts)
        verdict = asked.holds(claim)
        assert (verdict.status, bool(verdict)) == (expected, expected == "proven"), claim
        seen.append(expected)
    assert min(map(seen.count, ("proven", "refuted", "vacuous"))) >= 5


@pytest.mark.parametrize(
    "claim",
    [
        "amount > 20000 -> reject",
        "amount > 20000 -> approve",
        "not amount > 20000 or approve",
        "(amount > 15000 -> reject) and (amount > 20000 and duration > 9 -> approve)",
    ],
)
def test_a_premise_beyond_a_range_names_it(loans, claim):
    verdict = loans.holds(claim)
    assert verdict.status == "vacuous" and not verdict
    for text in str(verdict), verdict._repr_html_():
        assert "the range of amount is 250 to 18424" in text and "ranges=" in text
        assert "range of duration" not in text


def test_a_wider_range_gives_a_real_answer():
    wide = audit(loan_model(), LOANS, ranges={"amount": (0, 30000)}, class_names=LABELS)
    assert wide.holds("amount > 20000 -> yes")
    assert wide.holds("amount > 20000 -> no").status == "refuted"


@pytest.mark.parametrize(
    ("claim", "cause"),
    [
        ("n > 48 and n < 12 -> yes", "Check the claim itself"),
        ("yes or no", "Check the claim itself"),
        ("job_a and n > 27 -> no", "meets (job_a implies n <= 25)"),
        ("job_a and job_b -> no", "groups=False"),
        ("n > 3 and n < 4 -> yes", "n takes only"),
    ],
)
def test_other_causes_are_named(asked, claim, cause):
    verdict = asked.holds(claim)
    assert verdict.status == "vacuous" and cause in verdict.cause


def test_a_category_list_is_named():
    table = pd.DataFrame(itertools.product(["red", "blue"], [0, 1]), columns=["colour", "big"])
    diagram = extract(lambda X: np.where(X.big > 0, "yes", "no"), table, "exact")
    cause = diagram.holds("colour not in {red, blue} -> yes").cause
    assert "colour takes only the values" in cause and "red" in cause


def test_a_claim_without_the_answer_is_not_vacuous(loans):
    assert loans.holds("amount > 20000 -> duration > 100")
    assert loans.holds("duration > 5").status == "refuted"


def test_a_regression():
    a = audit(loan_model("linear"), LOANS, output="value")
    for claim in "amount > 20000 -> y0 < 0", "y0 > 3 or y0 <= 3":
        assert a.holds(claim).status == "vacuous"
    assert a.holds("y0 <= 9").ends == ()
    assert a.holds("y0 <= 9") and a.holds("y0 <= 8").status == "refuted"


def test_proven_rules_and_trees(audited):
    tree = extract(MODEL, GRID, "distil", constraint=RULE, class_names=LABELS)
    proven = audited.rules(max_rules=1)
    for diagram in proven, to_diagram(tree):
        for claim in "yes or no", "n > 27 and n < 20 -> no":
            assert diagram.holds(claim).status == "vacuous"
    assert "the range of n is 1 to 31" in proven.holds("n > 31 -> no").cause


def test_a_proof_says_where_it_ends(loans, asked):
    verdict = loans.holds("amount > 15000 -> reject")
    assert verdict and verdict.ends == (("amount", "above", 18424),)
    assert verdict.outcome.endswith("the proof does not cover amount above 18424")
    assert loans.holds("15000 < amount <= 18424 -> reject").outcome == "holds on every valid input"
    assert asked.holds("n < 5 and 1 <= m <= 2 -> no").ends == (("n", "below", 1),)
    assert asked.holds("n = 30 and m > 1 -> yes").ends == (("m", "above", 3),)


@pytest.mark.parametrize("format", ["text", "html"])
def test_reports(loans, format):
    claims = ["amount > 20000 -> reject", "amount > 15000 -> reject"]
    report = " ".join(loans.export(format, claims=claims, parts=[]).split())
    assert "the range of amount is 250 to 18424" in report and "amount above 18424" in report
    assert "This claim says nothing about the model: amount" in report


def test_strict_fails(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("pyrulex.cli.files.open_model", lambda *_: loan_model())
    LOANS.to_csv(data := tmp_path / "loans.csv", index=False)
    command = ["audit", "model", str(data), "--strict", "--claim", "amount > 20000 -> 1"]
    assert main(command) == 4
    assert "Vacuous." in capsys.readouterr().out
    assert main([*command, "--range", "amount", "0", "30000"]) == 0


@pytest.mark.parametrize("nearest", [False, True])
def test_a_counterfactual_says_if_it_may_not_be_the_nearest(nearest):
    found = Counterfactual({"n": 1}, {"n": 30}, "yes", nearest)
    finding = Explained(0, "row 0", {"n": 1}, None, found, (), None, True)
    for text in str(found), repr(found), found._repr_html_(), finding.change:
        assert ("may not be the nearest" in text) != nearest


def pickled(value):
    return pickle.loads(pickle.dumps(value))


def test_answers_can_be_pickled(asked):
    for claim in "yes", "n > 30 -> yes", "n > 99 -> yes":
        verdict = asked.holds(claim)
        assert pickled(verdict) == verdict
    for verdict in asked.independent("m"), asked.monotone("n", "no"), asked.monotone("n", "yes"):
        again = pickled(pickled(verdict))
        assert again == verdict and str(again) == str(verdict)
        assert np.array_equal(again.rows, verdict.rows)
    row = GRID.iloc[[0]]
    found, reason = asked.counterfactual(row), asked.explain(row)
    assert pickled(found) == found and str(pickled(found)) == str(found)
    assert str(pickled(reason)) == str(reason)
    assert np.array_equal(pickled(reason).covers(GRID), reason.covers(GRID))


def test_a_pickle_keeps_a_share_that_is_known(asked):
    verdict = asked.independent("m")
    with pytest.raises(InputError, match="pickled without its share"):
        pickled(verdict).share()
    share = copy.deepcopy(verdict).share(1)
    assert 0 < share[1] <= 1
    assert verdict.share(1) == pickled(verdict).share()
