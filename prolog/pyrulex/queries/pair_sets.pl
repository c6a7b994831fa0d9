:- module(pyrulex_pair_sets,
          [ bdd_paired/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module(pair_claims).
:- set_prolog_flag(optimise, true).

/** <module> The set of all inputs that break a claim about pairs

Claims and moves are defined in pair_claims.pl, which searches for one pair without making nodes.
This file builds the BDD of all such inputs, by computing the preimage of a set under a move.
*/

%!  bdd_paired(+Diagram, +Claim, -Paired) is det.
%
%   Build a diagram Paired with two classes: `paired` for each valid input that belongs to a
%   pair that refutes Claim, and `unpaired` for the rest. It is undecided where that depends
%   on an undecided input of Diagram. Claim is independent(Input), or monotone(Input, Output,
%   Direction) with `rising` or `falling`.

bdd_paired(Diagram, Claim, diagram(Graph, Layout, Valid, [paired-Yes, unpaired-No], Properties)) :-
    claim_moves(Diagram, Claim, Moves, All),
    ( Moves = swapping(_)-_ -> input_error(expected('an input, or a list', Claim)) ; true ),
    needed_roots(Diagram, Moves, All, Roots, Add),
    diagram_parts(Diagram, Old, Layout, OldValid),
    undecided_root(Diagram, OldOpen),
    with_store([], Store,
               ( copy_graph(Old, [OldValid, OldOpen|Roots], Store, Copies),
                 paired_nodes(moves(Store, Layout, Moves), Add, Copies, Nodes),
                 compact_graph(Store, Nodes, Graph, [Valid, Yes, No, Open]) )),
    bdd_property(Diagram, inputs(Inputs)),
    Properties = [inputs(Inputs), classes(true), undecided_root(Open)].

%   Choose the Roots to examine, and whether to Add both ends of a move or only its start. A
%   move that leaves one class enters another, so with two classes one root is enough. If
%   moves go both ways, the end of a move is also the start of one, so starts are enough.

needed_roots(Diagram, Direction-_, All, Roots, Add) :-
    (   \+ ( Direction == any, bdd_property(Diagram, classes(true)) )
    ->  Roots = All, Add = add_ends
    ;   All = [One, _]
    ->  Roots = [One], Add = add_ends
    ;   Roots = All, Add = add_starts
    ).

paired_nodes(Context, Add, [Valid, Undecided|Roots], [Valid, Known, Unpaired, Open]) :-
    Context = moves(Store, _, Direction-_),
    bdd_diff(Store, Valid, Undecided, Answered),
    foldl(add_leaving(Context, Add, Answered), Roots, 0, Known),
    (   Undecided == 0
    ->  Possible = Known
    ;   Direction == any
    ->  add_ends(Context, Undecided, Valid, Known, Possible)
    ;   Roots = [Root],
        bdd_or(Store, Root, Undecided, From),
        bdd_diff(Store, Valid, Root, To),
        add_ends(Context, From, To, Known, Possible)
    ),
    bdd_diff(Store, Valid, Possible, Unpaired),
    bdd_diff(Store, Possible, Known, Open).

add_leaving(Context, Add, Answered, Root, Ends0, Ends) :-
    arg(1, Context, Store),
    bdd_diff(Store, Answered, Root, Outside),
    call(Add, Context, Root, Outside, Ends0, Ends).

%   Add to Ends0 both ends of each move from an input in From to an input in To. add_starts/5
%   adds only the start.

add_ends(moves(Store, Layout, Direction-Indices), From, To, Ends0, Ends) :-
    memberchk(Direction-Back, [any-any, rising-falling, falling-rising]),
    add_starts(moves(Store, Layout, Direction-Indices), From, To, Ends0, Ends1),
    add_starts(moves(Store, Layout, Back-Indices), To, From, Ends1, Ends).

add_starts(moves(Store, Layout, Direction-Indices), From, To, Ends0, Ends) :-
    foldl(allow_move(Store, Layout, Direction), Indices, To-0, _-Leading),
    bdd_and(Store, From, Leading, Starts),
    bdd_or(Store, Ends0, Starts, Ends).

%   Let feature Index move too. Moved holds on the inputs from which changing some of the
%   features so far leads into Target.

allow_move(Store, Layout, Direction, Index, Target-Moved0, Target-Moved) :-
    bdd_or(Store, Target, Moved0, Reached),
    feature_at(Layout, Index, Feature),
    Feature = feature(_, _, Cells),
    findall(cell(Leaves, Within),
            ( nth0(Number, Cells, Cell),
              ( Direction \== any, Cell = special(_) -> Leaves = 0 ; Leaves = 1 ),
              ( cell_move(Direction, Feature, Number, Number) -> Within = 1 ; Within = 0 ) ),
            Steps),
    with_trie(Memo, preimage(step(Store, Layout, Index, Direction-Steps, Memo), Reached, New)),
    bdd_or(Store, Moved0, New, Moved).

%   Node holds on the inputs from which one move of the feature leads into Target. Steps has
%   cell(Leaves, Within) for each cell: 1 or 0 for whether moves can leave and enter the cell,
%   and whether a move can stay within it.

preimage(Step, Target, Node) :-
    Step = step(Store, Layout, Index, Steps, Memo),
    (   trie_lookup(Memo, Target, Known)
    ->  Node = Known
    ;   node_level(Store, Target, Level),
        level_feature(Layout, Level, Top),
        First is min(Top, Index),
        branches(Store, Layout, First, Target, Children),
        (   First < Index
        ->  maplist(preimage(Step), Children, New)
        ;   moved_children(Store, Steps, Children, New)
        ),
        branch_node(Store, Layout, First, New, Node),
        trie_insert(Memo, Target, Node)
    ).

moved_children(Store, Direction-Steps, Children, Moved) :-
    pairs_keys_values(Cells, Steps, Children),
    reverse(Cells, Reversed),
    unions_before(Store, Direction, rising, Cells, Lower),
    unions_before(Store, Direction, falling, Reversed, Backward),
    reverse(Backward, Higher),
    maplist(moved_child(Store), Cells, Lower, Higher, Moved).

%   For each cell, take the union of the children of the cells before it. All unions are empty
%   if Direction is Against, the direction that cannot reach those cells.

unions_before(Store, Direction, Against, Cells, Unions) :-
    (   Direction == Against
    ->  findall(0, member(_, Cells), Unions)
    ;   foldl(add_cell(Store), Cells, Unions, 0, _)
    ).

add_cell(Store, cell(Leaves, _)-Child, Before, Before, Union) :-
    ( Leaves == 1 -> bdd_or(Store, Before, Child, Union) ; Union = Before ).

moved_child(Store, cell(Leaves, Within)-Child, Lower, Higher, Node) :-
    ( Leaves == 1 -> bdd_or(Store, Lower, Higher, Others) ; Others = 0 ),
    ( Within == 1 -> bdd_or(Store, Others, Child, Node) ; Node = Others ).
