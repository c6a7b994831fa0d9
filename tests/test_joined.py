"""Diagrams joined from rules, with cuts and undecided inputs, against enumeration."""

import json
import operator
from functools import cache
from itertools import product
from math import inf
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from databases import database  # noqa: F401
from support import assert_prime, assert_prime_cover, swipl

import pyrulex
from pyrulex import InputError, extract
from pyrulex.data.feature import Feature
from pyrulex.data.schema import Schema
from pyrulex.diagram.joined import join_rules
from pyrulex.errors import UndecidedError

SCHEMA = Schema(
    (
        Feature("age", "integer", range=(-2, 6)),
        Feature("area", "category", ("n", "s", "w")),
        Feature("debt", "real", range=(-1, inf)),
        Feature("rank", "ordinal", (1, 2, 3, 4)),
        Feature.boolean("owner"),
    )
)
# Each threshold of debt and a value in each gap, so that every possible cell has a row.
DEBTS = [-1.0, -0.5, 0.0, 0.25, 0.5, 1.0, 2.0, 3.0]
COLUMNS = {
    "age": range(-2, 7),
    "area": "nsw",
    "debt": DEBTS,
    "rank": range(1, 5),
    "owner": [False, True],
}
SPACE = pd.DataFrame(product(*COLUMNS.values()), columns=list(COLUMNS))
OUTSIDE = [SPACE.iloc[0].to_dict() | c for c in ({"age": 7}, {"age": 1.5}, {"debt": -1.5})]
OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATORS |= {"=": operator.eq, "!=": operator.ne}
THRESHOLDS = {"age": [-1, 0, 2.5, 4], "debt": [0, 0.5, 2], "rank": [2, 3]}


def random_test(random):
    name = random.choice([*COLUMNS, "age", "debt"])
    if name == "owner":
        return "owner", SPACE.owner.to_numpy()
    op = random.choice(["=", "!="] if name == "area" else list(OPERATORS))
    value = random.choice(THRESHOLDS.get(name, ["n", "s"]))
    return f"{name} {op} {value}", OPERATORS[op](SPACE[name], value).to_numpy()


@cache
def built(seed):
    random = np.random.default_rng(seed)
    constraint, valid = None, np.ones(len(SPACE), bool)
    if seed % 2:
        constraint, valid = "age > 3 -> debt < 2", ((SPACE.age <= 3) | (SPACE.debt < 2)).to_numpy()
    rules, y = [], np.full(len(SPACE), "", "U1")
    for label in "abc" * 12:
        texts, masks = zip(*(random_test(random) for _ in range(3)), strict=True)
        own = np.all(masks, axis=0) & valid
        if own.any() and np.isin(y[own], ["", label]).all():
            rules.append((texts, label))
            y[own] = label
    d = join_rules(SCHEMA, rules, constraint, "abc", random.permutation(list(COLUMNS)).tolist())
    # One row for each cell of debt, since counts take each once.
    cell = np.searchsorted(d.schema["debt"].cuts, DEBTS)
    counted = SPACE.debt.isin(np.array(DEBTS)[np.unique(cell, return_index=True)[1]]).to_numpy()
    answers = [label or None for label in y.tolist()]
    return SimpleNamespace(
        d=d, valid=valid, y=y, known=y != "", counted=counted & valid, answers=answers
    )


@pytest.fixture(params=range(6))
def case(request):
    return built(request.param)


def test_three_outcomes_survive_saving_sifting_and_trees(case, tmp_path):
    case.d.save(tmp_path / "d.json")
    case.d.to_ruletree().save(tmp_path / "t.json")
    loaded, tree = pyrulex.load(tmp_path / "d.json"), pyrulex.load(tmp_path / "t.json")
    assert str(loaded) == str(case.d)
    assert case.d.sift().node_count <= case.d.node_count
    assert np.array_equal(loaded.valid(SPACE), case.valid)
    for result in (case.d, loaded, loaded.sift(), tree):
        assert result.guarantee.kind == "proven"
        assert np.array_equal(result.covers(SPACE), case.known)
        assert np.array_equal(result.predict(SPACE[case.known]), case.y[case.known])
        assert not result.covers([*OUTSIDE, OUTSIDE[0] | {"age": 0, "area": "?"}]).any()
        assert None not in [rule.label for rule in result.rules()]
        for ask in (result.predict, result.explain):
            with pytest.raises(UndecidedError, match="row 0 is not covered"):
                ask(SPACE[case.valid & ~case.known][:1])
        for row in OUTSIDE:
            with pytest.raises(InputError, match=r"not a valid input.*(age|debt)"):
                result.predict(row)
        comparison = case.d.compare(result)
        assert (comparison.count, comparison.undecided) == (0, case.d.undecided_count)


