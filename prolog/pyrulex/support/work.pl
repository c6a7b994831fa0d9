:- module(pyrulex_work,
          [ make_budget/3,
            spend/2,
            spend_or_raise/3,
            spent/3,
            share_spent/4,
            check_budget/1,
            within_budget/1,
            within_inferences/2
          ]).
:- use_module(errors).
:- set_prolog_flag(optimise, true).

/** <module> Limits on the work of a computation

A _budget_ limits a computation in steps and in seconds. The computation counts its own
steps, in a unit of its choice, so it stops at the same point on every machine. Prolog's
count of inferences would differ between its versions, and with what it has yet to load.

The computation also reads the clock itself, because the alarms of library(time) need
signals, which Python's worker lacks.
*/

:- meta_predicate
    within_budget(0),
    within_inferences(+, 0).

%!  make_budget(+MaxSteps:number, +MaxSeconds:number, -Budget) is det.
%
%   Create a Budget whose clock starts now. Either limit may be `inf`.

make_budget(MaxSteps, MaxSeconds, budget(0, MaxSteps, Now, MaxSeconds)) :-
    get_time(Now).

%!  spend(!Budget, +Steps:integer) is det.
%
%   Add Steps to the work that Budget has counted. Backtracking does not undo this.

spend(Budget, Steps) :-
    Budget = budget(Before, _, _, _),
    After is Before + Steps,
    nb_setarg(1, Budget, After).

%!  spend_or_raise(!Budget, +Steps:integer, +Wording:atom) is det.
%
%   As spend/2, but raise the limit error more_than(MaxSteps, Wording) if the total then
%   exceeds the limit on steps. Call it before the work, so that none is wasted.

spend_or_raise(Budget, Steps, Wording) :-
    spend(Budget, Steps),
    Budget = budget(Total, MaxSteps, _, _),
    ( Total > MaxSteps -> limit_error(more_than(MaxSteps, Wording)) ; true ).

%!  spent(+Budget, -Steps:integer, -Seconds:float) is det.
%
%   Steps have been counted, and Seconds have passed, since Budget was created.

spent(budget(Steps, _, Start, _), Steps, Seconds) :-
    get_time(Now),
    Seconds is Now - Start.

%!  share_spent(+Budget, +TargetSteps, +TimeFraction, -Share:number) is det.
%
%   Measure progress towards a target of TargetSteps steps and TimeFraction of Budget's
%   seconds. Share is the larger of the two fractions that are used up.

share_spent(Budget, TargetSteps, TimeFraction, Share) :-
    arg(4, Budget, MaxSeconds),
    spent(Budget, Steps, Seconds),
    Share is max(Steps / max(1, TargetSteps), Seconds / max(1.0e-9, TimeFraction * MaxSeconds)).

%!  check_budget(+Budget) is det.
%
%   If Budget's steps or seconds are used up, make the enclosing within_budget/1 fail.
%   Both limits must be finite.

check_budget(Budget) :-
    arg(2, Budget, MaxSteps),
    share_spent(Budget, MaxSteps, 1, Share),
    ( Share < 1 -> true ; throw(budget_spent) ).

%!  within_budget(:Goal) is semidet.
%
%   Call Goal once, and fail if a check_budget/1 inside it finds its budget used up.

within_budget(Goal) :-
    catch(once(Goal), budget_spent, fail).

%!  within_inferences(+Max:integer, :Goal) is semidet.
%
%   Call Goal once, and fail if it takes more than Max inferences. This limits a goal
%   that does not count its own steps.

within_inferences(Max, Goal) :-
    call_with_inference_limit(once(Goal), Max, Result),
    Result \== inference_limit_exceeded.
