:- module(pyrulex_steps,
          [ new_budget/3,
            spend/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(circuit).
:- use_module(modes).
:- use_module('../support/errors').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> A limit on the work of a sweep that needs no clock

Work is counted in _steps_ of about a nanosecond, before it is done. So a sweep gives
up at the same point on every machine, and never starts on what it cannot pay for.
Making nodes is not counted here; max_nodes limits that.
*/

%   Gates is their number, and width the bits of their packed sums.
:- declare_fields(allowance(left, max, gates, width)).

%!  new_budget(+Gates, +Options, -Budget) is det.
%
%   Budget allows the steps of the option max_steps(Max). Without that it is `none`.

new_budget(Gates, Options, Budget) :-
    (   option(max_steps(Max), Options)
    ->  length(Gates, Count),
        last(Gates, Last),
        gate_guard(Last, Guard),
        Width is msb(Guard) + 1,
        fields(Budget, allowance(left:Max, max:Max, gates:Count, width:Width))
    ;   Budget = none
    ).

%!  spend(+Budget, +Work) is det.
%
%   Pay for Work, or raise a limit error. Work is positions(Count) for their bounds,
%   walk(States, Modes), `mode` for a new one, or tables(States, Size, Gates, Mode).

spend(none, _) => true.
spend(Budget, Work) =>
    fields(Budget, allowance(left:Left0, max:Max, gates:Gates, width:Width)),
    steps(Work, Gates, Width, Steps),
    Left is Left0 - Steps,
    (   Left < 0
    ->  limit_error(more_than(Max, 'steps are needed to extract the diagram'))
    ;   nb_set_field(Budget, allowance(left:Left))
    ).

steps(positions(Count), Gates, Width, Steps) =>
    Steps is Count * (10_000 + Gates * (2500 + Width // 4)).
steps(walk(States, Modes), _, Width, Steps) =>
    ( Width < 60 -> Each = 1000 ; Each is 3000 + Width ),
    Steps is States * Each + Modes * 8000.
steps(mode, Gates, Width, Steps) =>
    Steps is 3000 + Gates * (700 + Width // 8).
steps(tables(States, Size, Gates, Mode), _, _, Steps) =>
    open_gates(Gates, Mode, Open),
    foldl(add_operations, Open, 0, Operations),
    Steps is States * (2 * Size + Operations * (150 + Size // 200)).

%   About how many bitwise operations on tables gate_table/6 takes.

add_operations(Gate, Count0, Count) :-
    fields(Gate, gate(bits:Bits, sources:Sources)),
    length(Sources, Terms),
    Count is Count0 + 10 + Bits + 2 * Terms * Bits.