def test_counts_and_influence(case):
    assert case.d.valid_count == case.counted.sum()
    assert case.d.undecided_count == (case.counted & ~case.known).sum()
    for label in "abc":
        own = case.counted & (case.y == label)
        assert case.d.count(label) == own.sum()
        assert (
            case.d.count(label, "age >= 2 and age != 5") == own[SPACE.age.isin([2, 3, 4, 6])].sum()
        )
    answered = SPACE.assign(y=case.y)[case.counted & case.known]
    for name, share in case.d.influence().items():
        outcomes = answered.groupby([other for other in COLUMNS if other != name]).y
        assert share == pytest.approx((outcomes.transform("nunique") > 1).mean())


def test_rules_and_reasons_stay_off_undecided_inputs(case):
    space, y = SPACE[case.valid], case.y[case.valid]
    rules = list(case.d.rules())
    for label in "abc":
        assert_prime_cover([rule for rule in rules if rule.label == label], space, y == label)
    cover = list(case.d.rules(SPACE[::7]))
    assert np.any([rule.covers(SPACE[::7]) for rule in cover], 0)[case.known[::7]].all()
    for rule in [*cover, *case.d.explain_all(SPACE[case.known][::60])]:
        assert_prime(rule, space, y == rule.label)


def test_counterfactuals_and_robustness(case):
    for i in np.flatnonzero(case.known)[::40]:
        row = SPACE.iloc[i]
        distance = SPACE.ne(row).sum(axis=1).to_numpy(float)
        other = distance[case.known & (case.y != case.y[i])].min(initial=inf)
        unknown = distance[case.valid & ~case.known].min()
        if other < inf:
            found = case.d.counterfactual(row)
            assert (len(found.changes), found.nearest) == (other, other <= unknown)
            assert found.label != case.y[i]
        if other <= unknown:
            assert case.d.robustness(row) == other
        else:
            with pytest.raises(UndecidedError):
                case.d.robustness(row)


def test_claims(case):
    random, seen = np.random.default_rng(0), set()
    for label in "abc" * 12:
        texts, masks = zip(*(random_test(random) for _ in range(4)), strict=True)
        y = case.y[np.all(masks, axis=0) & case.valid]
        status = "refuted" if set(y) - {"", label} else "undecided" if "" in y else "proven"
        status = status if len(y) else "vacuous"
        verdict = case.d.holds(f"{' and '.join(texts)} -> {label}")
        assert (verdict.status, bool(verdict)) == (status, status == "proven")
        if status == "refuted":
            assert case.d.predict(verdict.counterexample)[0] != label
        seen.add(status)
    assert len(seen) > 1


def test_compare_and_verify(case):
    other = built(2)
    comparison = case.d.compare(other.d)
    assert bool(comparison.count) == (case.known & other.known & (case.y != other.y)).any()
    if comparison.count:
        assert case.d.predict(comparison.example) != other.d.predict(comparison.example)

    def model(rows):
        return case.d.predict(rows)  # which raises if it is asked about an undecided row

    def truth(codes):
        return model(SCHEMA.decode(codes, frame=True))[:, None] == np.array(list("abc"))

    checks = [
        pyrulex.Diagram(case.d.nodes, "abc", case.d.constraint, truth=own).verify()
        for own in (truth, lambda codes: np.roll(truth(codes), 1, axis=1))
    ]
    assert list(map(bool, checks)) == [True, False]
    assert "not covered" in str(checks[0])


