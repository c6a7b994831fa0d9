:- module(pyrulex_cover,
          [ cover_size/4,
            shortest_cube/4,
            lazy_cube/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Irredundant covers by prime implicants

This is the recursion of Minato and Morreale, widened to features of many
values. It covers every input of Lower by cubes that stay inside Upper. A cube is
a list of Feature-Mask pairs. No cube can be dropped, and no mask can be widened;
the masks of an ordered feature are intervals.

At the top feature, the sets of values are taken from small to large. A set
covers what is still uncovered under its values and would leave Upper if the set
were any larger.

Covers is covers(Store, Layout, Trie), and the trie remembers each sub-cover as
cover(Union, Count, Lengths, Feature, Parts). Lengths has a bit for each length
of a cube, and Parts are part(Mask, Lower, Upper).
*/

%!  cover_size(+Covers, +Lower, +Upper, -Count) is det.
%
%   Build the cover of Lower within Upper and count its cubes, without listing them.

cover_size(Covers, Lower, Upper, Count) :-
    cover(Covers, Lower, Upper, cover(_, Count, _, _, _)).

cover(_, 0, _, Cover) => Cover = cover(0, 0, 0, none, []).
cover(_, _, 1, Cover) => Cover = cover(1, 1, 1, none, []).
cover(Covers, Lower, Upper, Cover) =>
    Covers = covers(Store, Layout, Memo),
    triple_key(0, Lower, Upper, Key),
    (   trie_lookup(Memo, Key, Known)
    ->  Cover = Known
    ;   split(Covers, Lower, Upper, Split, Masks, Lowers),
        Split = split(Feature, _, All, _),
        findall(0, member(_, Lowers), None),
        foldl(cover_part(Covers, Split), Masks, state(Lowers, None, 0, 0, Parts),
              state(_, Unions, Count, Lengths, [])),
        branch_node(Store, Layout, Feature, Unions, Union),
        Cover = cover(Union, Count, Lengths, Feature-All, Parts),
        trie_insert(Memo, Key, Cover)
    ).

cover_part(Covers, Split, Mask, State0, State) :-
    State0 = state(Lowers0, Unions0, Count0, Lengths0, Parts),
    arg(1, Covers, Store),
    part(Store, Split, Mask, Lowers0, Lower, Upper),
    (   Lower == 0
    ->  State = State0
    ;   cover(Covers, Lower, Upper, cover(Union, More, Below, _, _)),
        Count is Count0 + More,
        (   arg(3, Split, Mask)
        ->  Lengths is Lengths0 \/ Below, Lowers = Lowers0
        ;   Lengths is Lengths0 \/ Below << 1,
            update(Lowers0, Mask, bdd_diff(Store), Union, Lowers)
        ),
        update(Unions0, Mask, bdd_or(Store), Union, Unions),
        Parts = [part(Mask, Lower, Upper)|Tail],
        State = state(Lowers, Unions, Count, Lengths, Tail)
    ).

%   Apply Operation with Node to the list entries whose positions are in Mask.

update([], _, _, _, []).
update([Old|Olds], Mask, Operation, Node, [New|News]) :-
    (   Mask /\ 1 =:= 1 -> call(Operation, Old, Node, New) ; New = Old ),
    Rest is Mask >> 1,
    update(Olds, Rest, Operation, Node, News).

%   Split Lower and Upper on their top feature, and list the Masks to try, smallest first.

split(covers(Store, Layout, _), Lower, Upper, split(Feature, Order, All, Uppers), Masks, Lowers) :-
    top_feature(Store, Layout, Lower, Upper, Feature),
    feature_at(Layout, Feature, Cells),
    order_mask(Cells, Order),
    feature_values(Layout, Feature, All),
    branches(Store, Layout, Feature, Lower, Lowers),
    branches(Store, Layout, Feature, Upper, Uppers),
    (   All == 0b11
    ->  Masks = [0b10, 0b01, 0b11]
    ;   foldl(bdd_or(Store), Lowers, 0, Needed),
        findall(Size-Mask,
                ( signature(Uppers, Store, Needed, 1, 0, Signature),
                  usable(Order, Signature, Mask),
                  Size is popcount(Mask) ),
                Pairs),
        sort(Pairs, Sorted),
        pairs_values(Sorted, Masks)
    ).

%   Enumerate the signatures of the points of Region. A point gives values to the features
%   below this one. Its _signature_ is the set of this feature's values with which it lies
%   inside Upper. Only a signature, or an interval of one, can be the mask of a prime
%   implicant.

signature([], _, _, _, Signature, Signature).
signature([Upper|Uppers], Store, Region, Bit, Signature0, Signature) :-
    (   bdd_and(Store, Region, Upper, Part), Signature1 is Signature0 \/ Bit
    ;   bdd_diff(Store, Region, Upper, Part), Signature1 = Signature0
    ),
    Part \== 0,
    Next is Bit << 1,
    signature(Uppers, Store, Part, Next, Signature1, Signature).

usable(Order, Signature, Mask), Signature /\ Order =:= 0 =>
    Mask = Signature.
usable(Order, Signature, Mask) =>
    run(Signature /\ Order, Run),
    Mask is Run \/ (Signature /\ \Order).

%   Enumerate the runs of consecutive bits in Set.

run(Set, Run) :-
    Set =\= 0,
    First is Set /\ \(Set + (1 << lsb(Set))),
    (   Run = First
    ;   Rest is Set xor First, run(Rest, Run)
    ).

%   Find the subproblem for Mask: Lower is what no larger mask can cover, and Upper is what
%   all values of Mask allow.

part(Store, split(_, Order, All, Uppers), Mask, Lowers, Lower, Upper) :-
    Run is Mask /\ Order,
    (   Run =:= 0
    ->  Beside is All xor Mask
    ;   Beside is (Run << 1 \/ Run >> 1 \/ \Order) /\ (All xor Mask)
    ),
    mask_members(Lowers, Mask, Uncovered),
    foldl(bdd_or(Store), Uncovered, 0, Wanted),
    mask_members(Uppers, Beside, Wider),
    foldl(remove(Store), Wider, Wanted, Lower),
    (   Lower == 0
    ->  Upper = 0
    ;   mask_members(Uppers, Mask, Allowed),
        foldl(bdd_and(Store), Allowed, 1, Upper)
    ).

remove(Store, G, F, Node) :-
    bdd_diff(Store, F, G, Node).

%!  shortest_cube(+Covers, +Lower, +Upper, -Cube) is nondet.
%
%   Enumerate the cubes of the cover, the shortest first. This builds the whole cover first.

shortest_cube(Covers, Lower, Upper, Cube) :-
    cover(Covers, Lower, Upper, cover(_, _, Lengths, _, _)),
    Lengths > 0,
    Longest is msb(Lengths),
    between(0, Longest, Length),
    cube_of_length(Covers, Lower, Upper, Length, Cube).

cube_of_length(Covers, Lower, Upper, Length, Cube) :-
    cover(Covers, Lower, Upper, cover(_, _, Lengths, Top, Parts)),
    Length >= 0,
    getbit(Lengths, Length) =:= 1,
    (   Top = Feature-All
    ->  member(part(Mask, PartLower, PartUpper), Parts),
        (   Mask == All
        ->  Cube = Rest, Left = Length
        ;   Cube = [Feature-Mask|Rest], Left is Length - 1
        ),
        cube_of_length(Covers, PartLower, PartUpper, Left, Rest)
    ;   Cube = []
    ).

%!  lazy_cube(+Covers, +Lower, +Upper, -Cube) is nondet.
%
%   Enumerate the cubes of the cover in the order in which they are found, so that the first
%   comes without building the whole cover.

lazy_cube(_, 0, _, _) => fail.
lazy_cube(_, _, 1, Cube) => Cube = [].
lazy_cube(Covers, Lower, Upper, Cube) =>
    split(Covers, Lower, Upper, Split, Masks, Lowers),
    lazy_parts(Masks, Covers, Split, Lowers, Cube).

lazy_parts([Mask|Masks], Covers, Split, Lowers0, Cube) :-
    arg(1, Covers, Store),
    part(Store, Split, Mask, Lowers0, Lower, Upper),
    (   Split = split(Feature, _, All, _),
        ( Mask == All -> Cube = Rest ; Cube = [Feature-Mask|Rest] ),
        lazy_cube(Covers, Lower, Upper, Rest)
    ;   Masks \== [],
        cover(Covers, Lower, Upper, cover(Union, _, _, _, _)),
        update(Lowers0, Mask, bdd_diff(Store), Union, Lowers),
        lazy_parts(Masks, Covers, Split, Lowers, Cube)
    ).
