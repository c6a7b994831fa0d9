:- module(pyrulex_counterfactuals,
          [ bdd_counterfactual/3,
            bdd_counterfactual/4,
            bdd_counterfactuals/4,
            bdd_robustness/3
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(solution_sequences)).
:- use_module('../constraint/constraint').
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../diagram/extract').
:- use_module('../support/errors').
:- use_module('../support/matrix').
:- use_module('../bdd/layout').
:- use_module(row).
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> The fewest changes to a row that give it another outcome
*/

%!  bdd_counterfactual(+Diagram, +Row, -Changes:list) is semidet.
%!  bdd_counterfactual(+Diagram, +Row, -Changes:list, +Options) is semidet.
%
%   Changes, as Name = Value, are as few as possible and lead to a valid input
%   with another outcome. It fails if there is none, and raises an error if only
%   undecided inputs could be one. Options:
%
%     - fixed(Names): inputs that may not change
%     - to(Output): ask for an input that activates Output
%     - where(Constraint): the new input must satisfy it
%     - timeout(Seconds): raise a limit error after that time
%     - distance(-Count): the number of changes
%     - nearest(-Proven): `false` if fewer changes lead to an undecided input

bdd_counterfactual(Diagram, Row, Changes) :-
    bdd_counterfactual(Diagram, Row, Changes, []).

bdd_counterfactual(Diagram, Row, Changes, Options) :-
    check_options(Options, [distance(_), nearest(_)], 'distance(Count) or nearest(Proven)'),
    with_limits(Options, counterfactual(Diagram, Row, Options, Found)),
    Found = Changes-Proven,
    length(Changes, Distance),
    option(distance(Distance), Options, Distance),
    option(nearest(Proven), Options, Proven).

%!  bdd_counterfactuals(+Diagram, +Row, -Found:list, +Options) is det.
%
%   Found has up to count(Count) counterfactuals, by default 3, as Changes-Proven.
%   Each leaves unchanged some input of each earlier one's changes, and is the
%   nearest such. Proven and the other options are as in bdd_counterfactual/4.

bdd_counterfactuals(Diagram, Row, Found, Options) :-
    check_options(Options, [count(_)], 'count(Count)'),
    option(count(Count), Options, 3),
    must_be(nonneg, Count),
    with_limits(Options,
                findall(One, limit(Count, counterfactual(Diagram, Row, Options, One)), Found)).

check_options(Options, Own, Wording) :-
    must_be(list, Options),
    (   member(Option, Options),
        \+ ( nonvar(Option), ( search_option(Option) ; memberchk(Option, Own) ) )
    ->  atom_concat('fixed(Names), to(Output), where(Constraint), timeout(Seconds), ', Wording,
                    Choices),
        input_error(expected(Choices, Option))
    ;   true
    ).

search_option(to(_)).
search_option(where(_)).
search_option(fixed(Names)) :- is_list(Names).
search_option(timeout(Seconds)) :- number(Seconds), Seconds > 0.

%   One counterfactual a solution, the nearest first. What the new input must satisfy
%   is a node in a small store of its own, so that the diagram is not copied.

counterfactual(Given, Row, Options, Changes-Proven) :-
    findall(Written, member(where(Written), Options), Wheres),
    normal_constraint(Wheres, Where),
    refine_diagram(Given, [Where], Diagram),
    answered_cube(Diagram, Row, Cube),
    diagram_parts(Diagram, Graph, Layout, _),
    undecided_root(Diagram, Undecided),
    (   option(to(Output), Options)
    ->  once(diagram_root(Diagram, Output, Root)),
        Claims = [Root-0]
    ;   Undecided == 0
    ->  row_claims(Diagram, Cube, _, Claims)
    ;   cube_outputs(Diagram, Cube, [Own]),
        findall(Root-0, ( diagram_root(Diagram, Other, Root), Other \== Own ), Claims)
    ),
    option(fixed(Names), Options, []),
    maplist(feature_index(Layout), Names, Fixed),
    cube_masks(Layout, Cube, Values),
    Start = start(Graph, Layout, Values, Fixed, Store),
    with_store([], Store,
               ( constraint_bdd(Store, Layout, Where, Allowed),
                 first_changes(Start, Claims, Undecided, Allowed, Found, Proven) )),
    cube_row(Diagram, Found, Changed),
    findall(Name = Value,
            ( member(Name = Value, Changed),
              feature_index(Layout, Name, Index),
              memberchk(Index-_, Found) ),
            Changes).

first_changes(Start, Claims, Undecided, Allowed, Changes, Proven) :-
    arg(2, Start, Layout),
    layout_width(Layout, Width),
    (   each_changes(Start, Claims, Undecided, Allowed, Changes, Proven)
    *-> true
    ;   fewest_changes(Start, [Undecided-0], Allowed, Width, _),
        undecided_error(counterfactual)
    ).

each_changes(Start, Claims, Undecided, Allowed, Changes, Proven) :-
    Start = start(_, Layout, Values, _, Store),
    layout_width(Layout, Width),
    fewest_changes(Start, Claims, Allowed, Width, Found),
    (   Changes = Found,
        length(Found, Distance),
        Fewer is Distance - 1,
        (   fewest_changes(Start, [Undecided-0], Allowed, Fewer, _)
        ->  Proven = false
        ;   Proven = true
        )
    ;   foldl(or_unchanged(Store, Layout, Values), Found, 0, Unlike),
        bdd_and(Store, Allowed, Unlike, Remaining),
        each_changes(Start, Claims, Undecided, Remaining, Changes, Proven)
    ).

or_unchanged(Store, Layout, Values, Index-_, Node0, Node) :-
    arg(Index, Values, Own),
    values_node(Store, Layout, Index, Own, Unchanged),
    bdd_or(Store, Node0, Unchanged, Node).

%   At most Most Changes refute one of Claims within Allowed. Allowing one more change
%   at a time keeps the search near the row, however large the diagram is.

fewest_changes(Start, Claims, Allowed, Most, Changes) :-
    with_trie(Failed,
              once(( between(0, Most, Budget),
                     member(If-Then, Claims),
                     change(Start, Failed, [If, Then, Allowed], Budget, Changes) ))).

%   Failed holds the largest budget that has been tried from each triple of nodes.

change(Start, Failed, [If, Then, Allowed], Budget, Changes) :-
    If \== Then, If \== 0, Allowed \== 0,
    (   If == 1, Then == 0, Allowed == 1
    ->  Changes = []
    ;   Start = start(Graph, Layout, Values, Fixed, Store),
        triple_key(Allowed, If, Then, Key),
        \+ ( trie_lookup(Failed, Key, Tried), Tried >= Budget ),
        trie_update(Failed, Key, Budget),
        top_feature(Graph, Layout, If, Then, Top),
        top_feature(Store, Layout, Allowed, Allowed, AllowedTop),
        Index is min(Top, AllowedTop),
        arg(Index, Values, Own),
        branches(Graph, Layout, Index, If, Ifs),
        branches(Graph, Layout, Index, Then, Thens),
        branches(Store, Layout, Index, Allowed, Alloweds),
        columns([Ifs, Thens, Alloweds], ByValue),
        nth0(Value, ByValue, Next),
        Bit is 1 << Value,
        (   Bit == Own
        ->  Left = Budget, Changes = Rest
        ;   Budget > 0,
            \+ memberchk(Index, Fixed),
            Left is Budget - 1, Changes = [Index-Bit|Rest]
        ),
        change(Start, Failed, Next, Left, Rest)
    ).

%!  bdd_robustness(+Diagram, +Row, -Distance) is det.
%
%   Distance is the least number of inputs that must change, among valid inputs,
%   to change the outcome; `inf` if nothing can. It raises an error if an
%   undecided input is nearer than that.

bdd_robustness(Diagram, Row, Distance) :-
    (   bdd_counterfactual(Diagram, Row, Changes, [nearest(Proven)])
    ->  ( Proven == true -> length(Changes, Distance) ; undecided_error(robustness) )
    ;   Distance = inf
    ).
