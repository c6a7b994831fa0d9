% The JSON networks that tests/test_network_files.py reads too.

:- use_module(library(pyrulex)).
:- use_module(library(pyrulex/network/network)).
:- use_module(library(pyrulex/support/json_file)).

:- begin_tests(network_file).

case(Kind, Case) :-
    source_file(case(_, _), Here),
    absolute_file_name('../files/json_networks.json', File, [relative_to(Here)]),
    with_file(File, In, read_json(In, atom, Cases)),
    get_dict(Kind, Cases, List),
    member(Case, List).

extracted(Case, Network, Diagram) :-
    get_dict(text, Case, Text),
    tmp_file_stream(File, Out, [extension(json), encoding(utf8)]),
    call_cleanup(write(Out, Text), close(Out)),
    call_cleanup(load_network(File, Network), delete_file(File)),
    extract_bdd(Network, Diagram).

test(good, [forall(case(good, Case)), Found == [Inputs, Outputs, Valid, Active]]) :-
    _{inputs: Inputs, outputs: Outputs, valid: Valid, active: Active} :< Case,
    extracted(Case, Network, Diagram),
    network_inputs(Network, FoundInputs),
    network_outputs(Network, FoundOutputs),
    bdd_property(Diagram, valid(FoundValid)),
    maplist(bdd_count(Diagram), FoundOutputs, FoundActive),
    Found = [FoundInputs, FoundOutputs, FoundValid, FoundActive].

test(bad, [forall(case(bad, Case)), true(memberchk(Kind, [pyrulex_input, syntax_error]))]) :-
    catch(( extracted(Case, _, _), Kind = accepted ), error(Cause, _), functor(Cause, Kind, _)).

:- end_tests(network_file).
