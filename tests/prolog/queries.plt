% The exact queries, from the top level. The Python tests check them by enumeration.

:- use_module(library(pyrulex)).

:- begin_tests(queries).

% y is a and (b or not c).
diagram(Options, D) :-
    load_network([inputs([a, b, c]), outputs([y]), layer([[2], [1], [-1]], [-1])], Net),
    extract_bdd(Net, D, Options).

test(evaluate, Outputs == [y]) :-
    diagram([], D),
    bdd_evaluate(D, [c = false, a = true, b = false], Outputs).

test(explain, Reason == [not b, c]) :-
    diagram([], D),
    bdd_explain(D, [1, -1, 1], Reason).

test(counterfactual, Changes-Distance == [b = false, c = true]-1) :-
    diagram([], D),
    bdd_counterfactual(D, [1, 1, 0], Changes, [fixed([a])]),
    bdd_robustness(D, [1, 1, 0], Distance).

test(costs, Found == [[b = false]-0.5, [a = false]-1]) :-
    join_rules([boolean(a), boolean(b)], [rule((a, b), yes), rule((\+ a ; \+ b), no)], D),
    findall(Changes-Distance,
            bdd_counterfactual(D, [1, 1], Changes, [cost([b-0.5]), distance(Distance)]),
            Found).

test(influence, all(Input-Share == [a-3r4, b-1r4, c-1r4])) :-
    diagram([], D),
    bdd_influence(D, Input, Share).

test(properties, Count-Row == 2-[a = true, b = false, c = true]) :-
    diagram([], D),
    bdd_count(D, y, b, Count),
    bdd_holds(D, y implies a),
    bdd_counterexample(D, a implies y, Row).

test(compare, Comparison == comparison(1, 4, [a = true, b = false, c = true])) :-
    diagram([constraint(c)], D),
    load_network([inputs([c, b, a]), outputs([y]), layer([[0], [0], [1]], [0])], Net),
    extract_bdd(Net, Other),
    bdd_compare(D, Other, Comparison).

test(cover, Rules == [2-[a, b]]) :-
    diagram([], D),
    bdd_cover(D, [[1, 1, 1], [0, 1, 1], [1, 1, 1]], y, Rules).

test(cover_of_no_rows, Rules == []) :-
    diagram([], D),
    bdd_cover(D, [], y, Rules).

test(cover_of_every_input, Covered == Active) :-
    diagram([], D),
    findall([a = A, b = B, c = C], maplist(between(0, 1), [A, B, C]), Rows),
    bdd_cover(D, Rows, y, Rules),
    forall(member(Support-Rule, Rules),
           ( bdd_holds(D, implies(and(Rule), y)), bdd_count(D, y, and(Rule), Support) )),
    findall(and(Rule), member(_-Rule, Rules), Bodies),
    bdd_count(D, y, or(Bodies), Covered),
    bdd_count(D, y, Active).

test(bad_arguments, [ forall(member(Goal, [ bdd_counterfactual(D, [1, 1, 1], _, [fix([a])]),
                                            bdd_counterfactual(D, [1, 1, 1], _, [fixed(a)]),
                                            bdd_counterfactual(D, [1, 1, 1], _, [cost([a-0])]),
                                            bdd_counterfactual(D, [1, 1, 1], _, [cost([z-2])]),
                                            bdd_evaluate(D, [a = 1, a = 0, b = 1, c = 1], _),
                                            diagram([constraint(a), constraint(b)], _),
                                            perceptron_bdd(foo, _) ])),
                      error(pyrulex_input(_)) ]) :-
    term_variables(Goal, [D|_]),
    diagram([], D),
    call(Goal).

test(invalid_row, error(pyrulex_input(invalid_row(at_most(1, inputs))))) :-
    diagram([constraint(at_most(1, inputs) and not c)], D),
    bdd_explain(D, [1, 1, 0], _).

:- end_tests(queries).
