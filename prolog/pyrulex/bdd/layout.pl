:- module(pyrulex_layout,
          [ boolean_feature/2,
            make_layout/2,
            ordered_layout/3,
            layout_features/2,
            layout_width/2,
            layout_depth/2,
            feature_at/3,
            feature_index/3,
            feature_values/3,
            feature_stride/4,
            level_feature/3,
            level_after/3,
            level_size/3,
            level_value/4,
            level_weights/4,
            level_weight/3,
            layout_weight/2,
            branches/5,
            branch_node/5,
            values_node/5,
            top_level/4,
            top_feature/5,
            upper_bound_from/4,
            mask_members/3
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module('../support/errors').
:- use_module(cells).
:- use_module(store).
:- set_prolog_flag(optimise, true).

/** <module> The variable order: which BDD levels stand for which feature

A _layout_ lists the features from the top of a diagram down, and gives each its BDD
variables, or _levels_. Features are numbered from 1. In this file the _values_ of a
feature are its cells (see cells.pl), so those of a number are intervals. They are
numbered from 0, and a set of them is a bit mask.

A feature of K values takes K-1 adjacent levels, called a _ladder_. For a colour with
the values red, green and blue:

    level 1: is it blue?     yes: go on to the next feature     no: go to level 2
    level 2: is it green?    yes: go on to the next feature     no: it is red

So a boolean is one ordinary variable, every path describes a possible input, and a
feature that does not matter has no node.

A path that tests a feature starts at the first level of its ladder and skips none.
Where the values have an order, a level can therefore also be read as "is it this value
or a higher one?", which is a test `x > cut`.
*/

%!  boolean_feature(?Name, ?Feature) is semidet.
%
%   True if Feature is the boolean feature called Name.

boolean_feature(Name, feature(Name, boolean, [false, true])).

%!  make_layout(+Features:list, -Layout) is det.
%
%   Build the Layout that tests Features in the given order, from the top down.

make_layout(Features, layout(Slots, Levels, Names, Weight)) :-
    slots(Features, 1, 1, SlotList, LevelList, _, Weight),
    length(LevelList, Depth),
    Variables is Depth - 1,
    must_not_exceed(10_000, Variables, 'boolean inputs, category values and cuts'),
    compound_name_arguments(Slots, slots, SlotList),
    compound_name_arguments(Levels, levels, LevelList),
    findall(Name-Index, nth1(Index, Features, feature(Name, _, _)), Pairs),
    list_to_assoc(Pairs, Names).

%!  ordered_layout(+Features:list, +Order:list, -Layout) is det.
%
%   Build the Layout that tests Features in Order. It is an input error unless Order
%   has the name of each feature exactly once.

ordered_layout(Features, Order, Layout) :-
    must_be(list, Order),
    maplist(arg(1), Features, Names),
    maplist(must_be_distinct(input), [Names, Order]),
    make_layout(Features, Given),
    maplist(feature_index(Given), Order, Indices),
    (   \+ same_length(Order, Names)
    ->  subtract(Names, Order, Missing),
        input_error(order_lacks(Missing))
    ;   maplist(feature_at(Given), Indices, Ordered),
        make_layout(Ordered, Layout)
    ).

%   Build a slot(Feature, FirstLevel, ValueCount) for each feature, and an entry
%   level(Index, After, Size, weights(Low, High, Both)) for each level. The level_*
%   predicates below describe its parts. One last entry stands for the sinks.

slots([], Index, _, [], [level(Index, none, 1, weights(1, 0, 1))], 1, 1).
slots([Feature|Features], Index, First, [slot(Feature, First, K)|Slots], Levels, Size, Weight) :-
    cell_weights(Feature, [Lowest|Weights]),
    length([Lowest|Weights], K),
    After is First + K - 1,
    Next is Index + 1,
    slots(Features, Next, After, Slots, Below, RestSize, RestWeight),
    Start is Lowest * RestWeight,
    foldl(add_level(Index, After, RestSize, RestWeight), Weights,
          ladder(Below, RestSize, Start), ladder(Levels, Size, Weight)).

add_level(Index, After, RestSize, RestWeight, Own, ladder(Levels, Size0, Low),
          ladder([level(Index, After, Size, weights(Low, High, Weight))|Levels], Size, Weight)) :-
    Size is Size0 + RestSize,
    High is Own * RestWeight,
    Weight is Low + High.

%!  layout_weight(+Layout, -Count) is det.
%
%   Count is the number of all inputs, valid or not. Each cell counts as the number of
%   values that cell_weights/2 gives it.

layout_weight(layout(_, _, _, Weight), Weight).

%!  layout_features(+Layout, -Features:list) is det.
%!  layout_width(+Layout, -FeatureCount) is det.
%!  layout_depth(+Layout, -LevelCount) is det.
%
%   Get the features of Layout from the top down, their number, or the number of levels.

layout_features(layout(Slots, _, _, _), Features) :-
    compound_name_arguments(Slots, _, List),
    maplist(arg(1), List, Features).

layout_width(layout(Slots, _, _, _), Width) :-
    compound_name_arity(Slots, _, Width).

layout_depth(layout(_, Levels, _, _), Depth) :-
    compound_name_arity(Levels, _, Count),
    Depth is Count - 1.

%!  feature_at(+Layout, ?Index, -Feature) is nondet.
%
%   Feature is the one at position Index of Layout, counted from 1. Deterministic when Index
%   is given.

feature_at(layout(Slots, _, _, _), Index, Feature) :-
    arg(Index, Slots, slot(Feature, _, _)).

%!  feature_index(+Layout, +Name, -Index) is det.
%
%   Index is the position in Layout of the feature called Name. An unknown Name raises an
%   input error.

feature_index(Layout, Name, Index) :-
    Layout = layout(_, _, Names, _),
    (   get_assoc(Name, Names, Found)
    ->  Index = Found
    ;   findall(Known, feature_at(Layout, _, feature(Known, _, _)), Choices),
        input_error(unknown(input, Name, Choices))
    ).

%!  feature_values(+Layout, +Index, -Mask) is det.
%
%   Mask has a bit set for every value of the feature at Index.

feature_values(layout(Slots, _, _, _), Index, Mask) :-
    arg(Index, Slots, slot(_, _, K)),
    Mask is (1 << K) - 1.

%!  feature_stride(+Layout, +Index, -Count, -Stride) is det.
%
%   Count is the number of values of the feature at Index. Stride is the number of
%   combinations of values of all the features below it.

feature_stride(Layout, Index, Count, Stride) :-
    Layout = layout(Slots, _, _, _),
    arg(Index, Slots, slot(_, First, Count)),
    After is First + Count - 1,
    level_size(Layout, After, Stride).

%!  level_feature(+Layout, +Level, -Index) is det.
%!  level_after(+Layout, +Level, -After) is det.
%!  level_size(+Layout, +Level, -Size) is det.
%
%   Look up a Level, which may be that of the sinks. Index is the position of the feature
%   that it tests, After is the first level of the next feature, and Size is the number of
%   combinations of values from Level down.

level_feature(Layout, Level, Index) :- level(Layout, Level, level(Index, _, _, _)).
level_after(Layout, Level, After) :- level(Layout, Level, level(_, After, _, _)).
level_size(Layout, Level, Size) :- level(Layout, Level, level(_, _, Size, _)).

%!  level_value(+Layout, +Level, -Index, -Value) is det.
%
%   Look up what a Level tests: whether the feature at Index has the value numbered Value.
%   Level must not be that of the sinks.

level_value(layout(_, Levels, _, _), Level, Index, Value) :-
    arg(Level, Levels, Entry),
    Entry = level(Index, After, _, _),
    Value is After - Level.

%!  level_weights(+Layout, +Level, -Low, -High) is det.
%!  level_weight(+Layout, +Level, -Both) is det.
%
%   Count the assignments, from Level down, that take its low edge, its high edge, or
%   either. Each cell counts as the number of values that cell_weights/2 gives it.

level_weights(Layout, Level, Low, High) :-
    level(Layout, Level, Entry),
    Entry = level(_, _, _, weights(Low, High, _)).

level_weight(Layout, Level, Both) :-
    level(Layout, Level, Entry),
    Entry = level(_, _, _, weights(_, _, Both)).

level(layout(_, Levels, _, _), Level, Entry) :-
    (   arg(Level, Levels, Found)
    ->  Entry = Found
    ;   compound_name_arity(Levels, _, Last),
        arg(Last, Levels, Entry)
    ).

%!  top_level(+Nodes, +F, +G, -Level) is det.
%!  top_feature(+Nodes, +Layout, +F, +G, -Index) is det.
%
%   Find the topmost Level that either of the nodes F and G tests, or the Index of the
%   feature that this level belongs to.

top_level(Nodes, F, G, Level) :-
    node_level(Nodes, F, LevelF),
    node_level(Nodes, G, LevelG),
    Level is min(LevelF, LevelG).

top_feature(Nodes, Layout, F, G, Index) :-
    top_level(Nodes, F, G, Level),
    level_feature(Layout, Level, Index).

%!  upper_bound_from(+Nodes, +Level, +Node, -Bound) is det.
%
%   Bound is a node that is true wherever Node is, and tests nothing above Level. It is Node
%   itself if Node starts at or below Level, and otherwise the sink 1.

upper_bound_from(Nodes, Level, Node, Bound) :-
    node_level(Nodes, Node, Own),
    ( Own < Level -> Bound = 1 ; Bound = Node ).

%!  branches(+Nodes, +Layout, +Index, +Node, -Children:list) is det.
%
%   Children are the cofactors of Node for each value of the feature at Index, from value 0
%   up. Node must not test an earlier feature.

branches(Nodes, layout(Slots, _, _, _), Index, Node, Children) :-
    arg(Index, Slots, slot(_, First, K)),
    descend(K, First, Nodes, Node, [], Children).

descend(K, Level, Nodes, Node, Later, Children) :-
    (   K == 1
    ->  Children = [Node|Later]
    ;   cofactors(Nodes, Node, Level, Low, High),
        Fewer is K - 1,
        Next is Level + 1,
        descend(Fewer, Next, Nodes, Low, [High|Later], Children)
    ).

%!  branch_node(+Store, +Layout, +Index, +Children:list, -Node) is det.
%
%   Build the Node that tests the feature at Index and goes on to one of Children for each
%   of its values. This is the inverse of branches/5.

branch_node(Store, layout(Slots, _, _, _), Index, [Child|Children], Node) :-
    arg(Index, Slots, slot(_, First, K)),
    Level is First + K - 2,
    ascend(Children, Level, Store, Child, Node).

ascend([], _, _, Node, Node).
ascend([High|Children], Level, Store, Low, Node) :-
    make_node(Store, Level, Low, High, Here),
    Above is Level - 1,
    ascend(Children, Above, Store, Here, Node).

%!  values_node(+Store, +Layout, +Index, +Mask, -Node) is det.
%
%   Build the Node that is true where the feature at Index has one of the values in Mask.

values_node(Store, Layout, Index, Mask, Node) :-
    feature_values(Layout, Index, All),
    Last is msb(All),
    findall(Bit, ( between(0, Last, Value), Bit is getbit(Mask, Value) ), Bits),
    branch_node(Store, Layout, Index, Bits, Node).

%!  mask_members(+List, +Mask, -Members) is det.
%
%   Members are the elements of List whose positions are set in Mask.

mask_members([], _, []).
mask_members([Item|Items], Mask, Members) :-
    (   Mask /\ 1 =:= 1
    ->  Members = [Item|Rest]
    ;   Members = Rest
    ),
    Shifted is Mask >> 1,
    mask_members(Items, Shifted, Rest).
