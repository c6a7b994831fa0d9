:- module(pyrulex_sifting,
          [ bdd_sift/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(diagram).
:- use_module(extract).
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../support/errors').
:- use_module('../support/matrix').
:- set_prolog_flag(optimise, true).

/** <module> Sifting: shrinking a diagram by moving one input at a time

The diagram is first rewritten as _layers_, one for each feature, in which no path skips
a feature. Swapping two neighbouring layers then changes no other layer.

A layer is layer(Name-Kind, Cost, Rows). Each row is a node, and lists for each value of
the feature the number of a row in the next layer. Cost is the number of decision nodes
that the rows need in a reduced diagram.
*/

%!  bdd_sift(+Diagram, -Smaller) is det.
%
%   Reorder the inputs of Diagram by one round of Rudell's sifting. Smaller gives the same
%   answers, and never has more nodes.

bdd_sift(Diagram, Smaller) :-
    with_limits([], sift(Diagram, Smaller)).

sift(Diagram, Smaller) :-
    diagram_parts(Diagram, Graph, Layout, _),
    outcome_roots(Diagram, Roots),
    graph_size(Graph, Roots, Size),
    layout_width(Layout, Width),
    Work is Size * Width,                       % each input is moved past every node
    must_not_exceed(200_000_000, Work,
                    'nodes times inputs to sift; extract in another order instead'),
    sort(Roots, Top),
    layers(1, Graph, Layout, Top, Layers0),
    sort(2, @>=, Layers0, WidestFirst),
    maplist(arg(1), WidestFirst, Names),
    foldl(sift_layer, Names, Layers0, Layers),
    findall(Name, member(layer(Name-_, _, _), Layers), Order),
    bdd_reorder(Diagram, Order, Smaller).

layers(Index, Graph, Layout, Nodes, Layers) :-
    (   feature_at(Layout, Index, feature(Name, Kind, _))
    ->  maplist(branches(Graph, Layout, Index), Nodes, Children),
        number_cells(Children, Rows, Below),
        layer(Name-Kind, Rows, Layer),
        Layers = [Layer|Rest],
        Next is Index + 1,
        layers(Next, Graph, Layout, Below, Rest)
    ;   Layers = []
    ).

%   Replace each cell of Table by its position among the Distinct cells.

number_cells(Table, Numbered, Distinct) :-
    foldl(row_pairs, Table, Numbered, Pairs, []),
    keysort(Pairs, Sorted),
    number_pairs(Sorted, none, 0, Distinct).

row_pairs([], [], Pairs, Pairs).
row_pairs([Cell|Cells], [Number|Numbers], [Cell-Number|Pairs], Tail) :-
    row_pairs(Cells, Numbers, Pairs, Tail).

number_pairs([], _, _, []).
number_pairs([Cell-Number|Pairs], Previous, Count, Distinct) :-
    (   Cell == Previous
    ->  Number = Count, Distinct = Rest
    ;   Number is Count + 1, Distinct = [Cell|Rest]
    ),
    number_pairs(Pairs, Cell, Number, Rest).

%   Build a layer from its Rows, and count the decision nodes that they need: one for each
%   distinct prefix of a row that is not constant. An ordered feature is tested as `x >
%   cut`, so it needs one only for a prefix whose last two entries differ.

layer(Name-Kind, Rows, layer(Name-Kind, Cost, Rows)) :-
    (   Rows = [[_, _]|_]
    ->  findall(x, ( member([Low, High], Rows), Low \== High ), Starts)
    ;   ordered_kind(Kind)
    ->  findall(Start, ( member(Row, Rows), append(Before, [Low, High|_], Row), Low \== High,
                         Start = [High, Low|Before] ), All),
        sort(All, Starts)
    ;   findall(Start, ( member(Row, Rows), prefix(Start, Row), sort(Start, [_, _|_]) ), All),
        sort(All, Starts)
    ),
    length(Starts, Cost).

%   Swap two neighbouring layers. Change is the number of nodes that the diagram gains.

swap(layer(Upper, Cost1, UpperRows), layer(Lower, Cost2, LowerRows), Raised, Sunk, Change) :-
    compound_name_arguments(Below, rows, LowerRows),
    maplist(crossed(Below), UpperRows, Table),
    number_cells(Table, RaisedRows, SunkRows),
    layer(Lower, RaisedRows, Raised),
    layer(Upper, SunkRows, Sunk),
    arg(2, Raised, Cost3),
    arg(2, Sunk, Cost4),
    Change is Cost3 + Cost4 - Cost1 - Cost2.

crossed(Below, Row, Columns) :-
    maplist(row_at(Below), Row, Grid),
    columns(Grid, Columns).

row_at(Rows, Number, Row) :-
    arg(Number, Rows, Row).

%   Slide the layer down and then up, and keep its best place. A direction is
%   given up once the diagram has grown by a fifth.

sift_layer(Name, Layers0, Layers) :-
    Layer = layer(Name, _, _),
    once(append(Before, [Layer|After], Layers0)),
    reverse(Before, Above),
    maplist(arg(2), Layers0, Costs),
    sum_list(Costs, Size),
    Start = place(Size, Above, Layer, After),
    slide(down, Start, Start, Better),
    slide(up, Start, Better, place(_, BestAbove, Best, BestBelow)),
    reverse(BestAbove, Top),
    append(Top, [Best|BestBelow], Layers).

slide(Direction, Place0, Best0, Best) :-
    arg(1, Best0, Least),
    (   step(Direction, Place0, Place),
        arg(1, Place, Size),
        5 * Size =< 6 * Least
    ->  ( Size < Least -> Best1 = Place ; Best1 = Best0 ),
        slide(Direction, Place, Best1, Best)
    ;   Best = Best0
    ).

step(down, place(Size0, Above, Layer, [Next|Below]), place(Size, [Raised|Above], Sunk, Below)) :-
    swap(Layer, Next, Raised, Sunk, Change),
    Size is Size0 + Change.
step(up, place(Size0, [Next|Above], Layer, Below), place(Size, Above, Raised, [Sunk|Below])) :-
    swap(Next, Layer, Raised, Sunk, Change),
    Size is Size0 + Change.
