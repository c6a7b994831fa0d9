:- module(pyrulex_conditions,
          [ cube_conditions/4,
            plain_condition/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../diagram/dates').
:- use_module('../diagram/diagram').
:- use_module('../network/perceptron').
:- use_module('../support/operators').
:- set_prolog_flag(optimise, true).

/** <module> Writing a cube as conditions that a person can read
*/

%!  cube_conditions(+Diagram, +Layout, +Cube, -Conditions:list) is det.
%
%   Write Cube as constraint terms such as `age > 30`, in the order of Diagram's inputs.
%   Layout numbers the features of Cube. It is Diagram's own, or one from symmetry.pl.

cube_conditions(Diagram, Layout, Cube, Conditions) :-
    bdd_property(Diagram, inputs(Inputs)),
    foldl(feature_conditions(Layout), Cube, Unsorted, []),
    map_list_to_pairs(input_position(Inputs), Unsorted, Pairs),
    keysort(Pairs, Sorted),
    pairs_values(Sorted, Normal),
    maplist(plain_condition, Normal, Plain),
    with_dates(Diagram, Plain, Conditions).

feature_conditions(Layout, Index-Mask, Conditions, Tail) :-
    feature_at(Layout, Index, feature(Name, Kind, Values)),
    mask_members(Values, Mask, Chosen),
    conditions(Kind, Name, Values, Chosen, Own),
    append(Own, Tail, Conditions).

%   conditions(+Kind, +Name, +Values, +Chosen, -Conditions): find the shortest Conditions
%   which say that the feature has one of the Chosen values.

conditions(boolean, Name, _, [true], Cs) => Cs = [var(Name)].
conditions(boolean, Name, [_, _], [false], Cs) => Cs = [not(var(Name))].
conditions(Kind, Name, Cells, Chosen, Cs), ordered_kind(Kind),
        split_special_cells(Cells, Plain, Specials), Specials \== [] =>
    split_special_cells(Chosen, Interval, Extra),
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

%   Remove Chosen from Values. Both are in the same order, so one pass is enough.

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
%   Convert a condition from normal form to the way that a person writes it. A name keeps
%   its var/1 only where it would otherwise read as `true` or `false`.

plain_condition(var(Name), Plain), Name \== true, Name \== false => Plain = Name.
plain_condition(Name = special(missing), Plain) => Plain = (Name is missing).
plain_condition(Name \= special(missing), Plain) => Plain = (Name is not(missing)).
plain_condition(or(Options), Plain) => maplist(plain_condition, Options, Own), Plain = or(Own).
plain_condition(not(Literal), Plain) => Plain = not(Inner), plain_condition(Literal, Inner).
plain_condition(Count, Plain), Count =.. [Kind, K, Literals], integer(K) =>
    maplist(plain_condition, Literals, Names),
    Plain =.. [Kind, K, Names].
plain_condition(Condition, Plain) => Plain = Condition.
