"""Exports a decision graph as a self-contained Prolog program."""

from collections.abc import Sequence
from typing import Any, ClassVar

from pyrulex.constraints import Constraint, all_of
from pyrulex.constraints.formula import Not
from pyrulex.data.feature import Feature
from pyrulex.data.values import EMPTY, Special
from pyrulex.engine.terms import atom, write
from pyrulex.results.export.dialect import Dialect, gap_readings, null_kind
from pyrulex.results.graph import Flat

_HEAD = """\
% Rules exported by pyrulex.
:- encoding(utf8).
:- style_check(-singleton).
:- dynamic answer/2, leaf/2, gap/3, as_spelt/1.

%!  predict(+Row, -Answer) is semidet.
%
%   Row is a list of Name = Value. It fails on a row that is invalid or undecided.
%   A gap is '' or NaN, and a date is ISO text.

predict(Row, Answer) :-
    valid(Row, Read),
    catch(once(answer(Read, Found)), error(evaluation_error(float_overflow), _), fail),
    Answer = Found.

%!  undecided(+Row) is semidet.
%
%   Row is a valid input, but the rules have no answer for it.

undecided(Row) :-
    valid(Row, _),
    \\+ predict(Row, _).

valid(Row, Read) :-
    findall(Name-Values, feature(Name, Values), Features),
    maplist(read_feature(Row), Features, Read),
    \\+ invalid(Read).

read_feature(Row, Name-Values, Name = Value) :-
    memberchk(Name = Given, Row),
    (   gap_kind(Given, Kind)
    ->  gap(Name, Kind, Value)
    ;   as_spelt(Name)
    ->  listed_as_spelt(Values, Given, Value)
    ;   possible(Values, Given, Value)
    ),
    !.

gap_kind(Value, empty) :- Value == '' ; Value == "".
gap_kind(Value, nan) :- float(Value), Value =\\= Value.

% For a category in which the model tells text from the number that it spells.
listed_as_spelt(Values, Given, Value) :-
    ground(Given),
    ( string(Given) -> atom_string(Spelt, Given) ; Spelt = Given ),
    (   member(Value, Values), among(Spelt, [Value])
    ->  true
    ;   Value = special(other), memberchk(Value, Values)
    ).

possible(whole(Kind), Given, Value) :-
    possible(Kind, Given, Value), Value =:= truncate(Value).
possible(number, Value, Value) :-
    number(Value), Value >= -1.7976931348623157e308, Value =< 1.7976931348623157e308.
possible(time(Unit), Given, Value) :-
    atomic(Given), microseconds(Given, Count), Value is float(Count) / (Unit * 1000000).
possible([First|Rest], Given, Value) :-
    ground(Given),
    (   spelling(Given, Spelt), member(Value, [First|Rest]), among(Spelt, [Value])
    ->  true
    ;   Value = special(other), memberchk(Value, Rest)
    ).

spelling(Given, Given).
spelling(Given, Atom) :- atomic(Given), atom_string(Given, Text), atom_string(Atom, Text).
spelling(Given, Number) :- ( atom(Given) ; string(Given) ), atom_number(Given, Number).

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
_TIMES = """\
% From 1970 to a date or time in ISO text. Without a zone, it is in UTC.
microseconds(Text, Count) :-
    atom_codes(Text, Codes),
    phrase(( digits(4, Y), "-", digits(2, M), "-", digits(2, D), clock(Time) ), Codes),
    date_time_stamp(date(Y, M, D, 0, 0, 0, 0, -, -), Stamp),
    stamp_date_time(Stamp, date(Y, M, D, _, _, _, _, _, _), 'UTC'),
    Count is integer(Stamp) * 1000000 + Time.

clock(0) --> [].
clock(Time) -->
    [_], digits(2, H), sixtieths(M), sixtieths(S), fraction(F), zone(Z),
    { H < 24, Time is ((H * 60 + M - Z) * 60 + S) * 1000000 + F }.

sixtieths(N) --> ( ":" -> digits(2, N), { N < 60 } ; { N = 0 } ).

