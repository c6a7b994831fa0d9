:- module(pyrulex_graph,
          [ fold_graph/6,
            graph_size/3,
            graph_size/4,
            needed_node/4,
            copy_graph/4,
            compact_graph/4,
            model_counts/4,
            graph_is_sound/1
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(cells).
:- use_module(layout).
:- use_module(store).
:- set_prolog_flag(optimise, true).

/** <module> Passes that visit each node of a BDD once

These predicates measure, copy and count the part of a BDD that some Roots reach. Their
argument Nodes is a store or a finished graph; see store.pl. Most are built on
fold_graph/6, which computes a value for each node from the values of its children.
*/

:- meta_predicate fold_graph(+, 4, +, +, +, -).

%!  fold_graph(+Nodes, :Step, +False, +True, +Roots, -Results) is det.
%
%   Compute a value for each node that Roots reach, children first. The sinks have the
%   values False and True, and a decision node gets its value from call(Step, Level,
%   LowValue, HighValue, Value). Results are the values of Roots.

fold_graph(Nodes, Step, False, True, Roots, Results) :-
    max_list([1|Roots], Last),
    compound_name_arity(Values, values, Last),
    arg(1, Values, True),
    maplist(fold(Nodes, Step, False, Values), Roots, Results).

fold(Nodes, Step, False, Values, Node, Value) :-
    (   arg(Node, Values, Value)
    ->  (   nonvar(Value)
        ->  true
        ;   node(Nodes, Node, Level, Low, High),
            fold(Nodes, Step, False, Values, Low, LowValue),
            fold(Nodes, Step, False, Values, High, HighValue),
            call(Step, Level, LowValue, HighValue, Value)
        )
    ;   Value = False
    ).

%!  graph_size(+Nodes, +Roots, -Size) is det.
%!  graph_size(+Nodes, +Layout, +Roots, -Size) is det.
%
%   Size is the number of nodes that Roots reach, sinks included. If a Layout is given, the
%   nodes that needed_node/4 skips are not counted.

graph_size(Nodes, Roots, Size) :-
    graph_size(Nodes, none, Roots, Size).

graph_size(Nodes, Layout, Roots, Size) :-
    max_list([1|Roots], Last),
    Room is Last + 1,
    compound_name_arity(Seen, seen, Room),
    (   Layout \== none, feature_at(Layout, _, feature(_, Kind, _)), ordered_kind(Kind)
    ->  Ordered = Layout
    ;   Ordered = none
    ),
    foldl(mark(Nodes, Ordered, Seen), Roots, 0, Size).

mark(Nodes, Layout, Seen, Stored, Size0, Size) :-
    ( Layout == none -> Node = Stored ; needed_node(Nodes, Layout, Stored, Node) ),
    Slot is Node + 1,
    arg(Slot, Seen, Mark),
    (   nonvar(Mark)
    ->  Size = Size0
    ;   Mark = true,
        Size1 is Size0 + 1,
        (   Node < 2
        ->  Size = Size1
        ;   node(Nodes, Node, _, Low, High),
            mark(Nodes, Layout, Seen, Low, Size1, Size2),
            mark(Nodes, Layout, Seen, High, Size2, Size)
        )
    ).

%!  needed_node(+Nodes, +Layout, +Node, -Needed) is det.
%
%   Skip the nodes that are redundant when ordered features are tested as `x > cut`: "x > 5,
%   or else x > 4" is just "x > 4". Needed is the first node from Node on that is not
%   redundant.

needed_node(Nodes, Layout, Node, Needed) :-
    (   Node > 1,
        node(Nodes, Node, Level, Low, High),
        Low > 1,
        node(Nodes, Low, Below, _, High),
        level_value(Layout, Level, Index, Value),
        level_feature(Layout, Below, Index),
        feature_at(Layout, Index, Feature),
        order_mask(Feature, Order),
        getbit(Order, Value) =:= 1
    ->  needed_node(Nodes, Layout, Low, Needed)
    ;   Needed = Node
    ).

%!  copy_graph(+Nodes, +Roots, +Store, -NewRoots) is det.
%
%   Copy the nodes that Roots reach into Store. NewRoots are the copies of Roots.

copy_graph(Nodes, Roots, Store, NewRoots) :-
    fold_graph(Nodes, make_node(Store), 0, 1, Roots, NewRoots).

%!  compact_graph(+Nodes, +Roots, -Graph, -NewRoots) is det.
%
%   Copy the nodes that Roots reach into a new Graph, in which NewRoots are the copies of
%   Roots. The numbering is canonical: equal functions in the same variable order give
%   identical terms.

compact_graph(Nodes, Roots, Graph, NewRoots) :-
    with_store([], Store,
               ( fold_graph(Nodes, add_node(Store), 0, 1, Roots, NewRoots),
                 store_graph(Store, Graph) )).

%!  model_counts(+Nodes, +Layout, +Roots, -Counts) is det.
%
%   Count, for each of Roots, the inputs on which it is true. Each cell counts as the number
%   of values that cell_weights/2 gives it.

model_counts(Nodes, Layout, Roots, Counts) :-
    layout_depth(Layout, Depth),
    findall(weights(Low, High, Size),
            ( between(1, Depth, Level), level_weights(Layout, Level, Low, High),
              Size is Low + High ),
            List),
    compound_name_arguments(Weights, levels, List),
    fold_graph(Nodes, count_step(Weights), 0/1, 1/1, Roots, Shares),
    layout_weight(Layout, Total),
    maplist(share_of(Total), Shares, Counts).

%   Compute a node's share of true assignments as Models/Assignments, counted from its own
%   level down. In a wide diagram these are very long integers, so the common cases avoid
%   dividing them.

count_step(Weights, Level, LowModels/LowSize, HighModels/HighSize, Models/Size) :-
    arg(Level, Weights, weights(Low, High, Size)),
    (   Low == LowSize, ( HighModels == 0 ; High == HighSize )
    ->  Models is LowModels + HighModels
    ;   LowModels == 0, High == HighSize
    ->  Models = HighModels
    ;   Models is LowModels * (Low // LowSize) + HighModels * (High // HighSize)
    ).

share_of(Total, Models/Size, Count) :-
    Count is Models * (Total // Size).

%!  graph_is_sound(+Graph) is semidet.
%
%   Graph is ordered and reduced: the invariants of store.pl hold.

graph_is_sound(Graph) :-
    Graph = graph(Array),
    compound_name_arguments(Array, _, Keys),
    sort(Keys, Distinct),
    same_length(Keys, Distinct),
    length(Keys, Last),
    forall(between(2, Last, Node),
           ( node(Graph, Node, Level, Low, High),
             Low \== High,
             forall(member(Child, [Low, High]),
                    ( Child < Node,
                      node_level(Graph, Child, Below),
                      Below > Level )) )).
