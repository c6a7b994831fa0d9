:- module(pyrulex_modes,
          [ wiring/2,
            first_mode/3,
            next_mode/5,
            open_gates/3,
            position_bounds/3,
            level_gains/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(circuit).
:- use_module('../bdd/space').
:- set_prolog_flag(optimise, true).

/** <module> Deciding gates early, on packed sums

After some inputs, a gate is _decided_ if the rest can no longer change it, and
_open_ if it is undecided and an undecided output still depends on it. A mode is

    mode(Open, Active, Outputs, Keep, Pending)

Open is the set of open gates. Outputs are the guards of the outputs being
built, and Active is the set of those that were decided as active. Keep masks
the fields of the open gates; all others are held at 0, so that states merge.
Pending is the most that open gates can still add to each field.
*/

%!  wiring(+Gates, -Wiring) is det.
%
%   Wiring lists, from the last gate to the first, wire(Guard, Field, Feeders,
%   IfOff, IfOn): the gate's field mask, the set of its sources, and the packed
%   sums that it adds to other gates when it is inactive and active.

wiring(Gates, Wiring) :-
    maplist(empty_wire, Gates, Wires),
    compound_name_arguments(ByNumber, wires, Wires),
    maplist(connect_gate(ByNumber), Gates, Wires),
    reverse(Wires, Wiring).

empty_wire(Gate, wire(Guard, Field, 0, 0, 0)) :-
    gate_guard(Gate, Guard),
    arg(2, Gate, Shift),
    Field is Guard - (1 << Shift).

connect_gate(ByNumber, gate(_, Shift, _, _, _, Sources), Wire) :-
    foldl(connect(ByNumber, Shift), Sources, 0, Feeders),
    setarg(3, Wire, Feeders).

connect(ByNumber, Shift, source(Number, Sign, Weight), Feeders0, Feeders) :-
    arg(Number, ByNumber, Wire),
    arg(1, Wire, Guard),
    Feeders is Feeders0 \/ Guard,
    Slot is 4 + Sign,
    arg(Slot, Wire, Gain0),
    Gain is Gain0 + (Weight << Shift),
    setarg(Slot, Wire, Gain).

%!  first_mode(+Wiring, +Outputs:list, -Mode) is det.
%
%   Mode is the start for the output gates with these guards.

first_mode(Wiring, Outputs, Mode) :-
    mode(Wiring, -1, 0, Outputs, Mode).

%!  next_mode(+Wiring, +Mode0, +Flags, -Mode, -Gain) is det.
%
%   Flags has the guard of each gate newly decided as active, and the bit below
%   the guard of each one newly inactive. They add Gain to the packed sums.

next_mode(Wiring, mode(Open, Active0, Outputs, Keep, _), Flags, Mode, Gain) :-
    On is Flags /\ Open,
    Off is Flags << 1 /\ Open,
    foldl(decided_gain(On, Off), Wiring, 0, Total),
    Gain is Total /\ Keep,
    sum_list(Outputs, Wanted),
    Active is Active0 \/ (On /\ Wanted),
    Undecided is Open xor On xor Off,
    mode(Wiring, Undecided, Active, Outputs, Mode).

decided_gain(On, Off, wire(Guard, _, _, IfOff, IfOn), Gain0, Gain) :-
    (   On /\ Guard =\= 0 -> Gain is Gain0 + IfOn
    ;   Off /\ Guard =\= 0 -> Gain is Gain0 + IfOff
    ;   Gain = Gain0
    ).

mode(Wiring, Undecided, Active, Outputs, mode(Open, Active, Outputs, Keep, Pending)) :-
    sum_list(Outputs, Wanted),
    Start is Wanted /\ Undecided,
    foldl(open_sources(Undecided), Wiring, Start-0-0, Open-Keep-Pending).

open_sources(Undecided, wire(Guard, Field, Feeders, IfOff, IfOn), State0, State) :-
    State0 = Open0-Keep0-Pending0,
    (   Open0 /\ Guard =:= 0
    ->  State = State0
    ;   Open is Open0 \/ (Feeders /\ Undecided),
        Keep is Keep0 \/ Field,
        Pending is Pending0 + IfOff + IfOn,
        State = Open-Keep-Pending
    ).

%!  open_gates(+Gates, +Mode, -Open:list) is det.
%
%   Open are those of Gates that are open in Mode.

open_gates(Gates, mode(Set, _, _, _, _), Open) :-
    include(in_set(Set), Gates, Open).

in_set(Set, gate(_, Shift, Bits, _, _, _)) :-
    getbit(Set, Shift + Bits) =:= 1.

%!  position_bounds(+Gates, +Positions, -Bounds) is det.
%
%   Bounds has bounds(Least, Most, _) for each position, by number. Added to
%   packed sums, Least sets the guard of each gate that is active however the
%   valid inputs go on, and Most the guard of each that still can be.

position_bounds(Gates, Positions, Bounds) :-
    length(Positions, Count),
    compound_name_arity(Bounds, bounds, Count),
    reverse(Positions, Upward),
    maplist(bounds(Gates, Bounds), Upward).

bounds(Gates, Bounds, Position) :-
    position_children(Position, Low, High),
    position_level(Position, Level),
    convlist(child_ranges(Gates, Bounds, Level), [0-Low, 1-High], Children),
    (   Children = [Ranges0, Ranges1]
    ->  maplist(widest, Ranges0, Ranges1, Ranges)
    ;   Children = [Ranges]
    ->  true
    ;   maplist(final_range, Gates, Ranges)
    ),
    foldl(pack_range, Gates, Ranges, 0-0, Least-Most),
    position_number(Position, Number),
    arg(Number, Bounds, bounds(Least, Most, Ranges)).

child_ranges(Gates, Bounds, Level, Value-Child, Ranges) :-
    Child \== none,
    position_number(Child, Number),
    arg(Number, Bounds, bounds(_, _, Below)),
    maplist(raise_range(Level, Value), Gates, Below, Ranges).

raise_range(Level, Value, Gate, Least0-Most0, Least-Most) :-
    input_gain(Level, Value, Gate, Gain),
    Least is Least0 + Gain,
    Most is Most0 + Gain.

widest(Least0-Most0, Least1-Most1, Least-Most) :-
    Least is min(Least0, Least1),
    Most is max(Most0, Most1).

final_range(gate(_, _, Bits, Need, _, _), Bias-Bias) :-
    Bias is (1 << Bits) - Need.

pack_range(gate(_, Shift, _, _, _, _), Low-High, Least0-Most0, Least-Most) :-
    Least is Least0 + (Low << Shift),
    Most is Most0 + (High << Shift).

%!  level_gains(+Gates, +Level, +Value, -Packed) is det.
%
%   Packed is what the variable of Level adds to all sums when it is Value.

level_gains(Gates, Level, Value, Packed) :-
    foldl(pack_gain(Level, Value), Gates, 0, Packed).

pack_gain(Level, Value, Gate, Packed0, Packed) :-
    input_gain(Level, Value, Gate, Gain),
    arg(2, Gate, Shift),
    Packed is Packed0 + (Gain << Shift).
