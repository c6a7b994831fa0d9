:- module(pyrulex_symmetry,
          [ symmetric_groups/4,
            count_diagram/7
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Groups of boolean inputs where only the number of true ones matters

If swapping any two literals of a group changes nothing, the group can stand as
one ordered feature: how many of them hold. A rule over that feature reads "at
least m of ...", and replaces a rule for each choice of m.
*/

%!  symmetric_groups(+Graph, +Layout, +Roots, -Groups:list(list)) is det.
%
%   Find the Groups of boolean inputs in which all Roots are symmetric. A group has three or
%   more Level-Sign pairs, from the top down. Sign is the value that is counted, 0 or 1.

symmetric_groups(Graph, Layout, Roots, Groups) :-
    survey(Graph, Roots, Levels),
    include(boolean_level(Layout), Levels, Booleans),
    foldl(join_group(Graph), Booleans, [], Open),
    findall(Group,
            ( member(_-Members, Open), Members = [_, _, _|_], reverse(Members, Group) ),
            Groups).

boolean_level(Layout, level(Level, _, _)) :-
    level_feature(Layout, Level, Index),
    feature_at(Layout, Index, feature(_, boolean, [_, _])).

%   List level(Level, Nodes, Skipped) for each level in use. Skipped is the set of levels that
%   some path to one of its Nodes does not test.

survey(Graph, Roots, Levels) :-
    max_list([1|Roots], Last),
    compound_name_arity(Skips, skips, Last),
    maplist(reach(Graph, Skips, 0, 0), Roots),
    survey_nodes(Last, Graph, Skips, Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Grouped),
    maplist(level_summary(Skips), Grouped, Levels).

survey_nodes(1, _, _, Pairs) => Pairs = [].
survey_nodes(Node, Graph, Skips, Pairs) =>
    arg(Node, Skips, Skipped),
    (   var(Skipped)
    ->  Pairs = Rest
    ;   node(Graph, Node, Level, Low, High),
        reach(Graph, Skips, Level, Skipped, Low),
        reach(Graph, Skips, Level, Skipped, High),
        Pairs = [Level-Node|Rest]
    ),
    Next is Node - 1,
    survey_nodes(Next, Graph, Skips, Rest).

reach(Graph, Skips, From, Skipped0, Node) :-
    (   Node < 2
    ->  true
    ;   node_level(Graph, Node, Level),
        arg(Node, Skips, Known),
        ( var(Known) -> Old = 0 ; Old = Known ),
        Skipped is Old \/ Skipped0 \/ ((1 << Level) - (2 << From)),
        setarg(Node, Skips, Skipped)
    ).

level_summary(Skips, Level-Nodes, level(Level, Nodes, Skipped)) :-
    foldl(add_skipped(Skips), Nodes, 0, Skipped).

add_skipped(Skips, Node, Skipped0, Skipped) :-
    arg(Node, Skips, Own),
    Skipped is Skipped0 \/ Own.

%   Add a level to the first group that it is symmetric with, or start a new group. Symmetry
%   is transitive, so it is compared with a group's last member only.

join_group(Graph, Entry, Groups0, [Entry-[Level-Sign|Members]|Others]) :-
    Entry = level(Level, _, _),
    (   select(Last-Members, Groups0, Others),
        Members = [_-LastSign|_],
        member(Flip, [0, 1]),
        swappable(Graph, Last, Entry, Flip)
    ->  Sign is LastSign xor Flip
    ;   Sign = 1, Members = [], Others = Groups0
    ).

%   True if swapping the variables of two levels changes nothing. If Flip is 1, they are
%   negated as they are swapped.

swappable(Graph, level(Upper, Nodes, _), level(Lower, _, Skipped), Flip) :-
    getbit(Skipped, Upper) =:= 0,
    with_trie(Seen,
              forall(( member(Node, Nodes), node(Graph, Node, _, Low, High) ),
                     agree(Graph, Lower, Flip, Seen, Low, High))).

agree(Graph, Lower, Flip, Seen, F, G) :-
    node_level(Graph, F, LevelF),
    node_level(Graph, G, LevelG),
    Level is min(Lower, min(LevelF, LevelG)),
    cofactors(Graph, F, Level, F0, F1),
    cofactors(Graph, G, Level, G0, G1),
    (   Level =:= Lower
    ->  ( Flip == 0 -> F1 == G0 ; F0 == G1 )
    ;   triple_key(0, F, G, Key),
        trie_insert(Seen, Key)
    ->  agree(Graph, Lower, Flip, Seen, F0, G0),
        agree(Graph, Lower, Flip, Seen, F1, G1)
    ;   true
    ).

%!  count_diagram(+Graph, +Layout, +Groups, +Roots, +Store, -Counted, -NewRoots) is det.
%
%   Rebuild Roots in Store for the layout Counted. There, each group is an ordinal
%   feature named count(Literals), in the place of its first member.

count_diagram(Graph, Layout, Groups, Roots, Store, Counted, NewRoots) :-
    findall(Index-Feature, feature_at(Layout, Index, Feature), Old),
    findall(Index-Role, ( member(Group, Groups), member_role(Layout, Group, Index, Role) ), Roles),
    foldl(plan(Layout, Roles), Old, PlanList, 1-Features, _-[]),
    compound_name_arguments(Plans, plans, PlanList),
    make_layout(Features, Counted),
    with_trie(Memo, maplist(rebuild(context(Graph, Layout, Plans, Store, Counted, Memo), 0),
                            Roots, NewRoots)).

member_role(Layout, [First|Later], Index, Role) :-
    (   First = Level-_, Role = leads([First|Later])
    ;   member(Level-_, Later), Role = follows
    ),
    level_feature(Layout, Level, Index).

%   Decide what becomes of a feature: it is copied, or it leads its group and becomes the
%   count, or it follows the leader and disappears.

plan(Layout, Roles, Index-Feature, Plan, New-Features, Next-Tail) :-
    (   memberchk(Index-Role, Roles) -> true ; Role = plain ),
    (   Role == follows
    ->  Plan = follow, Next = New, Features = Tail
    ;   Next is New + 1,
        (   Role = leads(Group)
        ->  maplist(member_literal(Layout), Group, Literals),
            length(Group, Size),
            numlist(0, Size, Counts),
            Features = [feature(count(Literals), ordinal, Counts)|Tail],
            foldl(none_counts, Group, 0, None),
            scanl(one_more_counts, Group, None, Settings),
            Plan = lead(New, Settings)
        ;   Features = [Feature|Tail], Plan = copy(New)
        )
    ).

member_literal(Layout, Level-Sign, Literal) :-
    level_feature(Layout, Level, Index),
    feature_at(Layout, Index, feature(Name, _, _)),
    ( Sign == 1 -> Literal = var(Name) ; Literal = not(var(Name)) ).

%   A setting is the set of levels whose variable is true. A count of m is
%   represented by the group's first m literals.

none_counts(Level-Sign, Setting0, Setting) :-
    Setting is Setting0 \/ (1 - Sign) << Level.

one_more_counts(Level-_, Setting0, Setting) :-
    Setting is Setting0 xor (1 << Level).

rebuild(_, _, Node, New), Node < 2 => New = Node.
rebuild(Context, Setting, Node, New) =>
    Context = context(Graph, Layout, Plans, Store, Counted, Memo),
    node_level(Graph, Node, Level),
    level_feature(Layout, Level, Index),
    arg(Index, Plans, Plan),
    Ahead is Setting >> Level,
    (   Plan == follow
    ->  follow(Context, Node, Setting, 0, New)
    ;   trie_lookup(Memo, Node-Ahead, Known)
    ->  New = Known
    ;   (   Plan = lead(Feature, Settings)
        ->  maplist(follow(Context, Node, Setting), Settings, Children)
        ;   Plan = copy(Feature),
            branches(Graph, Layout, Index, Node, Old),
            maplist(rebuild(Context, Setting), Old, Children)
        ),
        branch_node(Store, Counted, Feature, Children, New),
        trie_insert(Memo, Node-Ahead, New)
    ).

follow(Context, Node, Setting0, Added, New) :-
    Setting is Setting0 \/ Added,
    arg(1, Context, Graph),
    node(Graph, Node, Level, Low, High),
    ( getbit(Setting, Level) =:= 1 -> Child = High ; Child = Low ),
    rebuild(Context, Setting, Child, New).