def test_python_prolog_and_the_repl(case, tmp_path):
    rows = [*SPACE[::5].to_dict("records"), *OUTSIDE]
    wanted = np.where(case.known, case.y, np.where(case.valid, "undecided", "invalid"))
    wanted = [*wanted[::5].tolist(), *["invalid"] * len(OUTSIDE)]
    scope = {}
    exec(case.d.export("python"), scope)
    assert [scope["predict"](row) or scope["outcome"](row)[0] for row in rows] == wanted
    case.d.save(tmp_path / "d.json")
    facts = (", ".join(f"{k} = {v}" for k, v in row.items()).lower() for row in rows)
    program = tmp_path / "rules.pl"
    program.write_text(case.d.export("prolog") + "".join(f"row([{row}]).\n" for row in facts))
    exported = "predict(R, A) -> true ; undecided(R) -> A = undecided ; A = invalid"
    loaded = (
        "catch(bdd_evaluate(D, R, [A]), error(E, _),"
        " ( E = pyrulex_undecided(_) -> A = undecided ; E = pyrulex_input(_), A = invalid ))"
    )
    goal = f"load_diagram('{tmp_path / 'd.json'}', D), bdd_size(D, N), writeln(N)"
    for ask in (exported, loaded):
        goal += f", forall(row(R), ( ( {ask} ), writeln(A) ))"
    assert swipl(goal, program).split() == [str(case.d.node_count), *wanted, *wanted]


def test_sql(database):  # noqa: F811
    for case in map(built, (0, 1, 3)):
        rows = [*SPACE[::11].to_dict("records"), *OUTSIDE]
        rows = [row | {"age": float(row["age"])} for row in rows]
        wanted = [*case.answers[::11], *[None] * len(OUTSIDE)]
        assert database.answers(case.d.export("sql"), rows) == wanted


def test_drawings_and_wording():
    diagram = built(0).d
    for form in ("dot", "svg", "html"):
        assert "not covered" in diagram.export(form)
    assert "Not covered: no rule applies to some of the" in str(diagram)
    assert f"{diagram.undecided_count:,} of the" not in str(diagram)  # debt is a real number
    assert str(diagram.compare(diagram)) == (
        "they agree on all the inputs that both answer; some more are not covered"
    )


def test_a_threshold_inside_a_cell():
    schema = Schema((Feature("x", "real", range=(-inf, inf)),))
    diagram = join_rules(schema, [("x > 26 and x <= 32", "a"), ("x > 32", "b")])
    assert str(diagram.explain([27.5])) == "if 26 < x <= 32 then a"
    assert diagram.holds("x > 26.1 and x < 26.2 -> a")
    assert diagram.holds("x >= 26 and x < 30 -> a").open_input == {"x": 26}
    assert 32 < diagram.holds("x > 30 and x < 32.001 -> a").counterexample["x"] < 32.001


def test_a_threshold_is_one_test():
    ordinal = extract(lambda rows: rows[:, 0] >= 16, np.arange(32)[:, None], "exact")
    schema = Schema((Feature("x0", "integer", range=(0, 31), cuts=tuple(range(31))),))
    number = join_rules(schema, [("x0 < 16", False), ("x0 >= 16", True)])
    for diagram in (ordinal, number):
        assert [str(test) for _, test, _, _ in diagram.decision_nodes()] == ["x0 > 15"] * 2
        assert (diagram.node_count, diagram.exact, diagram.count(True)) == (4, True, 16)
        assert diagram.flat().path_counts() == (2, 2)
        assert diagram.export("dot").count("x0") == 1
    assert str(number.explain([20])) == "if x0 > 15 then true"
    assert str(ordinal.explain([20])) == "if x0 >= 16 then true"
    assert number.compare(ordinal).count == ordinal.compare(number).count == 0


def test_no_rule_at_all():
    diagram = join_rules(SCHEMA, [], labels=["a"])
    assert not diagram.covers(SPACE).any()
    assert diagram.holds("a").status == "undecided"
    assert "not covered" in diagram.export("html")


def test_bad_input_is_named(tmp_path):
    overlapping = [("age >= 3", "a"), ("age <= 3", "b")]
    with pytest.raises(InputError, match="rules 1 and 2"):
        join_rules(SCHEMA, overlapping)
    assert join_rules(SCHEMA, overlapping, "age != 3").exact
    with pytest.raises(InputError, match="'x0' has none"):
        join_rules(Schema.numeric(1), [("x0 > 1", "a")])
    for options in ({"range": (2, 1)}, {"cuts": (1,)}, {"range": (0, 2), "cuts": (2,)}):
        with pytest.raises(InputError, match="'x'"):
            Feature("x", **options)
    built(0).d.save(path := tmp_path / "d.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"undecided": 10**6}))
    with pytest.raises(InputError, match="damaged"):
        pyrulex.load(path)
