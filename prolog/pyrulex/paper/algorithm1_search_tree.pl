:- module(pyrulex_algorithm1_search_tree,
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

/** <module> Algorithm 1 of the paper: the pruned search tree of a perceptron

A _pattern_ is a set of inputs that are assumed active. Its minimal input, _imin_, is
the sum of their weights minus the weights of all other inputs. A pattern is
_sufficient_ if its imin reaches the threshold. The tree adds one input at a time,
heaviest first, and _marks_ the patterns that are sufficient.

    ?- search_tree(perceptron(4, [c-1, d-2, e-3, f-5]), Tree).
    Tree = tree([], -11, [tree(f, -1, [tree(e, 5, marked),
                                       tree(d, 3, [tree(c, 5, marked)])])]).

In tree(Literal, Imin, Below), Literal is the input that the node adds to its parent's
pattern, or [] at the root. Below is `marked`, the list of children, or later(...) if
the children have not been computed yet. Line numbers in the comments are those of the
paper.
*/

%!  search_tree(+Perceptron, -Tree) is det.
%
%   Build the whole pruned search Tree of Perceptron. If the perceptron is never active, the
%   root has no children. Fractional weights are scaled to integers.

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
%   Compute the Children of an unmarked node. Each child adds one of the remaining inputs
%   (lines 3 to 6). A child is pruned if even all the inputs after it would not make its
%   pattern sufficient (line 9).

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
%   Enumerate the minimal patterns of Perceptron: the sets of literals that make it active
%   whatever the other inputs are, and have no subset that does.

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
%   Imin is the smallest weighted sum that Perceptron can have when the literals of Pattern
%   are true.

imin(perceptron(_, Weights), Pattern, Imin) :-
    foldl(least_input(Pattern), Weights, 0, Imin).

least_input(Pattern, Literal-Given, Sum0, Sum) :-
    exact(Given, Weight),
    negate(Literal, Complement),
    (   memberchk(Literal, Pattern) -> Sum is Sum0 + Weight
    ;   memberchk(Complement, Pattern) -> Sum is Sum0 - Weight
    ;   Sum is Sum0 - abs(Weight)
    ).
