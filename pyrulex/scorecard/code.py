"""Exports a scorecard as SQL, Python and Prolog. Each repeats the arithmetic of `Card.totals`."""

from collections.abc import Iterator

from pyrulex.constraints import all_of
from pyrulex.engine.terms import write
from pyrulex.results.export.dialect import Dialect
from pyrulex.results.export.prolog import Prolog, prolog_opening
from pyrulex.results.export.python import Python, python_opening
from pyrulex.results.export.sql import Sql, sql_answers, sql_case, sql_guards
from pyrulex.results.export.sql_numbers import as_double
from pyrulex.results.graph import Flat
from pyrulex.scorecard.card import Card

# PostgreSQL aborts on underflow, so SQL ignores a slope of fewer units. Rounding hides the change.
_FEWEST_UNITS = 1e-200
_PROLOG_SUM = """\
% Add Goal-Points terms from left to right.
points(Terms, Base, Sum) :-
    foldl(add_points, Terms, Base, Sum).

add_points(Goal-Points, Sum0, Sum) :-
    ( call(Goal) -> Sum is Sum0 + Points ; Sum = Sum0 ).
"""


def _number(dialect: Dialect, value: float) -> str:
    """Write a number in the target language, as an integer if it is whole and small."""
    return dialect.literal(int(value) if value.is_integer() and abs(value) < 2**31 else value)


def _terms(dialect: Dialect, card: Card, score: int) -> Iterator[tuple[str, str]]:
    """Yield the source code of a scorecard's terms, each as (condition, points it adds).

    `score` is the index of the total to compute, as there may be one per class; terms that add
    nothing to it are skipped. `dialect` writes the target language: SQL, Python or Prolog.
    """
    for term in card.terms:
        if not term.points[score]:
            continue
        points, slope = _number(dialect, term.points[score]), term.slope
        if slope is None:
            yield dialect.condition(all_of(term.conditions)), points
            continue
        feature = card.schema[slope.feature]
        edge = slope.knot
        if not edge and isinstance(dialect, Sql):
            edge = _FEWEST_UNITS if slope.above else -_FEWEST_UNITS
        beyond = dialect.compare_code(feature, ">" if slope.above else "<", edge)
        tests = [dialect.present([feature.name], beyond), *map(dialect.grouped, term.conditions)]
        ends = [dialect.number(dialect.column(feature)), _number(dialect, slope.knot)]
        units = " - ".join(ends if slope.above else ends[::-1])
        yield dialect.junctions["and"].join(tests), f"{points} * ({units})"


def _rounded(dialect: Dialect, card: Card, total: str, floor: str) -> str:
    """Return code that rounds the expression `total` as `Card.rounded` does.

    `floor` is the dialect's template for rounding a double down to a double.
    """
    if card.decimals is None:
        return total
    unit = dialect.literal(float(10**card.decimals))
    return f"{floor.format(f'({total}) * {unit} + 0.5')} / {unit}"


def card_sql(card: Card) -> str:
    """Return a SQL expression for the card's answer, which is NULL for an invalid row."""
    sql, validity = Sql(card.schema), card.validity
    totals = []
    for k, base in enumerate(card.base):
        terms = (f"CASE WHEN {test} THEN {own} ELSE 0 END" for test, own in _terms(sql, card, k))
        total = "\n    + ".join([as_double(_number(sql, base)), *terms])
        totals.append(_rounded(sql, card, f"{total}\n  ", "FLOOR({})"))
    answers = sql_answers(Flat(card.schema, validity.graph, 0, card.labels))
    if not answers:
        last = f"ELSE {totals[0]}"
    elif len(answers) <= 2:
        last = f"WHEN {totals[0]} > 0 THEN {answers[-1]}\n  ELSE {answers[0]}"
    else:
        names = [sql.unused(f"total{k}") for k in range(len(totals))]
        wins = (
            f"WHEN {' AND '.join(f'{name} >= {other}' for other in names[k + 1 :])} THEN {answer}"
            for k, (name, answer) in enumerate(zip(names[:-1], answers, strict=False))
        )
        columns = ",\n  ".join(f"{own} AS {name}" for own, name in zip(totals, names, strict=True))
        cases = "\n    ".join(["CASE", *wins, f"ELSE {answers[-1]}"])
        last = f"ELSE (SELECT {cases} END FROM (SELECT\n  {columns}) AS totals)"
    # A CASE needs a WHEN, and a card may take every row.
    checks = sql_guards(sql, validity) or [f"  WHEN {sql.false} THEN NULL"]
    return sql_case(sql, [*checks, f"  {last}"])


def card_python(card: Card) -> str:
    """Return the source of a Python module whose `predict(row)` gives the card's answer."""
    python, labels = Python(card.schema), card.labels
    lines = [*python_opening(python, card.validity), "    totals = []"]
    for k, base in enumerate(card.base):
        lines.append(f"    total = {base!r}")
        for test, points in _terms(python, card, k):
            lines += [f"    if {test}:", f"        total += {points}"]
        lines.append(f"    totals.append({_rounded(python, card, 'total', '({}) // 1')})")
    place = "totals[0] > 0" if len(labels) == 2 else "totals.index(max(totals))"
    answer = f"{list(labels)!r}[{place}]" if labels else "totals[0]"
    return "\n".join([*lines, f'    return "answer", {answer}', ""])


def card_prolog(card: Card) -> str:
    """Return a Prolog program whose predict/2 gives the card's answer."""
    prolog, labels = Prolog(card.schema), card.labels
    goals = prolog.lookups(card.features)
    for k, base in enumerate(card.base):
        terms = ",".join(f"\n        ( {t} )-( {own} )" for t, own in _terms(prolog, card, k))
        goals.append(f"points([{terms}\n    ], {write(base)}, Sum{k})")
        goals.append(f"Total{k} is {_rounded(prolog, card, f'Sum{k}', 'float(floor({}))')}")
    if not labels:
        goals.append("Answer = Total0")
    elif len(labels) == 2:
        goals.append(f"( Total0 > 0 -> Answer = {write(labels[1])} ; Answer = {write(labels[0])} )")
    else:
        totals = ", ".join(f"Total{k}" for k in range(len(labels)))
        goals += [
            f"Totals = [{totals}]",
            "max_list(Totals, Highest)",
            "once(( nth0(K, Totals, Total), Total =:= Highest ))",
            f"nth0(K, {write(labels)}, Answer)",
        ]
    body = ",\n    ".join(goals)
    opening = prolog_opening(prolog, card.validity)
    return "\n".join([*opening, f"answer(Row, Answer) :-\n    {body}.\n", _PROLOG_SUM])


CODE = {"sql": card_sql, "python": card_python, "prolog": card_prolog}
