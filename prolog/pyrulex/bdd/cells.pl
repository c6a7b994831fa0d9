:- module(pyrulex_cells,
          [ make_feature/2,
            ordered_kind/1,
            number_kind/1,
            plain_part/3,
            order_mask/2,
            cell_weights/2,
            counts_values/1,
            cell_value/3,
            value_code/3,
            cell_tests/2,
            range_conditions/2,
            number_range/3,
            number_cut/4,
            cut_condition/5,
            add_cuts/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../support/errors').

/** <module> The cells of a feature: what a diagram can tell apart

A feature is feature(Name, Kind, Cells). The cells of a `boolean`, a `category`
or an `ordinal` are its values. Those of an `integer` or a `real` are intervals,
in rising order: cell(Above, UpTo) holds each X with Above < X =< UpTo. The
outer ends may be `-inf` and `inf`, and the inner ones are the _cuts_.

A `ranked` category has its values in order. After these cells may come
special(other), for any category that is not listed, and special(missing), for a
gap. They are outside the order: no comparison holds for them.

A real is a float, so `X >= 3` is exactly `X > F` for the float F just below 3.
*/

%!  make_feature(+Declaration, -Feature) is det.
%
%   Declaration is boolean(Name), category(Name, Values), integer(Name, Low, High)
%   or real(Name, Low, High); a number with its cuts, as
%   feature(Name, Kind, range(Low, High, Cuts)); or a finished feature.
%   ranked(Name, Values) is an ordered category, and or_missing(Declaration) also
%   takes a gap.

make_feature(or_missing(Declaration), Feature) =>
    make_feature(Declaration, feature(Name, Kind, Plain)),
    union(Plain, [special(missing)], Cells),
    Feature = feature(Name, Kind, Cells).
make_feature(boolean(Name), Feature), atom(Name) =>
    Feature = feature(Name, boolean, [false, true]).
make_feature(Declaration, Feature), compound(Declaration),
        Declaration =.. [Kind, Name, Values], memberchk(Kind, [category, ranked]), atom(Name),
        is_list(Values), ( append(Listed, [special(other)], Values) -> true ; Listed = Values ),
        Listed \== [], maplist(atomic, Listed) =>
    must_be_distinct(value, Values),
    Feature = feature(Name, Kind, Values).
make_feature(Declaration, Feature), compound(Declaration),
        Declaration =.. [Kind, Name, Low, High], number_kind(Kind) =>
    make_feature(feature(Name, Kind, range(Low, High, [])), Feature).
make_feature(feature(Name, Kind, range(Low, High, Cuts)), Feature), atom(Name), number_kind(Kind),
        ( Low == -inf ; finite(Low) ), ( High == inf ; finite(High) ), maplist(finite, Cuts) =>
    ( Low == -inf -> Above = Low ; number_cut(Kind, >=, Low, Above) ),
    ( High == inf -> UpTo = High ; number_cut(Kind, >, High, UpTo) ),
    ( Above < UpTo -> true ; input_error(expected('a range that holds a value', Low-High)) ),
    maplist(number_cut(Kind, >), Cuts, Own),
    add_cuts(Own, feature(Name, Kind, [cell(Above, UpTo)]), Feature).
make_feature(feature(Name, Kind, [Value|Values]), Feature),
        memberchk(Kind, [boolean, category, ranked, ordinal]) =>
    Feature = feature(Name, Kind, [Value|Values]).
make_feature(Declaration, _) =>
    input_error(expected('boolean(Name), category(Name, Values), integer(Name, Low, High) or \c
                          real(Name, Low, High)', Declaration)).

finite(Number) :-
    number(Number),
    abs(Number) < inf.

%!  ordered_kind(+Kind) is semidet.
%!  number_kind(+Kind) is semidet.
%
%   The cells of this Kind have an order; they are intervals.

ordered_kind(Kind) :- memberchk(Kind, [ranked, ordinal, integer, real]).
number_kind(Kind) :- memberchk(Kind, [integer, real]).

%!  plain_part(+Cells:list, -Plain:list, -Specials:list) is det.
%
%   Specials are the cells for a gap and for other categories, and Plain the rest.

plain_part(Cells, Plain, Specials) :-
    partition(subsumes_term(special(_)), Cells, Specials, Plain).

%!  order_mask(+Feature, -Mask) is det.
%
%   Mask is the set of the cells that have an order.

order_mask(feature(_, Kind, Cells), Mask) :-
    (   ordered_kind(Kind)
    ->  ( once(nth0(Count, Cells, special(_))) -> true ; length(Cells, Count) ),
        Mask is (1 << Count) - 1
    ;   Mask = 0
    ).

%!  cell_weights(+Feature, -Weights:list(integer)) is det.
%
%   Weights say how many inputs each cell counts for: the whole numbers that it
%   holds if their range is bounded, and else 1.

cell_weights(Feature, Weights) :-
    arg(3, Feature, Cells),
    (   counts_values(Feature)
    ->  maplist(cell_size, Cells, Weights)
    ;   findall(1, member(_, Cells), Weights)
    ).

cell_size(special(_), 1).
cell_size(cell(Above, UpTo), Size) :-
    Size is UpTo - Above.

%!  counts_values(+Feature) is semidet.
%
%   Feature is a whole number with a bounded range.

counts_values(feature(_, integer, Cells)) :-
    forall(member(cell(Above, UpTo), Cells), ( integer(Above), integer(UpTo) )).

%!  cell_value(+Kind, +Cell, -Value) is det.
%
%   Value stands for Cell. Of an interval it is a number with few digits, near
%   the end that faces zero.

cell_value(Kind, cell(Above, UpTo), Value) =>
    (   Above < 0, UpTo >= 0 -> End = 0
    ;   UpTo < 0 -> End = UpTo
    ;   End = Above
    ),
    (   rounded(End, Rounded),
        ( Kind == real -> Short is float(Rounded) ; integer(Rounded), Short = Rounded ),
        Above < Short, Short =< UpTo
    ->  Value = Short
    ;   Value = UpTo
    ).
cell_value(_, Cell, Value) => Value = Cell.

%   Number rounded down and up to one digit, then to two, and so on.

rounded(Number, Rounded) :-
    ( Number =:= 0 -> Magnitude = 0 ; Magnitude is floor(log10(abs(Number))) ),
    between(0, 17, Digits),
    Step is 10 ^ max(0, Magnitude - Digits) rdiv 10 ^ max(0, Digits - Magnitude),
    between(0, 1, Up),
    Rounded is (floor(rational(Number) rdiv Step) + Up) * Step.

%!  value_code(+Feature, ?Value, -Code) is nondet.
%
%   Code is the number that a saved tree tests for a listed Value. Only a category's
%   gap has one.

value_code(feature(_, Kind, Values), Value, Code) :-
    nth0(Position, Values, Value),
    ( memberchk(Kind, [category, ranked]) -> true ; Value \== special(missing) ),
    ( Kind == ordinal -> Code = Value ; Code = Position ).

%!  cell_tests(+Feature, -Tests:list) is det.
%
%   Tests has a condition for each cell but the first. Asked from the last one
%   back, the first that holds names an input's cell.

cell_tests(feature(Name, Kind, Cells), Tests) :-
    findall(Test,
            ( nextto(Before, Cell, Cells), cell_test(Kind, Name, Before, Cell, Test) ),
            Tests).

cell_test(_, Name, _, special(Which), Test) => Test = (Name = special(Which)).
cell_test(ranked, Name, _, Value, Test) => Test = (Name >= Value).
cell_test(Kind, Name, cell(_, Cut), _, Test) => cut_condition(Kind, Name, >, Cut, Test).
cell_test(ordinal, Name, Before, _, Test) => Test = (Name > Before).
cell_test(_, Name, _, Value, Test) => Test = (Name = Value).

%!  range_conditions(+Feature, -Conditions:list) is det.
%
%   Conditions keep a number within its range, and leave out a gap. Others have none.

range_conditions(feature(Name, Kind, Cells), Conditions), plain_part(Cells, Plain, [_|_]) =>
    range_conditions(feature(Name, Kind, Plain), Conditions).
range_conditions(feature(Name, ordinal, [Least|Values]), Conditions) =>
    last([Least|Values], Greatest),
    Conditions = [Name >= Least, Name =< Greatest].
range_conditions(feature(Name, _, [cell(Above, First)|Cells]), Conditions) =>
    last([cell(Above, First)|Cells], cell(_, UpTo)),
    findall(Bound,
            ( member(Bound, [Name > Above, Name =< UpTo]), arg(2, Bound, End), number(End) ),
            Conditions).
range_conditions(_, Conditions) => Conditions = [].

%!  number_range(+Feature, -Low, -High) is det.
%
%   Low and High are the least and the greatest value of an ordinal, an integer or a
%   real. They may be `-inf` and `inf`.

number_range(feature(_, Kind, Cells), Low, High) :-
    plain_part(Cells, [First|Others], _),
    last([First|Others], Last),
    (   First = cell(Above, _)
    ->  Last = cell(_, High),
        (   Above == -inf -> Low = Above
        ;   Kind == integer -> Low is Above + 1
        ;   next_float(Above, 1, Low)
        )
    ;   Low = First, High = Last
    ).

%!  number_cut(+Kind, +Operator, +Bound, -Cut) is det.
%
%   A number of this Kind is `>` or `>=` Bound iff it is above Cut.

number_cut(integer, >, Bound, Cut) => Cut is floor(Bound).
number_cut(integer, >=, Bound, Cut) => Cut is ceiling(Bound) - 1.
number_cut(real, >, Bound, Cut) => Cut is Bound + 0.0.
number_cut(real, >=, Bound, Cut) => next_float(Bound, -1, Cut).

%   Adding 0.0 turns -0.0 into 0.0, so that equal cuts are equal terms.

next_float(Number, Direction, Next) :-
    current_prolog_flag(float_max, Largest),
    Next is nexttoward(float(Number), Direction * Largest) + 0.0.

%!  cut_condition(+Kind, +Name, +Side, +Cut, -Condition) is det.
%
%   Condition says that Name is `>` or `=<` Cut, in the shorter of two equal
%   forms: `x >= 3.0`, and not `x > 2.9999999999999996`.

cut_condition(Kind, Name, Side, Cut, Condition) :-
    (   Kind == real,
        next_float(Cut, 1, Next),
        maplist(atom_length, [Cut, Next], [Long, Short]),
        Short + 2 < Long
    ->  memberchk(Side-Operator, [(>)-(>=), (=<)-(<)]),
        Condition =.. [Operator, Name, Next]
    ;   Condition =.. [Side, Name, Cut]
    ).

%!  add_cuts(+Cuts:list, +Feature0, -Feature) is det.
%
%   Feature is the number Feature0, with its cells split at the Cuts inside them.

add_cuts(Cuts, feature(Name, Kind, Cells0), feature(Name, Kind, Cells)) :-
    sort(Cuts, Rising),
    split_cells(Rising, Cells0, Cells).

split_cells([Cut|Cuts], [cell(Above, UpTo)|Cells0], Cells) =>
    (   Cut =< Above
    ->  split_cells(Cuts, [cell(Above, UpTo)|Cells0], Cells)
    ;   Cut < UpTo
    ->  Cells = [cell(Above, Cut)|Rest],
        split_cells(Cuts, [cell(Cut, UpTo)|Cells0], Rest)
    ;   Cells = [cell(Above, UpTo)|Rest],
        split_cells([Cut|Cuts], Cells0, Rest)
    ).
split_cells(_, Cells0, Cells) => Cells = Cells0.
