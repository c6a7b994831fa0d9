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
:- use_module('../rules/conditions').
:- use_module('../diagram/diagram').
:- use_module('../bdd/layout').
:- use_module('../support/matrix').
:- use_module(row).
:- set_prolog_flag(optimise, true).

/** <module> A few proven rules that cover given rows

rules/bounded_cover.pl chooses the rules. This file encodes the rows for it, and writes
the cubes that it returns as conditions.
*/

%!  bdd_cover(+Diagram, +Rows:list, ?Output, -Rules:list(pair)) is nondet.
%
%   Find a few Rules that together cover those of Rows that activate Output. Each is true of
%   every valid input that meets it. Rules are Support-Conditions pairs, where Support is the
%   number of rows covered, highest first. Deterministic when Output is given.

bdd_cover(Diagram, Rows, Output, Rules) :-
    diagram_parts(Diagram, _, Layout, _),
    must_be(list, Rows),
    msort(Rows, Sorted),
    clumped(Sorted, Distinct),
    foldl(read_copies(Diagram), Distinct, Keyed, []),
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
              cube_conditions(Diagram, Layout, Cube, Conditions) ),
            Rules).

%   Read a row that occurs Count times, and give each copy a pseudo-random key. Sorting by key
%   shuffles the rows, which is needed because the search samples the first ones.

read_copies(Diagram, Row-Count, Keyed, Tail) :-
    row_cube(Diagram, Row, Cube),
    cube_outputs(Diagram, Cube, Outputs),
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

%!  numbered_cover(+Diagram, +Rows, +Options, -Tests:list, -Rules:list, -Outcome) is det.
%
%   As bounded_cover/5, but write each distinct test only once. Each of Tests is a list of
%   conditions on one feature. A rule is [Output|Positions], which index Tests from 0.

numbered_cover(Diagram, Rows, Options, Tests, Rules, Outcome) :-
    bounded_cover(Diagram, Rows, Options, Cubes, Outcome),
    findall([Test], ( member(rule(_, _, Cube), Cubes), member(Test, Cube) ), All),
    sort(All, Distinct),
    diagram_parts(Diagram, _, Layout, _),
    maplist(cube_conditions(Diagram, Layout), Distinct, Tests),
    findall(Test-Position, nth0(Position, Distinct, [Test]), Pairs),
    ord_list_to_assoc(Pairs, Positions),
    maplist(numbered_rule(Positions), Cubes, Rules).

numbered_rule(Positions, rule(Output, _, Cube), [Output|Numbers]) :-
    maplist(position(Positions), Cube, Numbers).

position(Positions, Test, Number) :-
    get_assoc(Test, Positions, Number).
