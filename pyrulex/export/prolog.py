"""Prolog clauses that need no library."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyrulex.constraints import Constraint, all_of
from pyrulex.data.feature import Feature
from pyrulex.engine.terms import atom, write
from pyrulex.export.dialect import Dialect, guards, inner_nodes, short_rules, used_tests
from pyrulex.rules.graph import Flat

_HEAD = """\
% Rules exported by pyrulex.
:- encoding(utf8).
:- dynamic answer/2, leaf/2.

%!  predict(+Row, -Answer) is semidet.
%
%   Row is a list of Name = Value. It fails on a row that is invalid or undecided.

predict(Row, Answer) :-
    valid(Row),
    catch(once(answer(Row, Found)), error(evaluation_error(float_overflow), _), fail),
    Answer = Found.

%!  undecided(+Row) is semidet.
%
%   Row is a valid input, but the rules have no answer for it.

undecided(Row) :-
    valid(Row),
    \\+ predict(Row, _).

valid(Row) :-
    forall(feature(Name, Values), ( memberchk(Name = Value, Row), possible(Values, Value) )),
    \\+ invalid(Row).

possible(whole, Value) :-
    possible(number, Value), Value =:= truncate(Value).
possible(number, Value) :-
    number(Value), Value >= -1.7976931348623157e308, Value =< 1.7976931348623157e308.
possible([First|Rest], Value) :- among(Value, [First|Rest]).

among(Value, Values) :-
    member(Known, Values),
    ( number(Known), number(Value) -> Known =:= Value ; Known == Value ),
    !.

% Add Weight-Factor terms from left to right. The factor if(Goal) is 1 or 0.
total(Terms, Test, Bound) :-
    foldl(add_term, Terms, 0, Sum),
    call(Test, Sum, Bound).

add_term(Weight-Factor, Sum0, Sum) :-
    ( Factor = if(Goal) -> ( call(Goal) -> X = 1 ; X = 0 ) ; X = Factor ),
    Sum is Sum0 + Weight * X.
"""
_WALK = """\
walk(Node, Row, Answer) :-
    (   node(Node, Test, IfFalse, IfTrue)
    ->  ( test(Test, Row) -> walk(IfTrue, Row, Answer) ; walk(IfFalse, Row, Answer) )
    ;   leaf(Node, Answer)
    ).
"""


class _Prolog(Dialect):
    true, false = "true", "fail"
    negation = "\\+ ( {} )"
    junctions: ClassVar = {"and": ", ", "or": " ; "}
    operators: ClassVar = {"=": "=:=", "<=": "=<"}
    indicator = "if(( {} ))"

    def column(self, feature: Feature) -> str:
        return f"X{self.schema.index[feature.name]}"

    def literal(self, value: Any) -> str:
        return write(value)

    def compare(self, left: str, op: str, right: Any) -> str:
        """Prolog compares a large integer exactly, where pyrulex first rounds it to a float."""
        return super().compare(f"float({left})", op, right)

    def count(self, items: Sequence[Constraint], op: str, bound: int) -> str:
        return self.total([(1, self.factor(item)) for item in items], op, bound)

    def is_on(self, feature: Feature) -> str:
        return self.among(feature, (True, 1))

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        return f"among({self.column(feature)}, {write(values)})"

    def total(self, terms: list[tuple[Any, str]], op: str, bound: Any) -> str:
        pairs = ", ".join(f"({write(weight)})-{factor}" for weight, factor in terms)
        return f"total([{pairs}], {self.operators.get(op, op)}, {write(bound)})"

    def clause(self, head: str, condition: Constraint) -> str:
        """`head` has {} in the place of the row."""
        names = condition.features
        goals = [
            f"memberchk({atom(name)} = {self.column(self.schema[name])}, Row)" for name in names
        ]
        start, end = head.split("{}", 1)
        body = ",\n    ".join([*goals, f"( {self.condition(condition)} )"])
        return f"{start}{'Row' if names else '_'}{end} :-\n    {body}."


def to_prolog(flat: Flat) -> str:
    prolog = _Prolog(flat.schema)
    lines = [_HEAD]
    for feature in flat.schema.features:
        values = (False, True, *feature.spellings) if feature.kind == "boolean" else feature.values
        possible = write(values) if values else "whole" if feature.whole else "number"
        lines.append(f"feature({atom(feature.name)}, {possible}).")
    lines.append("")
    lines += [prolog.clause("invalid({})", ~guard) for guard in guards(flat) or [all_of([])]]
    lines.append("")
    if (rules := short_rules(flat)) is not None:
        for condition, leaf in rules:
            if flat.answers[leaf] is not None:
                lines.append(prolog.clause(f"answer({{}}, {write(flat.answers[leaf])})", condition))
        return "\n".join([*lines, ""])
    lines += [f"answer(Row, Answer) :-\n    walk({flat.root}, Row, Answer).\n", _WALK]
    lines += [prolog.clause(f"test({k}, {{}})", test) for k, test in used_tests(flat)]
    lines += [f"node{node}." for node in inner_nodes(flat)]
    lines += [f"leaf({k}, {write(a)})." for k, a in enumerate(flat.answers) if a is not None]
    return "\n".join([*lines, ""])
