% The worked examples of Bader's paper, and Algorithm 2 checked exhaustively.

:- use_module(library(pyrulex)).
:- use_module(library(pyrulex/bdd/graph)).

:- begin_tests(paper).

unit_g(perceptron(4, [c-1, d-2, e-3, f-5])).

figure_1(Net) :-
    load_network([ inputs([a, b]),
                   unit(c, 0), unit(d, 2), unit(e, 4), unit(f, -4), unit(g, 4), unit(h, -2),
                   weight(a, c, 1), weight(a, d, -2), weight(a, e, 5), weight(a, f, 2),
                   weight(b, c, 1), weight(b, d, 1), weight(b, e, -3), weight(b, f, 1),
                   weight(c, g, 1), weight(d, g, 2), weight(e, g, 3), weight(f, g, 5),
                   weight(d, h, -3), weight(f, h, -2)
                 ], Net).

test(imin, [forall(member(Pattern-Expected, [[]-(-11), [f]-(-1), [e, f]-5])), Imin == Expected]) :-
    unit_g(G),
    imin(G, Pattern, Imin).

test(minimal_patterns, all(Pattern == [[f, e], [f, d, c]])) :-
    unit_g(G),
    minimal_pattern(G, Pattern).

test(figure_4, Tree == tree([], -11, [tree(f, -1, [ tree(e, 5, marked),
                                                    tree(d, 3, [tree(c, 5, marked)]) ])])) :-
    unit_g(G),
    search_tree(G, Tree).

test(figure_5, BDD == bdd(5, [node(2, c, 1, 0), node(3, d, 2, 0), node(4, e, 1, 3),
                              node(5, f, 4, 0)])) :-
    unit_g(G),
    perceptron_bdd(G, BDD).

test(figure_6, Patterns-Size == 10-9) :-
    Unit = perceptron(0, [a-1, b-1, c-1, d-1, e-1]),
    pattern_count(Unit, Patterns),
    perceptron_bdd(Unit, bdd(_, Nodes)),
    length(Nodes, Size).

test(decimal_weights_are_exact, Patterns-Duals == [[d, c]]-[[not d], [not c]]) :-
    Unit = perceptron(0.8, [c-0.1, d-0.7]),
    findall(P, minimal_pattern(Unit, P), Patterns),
    dual_perceptron(Unit, Dual),
    findall(P, minimal_pattern(Dual, P), Duals),
    perceptron_bdd(Unit, bdd(3, [node(2, c, 1, 0), node(3, d, 2, 0)])).

test(figure_7, [forall(member(Method, [paper, tuned])),
                Size-G-H == 6-[[a, not b], [not a, b]]-[[a], [not b]]]) :-
    figure_1(Net),
    extract_bdd(Net, D, [method(Method), order(given)]),
    bdd_size(D, Size),
    findall(Rule, bdd_rule(D, g, Rule), G),
    findall(Rule, bdd_rule(D, h, Rule), H).

small_unit(perceptron(Threshold, [a-A, b-B, c-C, d-D, e-E])) :-
    between(1, 5, A), between(1, A, B), between(1, B, Size), C is -Size,
    between(1, Size, D), between(0, D, E),
    Reach is A + B + Size + D + E + 1,
    Least is -Reach,
    between(Least, Reach, Threshold).

assignment(Names, Values) :-
    maplist([Name, Name-Value]>>member(Value, [-1, 1]), Names, Values).

active(perceptron(Threshold, Weights), Values) :-
    aggregate_all(sum(W * V), ( member(Name-W, Weights), memberchk(Name-V, Values) ), Sum),
    Sum >= Threshold.

reaches(bdd(1, _), _).
reaches(bdd(Id, Nodes), Values) :-
    memberchk(node(Id, Literal, High, Low), Nodes),
    (   ( Literal = not(Name) -> memberchk(Name-(-1), Values) ; memberchk(Literal-1, Values) )
    ->  reaches(bdd(High, Nodes), Values)
    ;   reaches(bdd(Low, Nodes), Values)
    ).

test(shortcuts_and_duals_are_sound) :-
    forall(small_unit(Unit),
           ( perceptron_bdd(Unit, BDD),
             search_tree(Unit, Tree),
             arg(1, Unit, Threshold),
             tree_bdd(Tree, Threshold, FromTree),
             assertion(FromTree == BDD),
             aggregate_all(count, minimal_pattern(Unit, _), Patterns),
             assertion(pattern_count(Unit, Patterns)),
             dual_perceptron(Unit, Dual),
             perceptron_bdd(Dual, DualBDD),
             forall(assignment([a, b, c, d, e], Values),
                    (   active(Unit, Values)
                    ->  reaches(BDD, Values), \+ reaches(DualBDD, Values)
                    ;   \+ reaches(BDD, Values), reaches(DualBDD, Values)
                    )) )).

random_layer(Rows, Columns, layer(Matrix, Biases)) :-
    length(Matrix, Rows),
    maplist(random_row(Columns), [Biases|Matrix]).

random_row(Length, Row) :-
    length(Row, Length),
    maplist(random_between(-3, 3), Row).

test(both_paths_give_the_same_canonical_diagram, forall(between(1, 25, Seed))) :-
    set_random(seed(Seed)),
    maplist(random_layer, [9, 4], [4, 2], Layers),
    load_network(Layers, Net),
    K is Seed mod 10,
    findall(Canonical-Roots,
            ( member(Method, [paper, tuned]),
              extract_bdd(Net, D, [method(Method), order(given), constraint(at_most(K, inputs))]),
              D = diagram(Graph, _, Valid, [_-Y0, _-Y1], _),
              assertion(graph_is_sound(Graph)),
              compact_graph(Graph, [Valid, Y0, Y1], Canonical, Roots) ),
            [Paper, Tuned]),
    assertion(Paper == Tuned).

:- end_tests(paper).
