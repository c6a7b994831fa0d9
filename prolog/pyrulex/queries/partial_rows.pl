:- module(pyrulex_partial_rows,
          [ bdd_evaluate/3,
            answered_row/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../rules/cube').
:- use_module('../diagram/dates').
:- use_module('../diagram/diagram').
:- use_module('../support/matrix').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module(row).
:- use_module(sum_trees).
:- set_prolog_flag(optimise, true).

/** <module> Evaluating rows, which may leave inputs out or values unbound

An unbound value is bound only to cells that some valid input has, so the search never meets a
dead end. The inputs that are _wanted_ are given as a list of Node-Sink pairs: those on which
each Node leads to its Sink.
*/

%!  bdd_evaluate(+Diagram, ?Row, ?Outputs) is nondet.
%
%   True if some valid input has the values of Row and activates exactly Outputs. Outputs is
%   `undecided` for inputs that have no answer. Row may leave inputs out and values unbound,
%   and each solution comes once. A number is bound to each whole number of a bounded range,
%   and otherwise to each interval(Above, UpTo) between its cuts.
%
%   With a value for every input it is deterministic. An invalid row then raises an
%   error, and an undecided one error(pyrulex_undecided(row), _), unless Outputs is
%   given as `undecided`.

bdd_evaluate(Diagram, Row, Outputs) :-
    (   subsumes_term(sum_tree(_, _), Diagram)
    ->  with_sums(Diagram, Row, Longer),
        arg(1, Diagram, Flagged),
        bdd_evaluate(Flagged, Longer, Outputs)
    ;   whole_row(Diagram, Row), Outputs \== undecided
    ->  answered_cube(Diagram, Row, Cube),
        cube_outputs(Diagram, Cube, Outputs)
    ;   split_row(Diagram, Row, Given, Unbound),
        outcome(Diagram, Given, Outputs, Wanted),
        foldl(bind_value(Diagram, Wanted), Unbound, Given, _)
    ).

%   True if Row has a value for every input.

whole_row(Diagram, Row) :-
    ground(Row),
    named_row(Diagram, Row, Named),
    bdd_property(Diagram, inputs(Inputs)),
    forall(member(Name, Inputs), memberchk(Name = _, Named)).

%!  answered_row(+Diagram, ?Row, -Cube) is nondet.
%
%   Convert Row to a Cube, binding its unbound values so that some valid input with an answer
%   agrees with it. If Row gives every value, this is answered_cube/3, with its errors.

answered_row(Diagram, Row, Cube) :-
    (   whole_row(Diagram, Row)
    ->  answered_cube(Diagram, Row, Cube)
    ;   split_row(Diagram, Row, Given, Unbound),
        diagram_parts(Diagram, _, _, Valid),
        undecided_root(Diagram, Undecided),
        Wanted = [Valid-1, Undecided-0],
        satisfiable(Diagram, Given, Wanted),
        foldl(bind_value(Diagram, Wanted), Unbound, Given, Unsorted),
        keysort(Unsorted, Cube)
    ).

%   Split Row into the cube Given of its bound values, and Name = Variable for the others.

split_row(Diagram, Row, Given, Unbound) :-
    bdd_property(Diagram, inputs(Inputs)),
    ( var(Row) -> maplist(any_value, Inputs, Row) ; true ),
    named_row(Diagram, Row, Named),
    maplist(arg(1), Named, Names),
    include(var, Names, Nameless),
    foldl(bind_name(Inputs), Nameless, Names, _),
    partition(ground, Named, Bound, Unbound),
    diagram_parts(Diagram, _, Layout, _),
    maplist(feature_index(Layout), Names, _),
    named_cube(Diagram, Bound, Given).

any_value(Name, Name = _).

bind_name(Inputs, Name, Names, Names) :-
    include(nonvar, Names, Taken),
    member(Name, Inputs),
    \+ memberchk(Name, Taken).

%   Enumerate the Outputs that inputs within Cube can have. Wanted describes those inputs.

outcome(Diagram, Cube, Outputs, Wanted) :-
    (   bdd_property(Diagram, classes(true))
    ->  (   Outputs = [Output],
            diagram_root(Diagram, Output, Root)
        ;   Outputs = undecided,
            undecided_root(Diagram, Root)
        ),
        Wanted = [Root-1],
        satisfiable(Diagram, Cube, Wanted)
    ;   diagram_parts(Diagram, _, _, Valid),
        findall(Output-Root, diagram_root(Diagram, Output, Root), Roots),
        active_outputs(Roots, Diagram, Cube, Outputs, [Valid-1], Wanted)
    ).

active_outputs([], _, _, [], Wanted, Wanted).
active_outputs([Output-Root|Roots], Diagram, Cube, Outputs, Wanted0, Wanted) :-
    (   Sink = 1, Outputs = [Output|Rest]
    ;   Sink = 0, Outputs = Rest
    ),
    satisfiable(Diagram, Cube, [Root-Sink|Wanted0]),
    active_outputs(Roots, Diagram, Cube, Rest, [Root-Sink|Wanted0], Wanted).

bind_value(Diagram, Wanted, Name = Value, Cube, [Index-Bit|Cube]) :-
    diagram_parts(Diagram, _, Layout, _),
    feature_index(Layout, Name, Index),
    feature_at(Layout, Index, Feature),
    Feature = feature(_, _, Cells),
    nth0(Number, Cells, Cell),
    Bit is 1 << Number,
    satisfiable(Diagram, [Index-Bit|Cube], Wanted),
    cell_member(Feature, Cell, Plain),
    with_dates(Diagram, Name = Plain, Dated),
    Dated = (Name = Value).

cell_member(Feature, cell(Above, UpTo), Value) =>
    (   counts_values(Feature)
    ->  Least is Above + 1,
        between(Least, UpTo, Value)
    ;   Value = interval(Above, UpTo)
    ).
cell_member(_, Cell, Value) => Value = Cell.

%   True if, on some input within Cube, each node of Wanted leads to its sink.

satisfiable(Diagram, Cube, Wanted) :-
    diagram_parts(Diagram, Graph, Layout, _),
    cube_masks(Layout, Cube, Masks),
    with_trie(Seen, once(reach(walk(Graph, Layout, Masks, Seen), Wanted))).

reach(Walk, Wanted) :-
    exclude(arrived, Wanted, Left),
    (   Left == []
    ->  true
    ;   Walk = walk(Graph, Layout, Masks, Seen),
        pairs_keys_values(Left, Nodes, Sinks),
        \+ ( member(Node, Nodes), Node < 2 ),
        trie_insert(Seen, Left),
        maplist(node_level(Graph), Nodes, Levels),
        min_list(Levels, Level),
        level_feature(Layout, Level, Index),
        maplist(branches(Graph, Layout, Index), Nodes, ByNode),
        columns(ByNode, ByValue),
        arg(Index, Masks, Mask),
        mask_members(ByValue, Mask, Allowed),
        member(Children, Allowed),
        pairs_keys_values(Next, Children, Sinks),
        reach(Walk, Next)
    ).

arrived(Sink-Sink).
