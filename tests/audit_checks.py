"""An audit's answers against enumeration. Each check returns the outcomes that it saw."""

import numpy as np
import pandas as pd
import pytest
from audit_cases import ANY, CLASSES, DUMMIES, HEADS, Formula, condition, numbers

from pyrulex import UndecidedError

NUMBERS = ("age", "debt", "kids", "income", "rate", "day")


def patience(case):
    """A whole-number grid must be decided, even on a busy machine; real features need not be."""
    return 1 if case.reals else 10


def searched(case, random, inside, closeness=None):
    """The valid inputs that are `inside`, with their answers and margins.

    Between the grid's points, it closes in on the inputs that are nearest to another answer.
    """
    kept = inside(case.grid)
    rows, answers, margins = case.grid[kept], case.answers[kept], case.margins[kept]
    for step in 0.05 * 0.4 ** np.arange(6 if case.reals and kept.any() else 0):
        best = np.argsort(closeness(answers) if closeness else margins)[:20]
        near = rows.iloc[np.repeat(best, 20)].copy()
        for name in case.reals:
            low, high = case.grid[name].min(), case.grid[name].max()
            moved = near[name] + random.normal(size=len(near)) * step * (high - low)
            near[name] = moved.clip(low, high)
        near = near[case.valid(near) & inside(near)]
        if len(near):
            found = case.run(near)
            rows = pd.concat([rows, near])
            answers, margins = np.r_[answers, found[0]], np.r_[margins, found[1]]
    return rows, answers, margins


def some_rows(case, random, count):
    clear = np.flatnonzero(case.run(case.X)[1] > case.rounding)
    return [case.X.iloc[[k]] for k in random.choice(clear, count)]


def as_dict(row):
    return row.to_dict("records")[0]


def answer_is(case, answer):
    if case.head == "independent":
        y0, y1 = (Formula(f"y{k}", lambda _, own, k=k: own >> k & 1 == 1) for k in range(2))
        return (y0 if answer & 1 else ~y0) & (y1 if answer & 2 else ~y1)
    return Formula(f'"{answer}"', lambda _, answers: answers == answer)


def at_most(limit):
    return Formula(f"y0 <= {limit:.12f}", lambda _, answers: answers <= round(limit, 12))


def random_premise(case, random):
    a, b, c = (condition(random, case.X, n) for n in random.choice(list(case.X), 3))
    return [a, a & b, a & ~b & c, (a | b) & c, ~(a | b), (a & b) | ~c][random.integers(6)]


