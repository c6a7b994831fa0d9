:- module(pyrulex_coverage,
          [ rule_coverage/4
          ]).
:- use_module('../constraint/constraint').
:- use_module(global_queries).
:- use_module('../bdd/graph').
:- use_module('../bdd/store').

/** <module> How much of the valid inputs some rules cover
*/

:- meta_predicate bounded(0, -).

%!  rule_coverage(+Diagram, +Bodies:list, -Count, -Overlap) is det.
%
%   Count valid inputs meet at least one of the constraints Bodies. Overlap is
%   `overlap` if one of them meets two, and else `disjoint`. Either is `unknown`
%   if it takes too many inferences.

rule_coverage(Diagram, Bodies, Count, Overlap) :-
    Diagram = diagram(Graph, Layout, Valid, _, Properties),
    Everything = diagram(Graph, Layout, Valid, [0-Valid], Properties),
    bounded(bdd_count(Everything, 0, or(Bodies), Count), Count),
    bounded(with_store([], Store,
                       ( copy_graph(Graph, [Valid], Store, [Copy]),
                         overlap(Bodies, Store, Layout, Copy, 0, Overlap) )),
            Overlap).

bounded(Goal, Answer) :-
    call_with_inference_limit(once(Goal), 5_000_000, Result),
    ( Result == inference_limit_exceeded -> Answer = unknown ; true ).

overlap([], _, _, _, _, disjoint).
overlap([Body|Bodies], Store, Layout, Valid, Covered0, Overlap) :-
    normal_constraint(Body, Normal),
    constraint_bdd(Store, Layout, Normal, Node),
    ite(Store, Node, Valid, 0, Own),
    ite(Store, Own, Covered0, 0, Shared),
    (   Shared == 0
    ->  ite(Store, Own, 1, Covered0, Covered),
        overlap(Bodies, Store, Layout, Valid, Covered, Overlap)
    ;   Overlap = overlap
    ).
