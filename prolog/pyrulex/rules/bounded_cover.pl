:- module(pyrulex_bounded_cover,
          [ bounded_cover/5
          ]).
:- use_module(library(apply)).
:- use_module(library(heaps)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module(library(solution_sequences)).
:- use_module('../support/work').
:- use_module(checker).
:- use_module(cube).
:- use_module(grow).
:- use_module(row_sets).
:- use_module('../diagram/diagram').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Choosing a few proven rules that cover given rows, within a budget

This is greedy set cover. Each output has a _stream_: its uncovered rows, and a pool of the
rules that grow.pl has grown around them. A stream _offers_ the rule that covers most new rows
for its length, and the offer with most new rows is taken. So the search can stop at any time
with the rules that matter most.

Growing rules from more seed rows gives better offers. The number of seeds is limited so that
the effort lasts for all the rules that are still to come.
*/

:- declare_fields(search(budget, pace, max, quota)).
:- declare_fields(stream(output, task, uncovered, pool, offer, count)).

%!  bounded_cover(+Diagram, +Rows, +Options, -Rules:list, -Outcome) is det.
%
%   Choose proven Rules that cover Rows. Rows is rows(Count, Planes, Actives), in random order
%   and encoded as in row_sets.pl. Actives has Output-Set for the rows that activate each
%   output. Rules are rule(Output, Set, Cube), those with most rows first. Outcome is
%   outcome(Stopped, Steps, Seconds), where Stopped is `true` if the budget ran out. Options:
%
%     - max(Count): choose at most Count rules
%     - quota(Count): give each output up to Count rules before any gets more
%     - pace(Steps): the effort to aim for
%     - effort(Steps) and seconds(Seconds): the limits at which the search stops

bounded_cover(Diagram, rows(Count, Planes, Actives), Options, Rules,
              outcome(Stopped, Spent, Passed)) :-
    option(max(Max), Options, 1.0e9),
    option(quota(Quota), Options, 0),
    option(pace(Pace), Options, 25_000_000),
    option(effort(Effort), Options, 1.0e18),
    option(seconds(Seconds), Options, 1.0e9),
    make_budget(Effort, Seconds, Budget),
    fields(Search, search(budget:Budget, pace:Pace, max:Max, quota:Quota)),
    diagram_parts(Diagram, _, Layout, _),
    make_checker(Diagram, Budget, Checker),
    All is (1 << Count) - 1,
    make_columns(Layout, All, Planes, Columns),
    maplist(make_stream(Diagram, Checker, Columns, All), Actives, Streams),
    exclude(covered, Streams, Open),
    Yield is max(1, Count // 20),
    choose(Open, Search, 0, Yield, [], Chosen, Stopped),
    drop_redundant(Chosen, Rules),
    spent(Budget, Spent, Passed).

make_stream(Diagram, Checker, Columns, All, Output-Active, Stream) :-
    diagram_parts(Diagram, _, Layout, Valid),
    diagram_root(Diagram, Output, Root),
    cube_masks(Layout, [], Everything),
    Others is All xor Active,
    first_rows(Others, 2000, Negatives),
    empty_heap(Pool),
    Task = task(Layout, Columns, claim(Checker, Valid-Root, Everything), Active, Negatives),
    fields(Stream, stream(output:Output, task:Task, uncovered:Active, pool:Pool, offer:none,
                          count:0)).

covered(Stream) :-
    fields(Stream, stream(uncovered:Uncovered)),
    Uncovered =:= 0.

%   Take the best offer until all rows are covered or a limit is reached. Count rules are
%   chosen so far, and the last of them covered Yield new rows.

choose(Streams, Search, Count, Yield, Chosen0, Chosen, Stopped) :-
    fields(Search, search(max:Max)),
    (   Streams == []
    ->  Chosen = Chosen0, Stopped = false
    ;   Count >= Max
    ->  drop_redundant(Chosen0, Needed),
        length(Needed, Fewer),
        (   Fewer < Max
        ->  choose(Streams, Search, Fewer, Yield, Needed, Chosen, Stopped)
        ;   Chosen = Needed, Stopped = false
        )
    ;   select(Stream0, Streams, Stream, Offering),
        fields(Stream0, stream(offer:none))
    ->  offer_deadline(Streams, Search, Count, Yield, End),
        (   offer(Stream0, Search, End, Stream)
        ->  choose(Offering, Search, Count, Yield, Chosen0, Chosen, Stopped)
        ;   convlist(offered, Streams, Offers),
            Room is integer(Max - Count),
            findall(Offer, limit(Room, member(Offer, Offers)), Last),
            append(Last, Chosen0, Chosen),
            Stopped = true
        )
    ;   map_list_to_pairs(priority(Search), Streams, Pairs),
        sort(1, @>=, Pairs, [(_-New)-Best|Rest]),
        pairs_values(Rest, Others),
        take(Best, Rule, Taken),
        exclude(covered, [Taken|Others], Open),
        Next is Count + 1,
        choose(Open, Search, Next, New, [Rule|Chosen0], Chosen, Stopped)
    ).

%   End is the share of the pace at which the next offer must stop trying seeds. Later rules
%   cover ever fewer rows, so expect more of them than the last Yield suggests.

offer_deadline(Streams, Search, Count, Yield, End) :-
    fields(Search, search(max:Max)),
    foldl(add_uncovered, Streams, 0, Uncovered),
    length(Streams, Outputs),
    Coming is min(Max - Count, Uncovered * min(1, 3 / Yield)) + Outputs + 10,
    pace_spent(Search, Share),
    End is Share + (1 - Share) * 1.5 / Coming.

pace_spent(Search, Share) :-
    fields(Search, search(budget:Budget, pace:Pace)),
    share_spent(Budget, Pace, 0.6, Share).

add_uncovered(Stream, Count0, Count) :-
    fields(Stream, stream(uncovered:Uncovered)),
    Count is Count0 + popcount(Uncovered).

%   Grow new rules into a stream's pool, and make the best one its offer. Fails if the budget
%   runs out before the first seed has given a rule.

offer(Stream0, Search, End, Stream) :-
    Stream0 = stream(Output, Task, Uncovered, Pool0, _, Count),
    first_rows(Uncovered, 2000, Wanted),
    Tries is min(100, popcount(Wanted)),
    From is Count * 7919 mod (msb(Wanted) + 1),     % so that each offer has other seeds
    findall(Rule, grown_rule(Tries, From, Search, End, Task, Wanted, Rule), Fresh),
    sort(Fresh, [First|Others]),
    foldl(add_rule(Uncovered), [First|Others], Pool0, Pool1),
    best_rule(Uncovered, Pool1, Best, Pool),
    Stream = stream(Output, Task, Uncovered, Pool, Best, Count).

grown_rule(Tries, From, Search, End, Task, Wanted, Rule) :-
    next_row(Wanted, From, Seed),
    (   within_budget(grow_rule(Task, Wanted, Seed, Rule))
    ;   Tries > 1,
        pace_spent(Search, Share),
        Share < End,
        Fewer is Tries - 1,
        After is Seed + 1,
        grown_rule(Fewer, After, Search, End, Task, Wanted, Rule)
    ).

add_rule(Uncovered, Rule, Pool0, Pool) :-
    cost(Uncovered, Rule, Cost),
    ( Cost = Yield-_, Yield =:= 0 -> Pool = Pool0 ; add_to_heap(Pool0, Cost, Rule, Pool) ).

%   Score a rule by its new rows for each condition, and then by all its rows. Both are
%   negated, as the heap gives the lowest cost first.

cost(Uncovered, rule(Rows, Cube), Yield-Support) :-
    length(Cube, Length),
    Yield is -popcount(Rows /\ Uncovered) / (Length + 0.5),
    Support is -popcount(Rows).

%   Take the best rule from the pool. Costs only rise as rows get covered, so the first rule
%   whose stored cost is still right is the best.

best_rule(Uncovered, Pool0, Best, Pool) :-
    get_from_heap(Pool0, Known, Rule, Pool1),
    (   cost(Uncovered, Rule, Known)
    ->  Best = Rule, Pool = Pool1
    ;   add_rule(Uncovered, Rule, Pool1, Pool2),
        best_rule(Uncovered, Pool2, Best, Pool)
    ).

offered(Stream, rule(Output, Rows, Cube)) :-
    fields(Stream, stream(output:Output, offer:rule(Rows, Cube))).

priority(Search, Stream, Rank-New) :-
    fields(Search, search(quota:Quota)),
    fields(Stream, stream(uncovered:Uncovered, offer:rule(Rows, _), count:Count)),
    Rank is -min(Count, Quota),
    New is popcount(Rows /\ Uncovered).

take(Stream0, Rule, stream(Output, Task, Left, Pool, none, Next)) :-
    Stream0 = stream(Output, Task, Uncovered, Pool, rule(Rows, _), Count),
    offered(Stream0, Rule),
    Left is Uncovered /\ \Rows,
    Next is Count + 1.

%   Drop each rule whose rows are covered by the other rules of its output, starting with the
%   rule that has fewest rows.

drop_redundant(Rules, Kept) :-
    map_list_to_pairs(arg(1), Rules, Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Groups),
    pairs_values(Groups, ByOutput),
    foldl(drop_redundant_of_output, ByOutput, [], Unsorted),
    widest_first(Unsorted, Kept).

drop_redundant_of_output(Rules, Kept0, Kept) :-
    widest_first(Rules, Widest),
    scanl(add_rows, Widest, 0, Unions),
    reverse(Unions, [_|Wider]),
    reverse(Widest, Narrowest),
    foldl(keep_needed, Narrowest, Wider, 0-Kept0, _-Kept).

widest_first(Rules, Sorted) :-
    map_list_to_pairs(support, Rules, Pairs),
    sort(1, @>=, Pairs, Descending),
    pairs_values(Descending, Sorted).

support(rule(_, Rows, _), Support) :-
    Support is popcount(Rows).

add_rows(rule(_, Rows, _), Union0, Union) :-
    Union is Union0 \/ Rows.

keep_needed(Rule, Wider, Before0-Kept0, Before-Kept) :-
    arg(2, Rule, Rows),
    (   Rows /\ (Before0 \/ Wider) =:= Rows
    ->  Before = Before0, Kept = Kept0
    ;   Before is Before0 \/ Rows, Kept = [Rule|Kept0]
    ).
