% Questions about pairs, and counterfactuals, against enumeration of random diagrams.

:- use_module(library(pyrulex)).

:- begin_tests(pairs).

input([age = Age, size = Size, a = A, b = B]) :-
    member(Age, [0, 1, 2, special(missing)]), member(Size, [s, m, l]),
    member(A, [false, true]), member(B, [false, true]).

% Table has Row-Label for each valid input. A label depends on some of the inputs only.

random_diagram(Seed, Diagram, Table) :-
    set_random(seed(Seed)),
    ( Seed mod 2 =:= 0 -> Constraint = true ; Constraint = one_hot([a, b]) ),
    random_permutation([age, size, a, b], Order),
    findall(Name, ( member(Name, Order), maybe(0.6) ), Used),
    findall(Row-Label,
            ( input(Row),
              ( Constraint == true -> true ; Row = [_, _, a = A, b = B], A \== B ),
              findall(Value, ( member(Name, Used), memberchk(Name = Value, Row) ), Values),
              term_hash(Seed-Values, Hash),
              ( Hash mod 3 =:= 0 -> Label = no ; Label = yes ) ),
            Table),
    findall(rule(Row, Label), member(Row-Label, Table), Rules),
    join_rules([or_missing(integer(age, 0, 2)), ranked(size, [s, m, l]), boolean(a), boolean(b)],
               Rules, Diagram, [constraint(Constraint), order(Order), labels([yes, no])]).

changed(Row, Other, Names) :-
    findall(Name, ( member(Name = Value, Row), \+ memberchk(Name = Value, Other) ), Names).

flips(Table, Free, Row, Label, Other) :-
    member(Row-Label, Table), member(Other-Another, Table), Label \== Another,
    changed(Row, Other, Names), subset(Names, Free).

less(Name, Row, Other) :-
    memberchk(Name = Low, Row), memberchk(Name = High, Other),
    member(Order, [[0, 1, 2], [s, m, l], [false, true]]),
    append(_, [Low|Higher], Order), memberchk(High, Higher).

agrees(proven, Pairs) => Pairs == [].
agrees(refuted(Row, Other), Pairs) => memberchk(Row-Other, Pairs).

test(independent, forall(( between(1, 12, Seed), member(Name, [age, size, a]) ))) :-
    random_diagram(Seed, D, Table),
    ( Name == a, Seed mod 2 =:= 1 -> Free = [a, b] ; Free = [Name] ),
    findall(Row-Other, flips(Table, Free, Row, _, Other), Pairs),
    bdd_independent(D, Name, Verdict),
    agrees(Verdict, Pairs),
    aggregate_all(count, distinct(Row, member(Row-_, Pairs)), Count),
    length(Table, Total),
    Share is Count rdiv Total,
    bdd_paired(D, independent(Name), Paired),
    bdd_share(Paired, paired, Share, Share).

test(monotone, forall(( between(1, 12, Seed), member(Name, [age, size]),
                        member(Rising, [true, false]) ))) :-
    random_diagram(Seed, D, Table),
    findall(Row-Other,
            ( flips(Table, [Name], Row, yes, Other),
              ( Rising == true -> less(Name, Row, Other) ; less(Name, Other, Row) ) ),
            Pairs),
    bdd_monotone(D, Name, yes, Verdict, [rising(Rising), timeout(60)]),
    agrees(Verdict, Pairs).

nearest_in_turn([], _, Left) => Left == [].
nearest_in_turn([Changes-true|Later], Row, Left) =>
    once(( member(Names-Other, Left), subset(Changes, Other), same_length(Names, Changes) )),
    length(Changes, Distance),
    forall(member(Rival-_, Left), ( length(Rival, Length), Length >= Distance )),
    findall(Rival-Input, ( member(Rival-Input, Left), \+ subset(Names, Rival) ), Unlike),
    nearest_in_turn(Later, Row, Unlike).

test(counterfactuals, forall(between(1, 24, Seed))) :-
    random_diagram(Seed, D, Table),
    random_member(Row-Label, Table),
    findall(Names-Other,
            ( member(Other-Another, Table), Another \== Label, \+ memberchk(size = s, Other),
              changed(Row, Other, Names) ),
            Candidates),
    bdd_counterfactuals(D, Row, Found, [count(99), where(size >= m)]),
    nearest_in_turn(Found, Row, Candidates),
    (   bdd_counterfactual(D, Row, Changes, [where("size >= m"), distance(Distance)])
    ->  Found = [Changes-_|_], length(Changes, Distance)
    ;   Found == []
    ).

test(undecided, Verdict == undecided([x = 0, on = false])) :-
    join_rules([integer(x, 0, 5), boolean(on)], [rule(on, yes)], D),
    bdd_independent(D, x, Verdict).

test(bad_arguments, [ forall(member(Goal, [ bdd_independent(D, nope, _),
                                            bdd_independent(D, a, _, [rising(true)]),
                                            bdd_monotone(D, age, nope, _),
                                            bdd_monotone(D, age, yes, _, [timeout(0)]),
                                            bdd_paired(D, monotone(age, yes, up), _),
                                            bdd_counterfactual(D, [0, s, 0, 0], _, [count(2)]) ])),
                      error(pyrulex_input(_)) ]) :-
    term_variables(Goal, [D|_]),
    random_diagram(2, D, _),
    call(Goal).

:- end_tests(pairs).
