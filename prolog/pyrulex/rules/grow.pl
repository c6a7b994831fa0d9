:- module(pyrulex_grow,
          [ grow_rule/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(prover).
:- use_module(row_sets).
:- use_module(widening).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- set_prolog_flag(optimise, true).

/** <module> One short, proven rule around a row

A rule grows from its seed one condition at a time, until it excludes the rows that are
foils. Then the diagram either proves it, or supplies another foil to exclude. Needless
conditions are dropped, and the others widened.

A _task_ is task(Layout, Columns, Prover, Active, Foils), with the sets of the rows that
activate the output, and of some that do not.
*/

%!  grow_rule(+Task, +Wanted, +Row, -Rule) is det.
%
%   Rule is rule(Rows, Cube). It covers Row, and as many of the rows Wanted as it can.
%   Rows are all the active rows within Cube.

grow_rule(Task, Wanted, Row, rule(Rows, Cube)) :-
    Task = task(_, Columns, Prover, Active, Foils),
    Columns =.. [_|List],
    seed(List, Row, 1, Bits, Nested),
    Seed =.. [seed|Bits],
    ByFeature =.. [conditions|Nested],
    append(Nested, Conditions),
    start_proof(Prover, Seed, Proof),
    length(Conditions, Count),
    spend_on(Proof, 25 * Count),
    exclude_rows(Conditions, Task, Proof, Foils, Wanted, Kept, [], Guessed),
    exclude_foils(ByFeature, Proof, Kept, Guessed, Narrowed),
    list_to_set(Narrowed, LastFirst),
    exclude(dropped(Task, Proof), LastFirst, Needed),
    reverse(Needed, FirstChosen),
    include(many_values(Task), FirstChosen, Wide),
    ( Wide = [_, _|_] -> maplist(take_all(Task, Proof), Wide) ; true ),
    foldl(widen(Task, Proof, Needed), FirstChosen, untrimmed, Trimmed),
    (   Trimmed == trimmed                      % a smaller set can make another needless
    ->  exclude(dropped(Task, Proof), Needed, Features)
    ;   Features = Needed
    ),
    proof_masks(Proof, Masks),
    sort(Features, Sorted),
    maplist(feature_mask(Masks), Sorted, Cube),
    foldl(restrict(Columns, Masks), Features, Active, Rows).

seed([], _, _, [], []).
seed([Column|Columns], Row, Index, [Bit|Bits], [Conditions|Nested]) :-
    row_value(Row, Column, Value),
    Bit is 1 << Value,
    seed_conditions(Column, Value, Pairs),
    indexed(Pairs, Index, Conditions),
    Next is Index + 1,
    seed(Columns, Row, Next, Bits, Nested).

indexed([], _, []).
indexed([Mask-Rows|Pairs], Index, [condition(Index, Mask, Rows)|Conditions]) :-
    indexed(Pairs, Index, Conditions).

feature_mask(Masks, Index, Index-Mask) :-
    arg(Index, Masks, Mask).

restrict(Columns, Masks, Index, Rows0, Rows) :-
    arg(Index, Columns, Column),
    arg(Index, Masks, Mask),
    rows_with(Column, Mask, With),
    Rows is Rows0 /\ With.

%   Threats and Wanted are the foils and the wanted rows within the cube so far. A rule
%   that gets long is left to the diagram's foils, each of which suggests only a few features.

exclude_rows(Conditions, Task, Proof, Threats, Wanted, Kept, Features0, Features) :-
    (   ( Threats =:= 0 ; length(Features0, 12) )
    ->  Kept = Wanted, Features = Features0
    ;   Count is popcount(Threats),
        Odds is log(popcount(Wanted) / (popcount(Wanted) + Count + 0.5)),
        best_gain(Conditions, rows(Task, Proof, Threats, Count, Wanted, Odds), -inf, none,
                  condition(Index, Mask, Rows), Useful),
        length(Conditions, Tried),
        spend_on(Proof, 20 * Tried),
        narrow_mask(Proof, Index, Mask),
        Left is Threats /\ Rows,
        Within is Wanted /\ Rows,
        exclude_rows(Useful, Task, Proof, Left, Within, Kept, [Index|Features0], Features)
    ).

%   Quinlan's FOIL gain, among the Useful conditions: those that exclude some threat.

best_gain([], _, _, Best, Best, []).
best_gain([Simple|Conditions], State, Most, Best0, Best, Useful) :-
    State = rows(Task, Proof, Threats, Count, Wanted, Odds),
    Simple = condition(_, _, Own),
    Left is popcount(Threats /\ Own),
    (   Left == Count
    ->  best_gain(Conditions, State, Most, Best0, Best, Useful)
    ;   Useful = [Simple|Rest],
        with_harmless(Task, Proof, Threats, Wanted, Simple, Condition),
        Condition = condition(_, _, Rows),
        After is popcount(Wanted /\ Rows),
        Gain is After * (log(After / (After + Left + 0.5)) - Odds),
        (   Gain > Most
        ->  best_gain(Conditions, State, Gain, Condition, Best, Rest)
        ;   best_gain(Conditions, State, Most, Best0, Best, Rest)
        )
    ).

%   A category of a few values also takes those that bring rows and no threat. Of many
%   values each has too few rows to tell, so that is left to widening.

with_harmless(Task, Proof, Threats, Wanted, Simple, Condition) :-
    Task = task(Layout, Columns, _, _, _),
    Simple = condition(Index, Own, _),
    (   feature_at(Layout, Index, feature(_, category, [_, _, _|_])),
        \+ many_values(Task, Index),
        feature_values(Layout, Index, All),
        arg(Index, Columns, Column),
        Others is All xor Own,
        spend_on(Proof, 10 * msb(All) + 10),
        values_of(Column, Threats, Others, Harmful),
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

exclude_foils(ByFeature, Proof, Wanted, Features0, Features) :-
    (   near_foil(Proof, Differences)
    ->  foldl(best_against(ByFeature, Wanted), Differences, 0-none, _-condition(Index, Mask, Rows)),
        spend_on(Proof, 200),
        narrow_mask(Proof, Index, Mask),
        Within is Wanted /\ Rows,
        exclude_foils(ByFeature, Proof, Within, [Index|Features0], Features)
    ;   Features = Features0
    ).

best_against(ByFeature, Wanted, Index-Values, Best0, Best) :-
    arg(Index, ByFeature, Conditions),
    Value is lsb(Values),
    foldl(keeps_more(Value, Wanted), Conditions, Best0, Best).

keeps_more(Value, Wanted, Condition, Most-Best0, Best) :-
    Condition = condition(_, Mask, Rows),
    (   getbit(Mask, Value) =:= 0, Count is popcount(Wanted /\ Rows), Count > Most
    ->  Best = Count-Condition
    ;   Best = Most-Best0
    ).

dropped(task(Layout, _, _, _, _), Proof, Index) :-
    outside(Layout, Proof, Index, All, _, Outside),
    can_add(Proof, Index, Outside),
    wider_mask(Proof, Index, All).

outside(Layout, Proof, Index, All, Mask, Outside) :-
    feature_values(Layout, Index, All),
    proof_masks(Proof, Masks),
    arg(Index, Masks, Mask),
    Outside is All xor Mask.

%   Between two large categories, hardly any value brings a row until the other has widened.

take_all(task(Layout, _, _, _, _), Proof, Index) :-
    outside(Layout, Proof, Index, _, Mask, Outside),
    addable(Proof, Index, Outside, Safe),
    Wide is Mask \/ Safe,
    wider_mask(Proof, Index, Wide).

%   An interval grows as far as it can. A set of categories takes the values that
%   bring more rows, and loses those that bring none.

widen(Task, Proof, Features, Index, Trimmed0, Trimmed) :-
    Task = task(Layout, Columns, _, Active, _),
    outside(Layout, Proof, Index, All, Mask, Outside),
    feature_at(Layout, Index, Feature),
    order_mask(Feature, Order),
    (   All =:= 0b11
    ->  New = Mask
    ;   Order =\= 0
    ->  addable(Proof, Index, Outside, Safe),
        Allowed is Mask \/ Safe,
        widest_interval(Order, Mask, Allowed, New)
    ;   proof_masks(Proof, Masks),
        selectchk(Index, Features, Others),
        foldl(restrict(Columns, Masks), Others, Active, Rows),
        arg(Index, Columns, Column),
        values_of(Column, Rows, All, Seen),
        length(Features, Count),
        spend_on(Proof, 15 * msb(All) + 30 * Count),
        Useful is Seen /\ Outside,
        addable(Proof, Index, Useful, Safe),
        Wide is Mask \/ Safe,
        (   popcount(All xor Wide) =:= 1, popcount(Wide /\ Seen) > 1
        ->  New = Wide                          % it reads as \=
        ;   New is Wide /\ Seen
        )
    ),
    ( New =:= Mask -> true ; wider_mask(Proof, Index, New) ),
    ( Mask /\ \New =:= 0, New =\= All -> Trimmed = Trimmed0 ; Trimmed = trimmed ).
