:- module(pyrulex_upward,
          [ finish_walked/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(inboxes, []).             % declares the fields of a state
:- use_module('../bdd/store').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> The sweep's way up: the nodes of walked states, from those of their children
*/

%!  finish_walked(+Store, +Alone:boolean, +Walked) is det.
%
%   Make the nodes of the walked states of one position, whose children have theirs.
%   Walked is Level-Groups. Alone is true if nothing else makes nodes on Level; then a
%   small hash table finds equal nodes, which is faster than the store's unique table.

finish_walked(Store, false, Level-Groups) =>
    pairs_values(Groups, Lists),
    maplist(state_nodes(Store, Level), Lists).
finish_walked(Store, true, Level-Groups) =>
    pairs_values(Groups, Lists),
    append(Lists, States),
    length(States, Count),
    Size is 2 * Count + 1,
    compound_name_arity(Buckets, buckets, Size),
    store_size(Store, Made),
    Last is Made + 1,
    Top is Level << 48,
    level_nodes(States, Top, Buckets, Size, Last, New),
    add_packed(Store, New).

state_nodes(Store, Level, States) :-
    (   States = [State|Rest]
    ->  fields(State, state(nodes:Nodes, low:Lows, high:Highs)),
        (   Lows = [Low], Highs = [High]
        ->  make_node(Store, Level, Low, High, Node),
            Nodes = [Node]
        ;   maplist(make_node(Store, Level), Lows, Highs, Nodes)
        ),
        state_nodes(Store, Level, Rest)
    ;   true
    ).

%   Give the nodes of States the numbers after Last0, and list the new nodes in packed form.

level_nodes([], _, _, _, _, []).
level_nodes([State|States], Top, Buckets, Size, Last0, New0) :-
    fields(State, state(nodes:Nodes, low:[Low|Lows], high:[High|Highs])),
    (   Low == High
    ->  Node = Low, Last1 = Last0, New = New0
    ;   Packed is Top \/ Low << 24 \/ High,
        Index is (Low * 40_503 + High) mod Size + 1,
        arg(Index, Buckets, Bucket),
        (   var(Bucket)
        ->  Node is Last0 + 1, Last1 = Node, New0 = [Packed|New],
            Bucket = entry(Packed, Node, _)
        ;   bucket_node(Bucket, Packed, Node),
            (   var(Node)
            ->  Node is Last0 + 1, Last1 = Node, New0 = [Packed|New]
            ;   Last1 = Last0, New = New0
            )
        )
    ),
    (   Lows == []
    ->  Nodes = [Node],
        level_nodes(States, Top, Buckets, Size, Last1, New)
    ;   Nodes = [Node|Others],
        fields(Rest, state(nodes:Others, low:Lows, high:Highs)),
        level_nodes([Rest|States], Top, Buckets, Size, Last1, New)
    ).

%   Look Packed up in a bucket, which is an open list. If it is new, add it with Node unbound.

bucket_node(entry(Key, Known, Later), Packed, Node) :-
    ( Key = Packed -> Node = Known ; bucket_node(Later, Packed, Node) ).
