:- module(pyrulex_bounded_cover,
          [ bounded_cover/7
          ]).
:- use_module(library(apply)).
:- use_module('../diagram/diagram').
:- use_module('../queries/row_cover').

/** <module> A cover of rows, with quick proofs and limited effort

Effort is counted in inferences, so the rules are the same on every machine.
*/

%!  bounded_cover(+Diagram, +Output, +Rows, +Max, +Effort, -Rules, -Stopped:boolean) is det.
%
%   As cover_rows/7 for Rows = rows(Count, Columns, Active, Inputs). Inputs is `unknown`, or
%   all valid inputs in rising order, as inputs(Count, Columns, Active). Effort is a number of
%   inferences or `unlimited`. If it runs out, Stopped is true, and at most as much
%   again goes into finding the first few Rules.

bounded_cover(Diagram, Output, rows(Count, Columns, Active, Inputs), Max, Effort, Rules, Stopped) :-
    for_proofs(Inputs, Output, Diagram, Quick),
    Cover = cover_rows(Quick, Output, Count, Columns, Active),
    (   Effort == unlimited
    ->  call(Cover, Max, Rules), Stopped = false
    ;   within(Effort, Cover, Max, Rules, _)
    ->  Stopped = false
    ;   Stopped = true,
        (   within(Effort, Cover, 1, First, Left)   % one rule says much more than none
        ->  Rest is Left - 2 * Effort // 3,
            first_rules(Rest, Cover, 4, First, Rules)
        ;   Rules = []
        )
    ).

first_rules(Effort, Cover, Max, Known, Rules) :-
    (   within(Effort, Cover, Max, Found, Left)
    ->  More is 2 * Max,
        first_rules(Left, Cover, More, Found, Rules)
    ;   Rules = Known
    ).

within(Effort, Cover, Max, Rules, Left) :-
    Effort > 0,
    statistics(inferences, Before),
    call_with_inference_limit(once(call(Cover, Max, Rules)), Effort, Result),
    Result \== inference_limit_exceeded,
    statistics(inferences, After),
    Left is Effort - (After - Before).

%   The diagram, with one of the stand-ins of cube.pl for its graph.

for_proofs(unknown, Output, Diagram, diagram(indexed(Graph, Index), Layout, Valid, Roots, Known)) :-
    Diagram = diagram(Graph, Layout, Valid, Roots, Known),
    diagram_root(Diagram, Output, Root),
    Last is max(Valid, Root),
    compound_name_arity(Index, index, Last).
for_proofs(inputs(Count, Lists, Active), Output, diagram(_, Layout, _, _, Known),
           diagram(table(Columns), Layout, All, [Output-Active], Known)) :-
    All is (1 << Count) - 1,
    maplist(sets, Lists, Sets),
    sets(Sets, Columns).

sets(List, Sets) :-
    compound_name_arguments(Sets, sets, List).
