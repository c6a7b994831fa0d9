:- module(pyrulex_tree_bdd,
          [ perceptron_bdd/2,
            tree_bdd/3
          ]).
:- use_module(library(error)).
:- use_module('../support/errors').
:- use_module('../network/perceptron').
:- use_module(search_tree).
:- set_prolog_flag(optimise, true).

/** <module> Algorithm 2: from a search tree to a BDD, with n-of-m shortcuts

The result is the paper's bdd(Root, Nodes): a list of node(Id, Literal, High,
Low), children first, with 0 and 1 as the sinks. Its only sharing is that of
the shortcuts.

Line 13 reuses part of the left sibling L for node N if

    mci(L) - 2 w(L) + 2 w(N) >= threshold

where mci(L) is the least imin of a mark below L. The test is sound. It says
that every mark below L stays sufficient with N's input in the place of L's;
and whatever suffices with N's input does with L's, which weighs no less.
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

%   Find the target of a tree node's high edge, given its left sibling (or `none`) and
%   its parent's imin. A target is ref(Id, Gain, Low): a BDD node, the least rise in
%   imin on a path from it to 1, and the target of its low edge. A sibling is
%   sibling(Imin, High), with the target of its own high edge.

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
