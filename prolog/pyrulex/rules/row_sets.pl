:- module(pyrulex_row_sets,
          [ make_columns/4,
            row_value/3,
            rows_with/3,
            values_of/4,
            seed_conditions/3,
            first_rows/3,
            next_row/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Sets of rows, and the values that they have

A set of rows is one unbounded integer with a bit a row. A feature's _planes_ are the sets
of the rows whose value has each binary digit set, the highest digit first.

Its _column_ has the planes, the set of each value, and the mask of the values that have an
order. For those, argument N of `below` is the set of the rows with a value under N - 1.
*/

:- declare_fields(column(planes, sets, order, below, rows)).

%!  make_columns(+Layout, +Rows, +Planes:list(list), -Columns) is det.
%
%   Columns has an argument for each feature. Rows is the set of all rows.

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
%   Row has Value. Rows and values count from 0.

row_value(Row, Column, Value) :-
    fields(Column, column(planes:Planes)),
    digits(Planes, Row, 0, Value).

digits([], _, Value, Value).
digits([Plane|Planes], Row, High, Value) :-
    Next is 2 * High + getbit(Plane, Row),
    digits(Planes, Row, Next, Value).

value_rows(Column, Value, Rows) :-
    fields(Column, column(sets:Sets)),
    Slot is Value + 1,
    arg(Slot, Sets, Rows).

%!  rows_with(+Column, +Mask, -Rows) is det.
%
%   Rows have a value within Mask.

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
%   Mask has those of the values Among that some of Rows have.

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

%!  seed_conditions(+Column, +Value, -Conditions:list(pair)) is det.
%
%   Conditions are the simple ones that Value meets, as Mask-Rows: it alone, or where it
%   has an order, it with all above or with all below, both with and without the specials.

seed_conditions(Column, Value, Conditions) :-
    fields(Column, column(sets:Sets, order:Order)),
    (   getbit(Order, Value) =:= 0
    ->  Mask is 1 << Value,
        value_rows(Column, Value, Rows),
        Conditions = [Mask-Rows]
    ;   compound_name_arity(Sets, _, Count),
        All is (1 << Count) - 1,
        Up is Order >> Value << Value, Down is (2 << Value) - 1,
        UpOrSpecial is Up \/ (All xor Order), DownOrSpecial is Down \/ (All xor Order),
        sort(0, @>, [Up, Down, UpOrSpecial, DownOrSpecial], Masks),
        ( Masks = [All|Proper] -> true ; Proper = Masks ),
        maplist(with_rows(Column), Proper, Conditions)
    ).

with_rows(Column, Mask, Mask-Rows) :-
    rows_with(Column, Mask, Rows).

%!  first_rows(+Rows, +Count, -First) is det.
%
%   First has about the first Count of Rows. It is shorter, and so quicker to work with.

first_rows(Rows, Count, First) :-
    (   popcount(Rows) =< Count
    ->  First = Rows
    ;   End is lsb(Rows) + (msb(Rows) - lsb(Rows)) * Count // popcount(Rows),
        First is Rows /\ ((2 << End) - 1)
    ).

%!  next_row(+Rows, +From, -Row) is det.
%
%   Row is the first of Rows, which is not empty, at or after From; or else the first of all.

next_row(Rows, From, Row) :-
    ( From > msb(Rows) -> Row is lsb(Rows) ; Row is From + lsb(Rows >> From) ).
