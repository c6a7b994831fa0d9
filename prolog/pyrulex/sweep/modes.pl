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
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Deciding gates early, on packed sums

After some inputs, a gate is _decided_ if the rest can no longer change it, and
_open_ if it is undecided and an undecided output still depends on it. A _mode_ records
this. A set of gates is the sum of their guards. A mode has these fields:

  - open: the set of open gates
  - active: the set of outputs that were decided as active
  - outputs: the guards of the outputs being built, as a list
  - keep: a mask for the sums of the open gates. All others are held at 0, so that
    states merge
  - pending: the most that open gates can still add to each sum, packed

"At least two of a, b and c" is open after a=1, and decided as active after a=1, b=1.
*/

:- declare_fields(mode(open, active, outputs, keep, pending)).
:- declare_fields(wire(guard, mask, feeders, if_off, if_on)).
:- declare_fields(bounds(least, most, ranges)).

%!  wiring(+Gates, -Wiring) is det.
%
%   Work out how the gates feed each other. Wiring has a wire for each gate, the last
%   first: its guard, the mask of its sum, the set of its sources (feeders), and the
%   packed sums that it adds to other gates when inactive (if_off) and active (if_on).

wiring(Gates, Wiring) :-
    maplist(empty_wire, Gates, Wires),
    compound_name_arguments(ByNumber, wires, Wires),
    maplist(connect_gate(ByNumber), Gates, Wires),
    reverse(Wires, Wiring).

empty_wire(Gate, Wire) :-
    gate_guard(Gate, Guard),
    fields(Gate, gate(shift:Shift)),
    Mask is Guard - (1 << Shift),
    fields(Wire, wire(guard:Guard, mask:Mask, feeders:0, if_off:0, if_on:0)).

connect_gate(ByNumber, Gate, Wire) :-
    fields(Gate, gate(shift:Shift, sources:Sources)),
    foldl(connect(ByNumber, Shift), Sources, 0, Feeders),
    set_field(Wire, wire(feeders:Feeders)).

connect(ByNumber, Shift, source(Number, Sign, Weight), Feeders0, Feeders) :-
    arg(Number, ByNumber, Wire),
    fields(Wire, wire(guard:Guard, if_off:IfOff, if_on:IfOn)),
    Feeders is Feeders0 \/ Guard,
    (   Sign == 1
    ->  Gain is IfOn + (Weight << Shift), set_field(Wire, wire(if_on:Gain))
    ;   Gain is IfOff + (Weight << Shift), set_field(Wire, wire(if_off:Gain))
    ).

%!  first_mode(+Wiring, +Outputs:list, -Mode) is det.
%
%   Mode is the mode before any input is read, for the outputs with these guards.

first_mode(Wiring, Outputs, Mode) :-
    mode(Wiring, -1, 0, Outputs, Mode).

%!  next_mode(+Wiring, +Mode0, +Flags, -Mode, -Gain) is det.
%
%   Compute the Mode that follows Mode0 when some gates become decided, and the Gain
%   that these gates add to the packed sums.
%   Flags has the guard of each gate newly decided as active, and the
%   bit below the guard of each one newly inactive.

next_mode(Wiring, Mode0, Flags, Mode, Gain) :-
    fields(Mode0, mode(open:Open, active:Active0, outputs:Outputs, keep:Keep)),
    On is Flags /\ Open,
    Off is Flags << 1 /\ Open,
    foldl(decided_gain(On, Off), Wiring, 0, Total),
    Gain is Total /\ Keep,
    sum_list(Outputs, Wanted),
    Active is Active0 \/ (On /\ Wanted),
    Undecided is Open xor On xor Off,
    mode(Wiring, Undecided, Active, Outputs, Mode).

decided_gain(On, Off, Wire, Gain0, Gain) :-
    fields(Wire, wire(guard:Guard, if_off:IfOff, if_on:IfOn)),
    (   On /\ Guard =\= 0 -> Gain is Gain0 + IfOn
    ;   Off /\ Guard =\= 0 -> Gain is Gain0 + IfOff
    ;   Gain = Gain0
    ).

mode(Wiring, Undecided, Active, Outputs, Mode) :-
    fields(Mode, mode(open:Open, active:Active, outputs:Outputs, keep:Keep, pending:Pending)),
    sum_list(Outputs, Wanted),
    Start is Wanted /\ Undecided,
    foldl(open_sources(Undecided), Wiring, Start-0-0, Open-Keep-Pending).

open_sources(Undecided, Wire, State0, State) :-
    fields(Wire, wire(guard:Guard, mask:Mask, feeders:Feeders, if_off:IfOff, if_on:IfOn)),
    State0 = Open0-Keep0-Pending0,
    (   Open0 /\ Guard =:= 0
    ->  State = State0
    ;   Open is Open0 \/ (Feeders /\ Undecided),
        Keep is Keep0 \/ Mask,
        Pending is Pending0 + IfOff + IfOn,
        State = Open-Keep-Pending
    ).

%!  open_gates(+Gates, +Mode, -Open:list) is det.
%
%   Open are those of Gates that are open in Mode.

open_gates(Gates, Mode, Open) :-
    fields(Mode, mode(open:Set)),
    include(in_set(Set), Gates, Open).

in_set(Set, Gate) :-
    fields(Gate, gate(shift:Shift, bits:Bits)),
    getbit(Set, Shift + Bits) =:= 1.

%!  position_bounds(+Gates, +Positions, -Bounds) is det.
%
%   Bound what the remaining inputs can add to each gate. Bounds has an argument for
%   each position. Added to packed sums, its `least` sets the guard of each gate that
%   is active however the valid inputs go on, and its `most` the guard of each that
%   still can be. Its `ranges` are the same numbers unpacked, Least-Most for each gate.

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
    arg(Number, Bounds, Own),
    fields(Own, bounds(least:Least, most:Most, ranges:Ranges)).

child_ranges(Gates, Bounds, Level, Value-Child, Ranges) :-
    Child \== none,
    position_number(Child, Number),
    arg(Number, Bounds, Own),
    fields(Own, bounds(ranges:Below)),
    maplist(raise_range(Level, Value), Gates, Below, Ranges).

raise_range(Level, Value, Gate, Least0-Most0, Least-Most) :-
    input_gain(Level, Value, Gate, Gain),
    Least is Least0 + Gain,
    Most is Most0 + Gain.

widest(Least0-Most0, Least1-Most1, Least-Most) :-
    Least is min(Least0, Least1),
    Most is max(Most0, Most1).

final_range(Gate, Bias-Bias) :-
    fields(Gate, gate(bits:Bits, need:Need)),
    Bias is (1 << Bits) - Need.

pack_range(Gate, Low-High, Least0-Most0, Least-Most) :-
    fields(Gate, gate(shift:Shift)),
    Least is Least0 + (Low << Shift),
    Most is Most0 + (High << Shift).

%!  level_gains(+Gates, +Level, +Value, -Packed) is det.
%
%   Packed is what the variable of Level adds to the packed sums of Gates when it is Value.

level_gains(Gates, Level, Value, Packed) :-
    foldl(pack_gain(Level, Value), Gates, 0, Packed).

pack_gain(Level, Value, Gate, Packed0, Packed) :-
    input_gain(Level, Value, Gate, Gain),
    fields(Gate, gate(shift:Shift)),
    Packed is Packed0 + (Gain << Shift).
