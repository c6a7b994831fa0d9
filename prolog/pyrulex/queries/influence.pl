:- module(pyrulex_influence,
          [ bdd_influence/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../diagram/diagram').
:- use_module('../diagram/extract').
:- use_module('../support/errors').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module(influence_counts).
:- set_prolog_flag(optimise, true).

/** <module> How often each input decides the outcome
*/

%!  bdd_influence(+Diagram, ?Input, -Share:rational) is nondet.
%
%   Share is the fraction of the valid inputs on which changing Input alone can lead to a
%   valid input with another outcome. Undecided inputs are left out on both sides.
%   Deterministic when Input is given.

bdd_influence(Whole, Input, Share) :-
    answered_part(Whole, Diagram),
    diagram_parts(Diagram, Graph, Layout, Valid),
    diagram_roots(Diagram, Roots),
    bdd_property(Diagram, valid(Total)),
    ( Total =:= 0 -> undecided_error(influence) ; true ),
    level_size(Layout, 1, Size),
    length(Roots, Outputs),
    ( var(Input) -> bdd_property(Diagram, inputs(Inputs)) ; Inputs = [Input] ),
    maplist(feature_index(Layout), Inputs, Indices),
    (   layout_weight(Layout, Size),            % a table counts each cell once
        Size * Outputs =< 1 << 26
    ->  fold_graph(Graph, table_step(Layout), 0/1, 1/1, [Valid|Roots], Parts),
        maplist(repeated(Size), Parts, Tables),
        maplist(count_in_tables(Layout, Size, Tables), Indices, Counts)
    ;   with_limits([], influence_counts(Diagram, Indices, Counts))
    ),
    pairs_keys_values(Affected, Inputs, Counts),
    member(Input-Count, Affected),
    Share is Count rdiv Total.

%   Compute a node's truth table from those of its children, as Table/Size with Size bits. If
%   all inputs fit in such a table, a few shifts compare every pair of inputs at once.

table_step(Layout, Level, Low, High, Table/Size) :-
    level_size(Layout, Level, Size),
    Next is Level + 1,
    level_size(Layout, Next, Below),
    Above is Size - Below,
    repeated(Below, Low, LowTable),
    repeated(Above, High, HighTable),
    Table is HighTable << Below \/ LowTable.

%   Repeat a Table of Period bits until it has Size bits.

repeated(Size, Table/Period, Repeated) :-
    (   ( Period >= Size ; Table =:= 0 )
    ->  Repeated = Table
    ;   Longer is min(Size, 2 * Period),
        Doubled is (Table /\ ((1 << (Longer - Period)) - 1)) << Period \/ Table,
        repeated(Size, Doubled/Longer, Repeated)
    ).

%   Count the valid inputs on which feature Index can change the outcome, given the truth
%   tables of the constraint and the outputs.

count_in_tables(Layout, Size, [Valid|Tables], Index, Count) :-
    feature_stride(Layout, Index, Values, Stride),
    Block is (1 << Stride) - 1,
    Period is Values * Stride,
    repeated(Size, Block/Period, AtFirstValue),
    findall(Shift, ( between(1, Values, Value), Shift is (Value - 1) * Stride ), Shifts),
    foldl(add_mixed(Valid, Shifts), Tables, 0, Mixed),
    Affected is Mixed /\ AtFirstValue,
    foldl(add_valid(Valid, Affected), Shifts, 0, Count).

add_mixed(Valid, Shifts, On, Mixed0, Mixed) :-
    Off is Valid xor On,
    foldl(add_shifted(On), Shifts, 0, SomeOn),
    foldl(add_shifted(Off), Shifts, 0, SomeOff),
    Mixed is SomeOn /\ SomeOff \/ Mixed0.

add_shifted(Table, Shift, Union0, Union) :-
    Union is Table >> Shift \/ Union0.

add_valid(Valid, Affected, Shift, Count0, Count) :-
    Count is Count0 + popcount(Valid >> Shift /\ Affected).
