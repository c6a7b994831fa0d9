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
%   Build the BDD while unfolding the tree step by step, so that the part
%   behind a shortcut is never unfolded.

perceptron_bdd(Perceptron, BDD) :-
    integer_perceptron(Perceptron, Scaled),
    search_root(Scaled, Root),
    arg(1, Scaled, Threshold),
    tree_bdd(Root, Threshold, BDD).

%!  tree_bdd(+Tree, +Threshold, -BDD) is det.
%
%   BDD is true exactly on the inputs that contain a marked pattern of Tree.
%   Threshold is in the tree's scale, which is that of positive_perceptron/2.

tree_bdd(Tree, Threshold, bdd(Root, Nodes)) :-
    must_be(integer, Threshold),
    high(Tree, none, Threshold, ref(Root, _, _), 2-Nodes, _-[]).

%   A ref(Id, Gain, Low) stands for a node. Gain is the least rise in imin on a
%   path from it to 1, so that mci(L) is imin(L) plus the Gain of L's high edge.
%   Left is the high edge of the left sibling.

high(tree(_, _, marked), _, _, High, State0, State) =>
    High = ref(1, 0, none),
    State = State0.
high(tree(_, Imin, _), ref(Id, Gain, Shared), Threshold, High, State0, State),
        Id > 1, Imin + Gain >= Threshold =>
    High = Shared,
    State = State0.
high(Tree, _, Threshold, High, State0, State) =>
    tree_children(Tree, Children),
    arg(2, Tree, Imin),
    siblings(Children, Imin, none, Threshold, High, State0, State).

%   The low edge leads to the right sibling, or to 0.

siblings([], _, _, _, ref(0, none, none), State, State).
siblings([Tree|Trees], Parent, Left, Threshold, ref(Id, Gain, Low), State0, Next-Nodes) :-
    high(Tree, Left, Threshold, High, State0, State1),
    siblings(Trees, Parent, High, Threshold, Low, State1,
             Id-[node(Id, Literal, HighId, LowId)|Nodes]),
    Tree = tree(Literal, Imin, _),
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
