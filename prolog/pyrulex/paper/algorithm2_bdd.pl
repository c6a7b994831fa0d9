:- module(pyrulex_algorithm2_bdd,
          [ perceptron_bdd/2,
            tree_bdd/3
          ]).
:- use_module(library(error)).
:- use_module('../support/errors').
:- use_module('../network/perceptron').
:- use_module(algorithm1_search_tree).
:- set_prolog_flag(optimise, true).

/** <module> Algorithm 2 of the paper: from a search tree to a BDD, with n-of-m shortcuts

Each node of Algorithm 1's tree becomes a BDD node. Its high edge leads to its first
child, or to 1 if it is marked, and its low edge to its next sibling, or to 0.

The result is the paper's bdd(Root, Nodes), where Nodes is a list of node(Id, Literal,
High, Low), children first, and 0 and 1 are the sinks. Nodes are shared only through the
_shortcuts_ of line 13, which reuses part of the left sibling L for a node N if

    mci(L) - 2 w(L) + 2 w(N) >= threshold

Here w is an input's weight, and mci(L) is the least imin of a marked node below L. The
test is sound. It says that every marked pattern below L stays sufficient with N's input
in the place of L's. Conversely, whatever is sufficient with N's input is sufficient
with L's, which weighs at least as much.
*/

%!  perceptron_bdd(+Perceptron, -BDD) is det.
%
%   Build the BDD of Perceptron. Its tree is unfolded step by step, so that the part
%   behind a shortcut is never unfolded.

perceptron_bdd(Perceptron, BDD) :-
    integer_perceptron(Perceptron, Scaled),
    search_root(Scaled, Root),
    Scaled = perceptron(Threshold, _),
    tree_bdd(Root, Threshold, BDD).

%!  tree_bdd(+Tree, +Threshold, -BDD) is det.
%
%   BDD is true exactly on the inputs that contain a marked pattern of Tree.
%   Threshold is in the tree's scale, which is that of positive_perceptron/2.

tree_bdd(Tree, Threshold, bdd(Root, Nodes)) :-
    must_be(integer, Threshold),
    high(Tree, none, none, Threshold, ref(Root, _, _), 2-Nodes, _-[]).

%   Find the target of a tree node's high edge, given its left sibling (or `none`) and its
%   parent's imin.
%
%   A target is ref(Id, Gain, Low), where Id is a BDD node, Gain is the least rise in imin
%   on a path from it to 1, and Low is the target of its low edge. A sibling is
%   sibling(Imin, High), where High is the target of its own high edge. The state is the
%   next free Id and the open end of the list of nodes.

high(tree(_, _, marked), _, _, _, High, State0, State) =>
    High = ref(1, 0, none),
    State = State0.
high(tree(_, Imin, _), sibling(LeftImin, ref(Id, Gain, Shared)), Parent, Threshold, High,
     State0, State),
        Id > 1, shortcut_applies(Parent, LeftImin, Gain, Imin, Threshold) =>
    High = Shared,
    State = State0.
high(Tree, _, _, Threshold, High, State0, State) =>
    tree_children(Tree, Children),
    Tree = tree(_, Imin, _),
    siblings(Children, Imin, none, Threshold, High, State0, State).

%   The test of line 13. An input of weight w raises its parent's imin by 2 w.

shortcut_applies(ParentImin, LeftImin, LeftGain, Imin, Threshold) :-
    MciL is LeftImin + LeftGain,
    WeightL is (LeftImin - ParentImin) // 2,
    WeightN is (Imin - ParentImin) // 2,
    MciL - 2 * WeightL + 2 * WeightN >= Threshold.

%   Make a BDD node for each sibling. Its low edge leads to the next one, or to 0.

siblings([], _, _, _, ref(0, none, none), State, State).
siblings([Tree|Trees], Parent, Left, Threshold, ref(Id, Gain, Low), State0, Next-Nodes) :-
    Tree = tree(Literal, Imin, _),
    high(Tree, Left, Parent, Threshold, High, State0, State1),
    siblings(Trees, Parent, sibling(Imin, High), Threshold, Low, State1,
             Id-[node(Id, Literal, HighId, LowId)|Nodes]),
    High = ref(HighId, HighGain, _),
    Low = ref(LowId, LowGain, _),
    (   LowId == 0
    ->  Gain is Imin - Parent + HighGain
    ;   Gain is min(Imin - Parent + HighGain, LowGain)
    ),
    Next is Id + 1,
    (   Next > 4_000_000
    ->  limit_error(nodes(4_000_000))
    ;   true
    ).
