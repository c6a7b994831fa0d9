:- module(pyrulex_row_cover,
          [ bdd_cover/4,
            cover_rows/7
          ]).
:- use_module(library(aggregate)).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(library(solution_sequences)).
:- use_module('../rules/cube').
:- use_module('../diagram/diagram').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../support/matrix').
:- use_module(row).
:- set_prolog_flag(optimise, true).

/** <module> A few proven rules that cover given rows

A rule grows from an uncovered row, one condition at a time, until it excludes
every known _foil_: a valid input that is undecided or does not activate the output.
Then the diagram either proves it, or supplies another foil. Needless conditions are
dropped and the others widened. Of several such rules, the one that covers most
rows for its length is kept.

A set of rows is one unbounded integer with a bit a row. _Columns_ has, for each
feature, the list of the sets of rows that have each value.
*/

%!  bdd_cover(+Diagram, +Rows:list, ?Output, -Rules:list(pair)) is nondet.
%
%   Rules are Support-Conditions pairs, the widest first. Each holds on every valid
%   input, and together they cover those of Rows that activate Output.
%   Deterministic when Output is given.

bdd_cover(Diagram, Rows, Output, Rules) :-
    maplist(row_cube(Diagram), Rows, Cubes),
    diagram_parts(Diagram, _, Layout, _),
    maplist(pairs_values, Cubes, Bits),
    columns(Bits, ByFeature),
    findall(Sets,
            ( nth1(Index, ByFeature, Column),
              feature_at(Layout, Index, feature(_, _, Values)),
              findall(Set, ( nth0(Value, Values, _), Bit is 1 << Value,
                             row_set(Column, ==(Bit), Set) ), Sets) ),
            Columns),
    maplist(cube_outputs(Diagram), Cubes, Outcomes),
    diagram_root(Diagram, Output, _),
    row_set(Outcomes, memberchk(Output), Active),
    length(Rows, Count),
    cover_rows(Diagram, Output, Count, Columns, Active, Count, Rules).

row_set(Items, Test, Set) :-
    foldl(add_row(Test), Items, 0, Set).

add_row(Test, Item, Set0, Set) :-
    ( call(Test, Item) -> Set is Set0 << 1 \/ 1 ; Set is Set0 << 1 ).

%!  cover_rows(+Diagram, +Output, +Count, +Columns:list, +Active, +Max, -Rules) is det.
%
%   As bdd_cover/4, for Count rows of which the set Active activates Output. It
%   stops at Max rules.

cover_rows(Diagram, Output, Count, ColumnList, Active, Max, Rules) :-
    diagram_parts(Diagram, Graph, Layout, Valid),
    diagram_root(Diagram, Output, Root),
    compound_name_arguments(Columns, columns, ColumnList),
    Others is ((1 << Count) - 1) xor Active,
    Task = task(target(Graph, Layout, [Valid-Root]), Columns, Active),
    choose(Active, Max, Task, foils(Count, Others, ColumnList), [], [], Chosen),
    map_list_to_pairs(support, Chosen, Pairs),
    keysort(Pairs, Narrowest),
    needed(Narrowest, Needed),
    bdd_property(Diagram, inputs(Inputs)),
    findall(Support-Conditions,
            ( member(Support-rule(_, Cube), Needed),
              cube_conditions(Layout, Inputs, Cube, Conditions) ),
            Rules).

support(rule(Rows, _), Support) :-
    Support is popcount(Rows).

%   Drop, from the narrowest on, each rule whose rows the others cover.

needed(Rules, Kept) :-
    reverse(Rules, Widest),
    scanl(add_rows, Widest, 0, Unions),
    reverse(Unions, [_|Later]),
    foldl(keep_needed, Rules, Later, 0-[], _-Kept).

add_rows(_-rule(Rows, _), Union0, Union) :-
    Union is Union0 \/ Rows.

keep_needed(Rule, Later, Before0-Kept0, Before-Kept) :-
    Rule = _-rule(Rows, _),
    (   Rows /\ (Before0 \/ Later) =:= Rows
    ->  Before = Before0, Kept = Kept0
    ;   Before is Before0 \/ Rows, Kept = [Rule|Kept0]
    ).

