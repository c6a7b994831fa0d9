:- module(pyrulex_solutions,
          [ first_or_later/3
          ]).

/** <module> A first solution now, and the others on backtracking
*/

:- meta_predicate first_or_later(+, 1, -).

%!  first_or_later(+First, :Later, -Solution) is multi.
%
%   Solution is First, and then each of call(Later, Solution). If a short look shows
%   that Later has none, no choice point is left, so the top level does not ask for more.

first_or_later(First, Later, Solution) :-
    (   call_with_inference_limit(\+ call(Later, _), 20_000, Result),
        Result \== inference_limit_exceeded
    ->  Solution = First
    ;   (   Solution = First
        ;   call(Later, Next),
            Solution = Next
        )
    ).
