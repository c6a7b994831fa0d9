% Numbers with cuts, and undecided inputs. tests/test_joined.py checks them by enumeration.

:- use_module(library(pyrulex)).

:- begin_tests(joined).

loans(D) :-
    join_rules([integer(age, 18, 67), real(debt, 0, inf), boolean(owner)],
               [ rule([age > 26, age =< 32, debt < 1.5], yes),
                 rule([debt > 40, not owner], no) ],
               D).

test(counts_weigh_whole_numbers, Valid-Yes-No-Open == 300-12-50-238) :-
    loans(D),
    bdd_property(D, valid(Valid)),
    bdd_count(D, yes, Yes),
    bdd_count(D, no, No),
    bdd_property(D, undecided(Open)).

test(rules_are_intervals, all(Rule == [[age > 26, age =< 32, debt < 1.5]])) :-
    loans(D),
    bdd_rule(D, yes, Rule).

test(a_reason_stays_off_undecided_inputs, Why == [debt > 40.0, not owner]) :-
    loans(D),
    bdd_explain(D, [30, 50, false], yes, Why).

test(verdicts, [ forall(member(Claim-Expected,
                               [ (age = 30 and debt =< 0.7 implies yes)-proven,
                                 (age >= 18)-proven,
                                 (debt > 77.5 and not owner implies yes)-refuted,
                                 (debt =< 0.7 implies yes)-undecided,
                                 (yes or no)-undecided ])),
                 Status == Expected ]) :-
    loans(D),
    bdd_verdict(D, Claim, Verdict),
    functor(Verdict, Status, _).

test(undecided_is_no_answer,
     [ forall(member(Goal, [ bdd_evaluate(D, [50, 1, true], _),
                             bdd_explain(D, [50, 1, true], _),
                             bdd_holds(D, not no or debt > 40),
                             bdd_robustness(D, [30, 1, true], _),
                             bdd_counterfactual(D, [30, 1, true], _, [fixed([owner])]) ])),
       error(pyrulex_undecided(_)) ]) :-
    term_variables(Goal, [D|_]),
    loans(D),
    call(Goal).

test(counterfactual, Changes-Proven == [debt = 50.0, owner = false]-false) :-
    loans(D),
    bdd_counterfactual(D, [30, 1, true], Changes, [nearest(Proven)]).

test(outside_the_range, [ forall(member(Row, [[17, 1, true], [30.5, 1, true], [30, -0.1, true]])),
                          error(pyrulex_input(outside(_, _, _, _))) ]) :-
    loans(D),
    bdd_evaluate(D, Row, _).

test(overlap, error(pyrulex_input(overlap(1, 2)))) :-
    join_rules([real(x, -inf, inf)], [rule(x >= 1, a), rule(x =< 1, b)], _).

test(one_test_a_threshold, Size-Test-Low-High == 3-(x > 15)-0-1) :-
    numlist(0, 31, Values),
    join_rules([feature(x, ordinal, Values)], [rule(x >= 16, a)], Open),
    bdd_property(Open, root(a, Root)),
    bdd_node(Open, Root, Test, Low, High),
    bdd_size(Open, Both),
    Size is Both - 1.                           % one more tests for "undecided"

:- end_tests(joined).
