:- module(pyrulex_order,
          [ candidate_orders/3,
            gathered_order/4
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(ordsets)).
:- use_module(library(pairs)).
:- use_module('../constraint/constraint').
:- use_module('../support/matrix').
:- use_module(network).
:- set_prolog_flag(optimise, true).

/** <module> Choosing a variable order from the weights

The size of a BDD depends strongly on its variable order. Three heuristics choose one:

  - Inputs with large weights come first, because they decide units early.
  - Inputs whose weight vectors are nearly parallel come together, because their
    partial sums then often coincide.
  - Inputs that one conjunct of the constraint tests stay adjacent.

Inputs are called _twins_ if they have the same weights up to sign, as is common when
all weights are -1 or +1. volume_order/2 orders a network with many twins, and
greedy_order/3 any other.
*/

%!  candidate_orders(+Network, +Constraint, -Orders:list(list)) is det.
%
%   Propose one or two Orders of the inputs, the most promising first. The network's own
%   order is the second, unless it separates many twins, which makes a diagram several times
%   larger.

candidate_orders(Network, Constraint, Orders) :-
    network_inputs(Network, Inputs),
    input_vectors(Network, Vectors),
    maplist(direction, Vectors, Directions),
    pairs_keys_values(Pairs, Directions, Inputs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Twins),
    clumped(Directions, Runs),
    maplist(length, [Inputs, Twins, Runs], [Width, Kinds, RunCount]),
    Vectors = [Vector|_],
    length(Vector, Units),
    (   5 * Kinds =< 4 * Width, Units > 2, Kinds * Units =< 1000,
        \+ ( member([_|Weights]-_, Twins), memberchk(0.0, Weights) )
    ->  volume_order(Twins, Promising), ManyTwins = true
    ;   greedy_order(Inputs, Vectors, Promising), ManyTwins = false
    ),
    gathered_order(Promising, Inputs, Constraint, Order),
    (   ManyTwins == true, Constraint == true, Width >= 32, 4 * RunCount > 3 * Width
    ->  Orders = [Order]
    ;   list_to_set([Order, Inputs], Orders)
    ).

%   Flip the sign of Vector so that its first nonzero weight is positive. Twins then have
%   the same Direction.

direction(Vector, Direction) :-
    ( member(First, Vector), First =\= 0 -> Sign is sign(First) ; Sign = 1 ),
    maplist(scaled(Sign), Vector, Direction).

scaled(Factor, X, Y) :-
    Y is Factor * X + 0.0.

%   Order the groups of twins. The number of distinct partial sums grows with the volume
%   det(I + W'W), where W are the weights placed so far. So the next group is the one that
%   adds the least volume for each of its inputs. A waiting group is kind(Names, Vector,
%   Image), where Image = (I + W'W)^-1 Vector.

volume_order(Twins, Order) :-
    maplist(twin_mass, Twins, Masses, Cells),
    sum_list(Masses, Mass),
    sum_list(Cells, Count),
    Scale is Count / max(Mass, 1.0e-300),
    maplist(twin_kind(Scale), Twins, Kinds),
    place_twins(Kinds, Order).

twin_mass(Direction-Names, Mass, Cells) :-
    dot(Direction, Direction, Square),
    maplist(length, [Names, Direction], [Size, Length]),
    Mass is Size * Square,
    Cells is Size * Length.

twin_kind(Scale, Direction-Names, kind(Names, Vector, Vector)) :-
    length(Names, Size),
    Factor is sqrt(Scale * Size),
    maplist(scaled(Factor), Direction, Vector).

place_twins([], []).
place_twins([First|Others], Order) :-
    map_list_to_pairs(added_volume, [First|Others], Pairs),
    keysort(Pairs, [_-kind(Names, Vector, Image)|Sorted]),
    pairs_values(Sorted, Waiting),
    dot(Vector, Image, Length),
    maplist(shrink_image(Image, Length), Waiting, Updated),
    append(Names, Rest, Order),
    place_twins(Updated, Rest).

added_volume(kind(Names, Vector, Image), Volume) :-
    dot(Vector, Image, Length),
    length(Names, Size),
    Volume is log(1 + Length) / Size.

%   Update the Image of a waiting group after another was placed, by the Sherman-Morrison
%   formula.

shrink_image(Placed, Length, kind(Names, Vector, Image0), kind(Names, Vector, Image)) :-
    dot(Placed, Vector, Overlap),
    Factor is Overlap / (1 + Length),
    maplist(less_scaled(Factor), Image0, Placed, Image).

less_scaled(Factor, X, Y, Z) :-
    Z is X - Factor * Y.

%   Build a vector for each input, with its weight in each unit that reads an input. A
%   unit's weights are scaled to length 1, and then by the square root of the unit's share
%   in the outputs.

input_vectors(Network, Vectors) :-
    network_inputs(Network, Inputs),
    network_outputs(Network, Outputs),
    network_units(Network, Units),
    findall(Name-Share,
            ( member(Name-_, Units), ( memberchk(Name, Outputs) -> Share = 1 ; Share = 0 ) ),
            Pairs),
    list_to_assoc(Pairs, Shares),
    reverse(Units, Backward),
    foldl(unit_column(Inputs), Backward, AllColumns, Shares, _),
    exclude(maplist(=:=(0)), AllColumns, Columns),
    findall(0, member(_, Inputs), Zeros),       % so that there is a column
    columns([Zeros|Columns], Vectors).

unit_column(Inputs, Name-perceptron(_, Weights), Column, Shares0, Shares) :-
    get_assoc(Name, Shares0, Share),
    pairs_values(Weights, Values),
    dot(Values, Values, Square),
    findall(Source-Part,
            ( member(Source-Weight, Weights),
              Part is sign(Weight) * sqrt(Share * float(Weight * Weight rdiv max(1, Square))) ),
            Parts),
    foldl(add_share, Parts, Shares0, Shares),
    list_to_assoc(Parts, BySource),
    maplist(number_of(BySource), Inputs, Column).

add_share(Source-Part, Shares0, Shares) :-
    (   get_assoc(Source, Shares0, Old)
    ->  New is Old + Part * Part,
        put_assoc(Source, Shares0, New, Shares)
    ;   Shares = Shares0                        % an input
    ).

number_of(Assoc, Key, Number) :-
    ( get_assoc(Key, Assoc, Found) -> Number = Found ; Number = 0 ).

dot(Xs, Ys, Product) :-
    dot(Xs, Ys, 0, Product).

dot([], [], Sum, Sum).
dot([X|Xs], [Y|Ys], Sum0, Sum) :-
    Sum1 is Sum0 + X * Y,
    dot(Xs, Ys, Sum1, Sum).

%   Order the inputs greedily. An input's score is its squared weight, times the share of
%   the inputs similar to it that are already placed. The similarity of two inputs is the
%   fourth power of the cosine of their vectors. That costs a product for each pair, so very
%   wide networks are ordered by weight alone.

greedy_order(Inputs, Vectors, Order) :-
    maplist(dot, Vectors, Vectors, Weights),
    length(Inputs, Width),
    Vectors = [Vector|_],
    length(Vector, Units),
    (   Units > 2, Width * Width * Units =< 3_000_000
    ->  pairs_keys_values(Weighted, Vectors, Weights),
        findall(Index, between(1, Width, Index), Indices),
        maplist(candidate(Weighted), Inputs, Indices, Weighted, Candidates),
        place(Candidates, Order)
    ;   pairs_keys_values(Pairs, Weights, Inputs),
        sort(1, @>=, Pairs, Sorted),
        pairs_values(Sorted, Order)
    ).

candidate(Weighted, Name, Index, Own, candidate(Score, Name, Index, Pull, Similar)) :-
    maplist(similarity(Own), Weighted, Row),
    sum_list(Row, Total),
    Own = _-Weight,
    Score is Weight * (0.1 + 1.0e-6 * Total),       % among equals, prefer one like many others
    Pull is Weight / max(Total, 1),
    compound_name_arguments(Similar, similar, Row).

similarity(Xs-WeightX, Ys-WeightY, Similarity) :-
    dot(Xs, Ys, Product),
    Similarity is (Product * Product / max(WeightX * WeightY, 1.0e-300)) ** 2.

place([], []).
place([First|Others], [Name|Order]) :-
    sort(1, @>=, [First|Others], [candidate(_, Name, Index, _, _)|Rest]),
    maplist(attract(Index), Rest, Attracted),
    place(Attracted, Order).

attract(Placed, candidate(Score0, Name, Index, Pull, Similar),
        candidate(Score, Name, Index, Pull, Similar)) :-
    arg(Placed, Similar, Similarity),
    Score is Score0 + Pull * Similarity.

%!  gathered_order(+Preferred:list, +Inputs:list, +Constraint, -Order:list) is det.
%
%   Rearrange the order Preferred so that the inputs which Constraint links are adjacent.
%   Each linked group moves up to its first member. A group that is linked by several
%   overlapping conjuncts keeps the order of Inputs, which probably follows the chain of
%   those conjuncts.

gathered_order(Preferred, Inputs, Constraint, Order) :-
    constraint_clusters(Constraint, Clusters),
    exclude(same_length(Inputs), Clusters, Proper),
    maplist(sort, Proper, Sets),
    foldl(join_cluster, Sets, [], Groups),
    foldl(with_group(Preferred, Inputs), Preferred, Blocks, Groups, _),
    append(Blocks, Repeated),
    list_to_set(Repeated, Order).

join_cluster(Set, Groups0, [Union-Joined|Apart]) :-
    partition(overlaps(Set), Groups0, Touching, Apart),
    pairs_keys(Touching, Sets),
    ord_union([Set|Sets], Union),
    ( Touching == [] -> Joined = false ; Joined = true ).

overlaps(Set, Group-_) :-
    ord_intersect(Set, Group).

with_group(Preferred, Inputs, Name, Block, Groups0, Groups) :-
    (   select(Group-Joined, Groups0, Others), memberchk(Name, Group)
    ->  ( Joined == true -> From = Inputs ; From = Preferred ),
        intersection(From, Group, Block),
        Groups = Others
    ;   Block = [Name], Groups = Groups0
    ).
