:- module(pyrulex_tree_file,
          [ tree_diagram/2
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(extract).
:- use_module(saved_terms).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module('../constraint/constraint').
:- use_module('../support/errors').

/** <module> Converting a saved tree to a diagram

A tree is first read as a list of _steps_, one for each node, children first. A step is
either an _end_, which is answer(Label) or `undecided`, or test(Constraint, Sum, Low,
High). Low and High are each an end or the number of an earlier step.

A diagram cannot test a weighted sum, so each sum gets a new boolean feature for
Constraint to test. Sum then describes the weighted sum; in any other test it is
`plain`.
*/

%!  tree_diagram(+Dict, -Diagram) is semidet.
%
%   Build a Diagram that answers as the saved tree in Dict does, or as its trees for several
%   labels do. If the tree tests a weighted sum, Diagram is a sum_tree/2 term. This fails if
%   Dict is damaged.

tree_diagram(Dict, Diagram) :-
    saved_features(Dict, Features),
    saved_properties(Dict, Saved),
    memberchk(constraint(Constraint), Saved),
    tree_outputs(Dict, Features, Trees, Names, Wanted, Classes),
    saved_labels(Names),
    append(Trees, Upward),
    reverse(Upward, Steps),
    convlist(step_test, Steps, Asked),
    pairs_keys_values(Asked, Tests, Kinds),
    exclude(==(plain), Kinds, Sums),
    foldl(name_sum, Sums, Flags, 1, _),
    append(Features, Flags, All),
    tree_layout(All, Constraint, Tests, Layout),
    guarantee_kind(Dict, Kind),
    build_diagram(Layout, Constraint, end_roots(Layout, Wanted), Names,
                  [classes(Classes), guarantee(Kind)|Saved], [], Plain),
    ( Sums == [] -> Diagram = Plain ; Diagram = sum_tree(Plain, Sums) ).

step_test(test(Test, Sum, _, _), Test-Sum).

name_sum(sum(Name, _, _, _), Flag, Number, Next) :-
    format(atom(Name), '$sum ~d', [Number]),
    boolean_feature(Name, Flag),
    Next is Number + 1.

%   Read the trees and the names of their outputs. Wanted says which roots to build, as
%   Steps-End pairs: first for the undecided inputs, and then for each output.

tree_outputs(Dict, Features, [Steps], Labels, Wanted, true) :-
    get_dict(kind, Dict, tree),
    !,
    tree_steps(Features, Dict, Steps),
    findall(Label, step_end(Steps, answer(Label)), Used),
    ( is_list(Dict.labels) -> Listed = Dict.labels ; sort(Used, Listed) ),
    append(Listed, Used, All),
    list_to_set(All, Labels),
    findall(answer(Label), member(Label, Labels), Ends),
    maplist(pair(Steps), [undecided|Ends], Wanted).
tree_outputs(Dict, Features, Trees, Names, [[answer(true)]-undecided|Wanted], false) :-
    _{outputs: Names, trees: Entries} :< Dict,
    maplist(tree_steps(Features), Entries, Trees),
    (   member(Steps, Trees), step_end(Steps, undecided)
    ->  input_error(label_without_answer)
    ;   findall(Tree-answer(true), member(Tree, Trees), Wanted)
    ).

pair(Key, Value, Key-Value).

step_end(Steps, End) :-
    member(Step, Steps),
    ( Step = End ; Step = test(_, _, End, _) ; Step = test(_, _, _, End) ).

guarantee_kind(Dict, Kind) :-
    (   get_dict(guarantee, Dict, Guarantee), is_dict(Guarantee)
    ->  get_dict(kind, Guarantee, Kind),
        memberchk(Kind, [exact, proven, measured])
    ;   get_dict(record, Dict, Record), is_dict(Record), get_dict(exact, Record, true)
    ->  Kind = exact                            % as version 1 says it
    ;   Kind = measured
    ).

%   Build a layout with the features in the order in which the tree tests them, which keeps
%   the diagram small.

tree_layout(Features, Constraint, Tests, Layout) :-
    maplist(arg(1), Features, Inputs),
    constraint_clusters(and(Tests), Clusters),
    append(Clusters, Asked),
    append(Asked, Inputs, All),
    list_to_set(All, Order),
    ordered_layout(Features, Order, Ordered),
    refine_layout(Ordered, [Constraint|Tests], Layout).

tree_steps(Features, Tree, Steps) :-
    _{nodes: Nodes, labels: Labels} :< Tree,
    Nodes \== [],
    ( Labels == null -> true ; saved_labels(Labels) ),
    maplist(node_step(Features, Labels), Nodes, Steps).

node_step(Features, Labels, Node, Step) :-
    (   get_dict(kind, Node, leaf)
    ->  node_end(Labels, Node, Step)
    ;   _{kind: Kind, false_branch: False, true_branch: True} :< Node,
        (   Kind == linear
        ->  node_sum(Features, Node, Sum),
            arg(1, Sum, Flag),
            Test = var(Flag)
        ;   get_dict(i, Node, Position),
            integer(Position),
            nth0(Position, Features, Feature),
            node_test(Kind, Node, Feature, Test),
            Sum = plain
        ),
        maplist(branch(Labels, Node), [False, True], [Low, High]),
        Step = test(Test, Sum, Low, High)
    ).

node_sum(Features, Node, sum(_, Terms, Bound, OnGap)) :-
    _{a: Weights, b: Bound, columns: Listed} :< Node,
    number(Bound),
    (   Listed == null
    ->  findall([Position, null], nth0(Position, Weights, _), Columns)
    ;   Columns = Listed
    ),
    maplist(sum_term(Features), Weights, Columns, All),
    exclude(weightless, All, Terms),
    ( get_dict(gaps, Node, true) -> OnGap = true ; OnGap = false ).

sum_term(Features, Weight, [Position, Code], term(Weight, Name, Code)) :-
    number(Weight), integer(Position), ( Code == null -> true ; number(Code) ),
    nth0(Position, Features, feature(Name, _, _)).

weightless(term(Weight, _, _)) :-
    Weight =:= 0.

%   Read one branch of a Node. If it is absent, the tree answers with the classes of Node
%   itself.

branch(Labels, Node, null, Branch) => node_end(Labels, Node, Branch).
branch(_, _, Number, Branch) => integer(Number), Branch = Number.

%   Find the answer of a leaf: its value, or else the first of its classes with the most
%   hits. A leaf with neither is undecided.

node_end(Labels, Node, End) :-
    _{class_set: Classes, class_hits: Hits} :< Node,
    (   get_dict(value, Node, Value), Value \== null
    ->  number(Value),
        Float is float(Value),
        End = answer(Float)
    ;   Classes == []
    ->  End = undecided
    ;   map_list_to_pairs(class_rank(Hits), Classes, Ranked),
        msort(Ranked, [_-Class|_]),
        ( Labels == null -> Label = Class ; nth0(Class, Labels, Label) ),
        End = answer(Label)
    ).

class_rank(Hits, Class, Rank) :-
    ( is_list(Hits), nth0(Class, Hits, Count) -> Rank is -Count ; Rank = 0 ).

node_test(gap, _, Feature, Test) =>
    gap_test(Feature, Test).
node_test(axis, Node, Feature, Test) =>
    get_dict(b, Node, Bound),
    number(Bound),
    Feature = feature(Name, Kind, _),
    (   number_kind(Kind)
    ->  Above = (Name > Bound)
    ;   findall(Value, ( value_code(Feature, Value, Code), Code > Bound ), Values),
        Above = in(Name, Values)
    ),
    gap_test(Feature, Gap),
    ( get_dict(gaps, Node, true) -> Test = or([Above, Gap]) ; Test = Above ).
node_test(set, Node, Feature, Test) =>
    get_dict(values, Node, Codes),
    Feature = feature(Name, Kind, _),
    (   number_kind(Kind)
    ->  Values = Codes
    ;   findall(Value, ( value_code(Feature, Value, Code), member(Own, Codes), Own =:= Code ),
                Values)
    ),
    Test = in(Name, Values).
node_test(_, _, _, _) => fail.

%   Build the Test for "this feature is missing". It is `false` for a category, whose
%   missing value has a code and is tested like its other values.

gap_test(feature(Name, Kind, _), Test) :-
    ( memberchk(Kind, [category, ranked]) -> Test = false ; Test = (Name = special(missing)) ).

end_roots(Layout, Wanted, Store, Valid, Roots) :-
    maplist(end_root(Store, Layout, Valid), Wanted, Roots).

%   Build the Root that is true on the valid inputs for which the tree of Steps reaches End.

end_root(Store, Layout, Valid, Steps-End, Root) :-
    empty_assoc(Empty),
    foldl(add_step(Store, Layout, End), Steps, 0-Empty, Count-Known),
    Last is Count - 1,
    get_assoc(Last, Known, Anywhere),
    bdd_and(Store, Valid, Anywhere, Root).

add_step(Store, Layout, End, Step, Number-Known0, Next-Known) :-
    (   Step = test(Test, _, False, True)
    ->  maplist(branch_root(End, Known0), [False, True], [Low, High]),
        (   Low == High
        ->  Node = Low
        ;   constraint_bdd(Store, Layout, Test, If),
            ite(Store, If, High, Low, Node)
        )
    ;   branch_root(End, Known0, Step, Node)
    ),
    put_assoc(Number, Known0, Node, Known),
    Next is Number + 1.

branch_root(_, Known, Number, Node), integer(Number) => get_assoc(Number, Known, Node).
branch_root(End, _, End, Node) => Node = 1.
branch_root(_, _, _, Node) => Node = 0.
