% Open rows and further solutions, against a table of all inputs that is made without a diagram.

:- use_module(library(pyrulex)).

:- begin_tests(relations).

input([age = Age, colour = Colour, wet = Wet, size = Size]) :-
    member(Age, [1, 2, 3, special(missing)]),
    member(Colour, [red, green, blue]),
    member(Wet, [false, true]),
    member(Size, [s, m]),
    \+ ( Colour == blue, Wet == true ).

%   Table has Row-Outcome for each valid input. There are classes with undecided inputs,
%   and networks with two independent outputs.

case(D, Table) :-
    between(1, 4, Seed),
    set_random(seed(Seed)),
    findall(Row-Outcome,
            ( input(Row), random_member(Outcome, [[y], [y], [y], [y], [n], [n], undecided]) ),
            Table),
    findall(rule(Row, Label), member(Row-[Label], Table), Rules),
    join_rules([ or_missing(integer(age, 1, 3)), category(colour, [red, green, blue]),
                 boolean(wet), ranked(size, [s, m]) ],
               Rules, D, [constraint(\+ (colour = blue, wet)), order([wet, age, size, colour])]).
case(D, Table) :-
    between(1, 4, Seed),
    set_random(seed(Seed)),
    Names = [a, b, c, d, e],
    findall([U, V], ( member(_, Names), U is random(9) - 4, V is random(9) - 4 ), Weights),
    load_network([inputs(Names), outputs([y, n]), layer(Weights, [0, 0])], Net),
    extract_bdd(Net, D, [constraint(at_most(4, inputs))]),
    findall(Row-Active,
            ( maplist([Name, Name = Value]>>member(Value, [false, true]), Names, Row),
              memberchk(_ = false, Row),
              findall(Output, ( nth0(K, [y, n], Output), fires(Row, Weights, K) ), Active) ),
            Table).

fires(Row, Weights, K) :-
    aggregate_all(sum(Sign * Weight),
                  ( nth0(I, Row, _ = Value), nth0(I, Weights, Own), nth0(K, Own, Weight),
                    ( Value == true -> Sign = 1 ; Sign = -1 ) ),
                  Sum),
    Sum >= 0.

part([], []).
part([Item|Items], Part) :- ( Part = [Item|Rest] ; Part = Rest ), part(Items, Rest).

same_solutions(Found, Expected) :-
    msort(Found, Sorted),
    sort(Expected, Distinct),
    assertion(Sorted == Distinct).

shortest_first(Lists) :-
    maplist(length, Lists, Lengths),
    assertion(msort(Lengths, Lengths)).

settles(Table, Part, Outcome) :-
    forall(( member(Row-Own, Table), subset(Part, Row) ), Own == Outcome).

test(open_rows, forall(case(D, Table))) :-
    last(Table, Some-_),
    forall(( part(Some, Named), part(Named, Bound) ),
           ( findall(Name = Value,
                     ( member(Name = _, Named), ignore(memberchk(Name = Value, Bound)) ), Open),
             (   Bound == Some
             ->  true
             ;   findall(Open-Outcome, bdd_evaluate(D, Open, Outcome), Found),
                 findall(Open-Outcome, ( member(Row-Outcome, Table), subset(Open, Row) ), All),
                 same_solutions(Found, All)
             ) )).

test(given_outcome, forall(( case(D, Table), member(Outcome, [[y], [], [_, _], undecided]) ))) :-
    findall(Row, bdd_evaluate(D, Row, Outcome), Found),
    findall(Row, member(Row-Outcome, Table), All),
    same_solutions(Found, All).

test(reasons, forall(case(D, Table))) :-
    forall(( member(Row-Outcome, Table), Outcome \== undecided ),
           ( findall(Names, ( bdd_explain(D, Row, Why), reason_names(Row, Why, Names) ), Found),
             findall(Names,
                     ( part(Row, Part), settles(Table, Part, Outcome),
                       \+ ( select(_, Part, Less), settles(Table, Less, Outcome) ),
                       maplist(arg(1), Part, Names) ),
                     All),
             same_solutions(Found, All),
             Found = [_|Later],
             shortest_first(Later) )).

reason_names(Row, Why, Names) :-
    findall(Name, ( member(Name = _, Row), once(( sub_term(Part, Why), Part == Name )) ), Names).