%   More rules are tried where one rule can still cover much.

choose(Uncovered, Max, Task, Foils0, Spare0, Chosen0, Chosen) :-
    (   ( Uncovered =:= 0 ; Max =< 0 )
    ->  Chosen = Chosen0
    ;   (   Chosen0 = [rule(Last, _)|_], 20 * popcount(Last) < popcount(Uncovered)
        ->  Tries = 2
        ;   Tries = 16
        ),
        findall(Seed, spread_row(Uncovered, Tries, Seed), AllSeeds),
        sort(AllSeeds, Seeds),
        foldl(grow_rule(Task, Uncovered), Seeds, Fresh, Foils0, Foils),
        append(Fresh, Spare0, Candidates),
        map_list_to_pairs(merit(Uncovered), Candidates, Pairs),
        sort(1, @>=, Pairs, [_-Best|Sorted]),
        findall(Rule, limit(50, member(_-Rule, Sorted)), Spare),
        arg(1, Best, Rows),
        Left is Uncovered /\ \Rows,
        Fewer is Max - 1,
        choose(Left, Fewer, Task, Foils, Spare, [Best|Chosen0], Chosen)
    ).

%   The greedy step of weighted set cover: a rule costs what there is to read.

merit(Uncovered, rule(Rows, Cube), merit(Yield, Support)) :-
    length(Cube, Length),
    Yield is popcount(Rows /\ Uncovered) / (Length + 0.5),
    Support is popcount(Rows).

spread_row(Rows, Count, Row) :-
    between(1, Count, Step),
    From is lsb(Rows) + (msb(Rows) - lsb(Rows)) * (2 * Step - 1) // (2 * Count),
    Row is From + lsb(Rows >> From).

grow_rule(Task, Uncovered, Seed, rule(Rows, Cube), Foils0, Foils) :-
    Task = task(Target, Columns, Active),
    arg(2, Target, Layout),
    findall(Own, ( arg(_, Columns, Sets), once(( nth0(Own, Sets, Set), getbit(Set, Seed) =:= 1 )) ),
            Values),
    cube_masks(Layout, [], Masks),
    arg(2, Foils0, Threats),
    narrow(Task, Values, Masks, Uncovered, Threats, [], Narrowed, Foils0, Foils),
    list_to_set(Narrowed, Features),
    drop_conditions(Target, Features, Masks),
    reverse(Features, FirstChosen),
    maplist(widen_feature(Task, Masks), FirstChosen),
    drop_conditions(Target, Features, Masks),   % a trimmed set can make another needless
    masks_cube(Layout, Masks, Cube),
    foldl(restrict(Columns), Cube, Active, Rows).

restrict(Columns, Index-Mask, Rows0, Rows) :-
    arg(Index, Columns, Sets),
    rows_with(Sets, Mask, With),
    Rows is Rows0 /\ With.

rows_with(Sets, Mask, Rows) :-
    mask_members(Sets, Mask, Chosen),
    sum_list(Chosen, Rows).                     % the sets are disjoint

%   Wanted and Threats are the uncovered rows and the foils within Masks.

narrow(Task, Values, Masks, Wanted, Threats, Features0, Features, Foils0, Foils) :-
    Task = task(Target, Columns, _),
    (   Threats =\= 0
    ->  arg(3, Foils0, FoilColumns),
        aggregate_all(max(Gain, step(Index, Mask, Kept, Left)),
                      ( nth1(Index, FoilColumns, FoilSets),
                        nth1(Index, Values, Own),
                        arg(Index, Columns, Sets),
                        condition(Target, Masks, Index, Own, FoilSets, Threats, Mask),
                        gain(Sets, FoilSets, Mask, Wanted, Threats, Kept, Left, Gain) ),
                      max(_, step(Index, Mask, Kept, Left))),
        setarg(Index, Masks, Mask),
        narrow(Task, Values, Masks, Kept, Left, [Index|Features0], Features, Foils0, Foils)
    ;   counterexample(Target, Masks, Cube)
    ->  add_foil(Masks, Cube, Foils0, Foils1, Foil),
        narrow(Task, Values, Masks, Wanted, Foil, Features0, Features, Foils1, Foils)
    ;   Features = Features0,
        Foils = Foils0
    ).

