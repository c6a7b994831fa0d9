:- module(pyrulex_search_tree,
          [ search_tree/2,
            search_root/2,
            tree_children/2,
            minimal_pattern/2,
            imin/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../network/perceptron').
:- set_prolog_flag(optimise, true).

/** <module> Algorithm 1: the pruned search tree of a perceptron

A pattern is a set of inputs assumed active. Its minimal input, imin, is the
sum of their weights less the weights of all others. A tree is

    tree(Literal, Imin, Below)

where Literal is the input that this node adds to its parent's pattern, or []
at the root. Below is `marked` if the pattern is sufficient, else the list of
children. In a tree that is unfolded step by step it may also be later(...).
*/

%!  search_tree(+Perceptron, -Tree) is det.
%
%   Tree is the whole pruned search tree. A perceptron that is never active
%   has a root without children. Fractional weights are scaled to integers.

search_tree(Perceptron, Tree) :-
    search_root(Perceptron, Root),
    unfold(Root, Tree).

unfold(tree(Literal, Imin, marked), Tree) =>
    Tree = tree(Literal, Imin, marked).
unfold(tree(Literal, Imin, Later), Tree) =>
    tree_children(tree(Literal, Imin, Later), Children),
    maplist(unfold, Children, Trees),
    Tree = tree(Literal, Imin, Trees).

%!  search_root(+Perceptron, -Root) is det.
%
%   Root is the tree of the empty pattern, not yet unfolded, with the inputs ordered
%   by falling weight (lines 1 and 2).

search_root(Perceptron, Root) :-
    positive_perceptron(Perceptron, perceptron(Threshold, Inputs)),
    pairs_values(Inputs, Weights),
    sum_list(Weights, Total),
    Imin is -Total,
    tree_node([], Imin, later(Inputs, Total, Threshold), Root).

%   Lines 7 and 8: mark a sufficient pattern, and keep nothing below it.

tree_node(Literal, Imin, Later, tree(Literal, Imin, Below)) :-
    Later = later(_, _, Threshold),
    (   Imin >= Threshold
    ->  Below = marked
    ;   Below = Later
    ).

%!  tree_children(+Tree, -Children:list) is det.
%
%   Unfold an unmarked node by one step. Each child adds one later input (lines 3 to
%   6). They end where even all the remaining inputs would not reach a mark (line 9).

tree_children(tree(_, Imin, later([Literal-Weight|Inputs], Total, Threshold)), Children),
        Imin + 2 * Total >= Threshold =>
    Raised is Imin + 2 * Weight,
    Rest is Total - Weight,
    tree_node(Literal, Raised, later(Inputs, Rest, Threshold), Child),
    Children = [Child|Siblings],
    tree_children(tree(_, Imin, later(Inputs, Rest, Threshold)), Siblings).
tree_children(tree(_, _, later(_, _, _)), Children) =>
    Children = [].
tree_children(tree(_, _, Unfolded), Children) =>
    Children = Unfolded.

%!  minimal_pattern(+Perceptron, -Pattern:list) is nondet.
%
%   Pattern is a sufficient set of literals with no sufficient subset.

minimal_pattern(Perceptron, Pattern) :-
    search_root(Perceptron, Root),
    path_to_mark(Root, Pattern).

path_to_mark(tree(_, _, marked), Pattern) =>
    Pattern = [].
path_to_mark(Tree, Pattern) =>
    tree_children(Tree, Children),
    member(Child, Children),
    Child = tree(Literal, _, _),
    Pattern = [Literal|Rest],
    path_to_mark(Child, Rest).

%!  imin(+Perceptron, +Pattern:list, -Imin) is det.
%
%   Imin is the least sum that is possible while the literals of Pattern hold.

imin(perceptron(_, Weights), Pattern, Imin) :-
    foldl(least_input(Pattern), Weights, 0, Imin).

least_input(Pattern, Literal-Given, Sum0, Sum) :-
    exact(Given, Weight),
    negate(Literal, Complement),
    (   memberchk(Literal, Pattern) -> Sum is Sum0 + Weight
    ;   memberchk(Complement, Pattern) -> Sum is Sum0 - Weight
    ;   Sum is Sum0 - abs(Weight)
    ).
