:- module(pyrulex_steps,
          [ sweep_budget/3,
            charge/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(circuit).
:- use_module(modes).
:- use_module('../support/fields').
:- use_module('../support/work').
:- set_prolog_flag(optimise, true).

/** <module> What each part of a sweep costs

The sweep counts its work in _steps_ of about a nanosecond, before doing it. So it gives
up at the same point on every machine, and never starts work that exceeds its limit.
Making nodes is not counted here; max_nodes limits that.
*/

%!  sweep_budget(+Gates, +Options, -Budget) is det.
%
%   Create the Budget for a sweep of Gates. It allows the steps of the option
%   max_steps(Max), and is `unlimited` without that option.

sweep_budget(Gates, Options, Budget) :-
    (   option(max_steps(Max), Options)
    ->  make_budget(Max, inf, Counter),
        packed_width(Gates, Width),
        Budget = limited(Counter, Gates, Width)
    ;   Budget = unlimited
    ).

%!  charge(!Budget, +Work) is det.
%
%   Deduct the steps of Work from Budget, and raise a limit error if they exceed it.
%   Work is one of:
%
%     - positions(Count): bounding the gates' sums at Count positions
%     - walk(States, Modes): walking so many states in so many modes
%     - mode: computing a new mode
%     - tables(Size, Mode-States): computing tables of Size bits for a list of states

charge(unlimited, _) => true.
charge(limited(Counter, Gates, Width), Work) =>
    steps(Work, Gates, Width, Steps),
    spend_or_raise(Counter, Steps, 'steps are needed to extract the diagram').

steps(positions(Count), Gates, Width, Steps) =>
    length(Gates, GateCount),
    Steps is Count * (10_000 + GateCount * (2500 + Width // 4)).
steps(walk(States, Modes), _, Width, Steps) =>
    ( Width < 60 -> Each = 1000 ; Each is 3000 + Width ),
    Steps is States * Each + Modes * 8000.
steps(mode, Gates, Width, Steps) =>
    length(Gates, GateCount),
    Steps is 3000 + GateCount * (700 + Width // 8).
steps(tables(Size, Mode-States), Gates, _, Steps) =>
    open_gates(Gates, Mode, Open),
    foldl(add_operations, Open, 0, Operations),
    length(States, Count),
    Steps is Count * (2 * Size + Operations * (150 + Size // 200)).

%   Add an estimate of the bitwise operations that gate_table/6 needs for Gate.

add_operations(Gate, Count0, Count) :-
    fields(Gate, gate(bits:Bits, sources:Sources)),
    length(Sources, Terms),
    Count is Count0 + 10 + Bits + 2 * Terms * Bits.
