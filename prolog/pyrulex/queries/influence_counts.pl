:- module(pyrulex_influence_counts,
          [ influence_counts/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../diagram/diagram').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Counting the inputs on which each feature can change the outcome, in one pass

The constraint and the outputs are first merged into one graph of _parts_. A part is 0 if no
input is valid. It is Outcome-Valid if the valid inputs are those of the node Valid, and all
of them have that numbered outcome. Otherwise it is a node of a store, which branches into
parts.

Where a path meets a feature, the feature's values lead to several parts. These are walked
together to count the inputs on which their outcomes differ. That count does not depend on the
feature, so it is memoised for all features.

Counts are taken out of a _Total_: the number of assignments to the features below an edge.
*/

%!  influence_counts(+Diagram, +Indices:list, -Counts:list) is det.
%
%   For each feature of Indices, Counts has the number of valid inputs where changing
%   it alone leads to a valid input with another outcome. No input may be undecided.

influence_counts(Diagram, Indices, Counts) :-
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

%   Create a feature's sum(Count, Weights). Count is `unwanted` unless the feature was asked
%   for. Weights are those of its values, the last value first.

unwanted(Feature, sum(unwanted, Weights)) :-
    cell_weights(Feature, Rising),
    reverse(Rising, Weights).

want(Sums, Index) :-
    arg(Index, Sums, Sum),
    setarg(1, Sum, 0).

sum_at(Sums, Index, Count) :-
    arg(Index, Sums, sum(Count, _)).

%   Merge the Current nodes of the constraint and the outputs into one Node of the store. The
%   part Outcome-Valid is stored as a node on level 0, whose low child stands for Outcome and
%   whose high child points to Valid.

merge(Merge, Current, Node) :-
    Current = [Valid|Roots],
    Merge = merge(Graph, Store, Memo),
    (   Valid == 0
    ->  Node = 0
    ;   trie_lookup(Memo, Current, Known)
    ->  Node = Known
    ;   (   settled(Roots, Valid, Flags)
        ->  outcome(Store, Memo, Flags, Outcome),
            add_node(Store, 0, 0, Valid, Own),
            add_node(Store, 0, Outcome, Own, Node)
        ;   first_level(Current, Graph, 0x8000, Level),
            all_cofactors(Current, Graph, Level, Lows, Highs),
            merge(Merge, Lows, Low),
            merge(Merge, Highs, High),
            add_node(Store, Level, Low, High, Node)
        ),
        trie_insert(Memo, Current, Node)
    ).

%   True if each output is constant on the inputs of Valid. Flags has 1 for each active
%   output.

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

all_cofactors([], _, _, [], []).
all_cofactors([Node|Nodes], Graph, Level, [Low|Lows], [High|Highs]) :-
    cofactors(Graph, Node, Level, Low, High),
    all_cofactors(Nodes, Graph, Level, Lows, Highs).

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

%   Each assignment from Level down stands for Scale of the Total assignments, because the
%   levels that an edge skips are free.

scale(walk(_, Layout, _, _), Total, Level, Scale) :-
    level_weight(Layout, Level, Own),
    ( Own == Total -> Scale = 1 ; Scale is Total // Own ).

%   Add every node's contribution to Sums, from the top down. Paths counts the ways to reach
%   each node. Parents come after their children in the store, so that count is complete when
%   the node is visited.

add_all(Walk, Top, Sums) :-
    Walk = walk(_, Layout, Store, _),
    compound_name_arity(Paths, paths, Top),
    part(Store, Top, Part),
    layout_weight(Layout, Total),
    add_paths(Walk, Paths, Total, 1, Part-1),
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
    level_weight(Layout, After, Total),
    arg(Index, Sums, Sum),
    Sum = sum(Before, Weights),
    by_value(Weights, Walk, Level, Node, Weighted),
    maplist(add_paths(Walk, Paths, Total, Count), Weighted),
    (   Before \== unwanted, affected(Walk, Weighted, Total, Own), Own > 0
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

add_paths(Walk, Paths, Total, Count, Part-Weight) :-
    (   integer(Part), Part > 0
    ->  part_level(Walk, Part, Level),
        scale(Walk, Total, Level, Scale),
        arg(Part, Paths, Before),
        More is Count * Weight * Scale,
        ( var(Before) -> Before = More ; Now is Before + More, setarg(Part, Paths, Now) )
    ;   true
    ).

%   Count the inputs on which a feature can change the outcome, given Part-Weight for each of
%   its values. Where the valid parts differ in their outcome, the inputs of all of them
%   count.

affected(Walk, Weighted, Total, Count) :-
    keysort(Weighted, Sorted),
    distinct_parts(Sorted, Parts),
    (   Parts \= [_, _|_]
    ->  Count = 0
    ;   Parts = [Other-OtherWeight, (Outcome-Valid)-Weight]
    ->  tally(Walk, Other, Valid, Total, Tally),
        sum_other_outcomes(Tally, Outcome, 0, Differing),
        Count is Differing * (Weight + OtherWeight)
    ;   foldl(higher_level(Walk), Parts, 0x8000, Level),
        Walk = walk(_, Layout, _, Memo),
        (   Level == 0x8000
        ->  foldl(add_weight, Parts, 0, Own)
        ;   trie_lookup(Memo, Parts, Known)
        ->  Own = Known
        ;   maplist(weighted_halves(Walk, Level), Parts, Lows, Highs),
            level_weights(Layout, Level, LowTotal, HighTotal),
            affected(Walk, Lows, LowTotal, Low),
            affected(Walk, Highs, HighTotal, High),
            Own is Low + High,
            trie_insert(Memo, Parts, Own)
        ),
        scale(Walk, Total, Level, Scale),
        Count is Own * Scale
    ).

%   Drop the empty parts from a sorted list of Part-Weight, and add up the weights of equal
%   parts.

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

sum_other_outcomes([], _, Sum, Sum).
sum_other_outcomes([Own-Count|Tally], Outcome, Sum0, Sum) :-
    ( Own == Outcome -> Sum1 = Sum0 ; Sum1 is Sum0 + Count ),
    sum_other_outcomes(Tally, Outcome, Sum1, Sum).

%   Count by outcome, as Outcome-Count, the valid inputs of Part on which the node Valid
%   holds. One Tally serves to compare Part with any single outcome, which saves a walk for
%   each.

tally(Walk, Part, Valid, Total, Tally) :-
    (   ( Part == 0 ; Valid == 0 )
    ->  Tally = []
    ;   Valid == 1, Part = Outcome-1
    ->  Tally = [Outcome-Total]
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
            level_weights(Layout, Level, LowTotal, HighTotal),
            tally(Walk, LowPart, LowValid, LowTotal, Low),
            tally(Walk, HighPart, HighValid, HighTotal, High),
            add_tallies(Low, High, Own),
            trie_insert(Memo, Key, Own)
        ),
        scale(Walk, Total, Level, Scale),
        ( Scale == 1 -> Tally = Own ; maplist(multiplied(Scale), Own, Tally) )
    ).

add_tallies([], Tally, Joined) => Joined = Tally.
add_tallies(Tally, [], Joined) => Joined = Tally.
add_tallies(Low, High, Joined) =>
    append(Low, High, Both),
    keysort(Both, Sorted),
    distinct_parts(Sorted, Joined).

multiplied(Scale, Outcome-Count0, Outcome-Count) :-
    Count is Count0 * Scale.
