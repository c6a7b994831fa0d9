:- module(pyrulex_cube,
          [ cube_masks/3,
            masks_cube/3,
            claims_hold/2,
            refuted/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Cubes, and checking that a claim holds throughout a cube

A _cube_ is a conjunction of conditions on single features: a list of Index-Mask, where
the bits of Mask are the values that feature number Index may take. _Masks_ is the same as
a term with one argument for every feature.

A _claim_ If-Then says that node If implies node Then, where Then implies If. So Valid-Root
claims that an output is active on valid inputs, and Root-0 that it is not. A
_counterexample_ is an input on which If holds and Then does not. A _target_ is
target(Graph, Layout, Claims).

A check makes no nodes, and visits only the part of the diagram that the cube reaches.
*/

%!  cube_masks(+Layout, +Cube, -Masks) is det.
%!  masks_cube(+Layout, +Masks, -Cube) is det.
%
%   Convert a cube between its list of Index-Mask and its term with a mask for every feature.

cube_masks(Layout, Cube, Masks) :-
    findall(All, ( feature_at(Layout, Index, _), feature_values(Layout, Index, All) ), List),
    compound_name_arguments(Masks, masks, List),
    maplist(set_mask(Masks), Cube).

set_mask(Masks, Index-Mask) :-
    setarg(Index, Masks, Mask).

masks_cube(Layout, Masks, Cube) :-
    findall(Index-Mask, ( arg(Index, Masks, Mask), \+ feature_values(Layout, Index, Mask) ), Cube).

%!  claims_hold(+Target, +Cube) is semidet.
%
%   True if Cube contains no counterexample to any claim of Target.

claims_hold(target(Graph, Layout, Claims), Cube) :-
    cube_masks(Layout, Cube, Masks),
    Search = search(Graph, Layout, Masks, Memo),
    \+ with_trie(Memo, ( member(If-Then, Claims), refuted(Search, If, Then) )).

%!  refuted(+Search, +If, +Then) is semidet.
%
%   True if a cube contains a counterexample to the claim If-Then. Search is
%   search(Graph, Layout, Masks, Memo), where the trie Memo keeps the results for Masks.

refuted(Search, If, Then) :-
    If \== Then,
    (   If == 1, Then == 0
    ->  true
    ;   Search = search(Graph, Layout, Masks, Memo),
        triple_key(0, If, Then, Key),
        (   trie_lookup(Memo, Key, Known)
        ->  Known == true
        ;   top_level(Graph, If, Then, Level),
            level_value(Layout, Level, Index, Value),
            arg(Index, Masks, Mask),
            cofactors(Graph, If, Level, LowIf, HighIf),
            cofactors(Graph, Then, Level, LowThen, HighThen),
            (   getbit(Mask, Value) =:= 1, refuted(Search, HighIf, HighThen)
            ;   lsb(Mask) < Value, refuted(Search, LowIf, LowThen)
            )
        ->  trie_insert(Memo, Key, true)
        ;   trie_insert(Memo, Key, false),
            fail
        )
    ).
