:- module(pyrulex_checker,
          [ make_checker/3,
            start_check/4,
            check_masks/2,
            spend_on/2,
            narrow_mask/3,
            replace_mask/3,
            near_counterexample/3,
            can_add/3,
            addable/4
          ]).
:- use_module(library(lists)).
:- use_module('../bdd/layout').
:- use_module('../diagram/diagram').
:- use_module('../support/fields').
:- use_module('../support/work').
:- set_prolog_flag(optimise, true).

/** <module> Checking a claim on thousands of cubes

Cubes, claims and counterexamples are defined in cube.pl, which checks one cube and keeps
nothing. A _checker_ keeps what it has walked, which costs more at first and far less
afterwards.

It keeps each _pair_ of nodes If and Then that it meets. A pair tests one feature. Its edges
are a list of Mask-Child, with one entry for each child that leads to a counterexample. The
child `refuted` stands for inputs that are all counterexamples. A pair gets its edges when a
walk first needs them, and keeps them on backtracking. A hash table, chained through the field
`next`, finds a pair from its two nodes.

A _check_ holds one claim and the masks of one cube. A walk writes the check's stamp into the
field `safe` of each pair below which the cube has no counterexample. That stays true until a
mask grows, and then the check takes a new stamp.
*/

:- declare_fields(pair(safe, visited, index, edges, if, then, next)).
:- declare_fields(checker(graph, layout, slots, budget, last_stamp)).
:- declare_fields(check(checker, budget, top, masks, stamp)).

goal_expansion(edges(Check, Pair, Known, Edges),
               ( Known == unknown -> expand(Check, Pair, Edges) ; Edges = Known )).

%!  make_checker(+Diagram, +Budget, -Checker) is det.
%
%   Create a Checker for claims about the nodes of Diagram. Its walks count their steps in
%   Budget, and call check_budget/1.

make_checker(Diagram, Budget, Checker) :-
    diagram_parts(Diagram, Graph, Layout, Valid),
    diagram_roots(Diagram, Roots),
    max_list([Valid|Roots], Last),
    Size is Last + 1,
    compound_name_arity(Table, slots, Size),
    fields(Checker, checker(graph:Graph, layout:Layout, slots:Table, budget:Budget, last_stamp:0)).

%   Find the pair of nodes If and Then in the hash table, or add it.

pair(Checker, If-Then, Pair) :-
    (   If == 1, Then == 0
    ->  Pair = refuted
    ;   fields(Checker, checker(slots:Table)),
        compound_name_arity(Table, _, Size),
        Slot is (If * 7919 + Then) mod Size + 1,
        pair_in_chain(Slot, Table, Checker, If, Then, Pair)
    ).

pair_in_chain(Slot, Holder, Checker, If, Then, Pair) :-
    arg(Slot, Holder, Known),
    (   var(Known)
    ->  fields(Checker, checker(graph:Graph, layout:Layout)),
        top_feature(Graph, Layout, If, Then, Index),
        fields(New, pair(safe:0, visited:0, index:Index, edges:unknown, if:If, then:Then)),
        nb_setarg(Slot, Holder, New),
        arg(Slot, Holder, Pair)
    ;   fields(Known, pair(if:If, then:Then))
    ->  Pair = Known
    ;   compound_name_arity(Known, _, Next),
        pair_in_chain(Next, Known, Checker, If, Then, Pair)
    ).

%   Compute the edges of Pair. Storing a term copies it, so the edges are stored with node
%   numbers first, and these are then replaced by links to the shared child pairs.

expand(Check, Pair, Edges) :-
    fields(Check, check(checker:Checker)),
    fields(Checker, checker(graph:Graph, layout:Layout, budget:Budget)),
    check_budget(Budget),
    fields(Pair, pair(index:Index, if:If, then:Then)),
    branches(Graph, Layout, Index, If, Ifs),
    branches(Graph, Layout, Index, Then, Thens),
    length(Ifs, Count),
    spend_on(Check, 30 + 15 * Count),
    refutable_children(Ifs, Thens, 1, Children),
    keysort(Children, Sorted),
    merge_values(Sorted, Unlinked),
    nb_set_field(Pair, pair(edges:Unlinked)),
    fields(Pair, pair(edges:Edges)),
    link_children(Edges, Checker).

refutable_children([], [], _, []).
refutable_children([If|Ifs], [Then|Thens], Bit, Children) :-
    ( If == Then -> Children = Rest ; Children = [If-Then-Bit|Rest] ),
    Next is Bit << 1,
    refutable_children(Ifs, Thens, Next, Rest).

merge_values([], []).
merge_values([Child-Mask|Values], Edges) :-
    (   Values = [Child-More|Rest]
    ->  Both is Mask \/ More,
        merge_values([Child-Both|Rest], Edges)
    ;   Edges = [Mask-Child|Later],
        merge_values(Values, Later)
    ).

link_children([], _).
link_children([Edge|Edges], Checker) :-
    Edge = _-Claim,
    pair(Checker, Claim, Child),
    nb_linkarg(2, Edge, Child),
    link_children(Edges, Checker).

%   Enumerate the edges that have a value within Mask.

edge_within([Edge|Edges], Mask, Values, Child) :-
    (   Edge = Values-Child, Values /\ Mask =\= 0
    ;   edge_within(Edges, Mask, Values, Child)
    ).

%!  start_check(+Checker, +Claim, +Masks, -Check) is det.
%
%   Create a Check of Claim on the cube Masks. Later changes to the cube overwrite Masks.

