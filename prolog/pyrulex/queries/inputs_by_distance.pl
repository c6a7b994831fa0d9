:- module(pyrulex_inputs_by_distance,
          [ input_by_distance/5
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Enumerating the inputs of a BDD by their distance from one input
*/

%!  input_by_distance(+Nodes, +Layout, +Root, +Centre, -Cube) is nondet.
%
%   Enumerate the inputs other than Centre on which Root holds, each as a Cube with one cell
%   for every feature. Those that differ from Centre in the fewest features come first. A
%   feature that the cube Centre leaves out counts as having its first cell.

input_by_distance(Nodes, Layout, Root, Centre, Cube) :-
    layout_width(Layout, Width),
    with_trie(Memo,
              ( between(1, Width, Distance),
                input_at(walk(Nodes, Layout, Centre, Memo), 1, Root, Distance, Cube) )).

input_at(Walk, Index, Node, Distance, Cube) :-
    Distance >= 0,
    distances(Walk, Index, Node, Distances),
    getbit(Distances, Distance) =:= 1,
    (   past_the_end(Walk, Index)
    ->  Cube = []
    ;   step(Walk, Index, Node, Bit, Cost, Child),
        Cube = [Index-Bit|Rest],
        Next is Index + 1,
        Left is Distance - Cost,
        input_at(Walk, Next, Child, Left, Rest)
    ).

%   Bit N of Distances is set if Node holds after N changes to the features from Index on.

distances(Walk, Index, Node, Distances) :-
    arg(4, Walk, Memo),
    triple_key(0, Index, Node, Key),
    (   ( Node == 0 ; past_the_end(Walk, Index) )
    ->  Distances = Node
    ;   trie_lookup(Memo, Key, Known)
    ->  Distances = Known
    ;   findall(Cost-Child, step(Walk, Index, Node, _, Cost, Child), Steps),
        Next is Index + 1,
        foldl(add_distances(Walk, Next), Steps, 0, Distances),
        trie_insert(Memo, Key, Distances)
    ).

add_distances(Walk, Index, Cost-Node, Distances0, Distances) :-
    distances(Walk, Index, Node, Below),
    Distances is Distances0 \/ Below << Cost.

past_the_end(walk(_, Layout, _, _), Index) :-
    layout_width(Layout, Width),
    Index > Width.

step(walk(Nodes, Layout, Centre, _), Index, Node, Bit, Cost, Child) :-
    ( memberchk(Index-Given, Centre) -> Own = Given ; Own = 1 ),
    branches(Nodes, Layout, Index, Node, Children),
    nth0(Value, Children, Child),
    Bit is 1 << Value,
    ( Bit == Own -> Cost = 0 ; Cost = 1 ).
