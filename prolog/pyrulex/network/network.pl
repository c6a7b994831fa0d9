:- module(pyrulex_network,
          [ make_network/2,
            network_inputs/2,
            network_outputs/2,
            network_units/2,
            network_constraint/2,
            network_perceptron/3
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../support/errors').
:- use_module('../support/matrix').
:- use_module(perceptron).
:- set_prolog_flag(optimise, true).

/** <module> Threshold networks

make_network/2 checks a network once, and brings it into the paper's form. Every signal
is then -1 or +1, all weights and thresholds are integers, and each unit comes after the
units that it reads. Units that no output depends on are dropped.
*/

:- multifile user:portray/1.

user:portray(Network) :-
    subsumes_term(threshold_network(_, _, _, _), Network),
    Network = threshold_network(Inputs, Units, Outputs, _),
    maplist(length, [Inputs, Units, Outputs], Counts),
    format('<network: ~D inputs, ~D units, ~D outputs>', Counts).

%!  make_network(+Facts:list, -Network) is det.
%
%   Check Facts, and make the Network that they describe:
%
%     - input(Name) or inputs(Names)
%     - unit(Name, Threshold), and weight(From, To, Weight) for each connection
%     - layer(Matrix, Biases), in place of unit/2 and weight/3. Matrix has a row
%       for each unit of the layer before. Inputs and outputs are called x0, x1,
%       ... and y0, y1, ... unless they are named
%     - output(Name) or outputs(Names). By default, the units that feed no other
%     - input_values(Off, On) and unit_values(Off, On). By default -1 and 1
%     - constraint(Constraint), which applies unless the caller gives another
%
%   A float stands for the shortest decimal that prints it.

make_network(Facts, threshold_network(Inputs, Units, Outputs, Constraint)) :-
    must_be(list, Facts),
    maplist(check_fact, Facts),
    names(Facts, input, inputs, Named),
    names(Facts, output, outputs, Wanted),
    findall(Matrix-Biases, member(layer(Matrix, Biases), Facts), Layers),
    (   Layers == []
    ->  Inputs = Named,
        wired_units(Facts, Wanted, Raw, Outputs)
    ;   member(Fact, Facts), ( Fact = unit(_, _) ; Fact = weight(_, _, _) )
    ->  input_error(expected('either layers or units and weights', Fact))
    ;   layered_units(Layers, Named, Wanted, Inputs, Raw, Outputs)
    ),
    (   Inputs == [] -> input_error(no(inputs))
    ;   Raw == [] -> input_error(no(units))
    ;   must_be_distinct(output, Outputs)
    ),
    signal_table(Facts, Inputs, Raw, Signals),
    foldl(visit_output(Signals), Outputs, Units, []),
    (   memberchk(constraint(Constraint), Facts) -> true ; Constraint = true ).

check_fact(Fact) :-
    (   ground(Fact), fact(Fact)
    ->  true
    ;   input_error(expected('a network fact such as input(a), unit(c, 0) or weight(a, c, 1)',
                             Fact))
    ).

fact(input(Name)) :- atom(Name).
fact(output(Name)) :- atom(Name).
fact(inputs(Names)) :- is_of_type(list(atom), Names).
fact(outputs(Names)) :- is_of_type(list(atom), Names).
fact(unit(_, _)).
fact(weight(_, _, _)).
fact(layer(Matrix, Biases)) :- is_of_type(list(list), Matrix), is_list(Biases).
fact(input_values(_, _)).
fact(unit_values(_, _)).
fact(constraint(_)).

names(Facts, One, Many, Names) :-
    Single =.. [One, Name],
    Several =.. [Many, List],
    findall(Name,
            ( member(Fact, Facts),
              ( Fact = Single ; Fact = Several, member(Name, List) ) ),
            Names).

%   Collect the units of a network that is given by unit/2 and weight/3 facts, as a list of
%   unit(Name, Threshold, [Source-Weight, ...]). layered_units/6 does the same for layer/2
%   facts.

wired_units(Facts, Wanted, Units, Outputs) :-
    findall(From-To, member(weight(From, To, _), Facts), Links),
    must_be_distinct(connection, Links),
    findall(To-(From-Weight), member(weight(From, To, Weight), Facts), Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Groups),
    list_to_assoc(Groups, Incoming),
    findall(unit(Name, Threshold, Weights),
            ( member(unit(Name, Threshold), Facts),
              ( get_assoc(Name, Incoming, Weights) -> true ; Weights = [] ) ),
            Units),
    maplist(arg(1), Units, Names),
    pairs_keys(Groups, Targets),
    (   subtract(Targets, Names, [Unknown|_])
    ->  input_error(unknown(unit, Unknown, Names))
    ;   Wanted \== []
    ->  Outputs = Wanted
    ;   pairs_keys(Links, Sources),
        sort(Sources, Feeding),
        subtract(Names, Feeding, Sinks),
        ( Sinks == [] -> Outputs = Names ; Outputs = Sinks )  % no sink: visit/5 names the cycle
    ).

layered_units(Layers, Named, Wanted, Inputs, Units, Outputs) :-
    Layers = [First-_|_],
    last(Layers, _-Biases),
    default_names(Named, x, First, Inputs),
    default_names(Wanted, y, Biases, Outputs),
    layers(Layers, 1, Inputs, Outputs, Units).

default_names([], Prefix, Items, Names) :-
    findall(Name, ( nth0(Index, Items, _), atom_concat(Prefix, Index, Name) ), Names).
default_names([Name|Names], _, _, [Name|Names]).

layers([], _, _, _, []).
layers([Matrix-Biases|Layers], Number, Sources, Outputs, Units) :-
    (   Layers == []
    ->  Names = Outputs
    ;   findall(hidden(Number, Index), nth0(Index, Biases, _), Names)
    ),
    (   \+ same_length(Matrix, Sources)
    ->  input_error(shape(Number, 'the matrix needs one row for each input of the layer'))
    ;   \+ maplist(same_length(Biases), Matrix)
    ->  input_error(shape(Number, 'each row of the matrix needs one weight for each bias'))
    ;   \+ same_length(Names, Biases)
    ->  input_error(shape(Number, 'the last layer needs one unit for each output name'))
    ;   columns(Matrix, Columns),
        maplist(layer_unit(Sources), Names, Biases, Columns, Own)
    ->  append(Own, Later, Units)
    ;   input_error(no(inputs))
    ),
    Next is Number + 1,
    layers(Layers, Next, Names, Outputs, Later).

layer_unit(Sources, Name, Bias, Column, unit(Name, Threshold, Weights)) :-
    exact(Bias, Exact),
    Threshold is -Exact,
    pairs_keys_values(Weights, Sources, Column).

%   Build the map Signals from each name to signal(Middle+Half, Definition, Mark). The
%   signal's two values are Middle - Half and Middle + Half. Mark is bound by visit/4.

signal_table(Facts, Inputs, Units, Signals) :-
    signal_values(input_values(_, _), Facts, InputValues),
    signal_values(unit_values(_, _), Facts, UnitValues),
    findall(Name-signal(InputValues, input, done(true)), member(Name, Inputs), Pairs, Rest),
    maplist(unit_signal(UnitValues), Units, Rest),
    pairs_keys(Pairs, Names),
    must_be_distinct(name, Names),
    list_to_assoc(Pairs, Signals).

unit_signal(Values, Unit, Name-signal(Values, Unit, _)) :-
    arg(1, Unit, Name).

signal_values(Fact, Facts, Middle+Half) :-
    (   memberchk(Fact, Facts)
    ->  Fact =.. [_|Numbers],
        maplist(exact, Numbers, [Off, On]),
        (   Off < On
        ->  Middle is (On + Off) rdiv 2, Half is (On - Off) rdiv 2
        ;   input_error(expected('a smaller value for off than for on', Fact))
        )
    ;   Middle = 0, Half = 1
    ).

visit_output(Signals, Name, Units, Tail) :-
    (   get_assoc(Name, Signals, signal(_, input, _))
    ->  input_error(expected('a unit as output, not an input', Name))
    ;   visit(Signals, Name, Units, Tail)
    ).

%   List the units that Name depends on, each after its sources, by a depth-first search. A
%   unit's mark is done(_) while it is being visited, and done(true) afterwards.

visit(Signals, Name, Units, Tail) :-
    (   get_assoc(Name, Signals, signal(_, Unit, Mark))
    ->  true
    ;   assoc_to_keys(Signals, Known),
        input_error(unknown('input or unit', Name, Known))
    ),
    (   Mark == done(true)
    ->  Units = Tail
    ;   nonvar(Mark)
    ->  input_error(cycle(Name))
    ;   Mark = done(Done),
        Unit = unit(_, _, Weights),
        pairs_keys(Weights, Sources),
        foldl(visit(Signals), Sources, Units, [Name-Perceptron|Tail]),
        unit_perceptron(Signals, Unit, Perceptron),
        Done = true
    ).

unit_perceptron(Signals, unit(_, Given, Pairs), Perceptron) :-
    exact(Given, Exact),
    foldl(centre(Signals), Pairs, Centred, Exact, Threshold),
    integer_perceptron(perceptron(Threshold, Centred), Perceptron).

%   Rewrite one connection for a source whose values are -1 and +1, and adjust the threshold
%   to match.

centre(Signals, Source-Given, Source-Weight, Threshold0, Threshold) :-
    get_assoc(Source, Signals, signal(Middle+Half, _, _)),
    exact(Given, Exact),
    Weight is Exact * Half,
    Threshold is Threshold0 - Exact * Middle.

%!  network_inputs(+Network, -Names:list) is det.
%!  network_outputs(+Network, -Names:list) is det.
%!  network_units(+Network, -Units:list(pair)) is det.
%!  network_constraint(+Network, -Constraint) is det.
%
%   Get the input names, output names, units or default constraint of Network. Each unit is
%   Name-perceptron(Threshold, Weights), where Weights are Source-Weight pairs.

network_inputs(Network, Inputs) :- part(1, Network, Inputs).
network_units(Network, Units) :- part(2, Network, Units).
network_outputs(Network, Outputs) :- part(3, Network, Outputs).
network_constraint(Network, Constraint) :- part(4, Network, Constraint).

part(Index, Network, Part) :-
    (   subsumes_term(threshold_network(_, _, _, _), Network)
    ->  arg(Index, Network, Part)
    ;   input_error(expected('a network from load_network/2 or make_network/2', Network))
    ).

%!  network_perceptron(+Network, +Unit, -Perceptron) is det.
%
%   Get the unit of Network called Unit, as perceptron(Threshold, Weights).

network_perceptron(Network, Unit, Perceptron) :-
    network_units(Network, Units),
    (   memberchk(Unit-Found, Units)
    ->  Perceptron = Found
    ;   pairs_keys(Units, Names),
        input_error(unknown(unit, Unit, Names))
    ).
