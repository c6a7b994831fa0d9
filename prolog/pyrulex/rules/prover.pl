:- module(pyrulex_prover,
          [ make_provers/4,
            start_proof/3,
            spend_on/2,
            proof_masks/2,
            near_foil/2,
            narrow_mask/3,
            wider_mask/3,
            can_add/3,
            addable/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../support/work').
:- use_module('../bdd/layout').
:- use_module('../diagram/diagram').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Many proofs about one diagram

A _foil_ of an output is a valid input that is undecided or does not activate it. A cube
is a true rule if it holds no foil. cube.pl settles that for one cube. Here thousands are
tried, so what a walk learns is kept.

The foils form a graph of _pairs_: a node of the constraint with one of the output.
A pair tests one feature, and has an edge for each different child that leads to a foil,

    edge(Mask, Child, NextEdge)

so a ladder of thousands of values is walked once. The child `foil` stands for inputs
that all are foils. A pair gets its edges when a walk first reaches it, and survives
backtracking. A hash table, with a chain through `next`, finds it again.

A _proof_ holds the masks of one cube, which starts as everything and always contains a
_seed_, an input that is no foil. A pair from which no foil lies within the cube gets the
proof's stamp in `barren`. That stays true until a mask grows, and then the stamp changes.
*/

:- declare_fields(pair(barren, seen, index, edges, if, then, next)).
:- declare_fields(shared(graph, layout, slots, budget, stamp, everything)).
:- declare_fields(proof(shared, top, masks, seed, stamp)).

%!  make_provers(+Diagram, +Outputs:list, +Budget, -Provers:list) is det.
%
%   Provers has a prover for each of Outputs. Their walks check Budget.

make_provers(Diagram, Outputs, Budget, Provers) :-
    diagram_parts(Diagram, Graph, Layout, Valid),
    maplist(diagram_root(Diagram), Outputs, Roots),
    max_list([Valid|Roots], Last),
    Size is Last + 1,
    compound_name_arity(Table, slots, Size),
    findall(All, ( feature_at(Layout, Index, _), feature_values(Layout, Index, All) ), Masks),
    Everything =.. [masks|Masks],
    fields(Shared, shared(graph:Graph, layout:Layout, slots:Table, budget:Budget, stamp:0,
                          everything:Everything)),
    maplist(make_prover(Shared, Valid), Roots, Provers).

make_prover(Shared, Valid, Root, prover(Shared, Top)) :-
    ( Valid == Root -> Top = none ; pair(Shared, Valid, Root, Top) ).

pair(Shared, If, Then, Pair) :-
    (   If == 1, Then == 0
    ->  Pair = foil
    ;   fields(Shared, shared(slots:Table)),
        compound_name_arity(Table, _, Size),
        Slot is (If * 7919 + Then) mod Size + 1,
        chained(Slot, Table, Shared, If, Then, Pair)
    ).

chained(Slot, Holder, Shared, If, Then, Pair) :-
    arg(Slot, Holder, Known),
    (   var(Known)
    ->  fields(Shared, shared(graph:Graph, layout:Layout)),
        top_feature(Graph, Layout, If, Then, Index),
        fields(New, pair(barren:0, seen:0, index:Index, edges:unknown, if:If, then:Then)),
        nb_setarg(Slot, Holder, New),
        arg(Slot, Holder, Pair)
    ;   fields(Known, pair(if:If, then:Then))
    ->  Pair = Known
    ;   compound_name_arity(Known, _, Next),
        chained(Next, Known, Shared, If, Then, Pair)
    ).

%   The edges are stored with a gap for each child and then linked, since storing copies.

expand(Shared, Pair, Edges) :-
    fields(Shared, shared(graph:Graph, layout:Layout, budget:Budget)),
    check_budget(Budget),
    fields(Pair, pair(index:Index, if:If, then:Then)),
    branches(Graph, Layout, Index, If, Ifs),
    branches(Graph, Layout, Index, Then, Thens),
    length(Ifs, Count),
    Steps is 30 + 15 * Count,
    spend(Budget, Steps),
    open_values(Ifs, Thens, 0, Open),
    keysort(Open, Sorted),
    unlinked(Sorted, Unlinked),
    nb_set_field(Pair, pair(edges:Unlinked)),
    fields(Pair, pair(edges:Edges)),
    link(Edges, Shared).

open_values([], [], _, []).
open_values([If|Ifs], [Then|Thens], Value, Open) :-
    ( If == Then -> Open = Rest ; Open = [If/Then-Value|Rest] ),
    Next is Value + 1,
    open_values(Ifs, Thens, Next, Rest).

unlinked([], none).
unlinked([Child-Value|Open], edge(Mask, Child, Edges)) :-
    Bit is 1 << Value,
    same_child(Open, Child, Bit, Mask, Rest),
    unlinked(Rest, Edges).

same_child(Open, Child, Mask0, Mask, Rest) :-
    (   Open = [Other-Value|More], Other == Child
    ->  Mask1 is Mask0 \/ 1 << Value,
        same_child(More, Child, Mask1, Mask, Rest)
    ;   Mask = Mask0, Rest = Open
    ).

link(Edge, Shared) :-
    (   Edge = edge(_, If/Then, Next)
    ->  pair(Shared, If, Then, Child),
        nb_linkarg(2, Edge, Child),
        link(Next, Shared)
    ;   true
    ).

goal_expansion(edges(Shared, Pair, Known, Edges),
               ( Known == unknown -> expand(Shared, Pair, Edges) ; Edges = Known )).

spend_steps(Shared, Steps) :-
    fields(Shared, shared(budget:Budget)),
    spend(Budget, Steps).

new_stamp(Shared, Stamp) :-
    fields(Shared, shared(stamp:Last, budget:Budget)),
    check_budget(Budget),
    spend(Budget, 100),
    Stamp is Last + 1,
    nb_set_field(Shared, shared(stamp:Stamp)).

%!  start_proof(+Prover, +Seed, -Proof) is det.
%
%   Seed has an argument for each feature, which is the mask of one value.

start_proof(prover(Shared, Top), Seed, Proof) :-
    fields(Shared, shared(everything:Everything)),
    duplicate_term(Everything, Masks),
    new_stamp(Shared, Stamp),
    fields(Proof, proof(shared:Shared, top:Top, masks:Masks, seed:Seed, stamp:Stamp)).

%!  spend_on(+Proof, +Steps:evaluable) is det.
%
%   Count Steps of other work on this cube against the prover's budget.

spend_on(Proof, Expression) :-
    fields(Proof, proof(shared:Shared)),
    Steps is Expression,
    spend_steps(Shared, Steps).

%!  proof_masks(+Proof, -Masks) is det.
%!  narrow_mask(!Proof, +Index, +Mask) is det.
%!  wider_mask(!Proof, +Index, +Mask) is det.
%
%   Masks is the cube as it is now. It changes when feature Index keeps only the values
%   within Mask, or gets Mask for its values.

proof_masks(Proof, Masks) :-
    fields(Proof, proof(masks:Masks)).

narrow_mask(Proof, Index, Mask) :-
    fields(Proof, proof(masks:Masks)),
    arg(Index, Masks, Now),
    Fewer is Now /\ Mask,
    setarg(Index, Masks, Fewer).

wider_mask(Proof, Index, Mask) :-
    fields(Proof, proof(shared:Shared, masks:Masks)),
    setarg(Index, Masks, Mask),
    new_stamp(Shared, Stamp),
    set_field(Proof, proof(stamp:Stamp)).

%!  near_foil(+Proof, -Differences:list(pair)) is semidet.
%
%   The cube holds a foil that has the seed's values where it can, from the top down.
%   Differences are Index-Mask: the foil has a value of Mask there, and the seed has not.

near_foil(Proof, Differences) :-
    fields(Proof, proof(shared:Shared, top:Top, masks:Masks, seed:Seed, stamp:Stamp)),
    Top \== none,
    near(Top, Shared, Masks, Seed, Stamp, Differences),
    !.

near(Pair, Shared, Masks, Seed, Stamp, Differences) :-
    (   fields(Pair, pair(barren:Barren, index:Index, edges:Known))
    ->  Barren \== Stamp,
        edges(Shared, Pair, Known, Edges),
        arg(Index, Seed, Own),
        (   edge(Edges, Own, _, Child),
            near(Child, Shared, Masks, Seed, Stamp, Differences)
        ;   arg(Index, Masks, Mask),
            Mask =\= Own,
            edge(Edges, Mask, Values, Child),
            near(Child, Shared, Masks, Seed, Stamp, Rest),
            Within is Values /\ Mask,
            Differences = [Index-Within|Rest]
        ;   nb_set_field(Pair, pair(barren:Stamp)),
            spend_steps(Shared, 10),
            fail
        )
    ;   Differences = []
    ).

edge(edge(Values0, Child0, Next), Mask, Values, Child) :-
    (   Values0 /\ Mask =\= 0, Values = Values0, Child = Child0
    ;   edge(Next, Mask, Values, Child)
    ).

%   Some foil below Pair lies within Masks.

fertile(Pair, Shared, Masks, Stamp) :-
    (   fields(Pair, pair(barren:Barren, index:Index, edges:Known))
    ->  Barren \== Stamp,
        edges(Shared, Pair, Known, Edges),
        arg(Index, Masks, Mask),
        (   fertile_edge(Edges, Mask, Shared, Masks, Stamp)
        ->  true
        ;   nb_set_field(Pair, pair(barren:Stamp)),
            spend_steps(Shared, 10),
            fail
        )
    ;   true
    ).

fertile_edge(edge(Values, Child, Next), Mask, Shared, Masks, Stamp) :-
    (   Values /\ Mask =\= 0, fertile(Child, Shared, Masks, Stamp)
    ->  true
    ;   fertile_edge(Next, Mask, Shared, Masks, Stamp)
    ).

%!  can_add(+Proof, +Index, +More) is semidet.
%!  addable(+Proof, +Index, +More, -Safe) is det.
%
%   The cube holds no foil. Neither would it if feature Index also took the values More;
%   or those of them that are Safe. Either takes one walk.

can_add(Proof, Index, More) :-
    \+ spoilt(Proof, Index, open(More), _).

addable(Proof, Index, More, Safe) :-
    Open = open(More),
    ignore(( spoilt(Proof, Index, Open, Values),
             arg(1, Open, Before),
             After is Before /\ \Values,
             nb_setarg(1, Open, After),
             After =:= 0 )),
    arg(1, Open, Safe).

%   Values, some of which are still Open, would let a foil in. A path that skips the
%   feature cannot, since it would do so already.

spoilt(Proof, Index, Open, Values) :-
    fields(Proof, proof(shared:Shared, top:Top, masks:Masks, stamp:Stamp)),
    \+ arg(1, Open, 0),
    new_stamp(Shared, Walk),
    reached(Top, Shared, Masks, Index, Walk, Edges),
    open_edge(Edges, Open, Values, Child),
    fertile(Child, Shared, Masks, Stamp).

open_edge(edge(Values0, Child0, Next), Open, Values, Child) :-
    (   Open = open(Mask), Values0 /\ Mask =\= 0, Values = Values0, Child = Child0
    ;   open_edge(Next, Open, Values, Child)
    ).

%   Edges are those of a pair that tests feature Wanted, and that the cube reaches.

reached(Pair, Shared, Masks, Wanted, Walk, Edges) :-
    fields(Pair, pair(seen:Seen, index:Index, edges:Known)),
    Seen \== Walk,
    Index =< Wanted,
    nb_set_field(Pair, pair(seen:Walk)),
    spend_steps(Shared, 10),
    edges(Shared, Pair, Known, Own),
    (   Index == Wanted
    ->  Edges = Own
    ;   arg(Index, Masks, Mask),
        reached_by(Own, Mask, Shared, Masks, Wanted, Walk, Edges)
    ).

reached_by(edge(Values, Child, Next), Mask, Shared, Masks, Wanted, Walk, Edges) :-
    (   Values /\ Mask =\= 0, reached(Child, Shared, Masks, Wanted, Walk, Edges)
    ;   reached_by(Next, Mask, Shared, Masks, Wanted, Walk, Edges)
    ).