fraction(0) --> [].
fraction(F) --> ".", { between(1, 9, K) }, digits(K, N), { F is N * 1000000 // 10 ^ K }.

zone(0) --> [] ; "Z".
zone(Z) -->
    ( "+", { Sign = 1 } ; "-", { Sign = -1 } ), digits(2, H), sixtieths(M),
    { Z is Sign * (H * 60 + M) }.

digits(Count, Number, Codes, Rest) :-
    length(Digits, Count), append(Digits, Rest, Codes),
    forall(member(Digit, Digits), between(0'0, 0'9, Digit)),
    number_codes(Number, Digits).
"""
_WALK = """\
walk(Node, Row, Answer) :-
    (   node(Node, Test, IfFalse, IfTrue)
    ->  ( test(Test, Row) -> walk(IfTrue, Row, Answer) ; walk(IfFalse, Row, Answer) )
    ;   leaf(Node, Answer)
    ).
"""


class Prolog(Dialect):
    """Writes conditions as Prolog goals on the variables X0, X1, ..., one for each feature."""

    true, false = "true", "fail"
    negation = "\\+ ( {} )"
    junctions: ClassVar = {"and": ", ", "or": " ; "}
    operators: ClassVar = {"=": "=:=", "<=": "=<"}
    indicator = "if(( {} ))"

    def column(self, feature: Feature) -> str:
        return f"X{self.schema.index[feature.name]}"

    def literal(self, value: Any) -> str:
        if isinstance(value, tuple | list):
            return f"[{','.join(map(self.literal, value))}]"
        return f"special({value.name.lower()})" if isinstance(value, Special) else write(value)

    def number(self, expression: str) -> str:
        """Convert to a float, as pyrulex does; Prolog would compare a large integer exactly."""
        return f"float({expression})"

    def count(self, items: Sequence[Constraint], op: str, bound: int) -> str:
        return self.total([(1, self.factor(item)) for item in items], op, bound)

    def is_on(self, feature: Feature) -> str:
        return self.among(feature, (True, 1))

    def among(self, feature: Feature, values: Sequence[Any]) -> str:
        return f"among({self.column(feature)}, {self.literal(values)})"

    def total(self, terms: list[tuple[Any, str]], op: str, bound: Any) -> str:
        pairs = ", ".join(f"({write(weight)})-{factor}" for weight, factor in terms)
        return f"total([{pairs}], {self.operators.get(op, op)}, {write(bound)})"

    def lookups(self, names: Sequence[str]) -> list[str]:
        """Return the goals that bind the named features' variables to their values in `Row`."""
        return [f"memberchk({atom(n)} = {self.column(self.schema[n])}, Row)" for n in names]

    def clause(self, head: str, condition: Constraint) -> str:
        """Write a clause that succeeds if the row meets the condition. In `head`, {} is the row."""
        names = condition.features
        start, end = head.split("{}", 1)
        body = ",\n    ".join([*self.lookups(names), f"( {self.condition(condition)} )"])
        return f"{start}{'Row' if names else '_'}{end} :-\n    {body}."


def prolog_opening(prolog: Prolog, flat: Flat) -> list[str]:
    """Return the first lines of an exported Prolog program, which read and validate a row.

    `prolog` translates conditions, and `flat` gives the features and the conditions on a valid row.
    The caller appends the clauses of answer/2, which make the prediction.
    """
    features = flat.schema.features
    lines = [_HEAD, *[_TIMES] * any(f.time is not None for f in features)]
    for feature in features:
        values = (False, True, *feature.spellings) if feature.kind == "boolean" else feature.values
        kind = {None: "number", "date": "time(86400)", "datetime": "time(1)"}[feature.time]
        possible = prolog.literal(values) if values else f"whole({kind})" if feature.whole else kind
        lines.append(f"feature({atom(feature.name)}, {possible}).")
    for feature in features:
        readings = gap_readings(feature)
        for name, kind in ("nan", null_kind(feature, "Prolog")), ("empty", EMPTY):
            if kind in readings:
                value = prolog.literal(readings[kind])
                lines.append(f"gap({atom(feature.name)}, {name}, {value}).")
    for feature in features:
        if feature.kind == "category" and set(feature.tells_apart) - {"case"}:
            lines.append(f"as_spelt({atom(feature.name)}).")
    lines.append("")
    lines += [prolog.clause("invalid({})", Not((c,))) for c in flat.requirements or [all_of([])]]
    return [*lines, ""]


def to_prolog(flat: Flat) -> str:
    """Return a Prolog program whose predict/2 gives the graph's answer for a row."""
    prolog = Prolog(flat.schema)
    lines = prolog_opening(prolog, flat)
    if (rules := flat.decision_list()) is not None:
        for condition, leaf in rules:
            if flat.answers[leaf] is not None:
                lines.append(prolog.clause(f"answer({{}}, {write(flat.answers[leaf])})", condition))
        return "\n".join([*lines, ""])
    lines += [f"answer(Row, Answer) :-\n    walk({flat.root}, Row, Answer).\n", _WALK]
    lines += [prolog.clause(f"test({k}, {{}})", test) for k, test in flat.graph.used_tests()]
    lines += [f"node{node}." for node in flat.graph.inner_nodes()]
    lines += [f"leaf({k}, {write(a)})." for k, a in enumerate(flat.answers) if a is not None]
    return "\n".join([*lines, ""])
