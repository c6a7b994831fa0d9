:- module(pyrulex_decision_graph,
          [ decision_graph/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(diagram).
:- use_module('../support/errors').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> All outputs as one decision graph, for drawing and export

A diagram has a root for each output. Here they are merged into one graph, whose leaves
say which outputs are active.

Invalid inputs are don't-cares: a test is left out if one of its sides has no valid
input. That makes the graph much smaller than the diagram, but right on valid inputs
only. Undecided inputs are not don't-cares; they have a leaf of their own.
*/

%!  decision_graph(+Diagram, -Graph, -Root, -Leaves:list(pair)) is det.
%
%   Merge the outputs of Diagram into one Graph with the given Root. Leaves are Node-Flags
%   pairs, where Flags is a list of 0 and 1: first for "undecided", then for each output. In
%   Graph, each leaf is a node on a level of its own, below all variables.

decision_graph(Diagram, Graph, Root, Leaves) :-
    diagram_parts(Diagram, Nodes, _, Valid),
    undecided_root(Diagram, Undecided),
    diagram_roots(Diagram, Answers),
    Roots = [Undecided|Answers],
    with_store([], Store,
               with_trie(Memo,
                         ( merge(walk(Nodes, Store, Memo), Valid, Roots, Root),
                           findall(Node-Flags, trie_gen(Memo, leaf(Flags), Node), Found),
                           sort(Found, Leaves),
                           store_graph(Store, Graph) ))).

%   Build the Node that merges Roots on the inputs where Valid is true, or `none` if there
%   are no such inputs.

merge(_, 0, _, Node) => Node = none.
merge(Walk, Valid, Roots, Node), maplist(flag(Valid), Roots, Flags) =>
    leaf(Walk, Flags, Node).
merge(Walk, Valid, Roots, Node) =>
    Walk = walk(Nodes, Store, Memo),
    (   trie_lookup(Memo, [Valid|Roots], Known)
    ->  Node = Known
    ;   maplist(node_level(Nodes), [Valid|Roots], Levels),
        min_list(Levels, Level),
        maplist(children_at(Nodes, Level), [Valid|Roots], [Valid0|Roots0], [Valid1|Roots1]),
        merge(Walk, Valid0, Roots0, Low),
        merge(Walk, Valid1, Roots1, High),
        (   Low == none -> Node = High
        ;   High == none -> Node = Low
        ;   make_node(Store, Level, Low, High, Node)
        ),
        trie_insert(Memo, [Valid|Roots], Node)
    ).

flag(Valid, Root, Flag) :-
    (   Root == 0 -> Flag = 0 ; Root == Valid, Flag = 1 ).

children_at(Nodes, Level, Node, Low, High) :-
    cofactors(Nodes, Node, Level, Low, High).

leaf(walk(_, Store, Memo), Flags, Node) :-
    (   trie_lookup(Memo, leaf(Flags), Known)
    ->  Node = Known
    ;   ( trie_lookup(Memo, leaves, Count) -> true ; Count = 0 ),
        Next is Count + 1,
        must_not_exceed(20_000, Next, 'combinations of outputs'),
        trie_update(Memo, leaves, Next),
        Level is 0x7fff - Count,
        make_node(Store, Level, 0, 1, Node),
        trie_insert(Memo, leaf(Flags), Node)
    ).
