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
:- use_module(library(pairs)).
:- use_module(library(solution_sequences)).
:- use_module('../constraint/constraint').
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../diagram/extract').
:- use_module('../support/errors').
:- use_module('../support/solutions').
:- use_module('../bdd/layout').
:- use_module(partial_rows).
:- use_module(row).
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> The fewest changes to a row that give it another outcome
*/

%!  bdd_counterfactual(+Diagram, ?Row, -Changes:list) is nondet.
%!  bdd_counterfactual(+Diagram, ?Row, -Changes:list, +Options) is nondet.
%
%   Find the fewest Changes to Row, as Name = Value, that lead to a valid input with another
%   outcome. Fails if there are none, and raises an error if only undecided inputs could
%   qualify.
%
%   Backtracking gives every other minimal set of Changes, the smallest first, with one value
%   for each cell of a number. Row names every input, and its unbound values are enumerated.
%   Options:
%
%     - fixed(Names): inputs that may not change
%     - to(Output): ask for an input that activates Output
%     - where(Constraint): the new input must satisfy it
%     - cost(Pairs): for each Name-Factor, a change of that input counts as Factor changes,
%       which is any positive number
%     - timeout(Seconds): raise a limit error if one search takes longer
%     - distance(-Count): the number of changes, each multiplied by its cost
%     - nearest(-Proven): `false` if fewer changes lead to an undecided input

bdd_counterfactual(Diagram, Row, Changes) :-
    bdd_counterfactual(Diagram, Row, Changes, []).

bdd_counterfactual(Diagram, Row, Changes, Options) :-
    check_options(Options, [distance(_), nearest(_)], 'distance(Count) or nearest(Proven)'),
    answered_row(Diagram, Row, _),
    first_counterfactual(Diagram, Row, Options, First),
    (   option(timeout(_), Options)             % a look ahead could stop between setting an
    ->  (   Changes-Proven = First              % alarm and clearing it
        ;   later_counterfactual(Diagram, Row, Options, Changes-Proven)
        )
    ;   first_or_later(First, later_counterfactual(Diagram, Row, Options), Changes-Proven)
    ),
    option(cost(Pairs), Options, []),
    foldl(add_factor(Pairs), Changes, 0, Distance),
    option(distance(Distance), Options, Distance),
    option(nearest(Proven), Options, Proven).

add_factor(Pairs, Name = _, Sum0, Sum) :-
    ( memberchk(Name-Factor, Pairs) -> Sum is Sum0 + Factor ; Sum is Sum0 + 1 ).

first_counterfactual(Diagram, Row, Options, First) :-
    with_limits(Options, counterfactual(Diagram, Row, Options, sets, First)).

later_counterfactual(Diagram, Row, Options, Found) :-
    offset(1, counterfactual(Diagram, Row, Options, values(Options), Found)).

%!  bdd_counterfactuals(+Diagram, +Row, -Found:list, +Options) is det.
%
%   Find up to count(Count) counterfactuals for Row, by default 3, each as Changes-Proven.
%   Each is the nearest one that does not change all the inputs that an earlier one changed.
%   Proven and the other options are as in bdd_counterfactual/4.

bdd_counterfactuals(Diagram, Row, Found, Options) :-
    check_options(Options, [count(_)], 'count(Count)'),
    option(count(Count), Options, 3),
    must_be(nonneg, Count),
    with_limits(Options,
                findall(One, limit(Count, counterfactual(Diagram, Row, Options, sets, One)),
                        Found)).

check_options(Options, Own, Wording) :-
    must_be(list, Options),
    (   member(Option, Options),
        \+ ( nonvar(Option), ( search_option(Option) ; memberchk(Option, Own) ) )
    ->  atomic_list_concat(['fixed(Names), to(Output), where(Constraint), timeout(Seconds), ',
                            'cost([Name-PositiveNumber, ...]), ', Wording], Choices),
        input_error(expected(Choices, Option))
    ;   true
    ).

search_option(to(_)).
search_option(where(_)).
search_option(fixed(Names)) :- is_list(Names).
search_option(timeout(Seconds)) :- number(Seconds), Seconds > 0.
search_option(cost(Pairs)) :-
    is_list(Pairs),
    forall(member(Pair, Pairs),
           ( Pair = Name-Factor, atom(Name), number(Factor), Factor > 0, Factor < inf )).

%   Costs is costs(ByIndex, Step). ByIndex has the cost of changing each input, as an exact
%   fraction of the greatest one, so that no distance exceeds the number of inputs. Every
%   distance is a multiple of Step.

