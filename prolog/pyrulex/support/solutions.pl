:- module(pyrulex_solutions,
          [ first_or_later/3
          ]).

/** <module> Avoiding a needless choice point after the first solution

A query whose first solution is cheap, and whose others need a search, uses
first_or_later/3 so that the top level offers more only when there may be more.
*/

:- meta_predicate first_or_later(+, 1, -).

%!  first_or_later(+First, :Later, -Solution) is multi.
%
%   Solution is First, and on backtracking each solution of call(Later, Solution). If a
%   search of 20,000 inferences shows that Later has none, no choice point is left.

first_or_later(First, Later, Solution) :-
    (   call_with_inference_limit(\+ call(Later, _), 20_000, Result),
        Result \== inference_limit_exceeded
    ->  Solution = First
    ;   (   Solution = First
        ;   call(Later, Next),
            Solution = Next
        )
    ).
