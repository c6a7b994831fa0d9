:- module(pyrulex_local_queries,
          [ bdd_explain/3,
            bdd_explain/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../bdd/layout').
:- use_module(row).
:- set_prolog_flag(optimise, true).

/** <module> The reason for one row's outcome

A row is a list of Name = Value, or of values in the inputs' order. Its _outcome_
is the set of active outputs. An undecided row has none, and raises an error here.
*/

%!  bdd_explain(+Diagram, +Row, -Conditions:list) is det.
%!  bdd_explain(+Diagram, +Row, ?Output, -Conditions:list) is det.
%
%   Conditions are a minimal sufficient reason: values of Row that give its
%   outcome, or its value of Output, on every valid input. None can be dropped,
%   and an ordered feature has the widest interval that the others allow.

bdd_explain(Diagram, Row, Conditions) :-
    bdd_explain(Diagram, Row, _, Conditions).

bdd_explain(Diagram, Row, Output, Conditions) :-
    answered_cube(Diagram, Row, Cube),
    row_claims(Diagram, Cube, Output, Claims),
    diagram_parts(Diagram, Graph, Layout, _),
    Target = target(Graph, Layout, Claims),
    pairs_keys(Cube, Downward),
    reverse(Downward, Upward),
    findall(Length-Reason,
            ( member(Order, [Upward, Downward]),
              cube_masks(Layout, Cube, Masks),
              drop_conditions(Target, Order, Masks),
              maplist(widen_interval(Target, Masks), Order),
              masks_cube(Layout, Masks, Reason),
              length(Reason, Length) ),
            Reasons),
    keysort(Reasons, [_-Shortest|_]),
    bdd_property(Diagram, inputs(Inputs)),
    cube_conditions(Layout, Inputs, Shortest, Conditions).
