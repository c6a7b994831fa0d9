:- module(pyrulex_grow,
          [ grow_rule/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(checker).
:- use_module(row_sets).
:- use_module(widening).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- set_prolog_flag(optimise, true).

/** <module> Growing one short, proven rule around a row

A rule starts empty, and gains one condition of its _seed_ row at a time until it excludes the
_negatives_: sample rows that do not activate the output. Then the diagram either proves the
rule, or supplies a counterexample to exclude too. At the end, needless conditions are dropped
and the others are widened.

A _task_ is task(Layout, Columns, claim(Checker, Claim, Everything), Active, Negatives).
Everything is the Masks that allow all values. Active is the set of the rows that activate the
output. Columns and sets of rows are defined in row_sets.pl.
*/

%!  grow_rule(+Task, +Wanted, +Row, -Rule) is det.
%
%   Grow a proven Rule that covers the seed Row, and as many of the rows Wanted as it can.
%   Rule is rule(Rows, Cube), where Rows are all the active rows within Cube.

grow_rule(Task, Wanted, Row, rule(Rows, Cube)) :-
    Task = task(_, Columns, claim(Checker, Claim, Everything), Active, Negatives),
    Columns =.. [_|List],
    seed_features(List, Row, 1, Bits, Nested),
    Seed =.. [seed|Bits],
    ByFeature =.. [conditions|Nested],
    append(Nested, Conditions),
    duplicate_term(Everything, Masks),
    start_check(Checker, Claim, Masks, Check),
    length(Conditions, Count),
    spend_on(Check, 25 * Count),
    exclude_rows(Conditions, Task, Check, Negatives, Wanted, Kept, [], Guessed),
    exclude_counterexamples(ByFeature, Seed, Check, Kept, Guessed, Narrowed),
    list_to_set(Narrowed, LastFirst),
    exclude(drop_condition(Task, Check), LastFirst, Needed),
    reverse(Needed, FirstChosen),
    include(many_values(Task), FirstChosen, Wide),
    ( Wide = [_, _|_] -> maplist(add_all_safe(Task, Check), Wide) ; true ),
    foldl(widen(Task, Check, Needed), FirstChosen, untrimmed, Trimmed),
    (   Trimmed == trimmed                      % a smaller set can make another needless
    ->  exclude(drop_condition(Task, Check), Needed, Features)
    ;   Features = Needed
    ),
    sort(Features, Sorted),
    maplist(feature_mask(Masks), Sorted, Cube),
    foldl(restrict(Columns, Masks), Features, Active, Rows).

seed_features([], _, _, [], []).
seed_features([Column|Columns], Row, Index, [Bit|Bits], [Conditions|Nested]) :-
    row_value(Row, Column, Value),
    Bit is 1 << Value,
    seed_conditions(Column, Index, Value, Conditions),
    Next is Index + 1,
    seed_features(Columns, Row, Next, Bits, Nested).

feature_mask(Masks, Index, Index-Mask) :-
    arg(Index, Masks, Mask).

restrict(Columns, Masks, Index, Rows0, Rows) :-
    arg(Index, Columns, Column),
    arg(Index, Masks, Mask),
    rows_with(Column, Mask, With),
    Rows is Rows0 /\ With.

%   Add conditions until no negative row is left in the cube. Negatives and Wanted are the
%   rows within the cube so far. Stop at 12 conditions, after which it is cheaper to use
%   counterexamples, as each of those suggests only a few features.

exclude_rows(Conditions, Task, Check, Negatives, Wanted, Kept, Features0, Features) :-
    (   ( Negatives =:= 0 ; length(Features0, 12) )
    ->  Kept = Wanted, Features = Features0
    ;   Count is popcount(Negatives),
        Odds is log(popcount(Wanted) / (popcount(Wanted) + Count + 0.5)),
        best_gain(Conditions, rows(Task, Check, Negatives, Count, Wanted, Odds), -inf, none,
                  condition(Index, Mask, Rows), Useful),
        length(Conditions, Tried),
        spend_on(Check, 20 * Tried),
        narrow_mask(Check, Index, Mask),
        Left is Negatives /\ Rows,
        Within is Wanted /\ Rows,
        exclude_rows(Useful, Task, Check, Left, Within, Kept, [Index|Features0], Features)
    ).

%   Find the condition with the highest FOIL gain (Quinlan, 1990). Useful are the conditions
%   that exclude at least one negative row.

best_gain([], _, _, Best, Best, []).
best_gain([Simple|Conditions], State, Most, Best0, Best, Useful) :-
    State = rows(Task, Check, Negatives, Count, Wanted, Odds),
    Simple = condition(_, _, Own),
    Left is popcount(Negatives /\ Own),
    (   Left == Count
    ->  best_gain(Conditions, State, Most, Best0, Best, Useful)
    ;   Useful = [Simple|Rest],
        with_free_values(Task, Check, Negatives, Wanted, Simple, Condition),
        Condition = condition(_, _, Rows),
        After is popcount(Wanted /\ Rows),
        Gain is After * (log(After / (After + Left + 0.5)) - Odds),
        (   Gain > Most
        ->  best_gain(Conditions, State, Gain, Condition, Best, Rest)
        ;   best_gain(Conditions, State, Most, Best0, Best, Rest)
        )
    ).

%   Extend a condition on a small category by the values that add wanted rows and no negative
%   row. In a large category each value has too few rows to tell, so widen/6 handles it.

with_free_values(Task, Check, Negatives, Wanted, Simple, Condition) :-
    Task = task(Layout, Columns, _, _, _),
    Simple = condition(Index, Own, _),
    (   feature_at(Layout, Index, feature(_, category, [_, _, _|_])),
        \+ many_values(Task, Index),
        feature_values(Layout, Index, All),
        arg(Index, Columns, Column),
        Others is All xor Own,
        spend_on(Check, 10 * msb(All) + 10),
        values_of(Column, Negatives, Others, Harmful),
        Harmless is Others xor Harmful,
        values_of(Column, Wanted, Harmless, More),
        More =\= 0
    ->  Mask is Own \/ More,
        rows_with(Column, Mask, Rows),
        Condition = condition(Index, Mask, Rows)
    ;   Condition = Simple
    ).

many_values(task(Layout, _, _, _, _), Index) :-
    feature_at(Layout, Index, feature(_, category, _)),
    feature_values(Layout, Index, All),
    msb(All) >= 32.

%   While the cube has a counterexample, add the condition that excludes it and keeps most of
%   the Wanted rows.

exclude_counterexamples(ByFeature, Seed, Check, Wanted, Features0, Features) :-
    (   near_counterexample(Check, Seed, Differences)
    ->  foldl(best_against(ByFeature, Wanted), Differences, 0-none, _-condition(Index, Mask, Rows)),
        spend_on(Check, 200),
        narrow_mask(Check, Index, Mask),
        Within is Wanted /\ Rows,
        exclude_counterexamples(ByFeature, Seed, Check, Within, [Index|Features0], Features)
    ;   Features = Features0
    ).

best_against(ByFeature, Wanted, Index-Values, Best0, Best) :-
    arg(Index, ByFeature, Conditions),
    Value is lsb(Values),
    foldl(keep_better(Value, Wanted), Conditions, Best0, Best).

keep_better(Value, Wanted, Condition, Most-Best0, Best) :-
    Condition = condition(_, Mask, Rows),
    (   getbit(Mask, Value) =:= 0, Count is popcount(Wanted /\ Rows), Count > Most
    ->  Best = Count-Condition
    ;   Best = Most-Best0
    ).

%   Remove the condition on feature Index. Fails if the rule would then be false.

drop_condition(task(Layout, _, _, _, _), Check, Index) :-
    outside(Layout, Check, Index, All, _, Outside),
    can_add(Check, Index, Outside),
    replace_mask(Check, Index, All).

outside(Layout, Check, Index, All, Mask, Outside) :-
    feature_values(Layout, Index, All),
    check_masks(Check, Masks),
    arg(Index, Masks, Mask),
    Outside is All xor Mask.

%   Add every value that keeps the rule true. This is for rules with two large categories,
%   where hardly any value of one adds a row until the other has been widened.

add_all_safe(task(Layout, _, _, _, _), Check, Index) :-
    outside(Layout, Check, Index, _, Mask, Outside),
    addable(Check, Index, Outside, Safe),
    Wide is Mask \/ Safe,
    replace_mask(Check, Index, Wide).

%   Widen the condition on feature Index. An interval grows as far as it can. A set of
%   categories gains the values that add rows, and loses those that have none. Trimmed becomes
%   `trimmed` if values were lost, or the condition now allows everything.

widen(Task, Check, Features, Index, Trimmed0, Trimmed) :-
    Task = task(Layout, Columns, _, Active, _),
    outside(Layout, Check, Index, All, Mask, Outside),
    feature_at(Layout, Index, Feature),
    order_mask(Feature, Order),
    (   All =:= 0b11
    ->  New = Mask
    ;   Order =\= 0
    ->  addable(Check, Index, Outside, Safe),
        Allowed is Mask \/ Safe,
        widest_interval(Order, Mask, Allowed, New)
    ;   check_masks(Check, Masks),
        selectchk(Index, Features, Others),
        foldl(restrict(Columns, Masks), Others, Active, Rows),
        arg(Index, Columns, Column),
        values_of(Column, Rows, All, Seen),
        length(Features, Count),
        spend_on(Check, 15 * msb(All) + 30 * Count),
        Useful is Seen /\ Outside,
        addable(Check, Index, Useful, Safe),
        Wide is Mask \/ Safe,
        (   popcount(All xor Wide) =:= 1, popcount(Wide /\ Seen) > 1
        ->  New = Wide                          % it reads as \=
        ;   New is Wide /\ Seen
        )
    ),
    ( New =:= Mask -> true ; replace_mask(Check, Index, New) ),
    ( Mask /\ \New =:= 0, New =\= All -> Trimmed = Trimmed0 ; Trimmed = trimmed ).
