:- module(pyrulex_network_file,
          [ load_network/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../support/errors').
:- use_module('../support/json_file').
:- use_module(network).
:- use_module('../support/operators').

/** <module> Networks from files of JSON or of facts
*/

%!  load_network(+Source, -Network) is det.
%
%   Source is a list of facts for make_network/2, a file of such facts, or a
%   `.json` file of layers. A file is read, never consulted.

load_network(Source, Network) :-
    (   is_list(Source)
    ->  Facts = Source
    ;   file_name_extension(_, Extension, Source),
        downcase_atom(Extension, Format),
        with_file(Source, In, read_facts(Format, In, Facts))
    ),
    make_network(Facts, Network).

read_facts(json, In, Facts) :-
    !,
    read_json(In, Dict),
    (   is_dict(Dict),
        _{weights: Matrices, biases: Biases} :< Dict,
        maplist(layer_fact, Matrices, Biases, Layers),
        Matrices = [Rows|_],
        is_list(Rows)
    ->  (   get_dict(inputs, Dict, Inputs), Inputs \== null
        ->  true
        ;   findall(Name, ( nth0(Index, Rows, _), atom_concat(x, Index, Name) ), Inputs)
        ),
        findall(Fact,
                ( get_dict(Key, Dict, Value), Value \== null, json_fact(Key, Value, Inputs, Fact) ),
                Facts, Layers)
    ;   input_error(expected('"weights" and "biases", each a list with an entry a layer', Dict))
    ).
read_facts(Format, _, _) :-
    memberchk(Format, [keras, h5, hdf5, onnx, skops, pkl]),
    !,
    input_error(expected('JSON or facts (for other models, run `pyrulex extract -o` and then \c
                          load_diagram/2)', Format)).
read_facts(_, In, Facts) :-
    % Asking for the quasi quotations keeps their parsers from being called.
    read_term(In, Fact, [module(pyrulex_network_file), quasi_quotations(_)]),
    (   Fact == end_of_file
    ->  Facts = []
    ;   Facts = [Fact|Rest],
        read_facts(facts, In, Rest)
    ).

layer_fact(Matrix, Biases, layer(Matrix, Biases)).

json_fact(inputs, Names, _, inputs(Names)).
json_fact(outputs, Names, _, outputs(Names)).
json_fact(Key, Values, _, Fact) :-
    memberchk(Key, [input_values, unit_values]),
    (   Values = [Off, On]
    ->  Fact =.. [Key, Off, On]
    ;   input_error(expected('two values, off and on', Values))
    ).
json_fact(activations, Activations, _, _) :-
    \+ maplist(==(threshold), Activations),
    input_error(expected('threshold units (other networks are extracted from Python)',
                         Activations)).
json_fact(constraint, Value, Inputs, constraint(Constraint)) :-
    (   atom(Value)
    ->  atom_string(Value, Constraint)
    ;   is_dict(Value), json_constraint(Value, Inputs, Found)
    ->  Constraint = Found
    ;   input_error(expected('a constraint of kind at_most, one_hot or within', Value))
    ).

json_constraint(Dict, _, at_most(K, inputs)) :-
    _{kind: at_most, k: K} :< Dict.
json_constraint(Dict, Inputs, and(Groups)) :-
    _{kind: one_hot, groups: Positions} :< Dict,
    maplist(one_hot_group(Inputs), Positions, Groups).
json_constraint(Dict, Inputs, within(Radius, Literals)) :-
    _{kind: within, radius: Radius, centre: Centre} :< Dict,
    maplist(centre_literal, Inputs, Centre, Literals).

one_hot_group(Inputs, Positions, one_hot(Members)) :-
    maplist(input_at(Inputs), Positions, Members).

input_at(Inputs, Position, var(Name)) :-
    integer(Position),
    Position >= 0,
    nth0(Position, Inputs, Name).

centre_literal(Name, Value, Literal) :-
    (   memberchk(Value, [1, 1.0, true])
    ->  Literal = var(Name)
    ;   memberchk(Value, [-1, -1.0, 0, 0.0, false]),
        Literal = not(var(Name))
    ).
