:- module(pyrulex_cube,
          [ cube_masks/3,
            masks_cube/3,
            implies_output/2,
            drop_conditions/3,
            cube_conditions/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(layout).
:- use_module(operators).
:- use_module(perceptron).
:- use_module(store).
:- set_prolog_flag(optimise, true).

/** <module> Cubes: conjunctions of conditions on single features

A cube is a list of Feature-Mask pairs. _Masks_ is the same as a term with an
argument for every feature. A _target_ is target(Graph, Layout, Valid, Root).
Nothing here makes a node, so it costs no more on a huge diagram than the part
that the cube reaches.
*/

%!  cube_masks(+Layout, +Cube, -Masks) is det.
%!  masks_cube(+Layout, +Masks, -Cube) is det.
%
%   Convert between the two forms.

cube_masks(Layout, Cube, Masks) :-
    findall(All, ( feature_at(Layout, Index, _), feature_values(Layout, Index, All) ), List),
    compound_name_arguments(Masks, masks, List),
    maplist(set_mask(Masks), Cube).

set_mask(Masks, Index-Mask) :-
    setarg(Index, Masks, Mask).

masks_cube(Layout, Masks, Cube) :-
    findall(Index-Mask, ( arg(Index, Masks, Mask), \+ feature_values(Layout, Index, Mask) ), Cube).

%!  implies_output(+Target, +Masks) is semidet.
%
%   The output holds on every valid input within Masks.

implies_output(target(Graph, Layout, Valid, Root), Masks) :-
    with_trie(Seen, inside(walk(Graph, Layout, Masks, Seen), Valid, Root)).

inside(Walk, Valid, Root) :-
    (   Valid == Root
    ->  true
    ;   Valid > 1 -> inside_below(Walk, Valid, Root)
    ;   Root > 1, inside_below(Walk, Valid, Root)
    ).

inside_below(Walk, Valid, Root) :-
    Walk = walk(Graph, Layout, Masks, Seen),
    triple_key(0, Valid, Root, Key),
    (   trie_insert(Seen, Key)
    ->  top_feature(Graph, Layout, Valid, Root, Index),
        arg(Index, Masks, Mask),
        branches(Graph, Layout, Index, Valid, Valids),
        branches(Graph, Layout, Index, Root, Roots),
        inside_each(Valids, Roots, Mask, Walk)
    ;   true
    ).

inside_each([], [], _, _).
inside_each([Valid|Valids], [Root|Roots], Mask, Walk) :-
    (   Mask /\ 1 =:= 1 -> inside(Walk, Valid, Root) ; true ),
    Rest is Mask >> 1,
    inside_each(Valids, Roots, Rest, Walk).

%!  drop_conditions(+Target, +Features:list, !Masks) is det.
%
%   Masks imply the output. Free each of Features in turn, if they then still do.

drop_conditions(Target, Features, Masks) :-
    maplist(drop_condition(Target, Masks), Features).

drop_condition(Target, Masks, Index) :-
    arg(2, Target, Layout),
    feature_values(Layout, Index, All),
    arg(Index, Masks, Mask),
    Others is All xor Mask,
    (   Others =\= 0,
        setarg(Index, Masks, Others),
        implies_output(Target, Masks)
    ->  setarg(Index, Masks, All)
    ;   true
    ).

%!  cube_conditions(+Layout, +Inputs, +Cube, -Conditions:list) is det.
%
%   Conditions are Cube as constraint terms, in the order of the names Inputs.

cube_conditions(Layout, Inputs, Cube, Conditions) :-
    foldl(feature_conditions(Layout), Cube, Unsorted, []),
    map_list_to_pairs(input_position(Inputs), Unsorted, Pairs),
    keysort(Pairs, Sorted),
    pairs_values(Sorted, Normal),
    maplist(plain, Normal, Conditions).

feature_conditions(Layout, Index-Mask, Conditions, Tail) :-
    feature_at(Layout, Index, feature(Name, Kind, Values)),
    mask_members(Values, Mask, Chosen),
    conditions(Kind, Name, Values, Chosen, Own),
    append(Own, Tail, Conditions).

conditions(boolean, Name, _, [true], Cs) => Cs = [var(Name)].
conditions(boolean, Name, _, [false], Cs) => Cs = [not(var(Name))].
conditions(ordinal, count(Literals), _, [0], Cs) => maplist(negate, Literals, Cs).
conditions(ordinal, count(Literals), Counts, [K], Cs) =>
    ( last(Counts, K) -> Cs = Literals ; Cs = [exactly(K, Literals)] ).
conditions(_, Name, _, [Value], Cs) => Cs = [Name = Value].
conditions(ordinal, Name, [Least|Values], [From|Chosen], Cs) =>
    last(Values, Greatest),
    last(Chosen, To),
    (   Name = count(Literals)
    ->  Lower = at_least(From, Literals), Upper = at_most(To, Literals)
    ;   Lower = (Name >= From), Upper = (Name =< To)
    ),
    (   From == Least -> Cs = [Upper]
    ;   To == Greatest -> Cs = [Lower]
    ;   Cs = [Lower, Upper]
    ).
conditions(category, Name, Values, Chosen, Cs) =>
    (   subtract(Values, Chosen, [Excluded])
    ->  Cs = [Name \= Excluded]
    ;   Cs = [Name in Chosen]
    ).

input_position(Inputs, Condition, Position) :-
    arg(1, Condition, First),
    (   atom(First) -> once(nth1(Position, Inputs, First))
    ;   compound(First) -> input_position(Inputs, First, Position)
    ;   Position = last
    ).

%   A name needs var/1 only where it would read as a constant.

plain(var(Name), Plain), Name \== true, Name \== false => Plain = Name.
plain(not(Literal), Plain) => Plain = not(Inner), plain(Literal, Inner).
plain(Count, Plain), Count =.. [Kind, K, Literals], integer(K) =>
    maplist(plain, Literals, Names),
    Plain =.. [Kind, K, Names].
plain(Condition, Plain) => Plain = Condition.
