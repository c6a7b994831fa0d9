:- module(pyrulex_local_queries,
          [ bdd_explain/3,
            bdd_explain/4,
            bdd_counterfactual/3,
            bdd_counterfactual/4,
            bdd_robustness/3
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- use_module('../bdd/layout').
:- use_module(row).
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Exact questions about one row

A row is a list of Name = Value, or of values in the inputs' order. Its _outcome_
is the set of active outputs. An undecided row has none, and raises an error here.
*/

%!  bdd_explain(+Diagram, +Row, -Conditions:list) is det.
%!  bdd_explain(+Diagram, +Row, ?Output, -Conditions:list) is det.
%
%   Conditions are a minimal sufficient reason: values of Row that give its
%   outcome, or its value of Output, on every valid input. None can be dropped,
%   and an ordered feature has the widest interval that the others allow.

bdd_explain(Diagram, Row, Conditions) :-
    bdd_explain(Diagram, Row, _, Conditions).

bdd_explain(Diagram, Row, Output, Conditions) :-
    answered_cube(Diagram, Row, Cube),
    row_claims(Diagram, Cube, Output, Claims),
    diagram_parts(Diagram, Graph, Layout, _),
    Target = target(Graph, Layout, Claims),
    pairs_keys(Cube, Downward),
    reverse(Downward, Upward),
    findall(Length-Reason,
            ( member(Order, [Upward, Downward]),
              cube_masks(Layout, Cube, Masks),
              drop_conditions(Target, Order, Masks),
              maplist(widen_interval(Target, Masks), Order),
              masks_cube(Layout, Masks, Reason),
              length(Reason, Length) ),
            Reasons),
    keysort(Reasons, [_-Shortest|_]),
    bdd_property(Diagram, inputs(Inputs)),
    cube_conditions(Layout, Inputs, Shortest, Conditions).

%!  bdd_counterfactual(+Diagram, +Row, -Changes:list) is semidet.
%!  bdd_counterfactual(+Diagram, +Row, -Changes:list, +Options) is semidet.
%
%   Changes, as Name = Value, are as few as possible and lead to a valid input
%   with another outcome. It fails if there is none, and raises an error if only
%   undecided inputs could be one. Options:
%
%     - fixed(Names): inputs that may not change
%     - to(Output): ask for an input that activates Output
%     - nearest(-Proven): `false` if fewer changes lead to an undecided input

bdd_counterfactual(Diagram, Row, Changes) :-
    bdd_counterfactual(Diagram, Row, Changes, []).

bdd_counterfactual(Diagram, Row, Changes, Options) :-
    must_be(list, Options),
    maplist(check_option, Options),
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
    layout_width(Layout, Width),
    Start = start(Graph, Layout, Values, Fixed),
    (   fewest_changes(Start, Claims, Width, Found)
    ->  length(Found, Distance),
        Fewer is Distance - 1,
        ( fewest_changes(Start, [Undecided-0], Fewer, _) -> Proven = false ; Proven = true ),
        option(nearest(Proven), Options, Proven)
    ;   fewest_changes(Start, [Undecided-0], Width, _),
        undecided_error(counterfactual)
    ),
    cube_row(Diagram, Found, Changed),
    findall(Name = Value,
            ( member(Name = Value, Changed),
              feature_index(Layout, Name, Index),
              memberchk(Index-_, Found) ),
            Changes).

check_option(to(_)) => true.
check_option(nearest(_)) => true.
check_option(fixed(Names)), is_list(Names) => true.
check_option(Option) =>
    input_error(expected('fixed(Names), to(Output) or nearest(Proven)', Option)).

%   At most Most Changes refute one of Claims. Allowing one more change at a time
%   keeps the search near the row, however large the diagram is.

fewest_changes(start(Graph, Layout, Values, Fixed), Claims, Most, Changes) :-
    Walk = walk(Graph, Layout, Values, Fixed, Failed),
    with_trie(Failed,
              once(( between(0, Most, Budget),
                     member(If-Then, Claims),
                     change(Walk, If, Then, Budget, Changes) ))).

%   Failed holds the largest budget that has been tried from each pair of nodes.

change(Walk, If, Then, Budget, Changes) :-
    If \== Then,
    (   If == 1, Then == 0
    ->  Changes = []
    ;   Walk = walk(Graph, Layout, Values, Fixed, Failed),
        triple_key(0, If, Then, Key),
        \+ ( trie_lookup(Failed, Key, Tried), Tried >= Budget ),
        trie_update(Failed, Key, Budget),
        top_feature(Graph, Layout, If, Then, Index),
        arg(Index, Values, Own),
        branches(Graph, Layout, Index, If, Ifs),
        branches(Graph, Layout, Index, Then, Thens),
        pairs_keys_values(Pairs, Ifs, Thens),
        nth0(Value, Pairs, NextIf-NextThen),
        Bit is 1 << Value,
        (   Bit == Own
        ->  Left = Budget, Changes = Rest
        ;   Budget > 0,
            \+ memberchk(Index, Fixed),
            Left is Budget - 1, Changes = [Index-Bit|Rest]
        ),
        change(Walk, NextIf, NextThen, Left, Rest)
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
