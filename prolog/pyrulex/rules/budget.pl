:- module(pyrulex_budget,
          [ make_budget/3,
            spend/2,
            spent/3,
            share_spent/4,
            check_budget/1,
            within_budget/1,
            affordable/2
          ]).
:- set_prolog_flag(optimise, true).

/** <module> A limit on a search, in steps and in seconds

The search counts its own steps, each about the work of one inference. The system's count
would differ between its versions, and with what it has yet to load, and so would the
result. The search also looks at the clock itself, since the alarms of library(time) need
signals, which Python's worker lacks.
*/

:- meta_predicate
    within_budget(0),
    affordable(+, 0).

%!  make_budget(+Steps, +Seconds, -Budget) is det.
%
%   Budget starts now.

make_budget(Steps, Seconds, budget(0, Steps, Now, Seconds)) :-
    get_time(Now).

%!  spend(!Budget, +Steps:integer) is det.
%!  spent(+Budget, -Steps, -Seconds) is det.
%
%   Count Steps, which backtracking does not undo. So much has gone by since Budget started.

spend(Budget, Steps) :-
    Budget = budget(Before, _, _, _),
    After is Before + Steps,
    nb_setarg(1, Budget, After).

spent(budget(Steps, _, Start, _), Steps, Seconds) :-
    get_time(Now),
    Seconds is Now - Start.

%!  share_spent(+Budget, +Steps, +Part, -Share:number) is det.
%
%   Share is the larger of two: the share that is spent of these Steps, and that of
%   this Part of Budget's seconds.

share_spent(Budget, Steps, Part, Share) :-
    arg(4, Budget, Seconds),
    spent(Budget, Made, Passed),
    Share is max(Made / max(1, Steps), Passed / max(1.0e-9, Part * Seconds)).

%!  check_budget(+Budget) is det.
%!  within_budget(:Goal) is semidet.
%
%   Once Budget is spent, checking it makes the Goal around the check fail.

check_budget(Budget) :-
    arg(2, Budget, Steps),
    share_spent(Budget, Steps, 1, Share),
    ( Share < 1 -> true ; throw(budget_spent) ).

within_budget(Goal) :-
    catch(once(Goal), budget_spent, fail).

%!  affordable(+Inferences, :Goal) is semidet.
%
%   Goal, which counts no steps, succeeds within so many Inferences.

affordable(Inferences, Goal) :-
    call_with_inference_limit(once(Goal), Inferences, Result),
    Result \== inference_limit_exceeded.
