:- module(pyrulex_coverage,
          [ rule_coverage/5,
            rule_counts/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../constraint/constraint').
:- use_module('../support/work').
:- use_module('../diagram/diagram').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').

/** <module> How much of the valid inputs some rules cover

A rule's _body_ is a list of conditions. Each is a constraint, or cells(Name, Mask) for a
set of one feature's cells. An answer that takes more than Effort inferences is `unknown`.
*/

:- meta_predicate bounded(+, +, -, 0, -).

%!  rule_coverage(+Diagram, +Bodies:list, +Effort, -Count, ?Overlap) is det.
%
%   Count the valid inputs that meet at least one of Bodies. If Overlap is unbound, it becomes
%   `overlap` if some valid input meets two of them, and otherwise `disjoint`.

rule_coverage(Diagram, Bodies, Effort, Count, Overlap) :-
    bounded(Diagram, Effort, Space, union_count(Space, Bodies, Count), Count),
    (   var(Overlap)
    ->  bounded(Diagram, Effort, Again, overlap(Bodies, Again, 0, Overlap), Overlap)
    ;   true
    ).

%!  rule_counts(+Diagram, +Bodies:list, +Effort, -Counts) is det.
%
%   Counts are the numbers of valid inputs that meet each of Bodies.

rule_counts(Diagram, Bodies, Effort, Counts) :-
    bounded(Diagram, Effort, Space,
            ( maplist(body_node(Space), Bodies, Nodes), valid_counts(Space, Nodes, Counts) ),
            Counts).

%   Call Goal with the constraint in a new store. If that takes more than Effort inferences,
%   bind Answer to `unknown`.

bounded(Diagram, Effort, space(Store, Layout, Valid), Goal, Answer) :-
    diagram_parts(Diagram, Graph, Layout, Root),
    (   within_inferences(Effort,
                   with_store([], Store, ( copy_graph(Graph, [Root], Store, [Valid]), Goal )))
    ->  true
    ;   Answer = unknown
    ).

valid_counts(space(Store, Layout, Valid), Nodes, Counts) :-
    maplist(bdd_and(Store, Valid), Nodes, Within),
    model_counts(Store, Layout, Within, Counts).

union_count(Space, Bodies, Count) :-
    Space = space(Store, Layout, Valid),
    maplist(body_node(Space), Bodies, Nodes),
    foldl(without(Store), Nodes, Valid, Left),
    model_counts(Store, Layout, [Valid, Left], [All, Uncovered]),
    Count is All - Uncovered.

without(Store, Node, Left0, Left) :-
    bdd_diff(Store, Left0, Node, Left).

overlap([], _, _, disjoint).
overlap([Body|Bodies], Space, Covered0, Overlap) :-
    Space = space(Store, _, Valid),
    body_node(Space, Body, Node),
    bdd_and(Store, Node, Valid, Own),
    (   bdd_and(Store, Own, Covered0, Shared), Shared == 0
    ->  bdd_or(Store, Own, Covered0, Covered),
        overlap(Bodies, Space, Covered, Overlap)
    ;   Overlap = overlap
    ).

body_node(space(Store, Layout, _), Body, Node) :-
    maplist(condition_formula(Store, Layout), Body, Formulas),
    constraint_bdd(Store, Layout, and(Formulas), Node).

condition_formula(Store, Layout, cells(Name, Mask), Formula) =>
    feature_index(Layout, Name, Index),
    values_node(Store, Layout, Index, Mask, Node),
    Formula = bdd(Node).
condition_formula(_, _, Constraint, Formula) =>
    normal_constraint(Constraint, Formula).
