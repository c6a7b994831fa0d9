% Claims that hold whatever the answer is. tests/test_vacuous_claims.py checks them by enumeration.

:- use_module(library(pyrulex)).
:- use_module(library(pyrulex/support/errors)).

:- begin_tests(vacuous).

loans(D) :-
    join_rules([ integer(age, 18, 67), real(debt, 0, 50), category(job, [none, clerk]),
                 boolean(owner), boolean(tenant) ],
               [rule(age > 25, yes), rule(age =< 25, no)],
               D, [constraint((at_most(1, [owner, tenant]), (job = none implies debt =< 10)))]).

test(causes, [ forall(member(Claim-Expected,
                             [ (age > 70 implies yes)-[range(age, 18, 67)],
                               (age > 70 implies no)-[range(age, 18, 67)],
                               (not (debt > 50) or no)-[range(debt, 0.0, 50.0)],
                               (age > 30 and age < 31 implies no)-[whole(age)],
                               (age > 48 and age < 20 implies no)-[],
                               (yes or no)-[],
                               (not (yes and no))-[],
                               (job in [none, clerk] or no)-[values(job, [none, clerk])],
                               (owner and tenant implies no)-
                                   [constraint(at_most(1, [owner, tenant]))],
                               (job = none and debt > 20 implies no)-
                                   [constraint(job = none implies debt =< 10)] ])),
               Limits =@= Expected ]) :-
    loans(D),
    bdd_verdict(D, Claim, vacuous(_, Limits)).

test(one_conjunct_is_enough, Part == (age > 70 implies no)) :-
    loans(D),
    bdd_verdict(D, ((age > 30 implies yes), (age > 70 implies no)), vacuous(Part, _)).

test(refuted_comes_first) :-
    loans(D),
    bdd_verdict(D, ((age > 70 implies no), yes), refuted(_)).

test(a_claim_about_inputs_alone_is_proven) :-
    loans(D),
    bdd_holds(D, age > 70 implies owner).

test(neither_succeeds_nor_fails,
     [ forall(member(Goal, [ bdd_holds(D, age > 70 implies no),
                             bdd_counterexample(D, age > 70 implies no, _),
                             bdd_proof_ends(D, age > 70 implies no, _) ])),
       error(pyrulex_vacuous(_, _)) ]) :-
    arg(1, Goal, D),
    loans(D),
    call(Goal).

test(the_message_names_the_range) :-
    loans(D),
    catch(bdd_holds(D, age > 70 implies no), Error, error_text(Error, Text)),
    once(sub_string(Text, _, _, _, "the range of age is 18 to 67. To widen")).

test(ends, [ forall(member(Claim-Expected,
                           [ (age > 30 implies yes)-[age > 67],
                             (age < 20 implies no)-[age < 18],
                             (age > 30 and age =< 67 implies yes)-[],
                             (age = 30 and debt >= 0 implies yes)-[debt > 50.0] ])),
             Ends == Expected ]) :-
    loans(D),
    bdd_proof_ends(D, Claim, Ends).

test(inputs_leaves_out_the_outputs, Limits == [constraint(at_most(1, [a, b]))]) :-
    load_network([inputs([a, b]), outputs([y]), layer([[1], [1]], [0])], Net),
    extract_bdd(Net, D, [constraint(at_most(1, [a, b]))]),
    bdd_verdict(D, at_least(2, inputs) implies y, vacuous(_, Limits)).

:- end_tests(vacuous).
