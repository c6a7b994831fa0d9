:- use_module(library(plunit)).
:- use_module(library(pyrulex)).

:- begin_tests(concepts, [cleanup(retractall(user:concept(_, _)))]).

with_concepts(Clauses, Diagram) :-
    retractall(user:concept(_, _)),
    join_rules([integer(age, 18, 67), boolean(owner)],
               [rule((age > 25, owner), yes), rule((age =< 25 ; not(owner)), no)], Diagram),
    forall(member(Clause, Clauses), assertz(user:Clause)).

test(in_terms_and_in_text, Verdicts == [proven, proven]) :-
    with_concepts([concept(under(N), age < N), concept(young, under(26))], D),
    maplist(bdd_verdict(D), [young implies no, "young -> no"], Verdicts).

test(several_clauses_mean_or, Count == 58) :-
    with_concepts([concept(risky, age =< 25), concept(risky, not(owner))], D),
    bdd_count(D, no, risky, Count).

test(in_where, Verdict == proven) :-
    with_concepts([concept(young, age =< 25)], D),
    bdd_independent(D, owner, Verdict, [where(young)]).

test(circular, error(pyrulex_input(circular_concept([a, b, a])))) :-
    with_concepts([concept(a, b), concept(b, not(a))], D),
    bdd_verdict(D, a, _).

test(named_like_an_input, error(pyrulex_input(concept_name(owner)))) :-
    with_concepts([concept(owner, age > 30)], D),
    bdd_verdict(D, owner implies yes, _).

test(doubling, error(pyrulex_limit(_))) :-
    with_concepts([concept(c(0), owner), (concept(c(N), c(M) and c(M)) :- succ(M, N))], D),
    bdd_verdict(D, c(40), _).

:- end_tests(concepts).