def assert_verdict(case, claim, rows, answers, tied):
    verdict = case.audit.holds(claim.text, timeout=patience(case))
    broken = ~claim.holds(rows, answers)
    assert bool(verdict) == (verdict.status == "proven")
    if verdict.status == "proven":
        assert not broken.any(), f"falsely proven: {claim.text}\n{rows[broken][:3]}"
    elif verdict.status == "vacuous":
        for answer in np.unique(case.answers)[:: len(np.unique(case.answers)) // 8 + 1]:
            assert claim.holds(rows, np.full(len(rows), answer)).all(), f"{claim.text}: {verdict}"
    elif verdict.status == "refuted":
        row = case.frame(verdict.counterexample)
        assert case.valid(row).all(), f"invalid: {verdict}"
        assert not claim.holds(row, case.run(row)[0]).any(), f"{claim.text} holds, but {verdict}"
    else:
        assert case.reals or tied, f"undecided: {claim.text}"
    return verdict.status


def check_holds(case, random):
    """Random claims, and claims that only just hold or only just fail."""
    seen = []

    def ask(premise, conclusion, found=None):
        rows, answers, margins = found or searched(case, random, premise.holds)
        tied = (margins < case.rounding).any()
        seen.append(assert_verdict(case, premise >> conclusion, rows, answers, tied))

    for row in some_rows(case, random, 2):
        premise = random_premise(case, random)
        if case.head == "value":
            found = searched(case, random, premise.holds, np.negative)
            top, low = found[1].max(initial=-9), case.answers.min() - 0.01
            slack = 1e-3 if case.reals else 10 * case.rounding * (1 + abs(top))
            ask(premise, at_most(top + slack) & ~at_most(low), found)
            ask(premise, at_most(top - slack), found)
            ask(premise, at_most(top - 0.6) | ~at_most(top - 0.5), found)
            continue
        own = answer_is(case, case.run(row)[0][0])
        options = range(4) if case.head == "independent" else CLASSES[: max(HEADS[case.head], 2)]
        other = answer_is(case, random.choice(options))
        ask(premise, own | other)
        ask(premise, ~other | condition(random, case.X, random.choice(list(case.X))))
        wide = narrow = ANY
        for name in random.choice(list(case.X), 40):
            if (narrow >> own).holds(case.grid, case.answers).all():
                break
            test = condition(random, case.X, name)
            tighter = narrow & (test if test.holds(row)[0] else ~test)
            if tighter.holds(case.grid).sum() < narrow.holds(case.grid).sum():
                wide, narrow = narrow, tighter
        ask(wide, own)
        ask(narrow, own)
    return seen


def check_band(case, random):
    """A regression's reason keeps the answer within the band that it states."""
    (row,) = some_rows(case, random, 1)
    rule = case.audit.explain(as_dict(row), timeout=patience(case), within=0.5)
    low, high = map(float, rule.label.split(" <= y0 <= "))
    answer, answers = case.run(row)[0][0], searched(case, random, rule.covers, np.negative)[1]
    assert rule.covers(row).all()
    assert answer - 0.501 <= low <= answers.min() <= answers.max() <= high <= answer + 0.501, rule
    return ["minimal" if rule.minimal else "not minimal"]


def check_explain(case, random):
    if case.head == "value":
        return check_band(case, random)
    seen = []
    for row in some_rows(case, random, 2):
        rule, answer = case.audit.explain(as_dict(row), timeout=patience(case)), case.run(row)[0][0]
        assert rule.label == case.label(answer, in_rule=True)
        assert rule.covers(row).all(), f"{rule} misses {as_dict(row)}"
        assert rule.support == rule.covers(case.X).sum()
        rows, answers, _ = searched(case, random, rule.covers)
        assert (answers == answer).all(), f"untrue: {rule}\n{rows[answers != answer][:3]}"
        assert rule.minimal or case.reals or case.margins.min() < case.rounding, f"long: {rule}"
        for dropped in rule.conditions if rule.minimal else ():
            rest = [f"({kept})" for kept in rule.conditions if kept is not dropped]
            text = f"{' and '.join(rest) or 'true'} -> {answer_is(case, answer).text}"
            witness = case.audit.holds(text, timeout=patience(case))
            assert not witness, f"{rule} does not need {dropped}"
            if witness.counterexample is not None or not case.reals:
                found = case.frame(witness.counterexample)
                assert case.valid(found).all()
                assert case.run(found)[0][0] != answer
        seen.append("minimal" if rule.minimal else "not minimal")
    return seen


def changed(rows, row):
    """For each row and feature, whether it differs from the one `row`."""
    one = row.iloc[np.zeros(len(rows), int)].set_axis(rows.index)
    return ~((rows == one) | (rows.isna() & one.isna()))


def distances(case, rows, row):
    steps = changed(rows, row).astype(float)
    for name in set(rows).intersection(NUMBERS):
        far = abs(numbers(rows[name]) - numbers(row[name])) / np.nanstd(numbers(case.X[name]))
        steps[name] = np.where(np.isnan(far), steps[name], far)
    return steps.sum(axis=1).to_numpy()


def assert_counterfactual(case, found, row, allowed):
    """`allowed(rows, answers)` says which inputs would do."""
    others = allowed(case.grid, case.answers) & (case.margins > case.rounding)
    if found is None:
        assert not others.any(), f"none for {as_dict(row)}, but\n{case.grid[others][:3]}"
        return "none"
    new = case.frame(found)
    answers = case.run(new)[0]
    assert case.valid(new).all(), f"invalid: {found}"
    assert allowed(new, answers).all(), f"not what was asked for {as_dict(row)}: {found}"
    label = case.label(answers[0])
    assert found.label == (pytest.approx(label, abs=1e-4) if case.head == "value" else label)
    assert set(found.changes) == set(new.columns[changed(new, row).iloc[0]])
    assert found.distance == pytest.approx(distances(case, new, row)[0], rel=1e-6)
    if found.nearest:
        least = distances(case, case.grid[others], row).min(initial=np.inf)
        assert found.distance <= 1.0102 * least, f"{found} for {as_dict(row)}: {least} is nearer"
    else:
        assert case.reals or case.margins.min() < case.rounding, f"not proven nearest: {found}"
    return "nearest" if found.nearest else "not nearest"


def check_counterfactual(case, random):
    seen = []
    for k, row in enumerate(some_rows(case, random, 3)):
        answer = case.run(row)[0][0]
        fixed = [name for name in case.X if k and random.random() < 0.35]
        where = random_premise(case, random) if k == 2 else ANY
        options = {"fixed": fixed, "timeout": patience(case)}
        options |= {"where": where.text} if k == 2 else {}
        goal = Formula("", lambda _, answers, answer=answer: answers != answer)
        if case.head == "value":
            goal = ~at_most(answer + 0.4321) if k else at_most(answer - 0.4321)
            options["to"] = goal.text
        elif k == 1 and (case.answers != answer).any():
            wanted = random.choice(case.answers[case.answers != answer])
            goal = answer_is(case, wanted)
            options["to"] = goal.text if case.head == "independent" else case.label(wanted)

        def allowed(rows, answers, row=row, fixed=fixed, claim=goal & where):
            return claim.holds(rows, answers) & ~changed(rows, row)[fixed].any(axis=1).to_numpy()

        try:
            found = case.audit.counterfactual(as_dict(row), **options)
        except UndecidedError:
            assert case.reals or case.margins.min() < case.rounding
            seen.append("no counterfactual found")
            continue
        seen.append(assert_counterfactual(case, found, row, allowed))
        if k or found is None:
            continue
        earlier = []
        several = case.audit.counterfactuals(as_dict(row), count=3, **options)
        assert 1 <= len(several) <= 3
        for found in [*several, *[None] * (len(several) < 3 and not case.reals)]:

            def fresh(rows, answers, row=row, allowed=allowed, earlier=earlier):
                repeats = [changed(rows, row)[names].all(axis=1) for names in earlier]
                return allowed(rows, answers) & ~np.any(repeats, axis=0)

            seen.append(assert_counterfactual(case, found, row, fresh))
            earlier.append(list(found.changes) if found else [])
    return seen


def paired(case, rows, names, breaks, slack):
    """Which rows are one of a pair that `breaks` the claim by more than the slack."""
    rest = [name for name in case.grid if name not in names]
    answers, margins = case.run(rows)
    ours = rows.assign(answer=answers, margin=margins, row=np.arange(len(rows)))
    pairs = ours.merge(case.grid.assign(answer=case.answers, margin=case.margins), on=rest)
    one, other = (
        pairs[[name + side for name in (*names, "answer")]].set_axis([*names, "answer"], axis=1)
        for side in ("_x", "_y")
    )
    broken = breaks(one, other, slack) | breaks(other, one, slack)
    broken &= np.minimum(pairs.margin_x, pairs.margin_y) >= slack
    return np.isin(np.arange(len(rows)), pairs.row[broken])


def assert_pairs(case, verdict, names, breaks, about):
    sure, maybe = (paired(case, case.grid, names, breaks, s) for s in (case.rounding, 0))
    if verdict.status == "refuted":
        pair = case.frame(*verdict.pair)
        assert case.valid(pair).all(), f"invalid: {verdict}"
        assert not changed(pair, pair[:1]).drop(columns=names).any(axis=None), str(verdict)
        pair["answer"] = case.run(pair)[0]
        one, other = pair[:1], pair[1:].set_axis([0])
        assert (breaks(one, other, 0) | breaks(other, one, 0)).all(), f"{about} {verdict}"
    elif verdict.status == "proven":
        assert not sure.any(), f"falsely proven: {about}\n{case.grid[sure][:3]}"
    else:
        assert case.reals or (maybe.any() and not sure.any()), f"undecided: {about}"
    assert (verdict.rows >= paired(case, case.X, names, breaks, case.rounding)).all(), about
    if not set(names).intersection(case.reals):
        assert (verdict.rows <= paired(case, case.X, names, breaks, 0)).all(), about
    return sure.mean(), maybe.mean()


def check_independent(case, random, share=False):
    def breaks(one, other, slack):
        if case.head == "value":
            return abs(one.answer - other.answer) > slack
        return one.answer != other.answer

    seen = []
    for name in map(str, random.choice(list(case.X), 2, replace=False)):
        verdict = case.audit.independent(name, timeout=patience(case))
        names = DUMMIES if name in DUMMIES else [name]
        least, most = assert_pairs(case, verdict, names, breaks, f"independent({name})")
        seen.append(verdict.status)
        if share:
            low, high = verdict.share(timeout=0.3 if case.reals else 60)
            error = 0.12 if case.reals else 1e-9  # a grid only estimates a volume
            assert 0 <= low <= high <= 1
            assert low <= most + error, (name, low, most)
            assert high >= least - error, (name, high, least)
            assert case.reals or high - low <= most - least + 0.02, (name, low, high, least)
    return seen


def check_share(case, random):
    return check_independent(case, random, share=True)


def check_monotone(case, random):
    seen = []
    ordered = [name for name in case.X if name in (*NUMBERS, "size", "member")]
    for name in map(str, random.choice(ordered, 2, replace=False)):
        answer = random.choice(case.answers)
        label = {"value": None, "independent": "y0"}.get(case.head, str(answer))
        for sign in (1, -1):

            def breaks(one, other, slack, name=name, sign=sign, answer=answer):
                further = sign * (numbers(other[name]) - numbers(one[name])) > 0
                if case.head == "value":
                    return further & (other.answer < one.answer - slack)
                if case.head == "independent":
                    return further & (one.answer % 2 > other.answer % 2)
                return further & (one.answer == answer) & (other.answer != answer)

            verdict = case.audit.monotone(name, label, rising=sign > 0, timeout=patience(case))
            assert_pairs(case, verdict, [name], breaks, f"monotone({name}, {label}, {sign > 0})")
            seen.append(verdict.status)
    return seen


CHECKS = [check_holds, check_explain, check_counterfactual, check_independent, check_monotone]
