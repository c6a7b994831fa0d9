% What a person at the top level sees.

:- use_module(library(pyrulex)).
:- use_module(library(pyrulex/support/errors)).

:- begin_tests(repl).

votes(Net) :-
    load_network('experiments/cases/votes.json', Net).

three(Net) :-
    load_network([inputs([a, b, c]), layer([[1], [1], [1]], [0])], Net).

test(votes, Nodes-Count == 800-20493) :-
    votes(Net),
    extract_bdd(Net, D, [order(given)]),
    bdd_size(D, Nodes),
    bdd_count(D, republican, Count).

test(sifting_shrinks, Count == 20493) :-
    votes(Net),
    extract_bdd(Net, D, [order(given)]),
    bdd_sift(D, Smaller),
    bdd_size(Smaller, Nodes),
    assertion(Nodes < 700),
    bdd_count(Smaller, republican, Count).

test(terms_print_briefly,
     Text == "<network: 3 inputs, 1 units, 1 outputs> <diagram: 6 nodes, 3 inputs, outputs [y0]>") :-
    three(Net),
    extract_bdd(Net, D),
    format(string(Text), '~p ~p', [Net, D]).

test(print_rules, Text == "y0: 4 of 8 valid inputs\n  if at_least(2, [a, b, c])\n") :-
    three(Net),
    extract_bdd(Net, D),
    with_output_to(string(Text), print_rules(D)).

test(one_syntax, [ forall(member(C-Expected,
                                 [ (a & ~b | c)-5, (a and not b or c)-5, "a & ~b | c"-5,
                                   (a -> b)-6, (a <-> b)-4, one_hot(inputs)-3,
                                   exactly(2, [a, b or c])-3, within(1, [a, ~b, c = true])-4 ])),
                   Valid == Expected ]) :-
    three(Net),
    extract_bdd(Net, D, [constraint(C)]),
    bdd_property(D, valid(Valid)).

test(errors_name_the_cause,
     forall(member(Options-Words,
                   [ [constraint(d)]-"unknown input d", [constraint(a & ~a)]-"unsatisfiable",
                     [constraint(halt(1))]-"expected a constraint", [colour(red)]-"colour(red)",
                     [constraint((a | b -> c))]-"arrow", [max_nodes(2)]-"more than 2 nodes" ]))) :-
    three(Net),
    catch(extract_bdd(Net, _, Options), Error, true),
    error_text(Error, Text),
    assertion(sub_string(Text, _, _, _, Words)).

test(cycle, error(pyrulex_input(cycle(_)))) :-
    load_network([input(a), unit(u, 0), unit(v, 0), weight(u, v, 1), weight(v, u, 1)], _).

test(timeout, error(pyrulex_limit(time(_)))) :-
    set_random(seed(1)),
    findall([W], ( between(1, 60, _), W is random(1 << 50) ), Matrix),
    load_network([layer(Matrix, [0])], Net),
    extract_bdd(Net, _, [timeout(0.1)]).

test(help) :-
    with_output_to(string(Text), help(bdd_rule)),
    assertion(sub_string(Text, _, _, _, "Conditions")).

:- end_tests(repl).
