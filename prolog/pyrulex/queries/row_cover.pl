:- module(pyrulex_row_cover,
          [ bdd_cover/4,
            numbered_cover/6
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../rules/bounded_cover').
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../bdd/layout').
:- use_module('../support/matrix').
:- use_module(row).
:- set_prolog_flag(optimise, true).

/** <module> A few proven rules that cover given rows

rules/bounded_cover.pl chooses the rules. This file gives it the rows, and words its cubes.
*/

%!  bdd_cover(+Diagram, +Rows:list, ?Output, -Rules:list(pair)) is nondet.
%
%   Rules are Support-Conditions pairs, the widest first. Each holds on every valid
%   input, and together they cover those of Rows that activate Output.
%   Deterministic when Output is given.

bdd_cover(Diagram, Rows, Output, Rules) :-
    diagram_parts(Diagram, _, Layout, _),
    must_be(list, Rows),
    msort(Rows, Sorted),
    clumped(Sorted, Distinct),
    pairs_keys_values(Distinct, Unique, Counts),
    read_rows(Diagram, Unique, Once),
    foldl(copies, Once, Counts, Keyed, []),
    keysort(Keyed, Shuffled),
    pairs_values(Shuffled, Read),
    pairs_keys_values(Read, Bits, Outcomes),
    columns(Bits, ByFeature),
    findall(Own, ( feature_at(Layout, Index, _), planes(Layout, ByFeature, Index, Own) ), Planes),
    diagram_root(Diagram, Output, _),
    row_set(Outcomes, memberchk(Output), Active),
    length(Rows, Count),
    bounded_cover(Diagram, rows(Count, Planes, [Output-Active]), [], Cubes, _),
    findall(Support-Conditions,
            ( member(rule(_, Covered, Cube), Cubes),
              Support is popcount(Covered),
              conditions(Diagram, Cube, Conditions) ),
            Rules).

%   Equal rows are read once. The keys shuffle them, since the search samples the first.

copies(Cube-Outputs, Count, Keyed, Tail) :-
    pairs_values(Cube, Bits),
    findall(Key-(Bits-Outputs),
            ( between(1, Count, Copy), term_hash(Copy-Bits, Key) ),
            Keyed, Tail).

planes(Layout, ByFeature, Index, Planes) :-
    ( nth1(Index, ByFeature, Column) -> true ; Column = [] ),
    feature_values(Layout, Index, All),
    Highest is msb(msb(All) \/ 1),
    findall(Plane,
            ( between(0, Highest, Place), Digit is Highest - Place,
              row_set(Column, has_digit(Digit), Plane) ),
            Planes).

has_digit(Digit, Bit) :-
    getbit(lsb(Bit), Digit) =:= 1.

row_set(Items, Test, Set) :-
    foldl(add_row(Test), Items, 0, Set).

add_row(Test, Item, Set0, Set) :-
    ( call(Test, Item) -> Set is Set0 << 1 \/ 1 ; Set is Set0 << 1 ).

conditions(Diagram, Cube, Conditions) :-
    diagram_parts(Diagram, _, Layout, _),
    bdd_property(Diagram, inputs(Inputs)),
    cube_conditions(Layout, Inputs, Cube, Conditions).

%!  numbered_cover(+Diagram, +Rows, +Options, -Tests:list, -Rules:list, -Outcome) is det.
%
%   As bounded_cover/5, with what many rules share worded once. Each of Tests is a list
%   of conditions on one feature. A rule is [Output|Positions], which count Tests from 0.

numbered_cover(Diagram, Rows, Options, Tests, Rules, Outcome) :-
    bounded_cover(Diagram, Rows, Options, Cubes, Outcome),
    findall([Test], ( member(rule(_, _, Cube), Cubes), member(Test, Cube) ), All),
    sort(All, Distinct),
    maplist(conditions(Diagram), Distinct, Tests),
    findall(Test-Position, nth0(Position, Distinct, [Test]), Pairs),
    ord_list_to_assoc(Pairs, Positions),
    maplist(numbered_rule(Positions), Cubes, Rules).

numbered_rule(Positions, rule(Output, _, Cube), [Output|Numbers]) :-
    maplist(position(Positions), Cube, Numbers).

position(Positions, Test, Number) :-
    get_assoc(Test, Positions, Number).
