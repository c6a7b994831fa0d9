:- module(pyrulex_forecast,
          [ scout_count/2,
            draw/3,
            toss/5,
            least_kinds/2,
            least_nodes/3
          ]).
:- use_module(library(aggregate)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- set_prolog_flag(optimise, true).

/** <module> Telling from a few thousand states that there are millions

A _scout_ is a state that goes down one random side of each position, where the sweep
takes both. Scouts that meet in one state show how few states there are: of 4,000,
about eight pairs meet if there are a million. Chance comes from hashes, so every run
gives the same forecast.
*/

%!  scout_count(+MaxStates, -Count) is det.
%
%   Count scouts can show within a few levels that there are more than MaxStates.

scout_count(MaxStates, Count) :-
    Count is 3 * integer(sqrt(MaxStates)).

%!  draw(+Count, +Items:list, -Drawn:list) is det.
%
%   Draw Count of Items at random, with replacement.

draw(Count, Items, Drawn) :-
    compound_name_arguments(Array, items, Items),
    length(Items, Length),
    findall(Item,
            ( between(1, Count, Turn),
              term_hash(draw(Turn), Hash),
              Index is Hash mod Length + 1,
              arg(Index, Array, Item) ),
            Drawn).

%!  toss(+Items:list, +Seed, +Share, -Heads:list, -Tails:list) is det.
%
%   Each of Items is among Heads with the probability Share, and else among Tails.

toss(Items, Seed, Share, Heads, Tails) :-
    term_hash(Seed, Salt),
    Cut is ceiling(Share * (1 << 24)),          % a hash has 24 bits
    toss(Items, Salt, 0, Cut, Heads, Tails).

toss([], _, _, _, [], []).
toss([Item|Items], Salt, Turn, Cut, Heads, Tails) :-
    term_hash(Salt-Turn, Hash),
    Next is Turn + 1,
    (   Hash /\ 0xffffff < Cut
    ->  Heads = [Item|Rest], toss(Items, Salt, Next, Cut, Rest, Tails)
    ;   Tails = [Item|Rest], toss(Items, Salt, Next, Cut, Heads, Rest)
    ).

%!  least_kinds(+Sample:list, -Least) is det.
%
%   What Sample was drawn from has almost surely Least distinct terms, however unequal
%   their chances. This is Chao's lower bound, from the terms that were drawn once and
%   twice. It allows for eight more pairs than it sees, and for a fifth more.

least_kinds(Sample, Least) :-
    msort(Sample, Sorted),
    clumped(Sorted, Clumps),
    pairs_values(Clumps, Counts),
    aggregate_all(count, member(1, Counts), Once),
    aggregate_all(count, member(2, Counts), Twice),
    Least is integer(Once * Once / (2 * (1.2 * Twice + 8))).

%!  least_nodes(+Marks:list, +Total, -Least) is det.
%
%   Total states, taken in random order, almost surely make Least nodes. Marks are
%   States-Nodes at points of the way so far, the last first.
%
%   The rate of new nodes falls ever more slowly, since those that many states share
%   come early. So it stays above the line through its last two averages, of which
%   the later is lowered by three standard errors.

least_nodes([S2-N2, S1-N1, S0-N0|_], Total, Least), S2 > S1, S1 > S0 =>
    Before is (N1 - N0) / (S1 - S0),
    After is min(Before, (N2 - N1) / (S2 - S1)) * (1 - 3 / sqrt(S2 - S1)),
    Fall is (Before - After) / ((S2 - S0) / 2),
    Now is max(0, After - Fall * (S2 - S1) / 2),
    (   Now >= Fall * (Total - S2) -> Ahead is Total - S2 ; Ahead is Now / Fall ),
    Least is N2 + integer(Ahead * (Now - Fall * Ahead / 2)).
least_nodes(_, _, Least) =>
    Least = 0.
