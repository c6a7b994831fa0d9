:- module(pyrulex_cube,
          [ cube_masks/3,
            masks_cube/3,
            counterexample/3,
            cube_conditions/4,
            plain_condition/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../support/operators').
:- use_module('../network/perceptron').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Cubes: conjunctions of conditions on single features

A cube is a list of Feature-Mask pairs. _Masks_ is the same as a term with an
argument for every feature. A _target_ is target(Graph, Layout, Claims), where
the claim If-Then says that node If implies node Then, and Then lies within If.
So Valid-Root claims that an output is active, and Root-0 that it is not known to be.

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

%!  counterexample(+Target, +Masks, -Cube) is semidet.
%
%   The inputs of Cube lie within Masks, and each of them refutes a claim.

counterexample(target(Graph, Layout, Claims), Masks, Cube) :-
    member(If-Then, Claims),
    with_trie(Seen, once(refute(walk(Graph, Layout, Masks, Seen), If, Then, Cube))),
    !.

%   The values of Mask from the lowest up, numbered from 1.

value_in(Mask, Value) :-
    Mask =\= 0,
    (   Value is lsb(Mask) + 1
    ;   Rest is Mask /\ (Mask - 1), value_in(Rest, Value)
    ).

refute(Walk, If, Then, Cube) :-
    If \== Then,
    (   If == 1, Then == 0
    ->  Cube = []
    ;   Walk = walk(Graph, Layout, Masks, Seen),
        triple_key(0, If, Then, Key),
        trie_insert(Seen, Key),
        top_feature(Graph, Layout, If, Then, Index),
        arg(Index, Masks, Mask),
        children(Graph, Layout, Index, If, Ifs),
        children(Graph, Layout, Index, Then, Thens),
        value_in(Mask, Value),
        arg(Value, Ifs, NextIf),
        arg(Value, Thens, NextThen),
        refute(Walk, NextIf, NextThen, Rest),
        Bit is 1 << (Value - 1),
        Cube = [Index-Bit|Rest]
    ).

children(Graph, Layout, Index, Node, Children) :-
    branches(Graph, Layout, Index, Node, List),
    compound_name_arguments(Children, children, List).

%!  cube_conditions(+Layout, +Inputs, +Cube, -Conditions:list) is det.
%
%   Conditions are Cube as constraint terms, in the order of the names Inputs.

cube_conditions(Layout, Inputs, Cube, Conditions) :-
    foldl(feature_conditions(Layout), Cube, Unsorted, []),
    map_list_to_pairs(input_position(Inputs), Unsorted, Pairs),
    keysort(Pairs, Sorted),
    pairs_values(Sorted, Normal),
    maplist(plain_condition, Normal, Conditions).

feature_conditions(Layout, Index-Mask, Conditions, Tail) :-
    feature_at(Layout, Index, feature(Name, Kind, Values)),
    mask_members(Values, Mask, Chosen),
    conditions(Kind, Name, Values, Chosen, Own),
    append(Own, Tail, Conditions).

conditions(boolean, Name, _, [true], Cs) => Cs = [var(Name)].
conditions(boolean, Name, [_, _], [false], Cs) => Cs = [not(var(Name))].
conditions(Kind, Name, Cells, Chosen, Cs), ordered_kind(Kind),
        plain_part(Cells, Plain, Specials), Specials \== [] =>
    plain_part(Chosen, Interval, Extra),
    (   Interval == Plain
    ->  findall(Name \= Cell, ( member(Cell, Specials), \+ memberchk(Cell, Extra) ), Cs)
    ;   ( Interval == [] -> Bounds = [] ; conditions(Kind, Name, Plain, Interval, Bounds) ),
        findall(Name = Cell, member(Cell, Extra), Others),
        ( Bounds = [_, _|_] -> Options = [and(Bounds)|Others] ; append(Bounds, Others, Options) ),
        ( Extra == [] -> Cs = Bounds ; Options = [_] -> Cs = Options ; Cs = [or(Options)] )
    ).
conditions(ordinal, count(Literals), _, [0], Cs) => maplist(negate, Literals, Cs).
conditions(ordinal, count(Literals), Counts, [K], Cs) =>
    ( last(Counts, K) -> Cs = Literals ; Cs = [exactly(K, Literals)] ).
conditions(Kind, Name, Cells, [cell(Above, Next)|Chosen], Cs), number_kind(Kind) =>
    Cells = [cell(Least, _)|_],
    last(Cells, cell(_, Greatest)),
    last([cell(Above, Next)|Chosen], cell(_, UpTo)),
    findall(Bound,
            ( member(bound(Side, Cut, End), [bound(>, Above, Least), bound(=<, UpTo, Greatest)]),
              Cut \== End,
              cut_condition(Kind, Name, Side, Cut, Bound) ),
            Cs).
conditions(category, Name, Values, Chosen, Cs), memberchk(special(other), Chosen) =>
    unchosen(Values, Chosen, Rest),
    ( Rest = [Excluded] -> Cs = [Name \= Excluded] ; Cs = [not(Name in Rest)] ).
conditions(_, Name, _, [Value], Cs) => Cs = [Name = Value].
conditions(Kind, Name, [Least|Values], [From|Chosen], Cs), ordered_kind(Kind) =>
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
conditions(_, Name, Values, Chosen, Cs) =>
    (   unchosen(Values, Chosen, [Excluded]), Excluded \== special(other)
    ->  Cs = [Name \= Excluded]
    ;   Cs = [Name in Chosen]
    ).

%   Chosen is in the order of Values, so one pass does what subtract/3 does in many.

unchosen([], _, []).
unchosen([Value|Values], Chosen, Rest) :-
    (   Chosen = [First|Later], First == Value
    ->  unchosen(Values, Later, Rest)
    ;   Rest = [Value|More],
        unchosen(Values, Chosen, More)
    ).

input_position(Inputs, Condition, Position) :-
    arg(1, Condition, First),
    (   atom(First) -> once(nth1(Position, Inputs, First))
    ;   compound(First) -> input_position(Inputs, First, Position)
    ;   Position = last
    ).

%!  plain_condition(+Normal, -Plain) is det.
%
%   Plain is the condition as a person writes it. A name needs var/1 only where it
%   would read as a constant.

plain_condition(var(Name), Plain), Name \== true, Name \== false => Plain = Name.
plain_condition(Name = special(missing), Plain) => Plain = (Name is missing).
plain_condition(Name \= special(missing), Plain) => Plain = (Name is not(missing)).
plain_condition(or(Options), Plain) => maplist(plain_condition, Options, Own), Plain = or(Own).
plain_condition(not(Literal), Plain) => Plain = not(Inner), plain_condition(Literal, Inner).
plain_condition(Count, Plain), Count =.. [Kind, K, Literals], integer(K) =>
    maplist(plain_condition, Literals, Names),
    Plain =.. [Kind, K, Names].
plain_condition(Condition, Plain) => Plain = Condition.