input_costs(Layout, Pairs, costs(ByIndex, Step)) :-
    findall(Index-Exact,
            ( member(Name-Factor, Pairs),
              feature_index(Layout, Name, Index),
              Exact is rationalize(Factor) ),
            Given),
    pairs_values(Given, Factors),
    max_list([1|Factors], Greatest),
    Usual is 1 rdiv Greatest,
    layout_width(Layout, Width),
    findall(Cost,
            ( between(1, Width, Index),
              ( memberchk(Index-Own, Given) -> Cost is Own * Usual ; Cost = Usual ) ),
            Costs),
    compound_name_arguments(ByIndex, by_index, Costs),
    foldl(common_denominator, Factors, 1, Denominator),
    Step is Usual rdiv Denominator.

common_denominator(Fraction, Common0, Common) :-
    Common is lcm(Common0, denominator(Fraction)).

add_cost(ByIndex, Index-_, Sum0, Sum) :-
    arg(Index, ByIndex, Cost),
    Sum is Sum0 + Cost.

%   Enumerate counterfactuals, the nearest first. The conditions on the new input are a node
%   in a small store of their own, so that the diagram is not copied.
%
%   Mode is `sets` for one solution for each set of changed inputs, or values(Limits) for all
%   their values. A time limit cannot span backtracking, so in that mode each search has its
%   own.

counterfactual(Given, Row, Options, Mode, Changes-Proven) :-
    findall(Written, member(where(Written), Options), Wheres),
    normal_constraint(Wheres, Where),
    refine_diagram(Given, [Where], Diagram),
    answered_cube(Diagram, Row, Cube),
    diagram_parts(Diagram, Graph, Layout, Valid),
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
    option(cost(Pairs), Options, []),
    input_costs(Layout, Pairs, Costs),
    Start = start(Graph-Valid, Layout, Values, Fixed, Store, Mode, Costs),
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
    Start = start(_, Layout, Values, _, Store, Mode, costs(ByIndex, Step)),
    layout_width(Layout, Width),
    fewest_changes(Start, Claims, Allowed, Width, Found),
    (   foldl(add_cost(ByIndex), Found, 0, Distance),
        Fewer is Distance - Step,
        (   fewest_changes(Start, [Undecided-0], Allowed, Fewer, _)
        ->  Proven = false
        ;   Proven = true
        ),
        (   Changes = Found
        ;   Mode = values(_),
            other_values(Found, Start, Claims, Allowed, Changes),
            Changes \== Found
        )
    ;   foldl(or_unchanged(Store, Layout, Values), Found, 0, Unlike),
        bdd_and(Store, Allowed, Unlike, Remaining),
        each_changes(Start, Claims, Undecided, Remaining, Changes, Proven)
    ).

%   Enumerate Changes that give other values to the inputs that Found changes. Each value in
%   turn is put into the row, if the inputs after it can still complete the counterfactual.

other_values([], _, _, _, []).
other_values([Index-_|Found], start(Nodes, Layout, Values0, _, Store, Mode, Costs), Claims,
             Allowed, [Index-Bit|Changes]) :-
    feature_stride(Layout, Index, Count, _),
    findall(Other, ( feature_at(Layout, Other, _), \+ memberchk(Other-_, Found) ), Fixed),
    length(Found, Most),
    between(1, Count, Value),
    Bit is 1 << (Value - 1),
    \+ arg(Index, Values0, Bit),
    duplicate_term(Values0, Values),
    setarg(Index, Values, Bit),
    Start = start(Nodes, Layout, Values, Fixed, Store, Mode, Costs),
    fewest_changes(Start, Claims, Allowed, Most, _),
    other_values(Found, Start, Claims, Allowed, Changes).

or_unchanged(Store, Layout, Values, Index-_, Node0, Node) :-
    arg(Index, Values, Own),
    values_node(Store, Layout, Index, Own, Unchanged),
    bdd_or(Store, Node0, Unchanged, Node).

%   Find the cheapest Changes, of a cost up to Most, that refute one of Claims within Allowed.
%   Iterative deepening keeps the search near the row, however large the diagram is.

fewest_changes(Start, Claims, Allowed, Most, Changes) :-
    (   arg(6, Start, values(Limits))
    ->  with_limits(Limits, deepen(Start, Claims, Allowed, Most, Changes))
    ;   deepen(Start, Claims, Allowed, Most, Changes)
    ).

deepen(Start, Claims, Allowed, Most, Changes) :-
    with_trie(Memo, deepen(Start, Memo, Claims, Allowed, 0, Most, Changes)).

deepen(Start, Memo, Claims, Allowed, Budget, Most, Changes) :-
    Budget =< Most,
    foldl(change_claim(Start, Memo, Allowed, Budget), Claims, needs(0x8000), Result),
    (   Result = needs(More)
    ->  deepen(Start, Memo, Claims, Allowed, More, Most, Changes)
    ;   Result = found(Changes)
    ).

