:- module(pyrulex_inboxes,
          [ empty_inboxes/2,
            request_outputs/4,
            take_states/5,
            walk_states/3,
            decided_node/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(circuit).
:- use_module(modes).
:- use_module(steps).
:- use_module('../bdd/space').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Passing states from a position of the sweep to its children

Each position has an inbox of requests. This module fills the inboxes and merges equal
requests into states. sweep.pl defines the terms, and shows an example.
*/

%   arrivals counts the requests that were sent to the position, decided ones included.
:- declare_fields(inbox(arrivals, batches)).
%   nodes, low and high each list a node for each output: the state's own, and its children's.
:- declare_fields(state(sums, nodes, low, high)).
%   What all parts of one sweep share. bounds and inboxes have an argument for each position.
%   memo is a trie that caches next_mode/5, and budget comes from sweep_budget/3.
:- declare_fields(sweep(gates, wiring, bounds, inboxes, memo, budget)).

%   item(+Side, +Item, -Sums, -Nodes) reads an item, and is compiled in line. If Side is
%   `low` or `high`, Item is a state that awaits Nodes from that child. Else it is a request.

goal_expansion(item(Side, Item, Sums, Nodes),
               (   Side == low -> fields(Item, state(sums:Sums, low:Nodes))
               ;   Side == high -> fields(Item, state(sums:Sums, high:Nodes))
               ;   Item = Sums-Nodes
               )).

%!  empty_inboxes(+Positions, -Inboxes) is det.
%
%   Create Inboxes, a compound with an empty inbox for each of Positions.

empty_inboxes(Positions, Inboxes) :-
    findall(Inbox, ( member(_, Positions), fields(Inbox, inbox(arrivals:0, batches:[])) ), List),
    compound_name_arguments(Inboxes, inboxes, List).

%!  request_outputs(+Context, +Top, +Outputs:list, -Roots:list) is det.
%
%   Put the first request for the gates Outputs into the inbox of the position Top.
%   The rest of the sweep binds Roots, which has a node for each output.

request_outputs(Context, Top, Outputs, Roots) :-
    same_length(Outputs, Roots),
    maplist(gate_guard, Outputs, Guards),
    fields(Context, sweep(wiring:Wiring)),
    first_mode(Wiring, Guards, Mode),
    send(Context, Top, Mode, [0-Roots], request, 0).

%!  take_states(+Context, +Position, -Arrivals, -Groups:list, -Count) is det.
%
%   Empty the inbox of Position, and merge its requests into Count distinct states.
%   Groups are Mode-States pairs. Arrivals is the number of requests that were sent there.

take_states(Context, Position, Arrivals, Groups, Count) :-
    inbox(Context, Position, Inbox),
    fields(Inbox, inbox(arrivals:Arrivals, batches:Batches)),
    set_field(Inbox, inbox(batches:[])),
    keysort(Batches, Sorted),
    group_pairs_by_key(Sorted, ByMode),
    foldl(merge_batches, ByMode, Groups, 0, Count).

inbox(Context, Position, Inbox) :-
    fields(Context, sweep(inboxes:Inboxes)),
    position_number(Position, Number),
    arg(Number, Inboxes, Inbox).

%   Merge the batches of one mode into distinct states. A batch is a difference list.
%   Adding a gain keeps a batch sorted, so keysort/2 has only runs to merge.

merge_batches(Mode-Batches, Mode-States, Count0, Count) :-
    foldl(chain, Batches, Requests, []),
    keysort(Requests, [Sums-Nodes|Sorted]),
    merge_equal(Sorted, Sums, Nodes, States),
    length(States, Length),
    Count is Count0 + Length.

chain(Items-Tail, Items, Tail).

merge_equal([], Sums, Nodes, [State]) :-
    fields(State, state(sums:Sums, nodes:Nodes)).
merge_equal([Next-NextNodes|Requests], Sums, Nodes, States) :-
    (   Next == Sums
    ->  NextNodes = Nodes,
        merge_equal(Requests, Sums, Nodes, States)
    ;   fields(State, state(sums:Sums, nodes:Nodes)),
        States = [State|Rest],
        merge_equal(Requests, Next, NextNodes, Rest)
    ).

%!  walk_states(+Context, +Position, +Groups:list) is det.
%
%   Send each state of Groups as a request to both children of Position. The answers
%   will bind the fields `low` and `high` of the state.

walk_states(Context, Position, Groups) :-
    position_level(Position, Level),
    position_children(Position, Low, High),
    branch(Context, Level, 0, low, Low, Groups),
    branch(Context, Level, 1, high, High, Groups).

branch(Context, Level, Value, Side, Child, Groups) :-
    fields(Context, sweep(gates:Gates)),
    level_gains(Gates, Level, Value, Gain),
    maplist(branch_group(Context, Child, Side, Gain), Groups).

branch_group(Context, Child, Side, Gain, Mode-States) :-
    (   Child == none
    ->  settle(Mode, Child, States, Side)
    ;   inbox(Context, Child, Inbox),
        fields(Inbox, inbox(arrivals:Arrivals0)),
        length(States, Count),
        Arrivals is Arrivals0 + Count,
        set_field(Inbox, inbox(arrivals:Arrivals)),
        fields(Mode, mode(keep:Keep)),
        Kept is Gain /\ Keep,
        send(Context, Child, Mode, States, Side, Kept)
    ).

%   Put Items in Position's inbox as requests, with Gain added to their sums. Items
%   in which some gates become decided are sent again, in their next mode.

send(Context, Position, Mode, Items, Side, Gain) :-
    fields(Mode, mode(open:Open, keep:Keep, pending:Pending)),
    (   Open =:= 0
    ->  settle(Mode, Position, Items, Side)
    ;   fields(Context, sweep(bounds:Bounds)),
        position_number(Position, Number),
        arg(Number, Bounds, Own),
        fields(Own, bounds(least:Least, most:Most0)),
        Most is Most0 + Pending,
        advance(Items, Side, Gain, Keep, Least, Most, Open, Same, Tail, Changed),
        (   Same == Tail
        ->  true
        ;   inbox(Context, Position, Inbox),
            fields(Inbox, inbox(batches:Batches)),
            set_field(Inbox, inbox(batches:[Mode-(Same-Tail)|Batches]))
        ),
        keysort(Changed, Sorted),
        group_pairs_by_key(Sorted, ByFlags),
        maplist(resend(Context, Position, Mode), ByFlags)
    ).

%   Add Gain to each item. It goes to Same if every open gate stays undecided, that
%   is, if its guard is set by Most and not by Least. Else it goes to Changed, under
%   the Flags of next_mode/5.

advance([], _, _, _, _, _, _, Same, Same, []).
advance([Item|Items], Side, Gain, Keep, Least, Most, Open, Same, Tail, Changed) :-
    item(Side, Item, Sums0, Nodes),
    Sums is (Sums0 + Gain) /\ Keep,
    (   ((Sums + Least) xor (Sums + Most)) /\ Open =:= Open
    ->  Same = [Sums-Nodes|Rest],
        advance(Items, Side, Gain, Keep, Least, Most, Open, Rest, Tail, Changed)
    ;   Flags is (Sums + Least) /\ Open \/ (((Sums + Most) /\ Open) xor Open) >> 1,
        Changed = [Flags-(Sums-Nodes)|Rest],
        advance(Items, Side, Gain, Keep, Least, Most, Open, Same, Tail, Rest)
    ).

resend(Context, Position, Mode0, Flags-Items) :-
    fields(Context, sweep(wiring:Wiring, memo:Memo, budget:Budget)),
    fields(Mode0, mode(open:Open, active:Active, outputs:[Group|_])),
    Key = key(Group, Active, Open, Flags),
    (   trie_lookup(Memo, Key, Mode-Gain)
    ->  true
    ;   charge(Budget, mode),
        next_mode(Wiring, Mode0, Flags, Mode, Gain),
        trie_insert(Memo, Key, Mode-Gain)
    ),
    send(Context, Position, Mode, Items, request, Gain).

%   Bind the nodes of Items at once, because their outputs are decided or Position is `none`.

settle(Mode, Position, Items, Side) :-
    fields(Mode, mode(outputs:Outputs)),
    maplist(decided_node(Mode, Position), Outputs, Nodes),
    answer_items(Items, Side, Nodes).

answer_items([], _, _).
answer_items([Item|Items], Side, Nodes) :-
    item(Side, Item, _, Nodes),
    answer_items(Items, Side, Nodes).

%!  decided_node(+Mode, +Position, +Guard, -Node) is det.
%
%   Node is the diagram at Position of the output with Guard, which Mode has decided:
%   the constraint's node if the output is active, and else 0.

decided_node(Mode, Position, Guard, Node) :-
    fields(Mode, mode(active:Active)),
    (   Active /\ Guard =:= 0
    ->  Node = 0
    ;   position_node(Position, Node)
    ).
