:- module(pyrulex_circuit,
          [ network_circuit/4,
            input_gain/4,
            gate_guard/2,
            gate_field/3
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../bdd/layout').
:- use_module('../network/network').
:- use_module('../network/perceptron').
:- set_prolog_flag(optimise, true).

/** <module> A network in the form that the tuned path computes with

Each unit becomes

    gate(Number, Shift, Bits, Need, Inputs, Sources)

It is active iff the weights of its true literals sum to Need or more; all
weights are positive. Inputs is `none`, or has for each level the weight of its
variable, negative if the literal is negated. Sources are source(Number, Sign,
Weight) for the gates that feed it, by falling weight; Sign is the value of the
source, 0 or 1, that makes the literal true.

The sums of all gates are _packed_ in one unbounded integer. A gate's field has
Bits bits from Shift on, and above them one guard bit for comparisons.
*/

%!  network_circuit(+Network, +Layout, -Gates:list, -Outputs:list) is det.
%
%   Each of Gates follows its sources. Outputs are the gates of the outputs.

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

unit_gate(Layout, Numbers, Name-Perceptron,
          gate(Number, Shift, Bits, Need, Inputs, Sources), Shift, Next) :-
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

input_gain(Level, Value, gate(_, _, _, _, Inputs, _), Gain) :-
    (   Inputs == none
    ->  Gain = 0
    ;   arg(Level, Inputs, Weight),
        Gain is max(0, (2 * Value - 1) * Weight)
    ).

%!  gate_guard(+Gate, -Guard) is det.
%
%   Guard is Gate's guard bit. A sum of guards stands for a set of gates.

gate_guard(gate(_, Shift, Bits, _, _, _), Guard) :-
    Guard is 1 << (Shift + Bits).

%!  gate_field(+Gate, +Packed, -Sum) is det.
%
%   Sum is Gate's part of the Packed sums.

gate_field(gate(_, Shift, Bits, _, _, _), Packed, Sum) :-
    Sum is Packed >> Shift /\ ((1 << Bits) - 1).
