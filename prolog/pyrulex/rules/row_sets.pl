:- module(pyrulex_row_sets,
          [ make_columns/4,
            row_value/3,
            rows_with/3,
            values_of/4,
            seed_conditions/4,
            first_rows/3,
            next_row/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Sets of rows as bit sets, indexed by feature value

A set of rows is one unbounded integer with a bit for each row. A feature's _planes_ give each
row's value in binary: there is one set of rows for each digit, the highest digit first.

A feature's _column_ has its planes, the set of rows for each value, and the mask of the
values that have an order. For an ordered feature, argument N of `below` is the set of the
rows whose value is less than N - 1.
*/

:- declare_fields(column(planes, sets, order, below, rows)).

%!  make_columns(+Layout, +Rows, +Planes:list(list), -Columns) is det.
%
%   Build the term Columns, with a column for each feature, from the Planes of each feature.
%   Rows is the set of all rows.

make_columns(Layout, Rows, Planes, Columns) :-
    layout_features(Layout, Features),
    maplist(make_column(Rows), Features, Planes, List),
    Columns =.. [columns|List].

make_column(Rows, Feature, Planes, Column) :-
    split(Planes, Rows, Padded, []),
    Feature = feature(_, _, Values),
    same_length(Values, List),
    append(List, _, Padded),
    !,
    Sets =.. [sets|List],
    order_mask(Feature, Order),
    ( Order =:= 0 -> Unions = [] ; scanl(add_set, List, 0, Unions) ),
    Below =.. [below|Unions],
    fields(Column, column(planes:Planes, sets:Sets, order:Order, below:Below, rows:Rows)).

split([], Rows, [Rows|Sets], Sets).
split([Plane|Planes], Rows, Sets, Tail) :-
    Ones is Rows /\ Plane,
    Zeros is Rows xor Ones,
    split(Planes, Zeros, Sets, Middle),
    split(Planes, Ones, Middle, Tail).

add_set(Set, Union0, Union) :-
    Union is Union0 \/ Set.

%!  row_value(+Row, +Column, -Value) is det.
%
%   Look up the Value that row number Row has in Column. Rows and values count from 0.

row_value(Row, Column, Value) :-
    fields(Column, column(planes:Planes)),
    digits(Planes, Row, 0, Value).

digits([], _, Value, Value).
digits([Plane|Planes], Row, High, Value) :-
    Next is 2 * High + getbit(Plane, Row),
    digits(Planes, Row, Next, Value).

%!  rows_with(+Column, +Mask, -Rows) is det.
%
%   Rows is the set of the rows whose value in Column is in Mask.

rows_with(Column, Mask, Rows) :-
    fields(Column, column(sets:Sets, order:Order, below:Below, rows:All)),
    compound_name_arity(Sets, _, Count),
    Run is Mask /\ Order,
    (   Run =\= 0, popcount(Run) =:= msb(Run) - lsb(Run) + 1
    ->  From is lsb(Run) + 1, To is msb(Run) + 2,
        arg(From, Below, Under), arg(To, Below, UpTo),
        Interval is UpTo xor Under,
        Specials is Mask xor Run,
        union_of(Specials, Sets, Interval, Rows)
    ;   2 * popcount(Mask) > Count
    ->  Others is ((1 << Count) - 1) xor Mask,
        union_of(Others, Sets, 0, Without),
        Rows is All xor Without
    ;   union_of(Mask, Sets, 0, Rows)
    ).

union_of(Mask, Sets, Union0, Union) :-
    (   Mask =:= 0
    ->  Union = Union0
    ;   Slot is msb(Mask) + 1,
        arg(Slot, Sets, Set),
        Union1 is Union0 \/ Set,
        Rest is Mask xor (1 << (Slot - 1)),
        union_of(Rest, Sets, Union1, Union)
    ).

%!  values_of(+Column, +Rows, +Among, -Mask) is det.
%
%   Find the values of the mask Among that occur in Column for at least one of Rows.

values_of(Column, Rows, Among, Mask) :-
    fields(Column, column(sets:Sets)),
    present(Among, Sets, Rows, Among, Mask).

present(Left, Sets, Rows, Mask0, Mask) :-
    (   Left =:= 0
    ->  Mask = Mask0
    ;   Slot is msb(Left) + 1,
        arg(Slot, Sets, Set),
        ( Set /\ Rows =:= 0 -> Mask1 is Mask0 xor (1 << (Slot - 1)) ; Mask1 = Mask0 ),
        Rest is Left xor (1 << (Slot - 1)),
        present(Rest, Sets, Rows, Mask1, Mask)
    ).

%!  seed_conditions(+Column, +Index, +Value, -Conditions:list) is det.
%
%   List the simple conditions that Value of feature Index meets, as condition(Index, Mask,
%   Rows). Without an order, that is "equal to Value". With one, they are "at least Value" and
%   "at most Value", each with and without the special values, such as missing.

seed_conditions(Column, Index, Value, Conditions) :-
    fields(Column, column(sets:Sets, order:Order)),
    (   getbit(Order, Value) =:= 0
    ->  Mask is 1 << Value,
        Proper = [Mask]
    ;   compound_name_arity(Sets, _, Count),
        All is (1 << Count) - 1,
        Up is Order >> Value << Value, Down is (2 << Value) - 1,
        UpOrSpecial is Up \/ (All xor Order), DownOrSpecial is Down \/ (All xor Order),
        sort(0, @>, [Up, Down, UpOrSpecial, DownOrSpecial], Masks),
        ( Masks = [All|Proper] -> true ; Proper = Masks )
    ),
    maplist(with_rows(Column, Index), Proper, Conditions).

with_rows(Column, Index, Mask, condition(Index, Mask, Rows)) :-
    rows_with(Column, Mask, Rows).

%!  first_rows(+Rows, +Count, -First) is det.
%
%   Keep about the first Count of Rows. The integer First is shorter, and so quicker to use.

first_rows(Rows, Count, First) :-
    (   popcount(Rows) =< Count
    ->  First = Rows
    ;   End is lsb(Rows) + (msb(Rows) - lsb(Rows)) * Count // popcount(Rows),
        First is Rows /\ ((2 << End) - 1)
    ).

%!  next_row(+Rows, +From, -Row) is det.
%
%   Find the first row number in the nonempty set Rows that is at least From. If there is
%   none, wrap around to the first of all.

next_row(Rows, From, Row) :-
    ( From > msb(Rows) -> Row is lsb(Rows) ; Row is From + lsb(Rows >> From) ).
