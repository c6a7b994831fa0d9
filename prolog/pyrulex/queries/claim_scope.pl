:- module(pyrulex_claim_scope,
          [ claim_scope/5,
            diagram_scope/5
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(ordsets)).
:- use_module(library(pairs)).
:- use_module(library(terms)).
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module('../constraint/constraint').
:- use_module('../diagram/diagram').

/** <module> Finding claims that are vacuous, or that reach beyond the ranges of the inputs

A claim is _vacuous_ if one of its conjuncts names the answer, but is true on every
valid input whatever the answer is. The model plays no part in that, so here the
answer is one or more free variables beside the inputs.

The _scope_ of a claim is one of

  - vacuous(N, Limits): conjunct N, counted from 1, is vacuous. Limits are the
    limits on the valid inputs that make it so, and none of them can be left out.
    Each is range(Name), whole(Name), values(Name), constraint(K) for part K of the
    constraint, or `constraint` for all of it. A tautology has none.
  - ends(Ends): no conjunct is vacuous. Ends has below(Name) or above(Name) for
    each end of a number's range beyond which the claim still says something.
*/

%!  claim_scope(+Features:list, +Answers:list, +Conjuncts:list, +Parts:list, -Scope) is det.
%
%   Find the Scope of the claim with these Conjuncts. Features are the features of the inputs,
%   and Answers those of the model's answer. An input is valid if it meets all Parts. The
%   formulas are in normal form.

claim_scope(Features, Answers, Conjuncts, Parts, Scope) :-
    Space = space(Features, Answers, true),
    scope(Space, always_true(Space, and(Parts)), Conjuncts, Parts, Scope).

%!  diagram_scope(+Diagram, +Labels, +Conjuncts:list, +Parts:list, -Scope) is det.
%
%   As claim_scope/5, for the inputs and outputs of Diagram. It knows its valid inputs,
%   so Parts serve only to name a cause. Labels is `all` if the outputs are known to be
%   all of the model's classes, and else `some`.

diagram_scope(Given, Labels, Conjuncts0, Parts0, Scope) :-
    bdd_property(Given, inputs(Inputs)),
    bdd_property(Given, outputs(Outputs)),
    mapsubterms(listed_inputs(Inputs), Conjuncts0-Parts0, Conjuncts-Parts),
    tested_names(Conjuncts, Names),
    findall(feature(Name, boolean, [false, true]),
            ( member(Name, Outputs), ord_memberchk(Name, Names), \+ memberchk(Name, Inputs) ),
            Answers),
    possible_answers(Given, Labels, Outputs, Answers, Possible),
    refine_diagram(Given, Conjuncts, Diagram),
    diagram_parts(Diagram, Graph, Layout, Valid),
    layout_features(Layout, Features),
    Space = space(Features, Answers, Possible),
    scope(Space, true_within(Space, Graph, Valid), Conjuncts, Parts, Scope).

listed_inputs(Inputs, Count, Listed) :-
    compound(Count),
    Count =.. [Kind|Arguments],
    memberchk(Kind, [at_most, at_least, exactly, within, one_hot]),
    append(Bound, [inputs], Arguments),
    findall(var(Name), member(Name, Inputs), Flags),
    append(Bound, [Flags], Spelt),
    Listed =.. [Kind|Spelt].

%   Build the formula Possible, which says what values the named outputs can have together.
%   Classes exclude each other. One of them must be true only if all classes are named and
%   there are at least two, since a diagram with one class may just not have met the others.

possible_answers(Diagram, Labels, Outputs, Answers, Possible) :-
    findall(var(Name), member(feature(Name, _, _), Answers), Flags),
    (   \+ bdd_property(Diagram, classes(true))
    ->  Possible = true
    ;   Flags = [_, _|_], same_length(Flags, Outputs),
        ( Labels == all ; undecided_root(Diagram, 0) )
    ->  Possible = exactly(1, Flags)
    ;   Possible = at_most(1, Flags)
    ).

%   Space is space(Features, Answers, Possible), where the formula Possible says which
%   values the answer can have. call(IsTrue, Formula) succeeds if Formula is true on
%   every valid input with every such answer.

scope(Space, IsTrue, Conjuncts, Parts, Scope) :-
    Space = space(_, Answers, _),
    (   nth1(Number, Conjuncts, Conjunct),
        tested_features(Answers, Conjunct, [_|_]),
        call(IsTrue, Conjunct)
    ->  vacuity_cause(Space, Parts, Conjunct, Limits),
        Scope = vacuous(Number, Limits)
    ;   passed_ends(Space, and(Conjuncts), Ends),
        Scope = ends(Ends)
    ).

%   True if Formula holds on all inputs of the node Valid, with every possible answer. The
%   answer's features go below the inputs, so that the nodes of Graph keep their levels.

true_within(space(Features, Answers, Possible), Graph, Valid, Formula) :-
    append(Features, Answers, All),
    make_layout(All, Layout),
    with_store([], Store,
               ( copy_graph(Graph, [Valid], Store, [Copy]),
                 constraint_bdd(Store, Layout, and([bdd(Copy), Possible, not(Formula)]), Node) )),
    Node == 0.

always_true(space(Features, Answers, Possible), Given, Formula) :-
    Broken = and([Given, Possible, not(Formula)]),
    append(Features, Answers, All),
    tested_features(All, Broken, Tested),
    cut_layout(Tested, [Broken], Layout),
    with_store([], Store, constraint_bdd(Store, Layout, Broken, Node)),
    Node == 0.

cut_layout(Features, Formulas, Layout) :-
    make_layout(Features, Coarse),
    refine_layout(Coarse, Formulas, Layout).

tested_names(Formula, Names) :-
    constraint_clusters(Formula, Clusters),
    append(Clusters, Found),
    sort(Found, Names).

tested_features(Features, Formula, Tested) :-
    tested_names(Formula, Names),
    include(named_in(Names), Features, Tested).

named_in(Names, feature(Name, _, _)) :-
    ord_memberchk(Name, Names).

%   Find a minimal set of Limits that makes Conjunct always true. Only the parts of the
%   constraint that share a feature with it are tried, and only if there are at most 100. If
%   those are not enough, the cause is the whole constraint.

vacuity_cause(space(Features, Answers, Possible), Parts, Conjunct, Limits) :-
    tested_names(Conjunct, Names),
    findall(constraint(K)-Part,
            ( nth1(K, Parts, Part), tested_names(Part, Own), ord_intersect(Names, Own) ),
            Sharing),
    ( length(Sharing, Count), Count =< 100 -> Near = Sharing ; Near = [] ),
    findall(Part, member(_-Part, Near), Formulas),
    tested_features(Features, [Conjunct|Formulas], Tested),
    findall(Limit,
            ( member(Feature, Tested), feature_limit(Feature, Limit) ; member(Limit-_, Near) ),
            Candidates),
    Suffice = true_under(space(Tested, Answers, Possible), Near, Conjunct),
    (   call(Suffice, Candidates)
    ->  minimal_subset(Suffice, [], Candidates, Limits)
    ;   Limits = [constraint]
    ).

feature_limit(feature(Name, Kind, _), range(Name)) :- number_kind(Kind).
feature_limit(feature(Name, integer, _), whole(Name)).
feature_limit(feature(Name, Kind, _), values(Name)) :- memberchk(Kind, [category, ranked, ordinal]).

true_under(space(Features, Answers, Possible), Parts, Formula, Limits) :-
    maplist(widened(Limits), Features, Wide),
    findall(Part, ( member(Limit-Part, Parts), memberchk(Limit, Limits) ), Kept),
    always_true(space(Wide, Answers, Possible), and(Kept), Formula).

%   Needed is a minimal subset of Candidates that suffices together with Kept, given that
%   all of them do. This is Junker's QuickXplain, which prefers the earlier candidates.

minimal_subset(Suffice, Kept, Candidates, Needed) :-
    (   call(Suffice, Kept)
    ->  Needed = []
    ;   Candidates = [_]
    ->  Needed = Candidates
    ;   length(Candidates, Count),
        Half is Count // 2,
        length(Front, Half),
        append(Front, Back, Candidates),
        append(Kept, Front, WithFront),
        minimal_subset(Suffice, WithFront, Back, OfBack),
        append(Kept, OfBack, WithBack),
        minimal_subset(Suffice, WithBack, Front, OfFront),
        append(OfFront, OfBack, Needed)
    ).

%   Remove from a feature all its limits, such as its range, that are not among Limits.

widened(Limits, feature(Name, Kind, Cells), Wide), number_kind(Kind) =>
    split_special_cells(Cells, Plain, Gap),
    ( memberchk(whole(Name), Limits) -> Own = Kind ; Own = real ),
    (   memberchk(range(Name), Limits)
    ->  number_range(feature(Name, Kind, Plain), Low, High)
    ;   Low = -inf, High = inf
    ),
    make_feature(feature(Name, Own, range(Low, High, [])), feature(_, _, Numbers)),
    append(Numbers, Gap, All),
    Wide = feature(Name, Own, All).
widened(Limits, feature(Name, Kind, Cells), Wide),
        ( Kind == boolean ; memberchk(values(Name), Limits) ) =>
    Wide = feature(Name, Kind, Cells).
widened(_, feature(Name, ordinal, Cells), Wide) =>
    split_special_cells(Cells, _, Gap),
    Wide = feature(Name, real, [cell(-inf, inf)|Gap]).
widened(_, feature(Name, Kind, Cells), Wide) =>
    split_special_cells(Cells, Listed, Specials),
    union([special(other)], Specials, More),
    append(Listed, More, All),
    Wide = feature(Name, Kind, All).

%   Find the Ends of ranges beyond which Claim could be false, by removing the ranges and
%   looking at the cells that its counterexamples have.

passed_ends(space(Features, Answers, Possible), Claim, Ends) :-
    tested_features(Features, Claim, Tested),
    maplist(range_conditions, Tested, Bounds),
    (   append(Bounds, [])
    ->  Ends = []
    ;   maplist(without_range, Tested, Wide),
        append(Wide, Answers, All),
        cut_layout(All, [Claim|Bounds], Layout),
        layout_features(Layout, Cut),
        with_store([], Store,
                   ( constraint_bdd(Store, Layout, and([Possible, not(Claim)]), Broken),
                     foldl(reached_cells(Store, Layout), Cut, Reached, [Broken], _) )),
        append(Bounds, Conditions),
        findall(End, ( member(Bound, Conditions), passed_end(Reached, Bound, End) ), Ends)
    ).

without_range(Feature, Wide) :-
    Feature = feature(Name, Kind, _),
    (   Kind == integer -> widened([whole(Name)], Feature, Wide)
    ;   memberchk(Kind, [real, ordinal]) -> widened([], Feature, Wide)
    ;   Wide = Feature
    ).

passed_end(Reached, Bound, End) :-
    Bound =.. [Operator, Name, Number],
    memberchk(Name-Cells, Reached),
    once(( member(cell(Above, UpTo), Cells),
           (   Operator == (=<)
           ->  Above >= Number, End = above(Name)
           ;   \+ call(Operator, UpTo, Number), End = below(Name)
           ) )).

%   Go down a BDD by one feature, from the nodes that the features above it lead to.
%   Reached are the cells of this feature that some satisfying input has.

reached_cells(Store, Layout, feature(Name, _, Cells), Name-Reached, Nodes, Children) :-
    feature_index(Layout, Name, Index),
    findall(Cell-Child,
            ( member(Node, Nodes),
              branches(Store, Layout, Index, Node, Branches),
              pairs_keys_values(Own, Cells, Branches),
              member(Cell-Child, Own), Child \== 0 ),
            Edges),
    pairs_keys_values(Edges, Reached, Found),
    sort(Found, Children).
