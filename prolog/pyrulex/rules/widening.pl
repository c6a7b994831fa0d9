:- module(pyrulex_widening,
          [ widest_cube/5,
            widest_interval/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(cube).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Widening one cube as far as its claims allow

Cubes, targets and claims are those of cube.pl. The features are widened one at a time,
but all of them together cost about one walk of the part that the wide cube reaches.

An _exit_ of a feature, exit(Bit, Valid, If, Then), says that the cube reaches the feature
with a claim, which the value Bit turns into If-Then. The feature can take that value
unless one of its exits is refuted within the cube. That depends on the features below
alone. Going up, those are settled, and going down they are untouched, so it is found once.

If lies within Valid, a node of the constraint. That is mostly much smaller, and shows
sooner that a value lets in no valid input at all.
*/

%!  widest_cube(+Target, +Valid, +Way, +Cube, -Widest) is det.
%
%   The claims hold within Cube, and within Widest. Each feature in turn is freed if they
%   still do, and then each interval is stretched. Way is `up`, to start at the bottom of
%   the diagram, or `down`. Valid is the root of the constraint.

widest_cube(Target, Valid, Way, Cube, Widest) :-
    arg(2, Target, Layout),
    cube_masks(Layout, Cube, Masks),
    pass(Target, Valid, Way, freed, Masks),
    masks_cube(Layout, Masks, Needed),
    (   member(Index-_, Needed),
        feature_at(Layout, Index, feature(_, Kind, _)),
        ordered_kind(Kind)
    ->  pass(Target, Valid, Way, stretched, Masks),
        masks_cube(Layout, Masks, Widest)
    ;   Widest = Needed
    ).

pass(target(Graph, Layout, Claims), Valid, Way, Step, Masks) :-
    findall(Index, feature_at(Layout, Index, _), Downward),
    findall([], member(_, Downward), None),
    compound_name_arguments(Exits, exits, None),
    Walk = walk(Graph, Layout, Masks, Refuted, Reached, Exits),
    with_trie(Refuted,
              with_trie(Reached,
                        ( maplist(enter(Walk, Valid), Claims),
                          in_turn(Way, Walk, Step, Downward) ))).

in_turn(up, Walk, Step, Downward) :-
    maplist(go_past(Walk), Downward),
    reverse(Downward, Upward),
    maplist(widen(Walk, Step), Upward).
in_turn(down, Walk, Step, Downward) :-
    maplist(widen_and_go_past(Walk, Step), Downward).

widen_and_go_past(Walk, Step, Index) :-
    widen(Walk, Step, Index),
    go_past(Walk, Index).

%   The cube reaches this claim. Add its exits to those of its first feature.

enter(Walk, Valid, If-Then) :-
    Walk = walk(Graph, Layout, _, _, Reached, Exits),
    (   If \== Then, triple_key(0, If, Then, Key), trie_insert(Reached, Key)
    ->  top_level(Graph, If, Then, Level),
        level_value(Layout, Level, Index, Value),
        arg(Index, Exits, Known),
        bound_from(Graph, Level, Valid, Bound),
        add_exits(Value, Level, Graph, Bound, If, Then, Known, All),
        setarg(Index, Exits, All)
    ;   true
    ).

add_exits(Value, Level, Graph, Valid, If, Then, Known, [Exit|Exits]) :-
    Bit is 1 << Value,
    (   Value == 0
    ->  Exit = exit(Bit, Valid, If, Then), Exits = Known
    ;   cofactors(Graph, Valid, Level, LowValid, HighValid),
        cofactors(Graph, If, Level, LowIf, HighIf),
        cofactors(Graph, Then, Level, LowThen, HighThen),
        Exit = exit(Bit, HighValid, HighIf, HighThen),
        Lower is Value - 1,
        Next is Level + 1,
        add_exits(Lower, Next, Graph, LowValid, LowIf, LowThen, Known, Exits)
    ).

go_past(Walk, Index) :-
    Walk = walk(_, _, Masks, _, _, Exits),
    arg(Index, Masks, Mask),
    arg(Index, Exits, Own),
    take_exits(Own, Mask, Walk).

take_exits([], _, _).
take_exits([exit(Bit, Valid, If, Then)|Exits], Mask, Walk) :-
    ( Bit /\ Mask =:= 0 -> true ; enter(Walk, Valid, If-Then) ),
    take_exits(Exits, Mask, Walk).

widen(Walk, Step, Index) :-
    Walk = walk(_, _, Masks, _, _, Exits),
    arg(Index, Masks, Mask),
    arg(Index, Exits, Own),
    wider(Step, Walk, Index, Own, Mask, Wider),
    setarg(Index, Masks, Wider).

wider(freed, Walk, Index, Exits, Mask, Wider) :-
    (   member(Exit, Exits), spoils(Walk, Mask, Exit)
    ->  Wider = Mask
    ;   arg(2, Walk, Layout),
        feature_values(Layout, Index, Wider)
    ).
wider(stretched, Walk, Index, Exits, Mask, Wider) :-
    arg(2, Walk, Layout),
    feature_at(Layout, Index, Feature),
    order_mask(Feature, Order),
    (   ( Mask /\ Order =:= 0 ; Mask /\ Order =:= Order )
    ->  Wider = Mask
    ;   foldl(without_spoilt(Walk, Mask), Exits, Order, Allowed),
        widest_interval(Order, Mask, Allowed, Interval),
        Wider is Mask \/ Interval
    ).

without_spoilt(Walk, Mask, Exit, Allowed0, Allowed) :-
    arg(1, Exit, Bit),
    (   Bit /\ Allowed0 =\= 0, spoils(Walk, Mask, Exit)
    ->  Allowed is Allowed0 xor Bit
    ;   Allowed = Allowed0
    ).

spoils(Walk, Mask, exit(Bit, Valid, If, Then)) :-
    Bit /\ Mask =:= 0,
    If \== Then,
    refuted(Walk, Valid, 0),
    refuted(Walk, If, Then).

%   Some input within the masks refutes this claim.

refuted(Walk, If, Then) :-
    If \== Then,
    (   If == 1, Then == 0
    ->  true
    ;   Walk = walk(Graph, Layout, Masks, Memo, _, _),
        triple_key(0, If, Then, Key),
        (   trie_lookup(Memo, Key, Known)
        ->  Known == true
        ;   top_level(Graph, If, Then, Level),
            level_value(Layout, Level, Index, Value),
            arg(Index, Masks, Mask),
            cofactors(Graph, If, Level, LowIf, HighIf),
            cofactors(Graph, Then, Level, LowThen, HighThen),
            (   getbit(Mask, Value) =:= 1, refuted(Walk, HighIf, HighThen)
            ;   lsb(Mask) < Value, refuted(Walk, LowIf, LowThen)
            )
        ->  trie_insert(Memo, Key, true)
        ;   trie_insert(Memo, Key, false),
            fail
        )
    ).

%!  widest_interval(+Order, +Mask, +Allowed, -Widest) is det.
%
%   Widest is the longest run of the Allowed values around those of Mask, where Order
%   has the values with an order. A gap alone takes an interval along if it can, and an
%   interval a gap.

widest_interval(Order, Mask, Allowed, Widest) :-
    (   Allowed /\ Order =:= 0
    ->  Widest = Allowed
    ;   ( Mask /\ Order =:= 0 -> Start is lsb(Allowed) ; Start is lsb(Mask) ),
        Blocked is \(Allowed /\ Order),
        From is msb((Blocked /\ ((1 << Start) - 1)) << 1 \/ 1),
        To is Start + lsb((Blocked >> Start) /\ (Order << 1 \/ 1)),
        Widest is ((1 << To) - (1 << From)) \/ (Allowed /\ \Order)
    ).
