:- module(pyrulex_from_rules,
          [ join_rules/3,
            join_rules/4
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module(extract).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module('../constraint/constraint').
:- use_module('../support/errors').

/** <module> From a list of rules to one diagram

Rules from any source can be joined into a diagram, and then queried like an extracted
one.

    ?- join_rules([boolean(a), boolean(b)], [rule([a], yes), rule([not a, b], no)], D),
       bdd_property(D, undecided(Count)).
    Count = 1.
*/

%!  join_rules(+Features:list, +Rules:list, -Diagram) is det.
%!  join_rules(+Features:list, +Rules:list, -Diagram, +Options) is det.
%
%   Diagram gives each valid input the label of the rules that apply to it, and
%   is undecided where none does. A rule is rule(Conditions, Label). It is an
%   error if rules of two labels apply to one valid input.
%
%   A feature is boolean(Name), category(Name, Values), integer(Name, Low, High)
%   or real(Name, Low, High), where the ends may be `-inf` and `inf`. See also
%   make_feature/2, for gaps and ordered categories. Numbers are
%   cut at the thresholds of the rules and the constraint. Options:
%
%     - constraint(Constraint): a term or a string; by default `true`
%     - labels(Labels): the outputs; by default those of the rules
%     - order(Names): the inputs from the top down; by default as in Features
%     - max_nodes(Max), timeout(Seconds): give up beyond these

join_rules(Features, Rules, Diagram) :-
    join_rules(Features, Rules, Diagram, []).

join_rules(Declarations, Rules, Diagram, Options) :-
    maplist(must_be(list), [Declarations, Rules, Options]),
    maplist(check_option, Options),
    maplist(make_feature, Declarations, Features),
    maplist(arg(1), Features, Inputs),
    maplist(rule_parts, Rules, Bodies, Heads),
    rule_labels(Heads, Options, Labels),
    option(constraint(Written), Options, true),
    normal_constraint(Written, Constraint),
    option(order(Order), Options, Inputs),
    ordered_layout(Features, Order, Ordered),
    refine_layout(Ordered, [Constraint|Bodies], Layout),
    build_diagram(Layout, Constraint, rule_roots(Layout, Bodies, Heads, Labels), Labels,
                  [inputs(Inputs), constraint(Constraint), classes(true)], Options, Diagram).

check_option(Option) :-
    (   ground(Option),
        memberchk(Option, [constraint(_), labels(_), order(_), max_nodes(_), timeout(_)])
    ->  true
    ;   input_error(expected('constraint(C), labels(Labels), order(Names), max_nodes(N) or \c
                              timeout(S)', Option))
    ).

rule_parts(rule(Conditions, Label), Body, Head), atomic(Label) =>
    normal_constraint(Conditions, Body),
    Head = Label.
rule_parts(Rule, _, _) =>
    input_error(expected('rule(Conditions, Label)', Rule)).

rule_labels(Heads, Options, Labels) :-
    list_to_set(Heads, Used),
    option(labels(Labels), Options, Used),
    must_be(list, Labels),
    must_be_distinct(label, Labels),
    ( Labels == [] -> input_error(expected('a rule or a label', [])) ; true ),
    forall(( member(Label, Used), \+ memberchk(Label, Labels) ),
           input_error(unknown(label, Label, Labels))).

%   Build the root of the inputs to which no rule applies, and the root of each label.

rule_roots(Layout, Bodies, Heads, Labels, Store, Valid, [Undecided|Roots]) :-
    maplist(constraint_bdd(Store, Layout), Bodies, Anywhere),
    maplist(bdd_and(Store, Valid), Anywhere, Nodes),
    pairs_keys_values(Rules, Heads, Nodes),
    maplist(label_root(Store, Rules), Labels, Roots),
    foldl(add_answered(Store, Rules), Roots, 0, Answered),
    bdd_diff(Store, Valid, Answered, Undecided).

label_root(Store, Rules, Label, Root) :-
    findall(Node, member(Label-Node, Rules), Nodes),
    foldl(bdd_or(Store), Nodes, 0, Root).

%   Add the inputs of one label's Root to those answered so far. If they overlap, raise an
%   error that names two rules in conflict.

add_answered(Store, Rules, Root, Answered0, Answered) :-
    (   disjoint(Store, Root, Answered0)
    ->  bdd_or(Store, Root, Answered0, Answered)
    ;   nth1(Second, Rules, Label-Node),
        nth1(First, Rules, Other-Earlier),
        First < Second, Label \== Other,
        \+ disjoint(Store, Node, Earlier),
        input_error(overlap(First, Second))
    ).

disjoint(Store, F, G) :-
    bdd_and(Store, F, G, Both),
    Both == 0.
