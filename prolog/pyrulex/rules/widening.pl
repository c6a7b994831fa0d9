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

/** <module> Widening a cube as far as its claims allow

Cubes, targets and claims are defined in cube.pl. The features are widened one at a time, but
all of them together cost about one walk of the part that the wide cube reaches.

An _exit_ of a feature, exit(Bit, Valid, If, Then), records that some path within the cube
reaches the feature, and that the value Bit leads from there to the claim If-Then. The feature
can take a value unless one of its exits has a counterexample in the cube. That depends only
on the features below. Going up these are final, and going down they are still untouched, so
one memo serves the whole pass.

Valid is the node of the constraint that the same path reaches. The constraint is usually much
smaller than an output, and shows sooner that a value lets in no valid input at all.
*/

%!  widest_cube(+Target, +Valid, +Direction, +Cube, -Widest) is det.
%
%   Widen Cube, on which Target's claims hold, as far as they still hold. First drop each
%   feature that is not needed, and then stretch each interval. Direction is `up`, to start
%   with the bottom feature of the diagram, or `down`. Valid is the root of the constraint.

widest_cube(Target, Valid, Direction, Cube, Widest) :-
    arg(2, Target, Layout),
    cube_masks(Layout, Cube, Masks),
    pass(Target, Valid, Direction, drop, Masks),
    masks_cube(Layout, Masks, Needed),
    (   member(Index-_, Needed),
        feature_at(Layout, Index, feature(_, Kind, _)),
        ordered_kind(Kind)
    ->  pass(Target, Valid, Direction, stretch, Masks),
        masks_cube(Layout, Masks, Widest)
    ;   Widest = Needed
    ).

pass(target(Graph, Layout, Claims), Valid, Direction, Step, Masks) :-
    findall(Index, feature_at(Layout, Index, _), Downward),
    findall([], member(_, Downward), None),
    compound_name_arguments(Exits, exits, None),
    Walk = walk(Graph, Layout, Masks, search(Graph, Layout, Masks, Refuted), Reached, Exits),
    with_trie(Refuted,
              with_trie(Reached,
                        ( maplist(reach(Walk, Valid), Claims),
                          widen_all(Direction, Walk, Step, Downward) ))).

widen_all(up, Walk, Step, Downward) :-
    maplist(follow_exits(Walk), Downward),
    reverse(Downward, Upward),
    maplist(widen(Walk, Step), Upward).
widen_all(down, Walk, Step, Downward) :-
    maplist(widen_and_follow(Walk, Step), Downward).

widen_and_follow(Walk, Step, Index) :-
    widen(Walk, Step, Index),
    follow_exits(Walk, Index).

%   Add the exits of a claim that the cube reaches to those of the first feature that it
%   tests.

reach(Walk, Valid, If-Then) :-
    Walk = walk(Graph, Layout, _, _, Reached, Exits),
    (   If \== Then, triple_key(0, If, Then, Key), trie_insert(Reached, Key)
    ->  top_level(Graph, If, Then, Level),
        level_value(Layout, Level, Index, Value),
        arg(Index, Exits, Known),
        upper_bound_from(Graph, Level, Valid, Bound),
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

follow_exits(Walk, Index) :-
    Walk = walk(_, _, Masks, _, _, Exits),
    arg(Index, Masks, Mask),
    arg(Index, Exits, Own),
    follow_within(Own, Mask, Walk).

follow_within([], _, _).
follow_within([exit(Bit, Valid, If, Then)|Exits], Mask, Walk) :-
    ( Bit /\ Mask =:= 0 -> true ; reach(Walk, Valid, If-Then) ),
    follow_within(Exits, Mask, Walk).

widen(Walk, Step, Index) :-
    Walk = walk(_, _, Masks, _, _, Exits),
    arg(Index, Masks, Mask),
    arg(Index, Exits, Own),
    wider(Step, Walk, Index, Own, Mask, Wider),
    setarg(Index, Masks, Wider).

wider(drop, Walk, Index, Exits, Mask, Wider) :-
    (   member(Exit, Exits), unsafe(Walk, Mask, Exit)
    ->  Wider = Mask
    ;   arg(2, Walk, Layout),
        feature_values(Layout, Index, Wider)
    ).
wider(stretch, Walk, Index, Exits, Mask, Wider) :-
    arg(2, Walk, Layout),
    feature_at(Layout, Index, Feature),
    order_mask(Feature, Order),
    (   ( Mask /\ Order =:= 0 ; Mask /\ Order =:= Order )
    ->  Wider = Mask
    ;   foldl(remove_unsafe(Walk, Mask), Exits, Order, Allowed),
        widest_interval(Order, Mask, Allowed, Interval),
        Wider is Mask \/ Interval
    ).

remove_unsafe(Walk, Mask, Exit, Allowed0, Allowed) :-
    arg(1, Exit, Bit),
    (   Bit /\ Allowed0 =\= 0, unsafe(Walk, Mask, Exit)
    ->  Allowed is Allowed0 xor Bit
    ;   Allowed = Allowed0
    ).

%   True if adding the value of this exit to Mask would let a counterexample into the cube.

unsafe(Walk, Mask, exit(Bit, Valid, If, Then)) :-
    Bit /\ Mask =:= 0,
    If \== Then,
    Walk = walk(_, _, _, Search, _, _),
    refuted(Search, Valid, 0),
    refuted(Search, If, Then).

%!  widest_interval(+Order, +Mask, +Allowed, -Widest) is det.
%
%   Extend Mask to the longest unbroken run of Allowed values. Order is the mask of the values
%   that have an order. Allowed values outside it, such as the missing value, are added. If
%   Mask has no ordered value, the run starts at the lowest allowed one.

widest_interval(Order, Mask, Allowed, Widest) :-
    (   Allowed /\ Order =:= 0
    ->  Widest = Allowed
    ;   ( Mask /\ Order =:= 0 -> Start is lsb(Allowed) ; Start is lsb(Mask) ),
        Blocked is \(Allowed /\ Order),
        From is msb((Blocked /\ ((1 << Start) - 1)) << 1 \/ 1),
        To is Start + lsb((Blocked >> Start) /\ (Order << 1 \/ 1)),
        Widest is ((1 << To) - (1 << From)) \/ (Allowed /\ \Order)
    ).
