:- module(pyrulex_swayed,
          [ swayed_counts/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../diagram/diagram').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Counting the inputs that each feature sways, in one pass for all

The constraint and the outputs are first merged into one graph of _parts_. A part is 0,
where no input is valid; Outcome-Valid, where the inputs of the node Valid are valid and
all have that numbered outcome; or else a node of a store, which branches into parts.

Where a path meets a feature, its values lead to some parts. Those are walked together.
What is found below is the same for every feature, so it is remembered.

Each count is within a _room_: the number of assignments that remain after some edge.
*/

%!  swayed_counts(+Diagram, +Indices:list, -Counts:list) is det.
%
%   For each feature of Indices, Counts has the number of valid inputs where changing
%   it alone leads to a valid input with another outcome. No input may be undecided.

swayed_counts(Diagram, Indices, Counts) :-
    diagram_parts(Diagram, Graph, Layout, Valid),
    diagram_roots(Diagram, Roots),
    layout_features(Layout, Features),
    maplist(unwanted, Features, List),
    compound_name_arguments(Sums, sums, List),
    maplist(want(Sums), Indices),
    with_store([], Store,
               ( with_trie(Merged, merge(merge(Graph, Store, Merged), [Valid|Roots], Top)),
                 with_trie(Memo, add_all(walk(Graph, Layout, Store, Memo), Top, Sums)) )),
    maplist(sum_at(Sums), Indices, Counts).

%   Each feature has sum(Count, Weights), with the weights of its values from the last back.

unwanted(Feature, sum(unwanted, Weights)) :-
    cell_weights(Feature, Rising),
    reverse(Rising, Weights).

want(Sums, Index) :-
    arg(Index, Sums, Sum),
    setarg(1, Sum, 0).

sum_at(Sums, Index, Count) :-
    arg(Index, Sums, sum(Count, _)).

%   A _view_ lists the nodes that the constraint and the outputs have reached. In the
%   store, Outcome-Valid is two nodes on level 0: one for the outcome, under one for both.

merge(Merge, View, Node) :-
    View = [Valid|Roots],
    Merge = merge(Graph, Store, Memo),
    (   Valid == 0
    ->  Node = 0
    ;   trie_lookup(Memo, View, Known)
    ->  Node = Known
    ;   (   settled(Roots, Valid, Flags)
        ->  outcome(Store, Memo, Flags, Outcome),
            add_node(Store, 0, 0, Valid, Own),
            add_node(Store, 0, Outcome, Own, Node)
        ;   first_level(View, Graph, 0x8000, Level),
            view_halves(View, Graph, Level, Lows, Highs),
            merge(Merge, Lows, Low),
            merge(Merge, Highs, High),
            add_node(Store, Level, Low, High, Node)
        ),
        trie_insert(Memo, View, Node)
    ).

settled([], _, []).
settled([Root|Roots], Valid, [Flag|Flags]) :-
    ( Root == 0 -> Flag = 0 ; Root == Valid, Flag = 1 ),
    settled(Roots, Valid, Flags).

outcome(Store, Memo, Flags, Outcome) :-
    (   trie_lookup(Memo, outcome(Flags), Known)
    ->  Outcome = Known
    ;   add_node(Store, 0, 0, 1, Outcome),
        trie_insert(Memo, outcome(Flags), Outcome)
    ).

first_level([], _, Level, Level).
first_level([Node|Nodes], Graph, Level0, Level) :-
    node_level(Graph, Node, Own),
    Level1 is min(Level0, Own),
    first_level(Nodes, Graph, Level1, Level).

view_halves([], _, _, [], []).
view_halves([Node|Nodes], Graph, Level, [Low|Lows], [High|Highs]) :-
    cofactors(Graph, Node, Level, Low, High),
    view_halves(Nodes, Graph, Level, Lows, Highs).

part(Store, Node, Part) :-
    (   Node > 0, node(Store, Node, Level, Outcome, Own), Level == 0
    ->  node(Store, Own, _, _, Valid),
        Part = Outcome-Valid
    ;   Part = Node
    ).

part_level(walk(Graph, _, Store, _), Part, Level) :-
    ( Part = _-Valid -> node_level(Graph, Valid, Level) ; node_level(Store, Part, Level) ).

halves(walk(Graph, _, Store, _), Level, Part, Low, High) :-
    (   Part = Outcome-Valid
    ->  cofactors(Graph, Valid, Level, LowValid, HighValid),
        ( LowValid == 0 -> Low = 0 ; Low = Outcome-LowValid ),
        ( HighValid == 0 -> High = 0 ; High = Outcome-HighValid )
    ;   cofactors(Store, Part, Level, LowNode, HighNode),
        part(Store, LowNode, Low),
        part(Store, HighNode, High)
    ).

%   Each assignment from Level on stands for Times of those in Room.

times(walk(_, Layout, _, _), Room, Level, Times) :-
    level_weight(Layout, Level, Own),
    ( Own == Room -> Times = 1 ; Times is Room // Own ).

%   Parents come after their children in the store, so Paths, the number of ways to reach
%   each node, is complete when its turn comes.

add_all(Walk, Top, Sums) :-
    Walk = walk(_, Layout, Store, _),
    compound_name_arity(Paths, paths, Top),
    part(Store, Top, Part),
    layout_weight(Layout, Room),
    add_paths(Walk, Paths, Room, 1, Part-1),
    add_from(Top, Walk, Paths, Sums).

add_from(Node, Walk, Paths, Sums) :-
    (   Node < 2
    ->  true
    ;   arg(Node, Paths, Count),
        ( var(Count) -> true ; add_node_share(Walk, Node, Count, Paths, Sums) ),
        Next is Node - 1,
        add_from(Next, Walk, Paths, Sums)
    ).

add_node_share(Walk, Node, Count, Paths, Sums) :-
    Walk = walk(_, Layout, Store, _),
    node_level(Store, Node, Level),
    level_value(Layout, Level, Index, Value),
    After is Level + Value,
    level_weight(Layout, After, Room),
    arg(Index, Sums, Sum),
    Sum = sum(Before, Weights),
    by_value(Weights, Walk, Level, Node, Weighted),
    maplist(add_paths(Walk, Paths, Room, Count), Weighted),
    (   Before \== unwanted, swayed(Walk, Weighted, Room, Own), Own > 0
    ->  Now is Before + Count * Own,
        nb_setarg(1, Sum, Now)
    ;   true
    ).

by_value([Weight|Weights], Walk, Level, Part, [Child-Weight|Weighted]) :-
    (   Weights == []
    ->  Child = Part, Weighted = []
    ;   halves(Walk, Level, Part, Low, Child),
        Next is Level + 1,
        by_value(Weights, Walk, Next, Low, Weighted)
    ).

add_paths(Walk, Paths, Room, Count, Part-Weight) :-
    (   integer(Part), Part > 0
    ->  part_level(Walk, Part, Level),
        times(Walk, Room, Level, Times),
        arg(Part, Paths, Before),
        More is Count * Weight * Times,
        ( var(Before) -> Before = More ; Now is Before + More, setarg(Part, Paths, Now) )
    ;   true
    ).

%   Weighted has Part-Weight for the values of a feature. Where the valid parts differ
%   in their outcome, the feature sways the inputs of all of them.

swayed(Walk, Weighted, Room, Count) :-
    keysort(Weighted, Sorted),
    distinct_parts(Sorted, Parts),
    (   Parts \= [_, _|_]
    ->  Count = 0
    ;   Parts = [Other-OtherWeight, (Outcome-Valid)-Weight]
    ->  tally(Walk, Other, Valid, Room, Tally),
        others(Tally, Outcome, 0, Differing),
        Count is Differing * (Weight + OtherWeight)
    ;   foldl(higher_level(Walk), Parts, 0x8000, Level),
        Walk = walk(_, Layout, _, Memo),
        (   Level == 0x8000
        ->  foldl(add_weight, Parts, 0, Own)
        ;   trie_lookup(Memo, Parts, Known)
        ->  Own = Known
        ;   maplist(weighted_halves(Walk, Level), Parts, Lows, Highs),
            level_weights(Layout, Level, LowRoom, HighRoom),
            swayed(Walk, Lows, LowRoom, Low),
            swayed(Walk, Highs, HighRoom, High),
            Own is Low + High,
            trie_insert(Memo, Parts, Own)
        ),
        times(Walk, Room, Level, Times),
        Count is Own * Times
    ).

distinct_parts([], []).
distinct_parts([Part-Weight|Sorted], Parts) :-
    (   Part == 0
    ->  distinct_parts(Sorted, Parts)
    ;   Sorted = [Next-More|Rest], Next == Part
    ->  Sum is Weight + More,
        distinct_parts([Part-Sum|Rest], Parts)
    ;   Parts = [Part-Weight|Later],
        distinct_parts(Sorted, Later)
    ).

higher_level(Walk, Part-_, Level0, Level) :-
    part_level(Walk, Part, Own),
    Level is min(Level0, Own).

add_weight(_-Weight, Sum0, Sum) :-
    Sum is Sum0 + Weight.

weighted_halves(Walk, Level, Part-Weight, Low-Weight, High-Weight) :-
    halves(Walk, Level, Part, Low, High).

others([], _, Sum, Sum).
others([Own-Count|Tally], Outcome, Sum0, Sum) :-
    ( Own == Outcome -> Sum1 = Sum0 ; Sum1 is Sum0 + Count ),
    others(Tally, Outcome, Sum1, Sum).

%   Tally has Outcome-Count for the valid inputs of Part on which the node Valid holds.
%   It serves against a settled part of any outcome, which spares a walk for each.

tally(Walk, Part, Valid, Room, Tally) :-
    (   ( Part == 0 ; Valid == 0 )
    ->  Tally = []
    ;   Valid == 1, Part = Outcome-1
    ->  Tally = [Outcome-Room]
    ;   Walk = walk(Graph, Layout, _, Memo),
        part_level(Walk, Part, PartLevel),
        node_level(Graph, Valid, ValidLevel),
        Level is min(PartLevel, ValidLevel),
        (   Part = Outcome-Node
        ->  triple_key(Outcome, Valid, Node, Key)
        ;   triple_key(0, Valid, Part, Key)
        ),
        (   trie_lookup(Memo, Key, Known)
        ->  Own = Known
        ;   halves(Walk, Level, Part, LowPart, HighPart),
            cofactors(Graph, Valid, Level, LowValid, HighValid),
            level_weights(Layout, Level, LowRoom, HighRoom),
            tally(Walk, LowPart, LowValid, LowRoom, Low),
            tally(Walk, HighPart, HighValid, HighRoom, High),
            joined(Low, High, Own),
            trie_insert(Memo, Key, Own)
        ),
        times(Walk, Room, Level, Times),
        ( Times == 1 -> Tally = Own ; maplist(multiplied(Times), Own, Tally) )
    ).

joined([], Tally, Joined) => Joined = Tally.
joined(Tally, [], Joined) => Joined = Tally.
joined(Low, High, Joined) =>
    append(Low, High, Both),
    keysort(Both, Sorted),
    distinct_parts(Sorted, Joined).

multiplied(Times, Outcome-Count0, Outcome-Count) :-
    Count is Count0 * Times.