start_check(Checker, Claim, Masks, Check) :-
    ( Claim = Node-Node -> Top = none ; pair(Checker, Claim, Top) ),
    fields(Checker, checker(budget:Budget)),
    fields(Check, check(checker:Checker, budget:Budget, top:Top, masks:Masks, stamp:Stamp)),
    new_stamp(Check, Stamp).

%   Return a Stamp that no pair has yet, and count the fixed cost of a walk.

new_stamp(Check, Stamp) :-
    fields(Check, check(checker:Checker, budget:Budget)),
    check_budget(Budget),
    spend(Budget, 100),
    fields(Checker, checker(last_stamp:Last)),
    Stamp is Last + 1,
    nb_set_field(Checker, checker(last_stamp:Stamp)).

%!  check_masks(+Check, -Masks) is det.
%
%   Masks is the cube of Check as it is now.

check_masks(Check, Masks) :-
    fields(Check, check(masks:Masks)).

%!  spend_on(+Check, +Steps:evaluable) is det.
%
%   Count Steps of work in the budget of Check.

spend_on(Check, Expression) :-
    fields(Check, check(budget:Budget)),
    Steps is Expression,
    spend(Budget, Steps).

%!  narrow_mask(!Check, +Index, +Mask) is det.
%
%   Remove the values outside Mask from feature Index of the cube.

narrow_mask(Check, Index, Mask) :-
    fields(Check, check(masks:Masks)),
    arg(Index, Masks, Now),
    Fewer is Now /\ Mask,
    setarg(Index, Masks, Fewer).

%!  replace_mask(!Check, +Index, +Mask) is det.
%
%   Give feature Index of the cube exactly the values of Mask.

replace_mask(Check, Index, Mask) :-
    fields(Check, check(masks:Masks)),
    setarg(Index, Masks, Mask),
    new_stamp(Check, Stamp),
    set_field(Check, check(stamp:Stamp)).

%!  near_counterexample(+Check, +Seed, -Differences:list(pair)) is semidet.
%
%   Find a counterexample in the cube that agrees with the input Seed wherever it can, from
%   the top feature down. Seed is Masks with one value for each feature. Differences has
%   Index-Mask for each feature on which the counterexample has a value of Mask instead.

near_counterexample(Check, Seed, Differences) :-
    fields(Check, check(top:Top)),
    Top \== none,
    once(counterexample(Top, Check, Seed, Differences)).

%   Search below Pair for a counterexample in the cube. If Seed is `none`, any will do.

counterexample(Pair, Check, Seed, Differences) :-
    (   fields(Pair, pair(safe:Safe, index:Index, edges:Known))
    ->  fields(Check, check(budget:Budget, masks:Masks, stamp:Stamp)),
        Safe \== Stamp,
        edges(Check, Pair, Known, Edges),
        arg(Index, Masks, Mask),
        ( Seed == none -> Preferred = Mask ; arg(Index, Seed, Preferred) ),
        (   edge_within(Edges, Preferred, _, Child),
            counterexample(Child, Check, Seed, Differences)
        ;   Mask =\= Preferred,
            edge_within(Edges, Mask, Values, Child),
            counterexample(Child, Check, Seed, Rest),
            Within is Values /\ Mask,
            Differences = [Index-Within|Rest]
        ;   nb_set_field(Pair, pair(safe:Stamp)),
            spend(Budget, 10),
            fail
        )
    ;   Differences = []
    ).

%!  can_add(+Check, +Index, +More) is semidet.
%
%   True if the claim, which holds on the cube, would still hold if feature Index also took
%   the values of the mask More. This takes one walk.

can_add(Check, Index, More) :-
    \+ unsafe_values(Check, Index, candidates(More), _).

%!  addable(+Check, +Index, +More, -Safe) is det.
%
%   Safe is the mask of those values of More for which can_add/3 holds. This takes one walk.

addable(Check, Index, More, Safe) :-
    Candidates = candidates(More),
    ignore(( unsafe_values(Check, Index, Candidates, Values),
             arg(1, Candidates, Before),
             After is Before /\ \Values,
             nb_setarg(1, Candidates, After),
             After =:= 0 )),
    arg(1, Candidates, Safe).

%   Enumerate masks of Values that would let a counterexample into the cube, and that overlap
%   the remaining Candidates. Only paths that test the feature matter, as the claim holds.

unsafe_values(Check, Index, Candidates, Values) :-
    \+ arg(1, Candidates, 0),
    new_stamp(Check, Walk),
    fields(Check, check(top:Top)),
    reached_edges(Top, Check, Index, Walk, Edges),
    member(Values-Child, Edges),
    Candidates = candidates(Mask),
    Values /\ Mask =\= 0,
    ( counterexample(Child, Check, none, _) -> true ).

%   Enumerate the Edges of each pair that tests feature Wanted and that the cube reaches.

reached_edges(Pair, Check, Wanted, Walk, Edges) :-
    fields(Pair, pair(visited:Visited, index:Index, edges:Known)),
    Visited \== Walk,
    Index =< Wanted,
    nb_set_field(Pair, pair(visited:Walk)),
    fields(Check, check(budget:Budget, masks:Masks)),
    spend(Budget, 10),
    edges(Check, Pair, Known, Own),
    (   Index == Wanted
    ->  Edges = Own
    ;   arg(Index, Masks, Mask),
        edge_within(Own, Mask, _, Child),
        reached_edges(Child, Check, Wanted, Walk, Edges)
    ).