test(partial_rows_have_reasons_if_they_settle, forall(case(D, Table))) :-
    forall(( member(Row-Outcome, Table), select(_, Row, Part) ),
           (   Outcome \== undecided, settles(Table, Part, Outcome)
           ->  assertion(bdd_explain(D, Part, _))
           ;   assertion(\+ bdd_explain(D, Part, _))
           )).

changes(Table, Row, Outcome, Changes, Names) :-
    member(Other-Own, Table),
    Own \== Outcome, Own \== undecided,
    subtract(Other, Row, Changes),
    maplist(arg(1), Changes, Names).

%   A rule for each input cuts `age` at each value, so every value is a cell.

test(counterfactuals, forall(case(D, Table))) :-
    forall(( member(Row-Outcome, Table), Outcome \== undecided ),
           ( findall(Changes, bdd_counterfactual(D, Row, Changes), Found),
             findall(Changes,
                     ( changes(Table, Row, Outcome, Changes, Names),
                       \+ ( changes(Table, Row, Outcome, _, Fewer),
                            Fewer \== Names, subset(Fewer, Names) ) ),
                     All),
             same_solutions(Found, All),
             shortest_first(Found),
             findall(Changes, bdd_counterfactual(D, Row, Changes, [timeout(60)]), Timed),
             assertion(Timed == Found) )).

test(counterexamples, forall(case(D, Table))) :-
    findall(Row, bdd_counterexample(D, (y, \+ n), Row), Found),
    findall(Row, ( member(Row-Own, Table), Own \== [y], Own \== undecided ), All),
    same_solutions(Found, All),
    Found = [First|_],
    assertion(bdd_verdict(D, y and not n, refuted(First))),
    findall(Changes, ( member(Row, Found), subtract(Row, First, Changes) ), Differences),
    shortest_first(Differences).

loans(D) :-
    join_rules([or_missing(real(debt, 0, inf)), boolean(owner), boolean(married)],
               [rule([debt =< 1.5], yes), rule([debt > 40, not owner], no)], D).

test(reals_are_intervals,
     all(Debt-Outcome == [ interval(1.5, 40.0)-undecided, interval(40.0, inf)-undecided,
                           special(missing)-undecided ])) :-
    loans(D),
    bdd_evaluate(D, [debt = Debt, owner = true], Outcome),
    Outcome \== [yes].

test(an_interval_is_a_value, all(Why == [[debt > 40.0, not owner]])) :-
    loans(D),
    bdd_evaluate(D, [debt = Debt], [no]),
    bdd_explain(D, [Debt, false, true], Why).

test(unbound_values_in_other_questions, all(Married-Distance == [false-1, true-1])) :-
    loans(D),
    bdd_robustness(D, [50, _, Married], Distance).

test(shared_variables, all(Same == [false])) :-
    loans(D),
    bdd_evaluate(D, [owner = Same, married = Same], [no]).

test(unbound_names, all(Name == [married])) :-
    loans(D),
    bdd_evaluate(D, [debt = 50, Name = true], [no]).

test(a_whole_row_can_be_tested_for_undecided) :-
    loans(D),
    assertion(bdd_evaluate(D, [2, true, true], undecided)),
    assertion(\+ bdd_evaluate(D, [1, true, true], undecided)).

test(bad_input, [ forall(member(Goal, [ bdd_evaluate(D, [ownr = _], _),
                                        bdd_evaluate(D, [owner = maybe], _),
                                        bdd_evaluate(D, [owner = _, owner = _], _),
                                        bdd_counterfactual(D, [debt = 1], _),
                                        bdd_holds(D, (owner -> yes ; no)) ])),
                  error(pyrulex_input(_)) ]) :-
    term_variables(Goal, [D|_]),
    loans(D),
    call(Goal).

test(prolog_connectives, Count == 3) :-
    loans(D),
    bdd_count(D, yes, (owner, married ; \+ owner), Count).

%   The majority of 41 has over 10^11 reasons, counterfactuals and counterexamples.

test(lazy, Lengths == [21, 21, 21]) :-
    findall([1], between(1, 41, _), Weights),
    findall(true, member(_, Weights), Row),
    load_network([layer(Weights, [0])], Net),
    extract_bdd(Net, D),
    findall(Length, limit(3, ( bdd_explain(D, Row, Why), length(Why, Length) )), Lengths),
    forall(member(Goal, [ bdd_counterfactual(D, Row, _), bdd_counterexample(D, y0, _),
                          bdd_evaluate(D, _, [y0]) ]),
           assertion(call_nth(Goal, 3))).

:- end_tests(relations).
