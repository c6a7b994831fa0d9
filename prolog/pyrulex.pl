:- module(pyrulex, []).
:- reexport(pyrulex/support/operators).
:- reexport(pyrulex/network/network_file, [load_network/2]).
:- reexport(pyrulex/diagram/diagram_file).
:- reexport(pyrulex/network/network, [network_inputs/2, network_outputs/2, network_perceptron/3]).
:- reexport(pyrulex/diagram/extract, [extract_bdd/2, extract_bdd/3]).
:- reexport(pyrulex/diagram/diagram,
            [bdd_size/2, bdd_count/3, bdd_property/2, bdd_node/5, bdd_reorder/3]).
:- reexport(pyrulex/diagram/from_rules).
:- reexport(pyrulex/diagram/sifting, [bdd_sift/2]).
:- reexport(pyrulex/rules/rules, [bdd_rule/3, print_rules/1, print_rules/2]).
:- reexport(pyrulex/queries/partial_rows, [bdd_evaluate/3]).
:- reexport(pyrulex/queries/row_cover, [bdd_cover/4]).
:- reexport(pyrulex/queries/reasons, [bdd_explain/3, bdd_explain/4]).
:- reexport(pyrulex/queries/counterfactuals).
:- reexport(pyrulex/queries/pair_claims,
            [bdd_independent/3, bdd_independent/4, bdd_monotone/4, bdd_monotone/5]).
:- reexport(pyrulex/queries/pair_sets).
:- reexport(pyrulex/queries/share).
:- reexport(pyrulex/queries/global_queries, except([compare_graph/4, truth_verdict/3])).
:- reexport(pyrulex/queries/influence).
:- reexport(pyrulex/live_audit).
:- reexport(pyrulex/network/perceptron, [positive_perceptron/2, dual_perceptron/2, pattern_count/2]).
:- reexport(pyrulex/paper/algorithm1_search_tree, [search_tree/2, minimal_pattern/2, imin/3]).
:- reexport(pyrulex/paper/algorithm2_bdd, [perceptron_bdd/2, tree_bdd/3]).

/** <module> Exact rules from threshold networks

This library turns a feed-forward network of threshold units into a binary
decision diagram that equals it on every valid input, and reads rules off the
diagram. It follows Sebastian Bader, _Extracting Propositional Rules from
Feed-forward Neural Networks by Means of Binary Decision Diagrams_.

## A first extraction

A network is a JSON file, a file of facts, or a list of facts. Signals are -1
and +1, and a unit is active iff its weighted sum reaches its threshold.

```
?- load_network([ inputs([a, b, c]), unit(y, 1),
                  weight(a, y, 2), weight(b, y, 1), weight(c, y, -1) ], Net),
   extract_bdd(Net, D),
   bdd_count(D, y, Count),
   findall(Rule, bdd_rule(D, y, Rule), Rules).
Count = 3,
Rules = [[a, b], [a, not c]].
```

## Constraints

A constraint says which inputs are valid. Rules need only hold on those, so
they get shorter.

```
?- load_network([ inputs([a, b, c]), unit(y, 1),
                  weight(a, y, 2), weight(b, y, 1), weight(c, y, -1) ], Net),
   extract_bdd(Net, D, [constraint(c implies b)]),
   findall(Rule, bdd_rule(D, y, Rule), Rules).
Rules = [[a]].
```

Constraints combine `and`, `or`, `not`, `implies` and `iff` (or `&`, `|`, `~`,
`->` and `<->`) with at_most/2, at_least/2, exactly/2, one_hot/1 and within/2.

## The paper, step by step

search_tree/2 is Algorithm 1, tree_bdd/3 and perceptron_bdd/2 are Algorithm 2,
and extract_bdd/3 with method(paper) composes their results.

```
?- findall(P, minimal_pattern(perceptron(4, [c-1, d-2, e-3, f-5]), P), Patterns).
Patterns = [[f, e], [f, d, c]].
```

`help(extract_bdd)` lists the options, and print_rules/1 prints a summary.
*/
