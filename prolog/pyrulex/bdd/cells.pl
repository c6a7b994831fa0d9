:- module(pyrulex_cells,
          [ make_feature/2,
            ordered_kind/1,
            number_kind/1,
            split_special_cells/3,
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

/** <module> Features, and the cells into which a diagram divides their values

A diagram can only tell finitely many cases of a feature apart. These are its _cells_. A
feature is the term feature(Name, Kind, Cells).

The cells of a `boolean`, a `category`, a `ranked` category (one whose values have an
order) or an `ordinal` are its values. The cells of an `integer` or a `real` are
intervals in rising order, where cell(Above, UpTo) holds each X with Above < X =< UpTo.
The outer ends may be `-inf` and `inf`. The inner ends are called the _cuts_.

    ?- make_feature(feature(age, integer, range(18, 90, [40])), Feature).
    Feature = feature(age, integer, [cell(17, 40), cell(40, 90)]).

Two _special_ cells may follow the others: special(other) for any category that is not
listed, and special(missing) for a missing value. No comparison such as `<` holds for
them.

A real is a float, so `X >= 3` is exactly `X > F` for the float F just below 3.
*/

%!  make_feature(+Declaration, -Feature) is det.
%
%   Check a Declaration and build the Feature that it describes. Declaration is one of
%
%     - boolean(Name), category(Name, Values), or ranked(Name, Values) for ordered values
%     - integer(Name, Low, High) or real(Name, Low, High)
%     - feature(Name, Kind, range(Low, High, Cuts)), for a number that has cuts
%     - or_missing(Declaration), for a feature whose value may be missing
%     - a finished feature whose values are listed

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
%   True if the cells of a feature of this Kind have an order (ordered_kind/1), or are
%   intervals of numbers (number_kind/1).

ordered_kind(Kind) :- memberchk(Kind, [ranked, ordinal, integer, real]).
number_kind(Kind) :- memberchk(Kind, [integer, real]).

%!  split_special_cells(+Cells:list, -Plain:list, -Specials:list) is det.
%
%   Split Cells into the Plain ones, which are values or intervals, and the Specials, which
%   are special(missing) and special(other).

split_special_cells(Cells, Plain, Specials) :-
    partition(subsumes_term(special(_)), Cells, Specials, Plain).

%!  order_mask(+Feature, -Mask) is det.
%
%   Mask has a bit for each cell of Feature that comparisons such as `<` apply to. It is 0
%   for a feature without an order.

order_mask(feature(_, Kind, Cells), Mask) :-
    (   ordered_kind(Kind)
    ->  ( once(nth0(Count, Cells, special(_))) -> true ; length(Cells, Count) ),
        Mask is (1 << Count) - 1
    ;   Mask = 0
    ).

%!  cell_weights(+Feature, -Weights:list(integer)) is det.
%
%   Weights gives, for each cell of Feature, the number of values that it counts as when
%   inputs are counted. That is its number of integers for a bounded integer feature, and
%   otherwise 1.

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
%   True if Feature is an integer with a bounded range, so that its values can be counted.

counts_values(feature(_, integer, Cells)) :-
    forall(member(cell(Above, UpTo), Cells), ( integer(Above), integer(UpTo) )).

%!  cell_value(+Kind, +Cell, -Value) is det.
%
%   Choose a Value in Cell to show in an example row. For an interval it is a number with
%   few digits, near the end that is closest to zero.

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

%   Enumerate Number rounded down and up to one significant digit, then to two, and so on.

rounded(Number, Rounded) :-
    ( Number =:= 0 -> Magnitude = 0 ; Magnitude is floor(log10(abs(Number))) ),
    between(0, 17, Digits),
    Step is 10 ^ max(0, Magnitude - Digits) rdiv 10 ^ max(0, Digits - Magnitude),
    between(0, 1, Up),
    Rounded is (floor(rational(Number) rdiv Step) + Up) * Step.

%!  value_code(+Feature, ?Value, -Code) is nondet.
%
%   Code is the number by which a saved tree refers to Value, one of the listed values of
%   Feature. A missing value has a code only if Feature is a category.

value_code(feature(_, Kind, Values), Value, Code) :-
    nth0(Position, Values, Value),
    ( memberchk(Kind, [category, ranked]) -> true ; Value \== special(missing) ),
    ( Kind == ordinal -> Code = Value ; Code = Position ).

%!  cell_tests(+Feature, -Tests:list) is det.
%
%   Tests has one condition for each cell of Feature but the first. To find an input's cell,
%   try them from the last to the first, and take the first that holds.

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
%   Conditions are the comparisons that keep a numeric Feature within its range. A missing
%   value does not meet them. For other kinds of feature the list is empty.

range_conditions(feature(Name, Kind, Cells), Conditions), split_special_cells(Cells, Plain, [_|_]) =>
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
    split_special_cells(Cells, [First|Others], _),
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
%   Convert the comparison `X Operator Bound`, where Operator is `>` or `>=`, to the
%   equivalent `X > Cut` for a number X of this Kind.

number_cut(integer, >, Bound, Cut) => Cut is floor(Bound).
number_cut(integer, >=, Bound, Cut) => Cut is ceiling(Bound) - 1.
number_cut(real, >, Bound, Cut) => Cut is Bound + 0.0.
number_cut(real, >=, Bound, Cut) => next_float(Bound, -1, Cut).

%   Next is the float just above (Direction 1) or below (-1) Number. Adding 0.0 turns -0.0
%   into 0.0, so that equal cuts are equal terms.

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
%   Split the intervals of the numeric Feature0 at Cuts. Cuts outside its range are ignored.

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
