:- module(pyrulex_circuit,
          [ network_circuit/4,
            input_gain/4,
            gate_guard/2,
            gate_field/3,
            packed_width/2
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../bdd/layout').
:- use_module('../network/network').
:- use_module('../network/perceptron').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> A network in the form that the tuned path computes with

Each unit becomes a _gate_, which is active iff the weights of its true literals
sum to its need or more. All weights are positive. A gate has these fields:

  - number: its place among the gates, from 1
  - shift, bits: where its sum lies among the packed sums
  - need: the least sum that makes it active
  - inputs: `none`, or for each level the weight of its variable, negative if the
    literal is negated
  - sources: source(Number, Sign, Weight) for the gates that feed it, by falling
    weight. Sign is the value of the source, 0 or 1, that makes the literal true

The sums of all gates are _packed_ in one unbounded integer. A gate's _field_ has
`bits` bits from `shift` on, and above them one _guard_ bit for comparisons.

"At least two of a, b and c" has inputs weights(1, 1, 1), need 2, shift 0 and 3
bits, so its guard is 8. Adding 8 - 2 to its sum sets the guard iff the sum is 2 or more.
*/

:- declare_fields(gate(number, shift, bits, need, inputs, sources)).

%!  network_circuit(+Network, +Layout, -Gates:list, -Outputs:list) is det.
%
%   Turn Network's units into Gates, each after its sources. Outputs are the gates
%   of the outputs.

network_circuit(Network, Layout, Gates, Outputs) :-
    network_units(Network, Units),
    findall(Name-Number, nth1(Number, Units, Name-_), Pairs),
    list_to_assoc(Pairs, Numbers),
    foldl(unit_gate(Layout, Numbers), Units, Gates, 0, _),
    network_outputs(Network, Names),
    maplist(output_gate(Numbers, Gates), Names, Outputs).

output_gate(Numbers, Gates, Name, Gate) :-
    get_assoc(Name, Numbers, Number),
    nth1(Number, Gates, Gate).

unit_gate(Layout, Numbers, Name-Perceptron, Gate, Shift, Next) :-
    fields(Gate, gate(number:Number, shift:Shift, bits:Bits, need:Need, inputs:Inputs,
                      sources:Sources)),
    get_assoc(Name, Numbers, Number),
    positive_perceptron(Perceptron, perceptron(Threshold, Terms)),
    pairs_values(Terms, Weights),
    sum_list(Weights, Sum),
    foldl(common_divisor, Weights, 0, Common),
    Divisor is max(1, Common),
    Total is Sum // Divisor,
    Need is max(0, min(Total + 1, -(-(Threshold + Sum) div (2 * Divisor)))),
    Bits is msb(Total + 1) + 1,
    Next is Shift + Bits + 1,
    layout_depth(Layout, Depth),
    compound_name_arity(ByLevel, weights, Depth),
    foldl(place_term(Layout, Numbers, Divisor, ByLevel), Terms, Sources, []),
    (   same_length(Terms, Sources)
    ->  Inputs = none
    ;   term_variables(ByLevel, Unconnected),
        maplist(=(0), Unconnected),
        Inputs = ByLevel
    ).

common_divisor(Weight, Divisor0, Divisor) :-
    Divisor is gcd(Weight, Divisor0).

place_term(Layout, Numbers, Divisor, ByLevel, Literal-Scaled, Sources, Tail) :-
    Weight is Scaled // Divisor,
    (   Literal = not(Name) -> Sign = 0 ; Name = Literal, Sign = 1 ),
    (   get_assoc(Name, Numbers, Source)
    ->  Sources = [source(Source, Sign, Weight)|Tail]
    ;   feature_index(Layout, Name, Level),     % boolean inputs take one level each
        Signed is (2 * Sign - 1) * Weight,
        arg(Level, ByLevel, Signed),
        Sources = Tail
    ).

%!  input_gain(+Level, +Value, +Gate, -Gain) is det.
%
%   Gain is what the variable of Level adds to Gate's sum when it is Value, 0 or 1.

input_gain(Level, Value, Gate, Gain) :-
    fields(Gate, gate(inputs:Inputs)),
    (   Inputs == none
    ->  Gain = 0
    ;   arg(Level, Inputs, Weight),
        Gain is max(0, (2 * Value - 1) * Weight)
    ).

%!  gate_guard(+Gate, -Guard) is det.
%
%   Guard is Gate's guard bit. A sum of guards stands for a set of gates.

gate_guard(Gate, Guard) :-
    fields(Gate, gate(shift:Shift, bits:Bits)),
    Guard is 1 << (Shift + Bits).

%!  gate_field(+Gate, +Packed, -Sum) is det.
%
%   Extract the Sum of Gate from Packed, the packed sums of all gates.

gate_field(Gate, Packed, Sum) :-
    fields(Gate, gate(shift:Shift, bits:Bits)),
    Sum is Packed >> Shift /\ ((1 << Bits) - 1).

%!  packed_width(+Gates, -Width) is det.
%
%   Width is the number of bits in the packed sums of Gates, guard bits included.

packed_width(Gates, Width) :-
    last(Gates, Last),
    gate_guard(Last, Guard),
    Width is msb(Guard) + 1.
