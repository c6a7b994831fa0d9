:- module(pyrulex_budget,
          [ make_budget/3,
            check_budget/1,
            within_budget/1,
            spent/3,
            share_spent/4,
            affordable/2
          ]).

/** <module> A limit on a search, in inferences and in seconds

A limit in inferences gives the same result on every machine. The search asks whether it
may go on, since the alarms of library(time) need signals, which Python's worker lacks.
*/

:- meta_predicate
    within_budget(0),
    affordable(+, 0).

%!  make_budget(+Inferences, +Seconds, -Budget) is det.
%
%   Budget starts now.

make_budget(Inferences, Seconds, budget(Count, Inferences, Now, Seconds)) :-
    statistics(inferences, Count),
    get_time(Now).

%!  spent(+Budget, -Inferences, -Seconds) is det.
%
%   So much has gone by since Budget started.

spent(budget(Count0, _, Start, _), Inferences, Seconds) :-
    statistics(inferences, Count),
    get_time(Now),
    Inferences is Count - Count0,
    Seconds is Now - Start.

%!  share_spent(+Budget, +Inferences, +Part, -Share:float) is det.
%
%   Share is the larger of two: the share that is spent of these Inferences, and that of
%   this Part of Budget's seconds.

share_spent(Budget, Inferences, Part, Share) :-
    arg(4, Budget, Seconds),
    spent(Budget, Made, Passed),
    Share is max(Made / max(1, Inferences), Passed / max(1.0e-9, Part * Seconds)).

%!  check_budget(+Budget) is det.
%!  within_budget(:Goal) is semidet.
%
%   Once Budget is spent, checking it makes the Goal around the check fail.

check_budget(Budget) :-
    arg(2, Budget, Inferences),
    share_spent(Budget, Inferences, 1, Share),
    ( Share < 1 -> true ; throw(budget_spent) ).

within_budget(Goal) :-
    catch(once(Goal), budget_spent, fail).

%!  affordable(+Inferences, :Goal) is semidet.
%
%   Goal, which checks no budget, succeeds within so many Inferences.

affordable(Inferences, Goal) :-
    call_with_inference_limit(once(Goal), Inferences, Result),
    Result \== inference_limit_exceeded.
