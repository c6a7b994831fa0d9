:- module(pyrulex_network_file,
          [ load_network/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../constraint/constraint').
:- use_module('../support/errors').
:- use_module('../support/json_file').
:- use_module(network).
:- use_module('../support/operators').

/** <module> Reading threshold networks from files of JSON or of facts

Python's threshold_files.py reads the same JSON format. Both readers are tested on the
cases in tests/files/json_networks.json.
*/

%!  load_network(+Source, -Network) is det.
%
%   Read a Network from Source: a list of facts for make_network/2, a file of such
%   facts, or a `.json` file of layers. A file is read, never consulted.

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
    read_json(In, string, Dict),
    (   is_dict(Dict),
        _{weights: Matrices, biases: Biases} :< Dict,
        maplist(layer_fact, Matrices, Biases, Layers),
        Matrices = [Rows|_],
        is_list(Rows)
    ->  (   get_dict(inputs, Dict, Given), Given \== null
        ->  json_names(Given, Inputs)
        ;   findall(Name, ( nth0(Index, Rows, _), atom_concat(x, Index, Name) ), Inputs)
        ),
        findall(Fact,
                ( get_dict(Key, Dict, Value), Value \== null,
                  json_fact(Key, Value, Inputs, Layers, Fact) ),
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

layer_fact(Matrix, Biases, layer(Matrix, Biases)) :-
    (   Biases == []
    ->  input_error(expected('at least one unit in each layer', Biases))
    ;   check_numbers([Matrix, Biases])
    ).

%   Check that a nested list holds only numbers, and no integer that Python would round when
%   it stores it as a float.

check_numbers(Items), is_list(Items) => maplist(check_numbers, Items).
check_numbers(Item), integer(Item), abs(Item) > 1 << 53 =>
    input_error(expected('no integer beyond 2**53', Item)).
check_numbers(Item), number(Item) => true.
check_numbers(Item) => input_error(expected(numbers, Item)).

json_names(Values, Names) :-
    (   Values = [_|_], maplist(json_name, Values, Found)
    ->  Names = Found
    ;   input_error(expected('a list of names, each text or a whole number', Values))
    ).

json_name(Value, Name) :-
    ( string(Value) -> true ; integer(Value) ),
    format(atom(Name), '~w', [Value]).

%   Convert one key of the JSON file, with its value, to a network fact. This fails for a
%   key that needs no fact.

json_fact(inputs, _, Inputs, _, inputs(Inputs)).
json_fact(outputs, Values, _, _, outputs(Names)) :-
    json_names(Values, Names).
json_fact(Key, Values, _, _, Fact) :-
    memberchk(Key, [input_values, unit_values]),
    (   Values = [Off, On]
    ->  check_numbers(Values),
        Fact =.. [Key, Off, On]
    ;   input_error(expected('two values, off and on', Values))
    ).
json_fact(activations, Activations, _, Layers, _) :-
    (   \+ same_length(Layers, Activations)
    ->  input_error(expected('a list with an activation for each layer', Activations))
    ;   \+ maplist(==("threshold"), Activations),
        input_error(expected('threshold units (other networks are extracted from Python)',
                             Activations))
    ).
json_fact(constraint, Value, Inputs, _, constraint(Constraint)) :-
    (   string(Value)
    ->  Constraint = Value
    ;   is_dict(Value), json_constraint(Value, Inputs, Found)
    ->  Constraint = Found
    ;   input_error(expected('a constraint of kind at_most, one_hot or within', Value))
    ),
    normal_constraint(Constraint, _).           % raises if it is malformed

json_constraint(Dict, _, at_most(K, inputs)) :-
    _{kind: "at_most", k: K} :< Dict.
json_constraint(Dict, Inputs, and(Groups)) :-
    _{kind: "one_hot", groups: Positions} :< Dict,
    maplist(one_hot_group(Inputs), Positions, Groups).
json_constraint(Dict, Inputs, within(Radius, Literals)) :-
    _{kind: "within", radius: Radius, centre: Centre} :< Dict,
    maplist(centre_literal, Inputs, Centre, Literals).

one_hot_group(Inputs, Positions, one_hot(Members)) :-
    maplist(input_at(Inputs), Positions, Members).

input_at(Inputs, Position, var(Name)) :-
    integer(Position),
    Position >= 0,
    nth0(Position, Inputs, Name).

centre_literal(Name, Value, Literal) :-
    (   spells(Value, [1], ["1", "true", "t", "yes", "y"])
    ->  Literal = var(Name)
    ;   spells(Value, [-1, 0], ["-1", "0", "false", "f", "no", "n"])
    ->  Literal = not(var(Name))
    ;   input_error(expected('true or false in the centre', Value))
    ).

spells(Value, Numbers, _), number(Value) => member(Number, Numbers), Value =:= Number.
spells(Value, _, Words) =>
    ( string(Value) -> true ; atom(Value) ),
    string_lower(Value, Word),
    memberchk(Word, Words).
