:- module(pyrulex_global_queries,
          [ bdd_count/4,
            bdd_holds/2,
            bdd_counterexample/3,
            bdd_compare/3,
            compare_graph/6
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(library(terms)).
:- use_module('../constraint/constraint').
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module(row).
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Exact questions about all valid inputs

A _property_ is a constraint that may name outputs as well as inputs.
*/

:- meta_predicate opened(+, -, -, -, 0).

%   Call Goal with the diagram in a store, where new nodes can be made.

opened(Diagram, Store, Valid, Outputs, Goal) :-
    diagram_parts(Diagram, Graph, _, Valid0),
    diagram_roots(Diagram, Roots0),
    bdd_property(Diagram, outputs(Names)),
    with_store([], Store,
               once(( copy_graph(Graph, [Valid0|Roots0], Store, [Valid|Roots]),
                      pairs_keys_values(Outputs, Names, Roots),
                      Goal ))).

property_node(Diagram, Store, Outputs, Property, Node) :-
    diagram_parts(Diagram, _, Layout, _),
    bdd_property(Diagram, inputs(Inputs)),
    normal_constraint(Property, Normal),
    mapsubterms(output_node(Inputs, Outputs), Normal, Formula),
    constraint_bdd(Store, Layout, Formula, Node).

output_node(Inputs, Outputs, var(Name), bdd(Root)) :-
    memberchk(Name-Root, Outputs),
    \+ memberchk(Name, Inputs).

%!  bdd_count(+Diagram, ?Output, +Property, -Count) is nondet.
%
%   Exactly Count valid inputs have Property and activate Output. Deterministic
%   when Output is given.

bdd_count(Diagram, Output, Property, Count) :-
    diagram_root(Diagram, Output, _),
    diagram_parts(Diagram, _, Layout, _),
    opened(Diagram, Store, _, Outputs,
           ( property_node(Diagram, Store, Outputs, Property, Node),
             memberchk(Output-Root, Outputs),
             bdd_and(Store, Root, Node, Both),
             model_counts(Store, Layout, [Both], [Count]) )).

%!  bdd_holds(+Diagram, +Property) is semidet.
%
%   Every valid input has Property.

bdd_holds(Diagram, Property) :-
    \+ bdd_counterexample(Diagram, Property, _).

%!  bdd_counterexample(+Diagram, +Property, -Row) is semidet.
%
%   Row is a valid input that lacks Property.

bdd_counterexample(Diagram, Property, Row) :-
    opened(Diagram, Store, Valid, Outputs,
           ( property_node(Diagram, Store, Outputs, Property, Node),
             bdd_diff(Store, Valid, Node, Lacking),
             example(Diagram, Store, Lacking, Row) )).

example(Diagram, Store, Node, Row) :-
    diagram_parts(Diagram, _, Layout, _),
    cube_masks(Layout, [], Masks),
    counterexample(target(Store, Layout, [Node-0]), Masks, Cube),
    cube_row(Diagram, Cube, Row).

%!  bdd_compare(+Diagram, +Other, -Comparison) is det.
%
%   Comparison is comparison(Differing, Valid, Example). Of the Valid inputs that
%   both accept, the outcomes differ on Differing. Example is such a row, or `none`.

bdd_compare(Diagram, Other, Comparison) :-
    diagram_parts(Other, Graph, _, Valid),
    level_tests(Other, Tests),
    findall(Name-Root, diagram_root(Other, Name, Root), Outputs),
    compare_graph(Diagram, Graph, Tests, Valid, Outputs, Comparison).

%!  compare_graph(+Diagram, +Graph, +Tests, +Valid, +Outputs, -Comparison) is det.
%
%   As bdd_compare/3, for any decision graph in the sense of import_graph/6. An
%   output that only one side has is never active on the other.

compare_graph(Diagram, Graph, Tests, OtherValid, OtherOutputs, comparison(Count, Total, Example)) :-
    diagram_parts(Diagram, _, Layout, _),
    bdd_property(Diagram, outputs(Own)),
    pairs_keys_values(OtherOutputs, Names, OtherRoots),
    (   intersection(Names, Own, [])
    ->  input_error(unknown(output, Names, Own))
    ;   union(Own, Names, All)
    ),
    opened(Diagram, Store, Valid, Outputs,
           ( import_graph(Graph, Tests, [OtherValid|OtherRoots], Store, Layout, [Accepts|Roots]),
             pairs_keys_values(Theirs, Names, Roots),
             foldl(add_difference(Store, Outputs, Theirs), All, 0, Anywhere),
             bdd_and(Store, Valid, Accepts, Both),
             bdd_and(Store, Both, Anywhere, Differing),
             model_counts(Store, Layout, [Differing, Both], [Count, Total]),
             ( example(Diagram, Store, Differing, Row) -> Example = Row ; Example = none ) )).

add_difference(Store, Ours, Theirs, Name, Differing0, Differing) :-
    ( memberchk(Name-F, Ours) -> true ; F = 0 ),
    ( memberchk(Name-G, Theirs) -> true ; G = 0 ),
    bdd_not(Store, G, NotG),
    ite(Store, F, NotG, G, Either),
    bdd_or(Store, Differing0, Either, Differing).
