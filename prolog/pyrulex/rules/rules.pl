:- module(pyrulex_rules,
          [ bdd_rule/3,
            rule_preview/6,
            print_rules/1,
            print_rules/2
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(library(solution_sequences)).
:- use_module('../support/work').
:- use_module(conditions).
:- use_module(cover).
:- use_module('../diagram/diagram').
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../support/operators').
:- use_module('../bdd/store').
:- use_module(symmetry).
:- use_module(widening).

/** <module> Rules from a diagram

Invalid inputs are don't-cares: a rule may cover them or not, whichever makes it
shorter. No rule covers an undecided input.

The effort spent before the first rule is bounded by counting
inferences, not seconds, so that the same diagram always gives the same rules.
*/

:- meta_predicate with_covers(+, +, -, -, -, 0).

%!  bdd_rule(+Diagram, ?Output, -Conditions:list) is nondet.
%
%   Every valid input that meets Conditions activates Output, and the solutions
%   together cover all that do. No rule and no condition can be dropped. A
%   condition is a constraint, such as `a`, `not a` or `at_least(2, [a, b, c])`.
%   The shortest rules come first, unless there are too many to plan ahead.
%   A diagram of saved proven rules gives just those, the most useful first.

bdd_rule(Diagram, Output, Conditions) :-
    bdd_property(Diagram, rules(Rules)),
    !,
    ( var(Output) -> true ; diagram_root(Diagram, Output, _) ),
    member(rule(Conditions, Output), Rules).
bdd_rule(Diagram, Output, Conditions) :-
    output_nodes(Diagram, Output, Nodes),
    usable_groups(Nodes, Groups),
    with_covers(Nodes, Groups, Covers, Lower, Upper,
                (   (   small_cover(Covers, Lower, Upper, 25_000, _)
                    ->  shortest_cube(Covers, Lower, Upper, Cube)
                    ;   lazy_cube(Covers, Lower, Upper, Cube)
                    ),
                    arg(2, Covers, Layout),
                    cube_conditions(Diagram, Layout, Cube, Conditions)
                )).

output_nodes(Diagram, Output, output(Graph, Layout, Valid, Root)) :-
    diagram_root(Diagram, Output, Root),
    diagram_parts(Diagram, Graph, Layout, Valid).

%   Build the whole cover and count its cubes. Fails if the store has more than MostNodes
%   nodes, or the cover takes too long.

small_cover(Covers, Lower, Upper, MostNodes, Count) :-
    arg(1, Covers, Store),
    store_size(Store, Size),
    Size =< MostNodes,
    Inferences is 2_000_000 + 400 * MostNodes,
    within_inferences(Inferences, cover_size(Covers, Lower, Upper, Count)).

%   Find the symmetric groups of inputs, or none if that takes too long. Rebuilding the
%   diagram with counts is tried too, since groups that are scattered over the order can make
%   it huge.

usable_groups(output(Graph, Layout, Valid, Root), Groups) :-
    (   max(Valid, Root) < 300_000,
        within_inferences(40_000_000, symmetric_groups(Graph, Layout, [Valid, Root], Found)),
        Found \== [],
        within_inferences(10_000_000,
                   with_store([], Store,
                              count_diagram(Graph, Layout, Found, [Valid, Root], Store, _, _)))
    ->  Groups = Found
    ;   Groups = []
    ).

%   Call Goal with the output in a new store, ready for cover.pl. Lower is where the output is
%   active, and Upper adds the invalid inputs.

with_covers(output(Graph, Layout, Valid0, Root), Groups, covers(Store, Counted, Memo),
            Lower, Upper, Goal) :-
    with_store([], Store,
               ( (   Groups == []
                 ->  Counted = Layout,
                     copy_graph(Graph, [Valid0, Root], Store, [Valid, Lower])
                 ;   count_diagram(Graph, Layout, Groups, [Valid0, Root], Store, Counted,
                                   [Valid, Lower])
                 ),
                 ite(Store, Valid, Lower, 1, Upper),
                 with_trie(Memo, Goal) )).

%!  rule_preview(+Diagram, +Output, +Max, +Effort, -Rules:list(list), -Total) is det.
%
%   Find up to Max short Rules for Output. If all rules of bdd_rule/3 can be counted within
%   Effort inferences, Total is their number and Rules are the first of them. Otherwise Total
%   is `unknown`, and Rules are a sample of rules that cannot be shortened.

rule_preview(Diagram, Output, Max, _, Rules, Total) :-
    bdd_property(Diagram, rules(_)),
    !,
    findall(Rule, bdd_rule(Diagram, Output, Rule), All),
    length(All, Total),
    findall(Rule, limit(Max, member(Rule, All)), Rules).
rule_preview(Diagram, Output, Max, Effort, Rules, Total) :-
    output_nodes(Diagram, Output, Nodes),
    (   within_inferences(Effort, first_cubes(Nodes, Max, Layout, Cubes, Count))
    ->  Total = Count
    ;   Total = unknown,
        arg(2, Nodes, Layout),
        Tries is min(Max, 20),
        Each is max(1, Effort // Tries),
        findall(Cube,
                ( between(1, Tries, Seed),
                  Sampling = sample_cube(Nodes, Seed, Cube),
                  ( Seed == 1 -> call(Sampling) ; within_inferences(Each, Sampling) ) ),
                Sample),
        map_list_to_pairs(length, Sample, Pairs),
        sort(Pairs, Sorted),
        pairs_values(Sorted, Cubes)
    ),
    maplist(cube_conditions(Diagram, Layout), Cubes, Rules).

first_cubes(Nodes, Max, Layout, Cubes, Count) :-
    Nodes = output(Graph, _, Valid, Root),
    usable_groups(Nodes, Groups),
    Most is min(25_000, 2500 + 10 * Max),       % a few rules must not take long
    ( Groups \== [] -> true ; within_inferences(200_000, graph_size(Graph, [Valid, Root], _)) ),
    with_covers(Nodes, Groups, Covers, Lower, Upper,
                ( small_cover(Covers, Lower, Upper, Most, Count),
                  findall(Cube, limit(Max, shortest_cube(Covers, Lower, Upper, Cube)), Cubes) )),
    arg(2, Covers, Layout).

sample_cube(output(Graph, Layout, Valid, Root), Seed, Cube) :-
    sample_path(Graph, Layout, Seed, Valid, Root, Path),
    widest_cube(target(Graph, Layout, [Valid-Root]), Valid, up, Path, Cube).

%   Pick a path by a repeatable random walk, down to where the output holds on all valid
%   inputs.

sample_path(_, _, _, Valid, Valid, Path) => Path = [].
sample_path(Graph, Layout, Seed, Valid, Root, Path) =>
    top_feature(Graph, Layout, Valid, Root, Index),
    maplist(branches(Graph, Layout, Index), [Valid, Root], [Valids, Roots]),
    findall(Draw-step(Value, Below, Child),
            ( nth0(Value, Roots, Child), Child \== 0,
              nth0(Value, Valids, Below),
              ( Child == Below -> Draw = -1 ; term_hash(draw(Seed, Index, Value), Draw) ) ),
            Steps),
    keysort(Steps, [_-step(Value, Below, Child)|_]),
    Mask is 1 << Value,
    Path = [Index-Mask|Rest],
    sample_path(Graph, Layout, Seed, Below, Child, Rest).

%!  print_rules(+Diagram) is det.
%!  print_rules(+Diagram, +Max) is det.
%
%   Print up to Max short rules for each output, 10 by default.

print_rules(Diagram) :-
    print_rules(Diagram, 10).

print_rules(Diagram, Max) :-
    must_be(positive_integer, Max),
    (   bdd_property(Diagram, guarantee(measured))
    ->  format('Measured, not exact: these are the rules of a tree, and the model may differ.~n')
    ;   true
    ),
    forall(bdd_count(Diagram, Output, Count),
           ( format('~q:', [Output]),
             print_count(Diagram, Count),
             rule_preview(Diagram, Output, Max, 100_000_000, Rules, Total),
             maplist(print_rule, Rules),
             length(Rules, Shown),
             print_rest(Total, Shown) )),
    forall(( bdd_property(Diagram, undecided(Open)), Open > 0 ),
           ( write('undecided:'), print_count(Diagram, Open) )).

%   Print how many valid inputs Count stands for. If a feature has infinitely many values,
%   Count is a number of cells, so print only whether there are any.

print_count(Diagram, Count) :-
    diagram_parts(Diagram, _, Layout, _),
    (   forall(( feature_at(Layout, _, Feature), arg(2, Feature, Kind), number_kind(Kind) ),
               counts_values(Feature))
    ->  bdd_property(Diagram, valid(Valid)),
        format(' ~D of ~D valid inputs~n', [Count, Valid])
    ;   Count > 0
    ->  format(' some valid inputs~n')
    ;   format(' no valid input~n')
    ).

print_rule(Conditions) :-
    format('  if '),
    ( Conditions == [] -> write(true) ; foldl(print_condition, Conditions, '', _) ),
    nl.

print_condition(Condition, Separator, ' and ') :-
    write(Separator),
    write_term(Condition, [quoted(true), spacing(next_argument), module(pyrulex_rules)]).

print_rest(unknown, _) => format('  ... and many more~n').
print_rest(Total, Total) => true.
print_rest(Total, Shown) => More is Total - Shown, format('  ... and ~D more~n', [More]).