condition(target(_, Layout, _), Masks, Index, Own, FoilSets, Threats, Mask) :-
    arg(Index, Masks, Now),
    feature_at(Layout, Index, Feature),
    order_mask(Feature, Order),
    (   getbit(Order, Own) =:= 1
    ->  ( Side is -1 << Own ; Side is ((2 << Own) - 1) \/ \Order ),
        ( Mask is Now /\ Side ; Now > Order /\ Now, Mask is Now /\ Side /\ Order )
    ;   Order =\= 0
    ->  Mask is 1 << Own
    ;   aggregate_all(sum(1 << Value), ( nth0(Value, FoilSets, Set), Set /\ Threats =:= 0 ), Safe),
        ( Mask is 1 << Own ; Safe =\= 0, Mask is (Safe \/ 1 << Own) /\ Now )
    ),
    Mask =\= Now.

%   Quinlan's FOIL gain, among the conditions that exclude some foil.

gain(Sets, FoilSets, Mask, Wanted, Threats, Kept, Left, Gain) :-
    rows_with(FoilSets, Mask, Foils),
    Left is Threats /\ Foils,
    Left =\= Threats,
    rows_with(Sets, Mask, Rows),
    Kept is Wanted /\ Rows,
    Before is popcount(Wanted), After is popcount(Kept),
    Gain is After * ( log(After / (After + popcount(Left) + 0.5))
                    - log(Before / (Before + popcount(Threats) + 0.5)) ).

add_foil(Masks, Cube, foils(Count, Set0, Columns0), foils(Next, Set, Columns), Foil) :-
    Next is Count + 1,
    Foil is 1 << Count,
    Set is Set0 \/ Foil,
    foldl(add_value(Masks, Cube, Foil), Columns0, Columns, 1, _).

add_value(Masks, Cube, Foil, Sets0, Sets, Index, Next) :-
    ( memberchk(Index-Mask, Cube) -> true ; arg(Index, Masks, Mask) ),
    Value is lsb(Mask),
    nth0(Value, Sets0, Old, Rest),
    New is Old \/ Foil,
    nth0(Value, Sets, New, Rest),
    Next is Index + 1.

%   A gap alone takes an interval along if it can, and an interval a gap.

widen_ordered(Target, Masks, Index, All) :-
    arg(2, Target, Layout),
    feature_at(Layout, Index, Feature),
    order_mask(Feature, Order),
    arg(Index, Masks, Mask),
    Last is msb(All),
    findall(Bit, ( between(0, Last, Cell), Bit is 1 << Cell ), Bits),
    partition(>=(Order), Bits, Plain, Specials),
    ignore(( Mask /\ Order =:= 0, member(Start, Plain), widen(Target, Masks, Index, Start) )),
    widen_interval(Target, Masks, Index),
    maplist(try_value(Target, Masks, Index), Specials).

%   An interval grows as far as it can. A set of categories takes the values that
%   bring more rows, and loses those that bring none.

widen_feature(task(Target, Columns, Active), Masks, Index) :-
    arg(2, Target, Layout),
    feature_at(Layout, Index, feature(_, Kind, _)),
    feature_values(Layout, Index, All),
    arg(Index, Masks, Mask),
    (   Mask == All
    ->  true
    ;   ordered_kind(Kind)
    ->  widen_ordered(Target, Masks, Index, All)
    ;   masks_cube(Layout, Masks, Cube),
        selectchk(Index-_, Cube, Others),
        foldl(restrict(Columns), Others, Active, Rows),
        arg(Index, Columns, Sets),
        findall(Bit, ( nth0(Value, Sets, Set), Set /\ Rows =\= 0, Bit is 1 << Value ), Useful),
        maplist(try_value(Target, Masks, Index), Useful),
        arg(Index, Masks, Wide),
        sum_list(Useful, Seen),
        (   popcount(All xor Wide) =:= 1, popcount(Wide /\ Seen) > 1
        ->  true                                % it reads as \=
        ;   Trimmed is Wide /\ Seen,
            setarg(Index, Masks, Trimmed)
        )
    ).

try_value(Target, Masks, Index, Bit) :-
    ignore(widen(Target, Masks, Index, Bit)).