change_claim(Start, Memo, Allowed, Budget, If-Then, Result0, Result) :-
    (   Result0 = needs(Others)
    ->  arg(1, Start, _-Valid),
        change(Start, Memo, If, Then, Allowed, Valid, Budget, Own),
        ( Own = needs(More), Others < More -> Result = Result0 ; Result = Own )
    ;   Result = Result0
    ).

%   Search for changes that cost at most Budget and refute the claim If-Then within Allowed.
%   Result is found(Changes), or needs(Least) with a lower bound that is above Budget. A bound
%   of 0x8000 or more means that no changes will do. Memo keeps the bounds.

change(Start, Memo, If, Then, Allowed, Valid, Budget, Result) :-
    (   ( If == Then ; Allowed == 0 )
    ->  Result = needs(0x8000)
    ;   Budget < 0
    ->  Result = needs(0)
    ;   If == 1, Then == 0, Allowed == 1
    ->  Result = found([])
    ;   triple_key(Allowed, If, Then, Key),
        (   trie_lookup(Memo, Key, Least), Least > Budget
        ->  Result = needs(Least)
        ;   change_feature(Start, Memo, If, Then, Allowed, Valid, Budget, Result),
            ( Result = needs(More) -> trie_update(Memo, Key, More) ; true )
        )
    ).

change_feature(Start, Memo, If, Then, Allowed, Valid, Budget, Result) :-
    Start = start(Graph-_, Layout, Values, Fixed, Store, _, costs(ByIndex, _)),
    top_level(Graph, If, Then, Top),
    node_level(Store, Allowed, AllowedTop),
    Level is min(Top, AllowedTop),
    level_feature(Layout, Level, Index),
    arg(Index, Values, Bit),
    Own is lsb(Bit),
    branches(Graph, Layout, Index, If, Ifs),
    branches(Graph, Layout, Index, Then, Thens),
    branches(Store, Layout, Index, Allowed, Alloweds),
    upper_bound_from(Graph, Level, Valid, Guide),
    branches(Graph, Layout, Index, Guide, Valids),
    ( memberchk(Index, Fixed) -> Free = false ; Free = true ),
    arg(Index, ByIndex, Price),
    change_value(Ifs, Thens, Alloweds, Valids, 0,
                 at(Start, Memo, Index, Own, Free, Price, Budget), 0x8000, Result).

change_value([], _, _, _, _, _, Least, needs(Least)).
change_value([If|Ifs], [Then|Thens], [Allowed|Alloweds], [Valid|Valids], Value, At, Least0,
             Result) :-
    At = at(Start, Memo, Index, Own, Free, Price, Budget),
    (   Value == Own
    ->  Cost = 0,
        change(Start, Memo, If, Then, Allowed, Valid, Budget, Below)
    ;   Cost = Price,
        Left is Budget - Price,
        (   ( Free == false ; If == Then )
        ->  Below = needs(0x8000)
        ;   out_of_reach(Start, Memo, Valid, Allowed, Left, Far)
        ->  Below = needs(Far)
        ;   change(Start, Memo, If, Then, Allowed, Valid, Left, Below)
        )
    ),
    (   Below = needs(More)
    ->  Least is min(Least0, More + Cost),
        Next is Value + 1,
        change_value(Ifs, Thens, Alloweds, Valids, Next, At, Least, Result)
    ;   Cost == 0
    ->  Result = Below
    ;   Below = found(Rest),
        Bit is 1 << Value,
        Result = found([Index-Bit|Rest])
    ).

%   True if every valid input within Allowed is at least Far changes away, which exceeds
%   Budget. The constraint is usually much smaller than the outputs, so checking it first
%   prunes the search.

out_of_reach(Start, Memo, Valid, Allowed, Budget, Far) :-
    Valid > 1,
    Budget >= 0,
    \+ ( trie_lookup(Memo, enough(Valid, Allowed), Enough), Enough =< Budget ),
    change(Start, Memo, Valid, 0, Allowed, 1, Budget, Result),
    (   Result = needs(Far)
    ->  true
    ;   trie_update(Memo, enough(Valid, Allowed), Budget),
        fail
    ).

%!  bdd_robustness(+Diagram, ?Row, -Distance) is nondet.
%
%   Distance is the least number of inputs that must change, among valid inputs,
%   to change the outcome; `inf` if nothing can. It raises an error if an
%   undecided input is nearer than that. Deterministic unless Row has unbound values.

bdd_robustness(Diagram, Row, Distance) :-
    answered_row(Diagram, Row, _),
    (   first_counterfactual(Diagram, Row, [], Changes-Proven)
    ->  ( Proven == true -> length(Changes, Distance) ; undecided_error(robustness) )
    ;   Distance = inf
    ).
