:- module(pyrulex_sweep,
          [ sweep_network/6
          ]).
:- use_module(library(aggregate)).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module(circuit).
:- use_module('../support/errors').
:- use_module(forecast).
:- use_module(gate_tables).
:- use_module(modes).
:- use_module(steps).
:- use_module(upward).
:- use_module('../network/perceptron').
:- use_module('../bdd/space').
:- use_module('../bdd/store').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> The tuned path: a network's diagram without intermediate diagrams

The sweep goes down through the inputs with the units' partial sums, and makes
the nodes on its way back. Take one unit y, active iff at least two of a, b and
c are true, and no constraint:

    position    inputs so far    state    what happens
    before a    none             sum 0
    before b    a=0              sum 0
                a=1              sum 1
    before c    a=0 b=0                   y is decided: node 0
                a=0 b=1          sum 1    these two merge
                a=1 b=0          sum 1
                a=1 b=1                   y is decided: node 1

  - A _gate_ is a unit with positive integer weights (circuit.pl). Here y has the
    weights 1, 1 and 1, and _needs_ a sum of 2.
  - A _position_ is a place between two inputs, and what the constraint still asks
    there (space.pl). Its _size_ is the number of valid ways to go on: 4 before b.
  - A gate is _decided_ once no way to go on can change it, and else _open_ as long
    as an output depends on it. A _mode_ says which gates are open (modes.pl).
  - A _state_ is the partial sums of the open gates, _packed_ in one integer. The
    _gain_ of an input is what it adds to them: 1 for a=1, and 0 for a=0.
  - A _request_, Sums-Nodes, asks a position for the nodes of a state, one for each
    output. It waits in the position's _inbox_, in a _batch_ of one mode. Equal
    requests merge by unifying their Nodes, which are still unbound.
  - A _table_ has a bit for each way to go on. Before b, with bc=00 as the lowest
    bit, y is 0b1000 for the sum 0, and 0b1110 for the sum 1. Both have the half
    0b10, which is the node that tests c.

There are three steps:

  1. _Down._ Visit the positions from the top. Merge the requests into states, and
     _walk_ each state: send a request to the low child, and one to the high child.
  2. _Tables._ Where few enough ways remain and states hardly merge any more, do
     not walk. Compute each state's tables (gate_tables.pl), and halve them into nodes.
  3. _Up._ Make the nodes of each walked state from those of its two children (upward.pl).

The example shows both means. A network as small as this one needs only tables.
*/

%   Arrivals counts the requests that were sent here, decided ones included.
:- declare_fields(inbox(arrivals, batches)).
%   Bounds and inboxes have an argument for each position. Memo caches next_mode/5, and sums
%   position_sum/4. Sole is the deepest level with just one position. Scouted is the number of
%   states when scouts last went out. Budget is that of steps.pl.
:- declare_fields(sweep(store, gates, wiring, positions, bounds, inboxes, memo, sums, sole,
                        scouted, budget)).

%   item(+Side, +Item, -Sums, -Nodes) is compiled in line. An item is a state that
%   awaits Nodes from its `low` or `high` child, or else a `request`.

goal_expansion(item(Side, Item, Sums, Nodes),
               (   Side == low -> fields(Item, state(sums:Sums, low:Nodes))
               ;   Side == high -> fields(Item, state(sums:Sums, high:Nodes))
               ;   Item = Sums-Nodes
               )).

%!  sweep_network(+Network, +Store, +Layout, +Positions, +Options, -Roots) is det.
%
%   Build the nodes of Network in Store. Roots are "output and constraint" for each
%   output, and Positions are those of the constraint. Options are as in with_store/3.

sweep_network(Network, Store, Layout, Positions, Options, Roots) :-
    network_circuit(Network, Layout, Gates, Outputs),
    pairs_keys_values(Wanted, Outputs, Roots),
    Positions = [Top|_],
    partition(lone_unit(Top), Wanted, Lone, Others),
    maplist(unit_node(Store), Lone),
    (   Others == []
    ->  true
    ;   with_trie(Memo, sweep(Gates, Others, Lone, Store, Positions, Memo, Options))
    ).

%   Without a constraint, an output that reads the inputs directly is built
%   faster on its own, by threshold_fold/6.

lone_unit(Top, Gate-_) :-
    fields(Gate, gate(sources:[])),
    position_node(Top, 1).

unit_node(Store, Gate-Root) :-
    fields(Gate, gate(need:Need, inputs:Inputs)),
    findall((Level-Signed)-Weight,
            ( compound(Inputs), arg(Level, Inputs, Signed), Signed =\= 0, Weight is abs(Signed) ),
            Terms),
    threshold_fold(Terms, Need, literal_node(Store), 0, 1, Root).

literal_node(Store, Level-Signed, IfFalse, IfTrue, Node) :-
    (   Signed > 0
    ->  make_node(Store, Level, IfFalse, IfTrue, Node)
    ;   make_node(Store, Level, IfTrue, IfFalse, Node)
    ).

sweep(Gates, Wanted, Lone, Store, Positions, Memo, Options) :-
    length(Positions, Count),
    new_budget(Gates, Options, Budget),
    spend(Budget, positions(Count)),
    wiring(Gates, Wiring),
    position_bounds(Gates, Positions, Bounds),
    empty_inboxes(Positions, Inboxes),
    sweep_limits(Gates, Positions, Options, Limits),
    findall(Sums, ( member(_, Gates), compound_name_arity(Sums, sums, Count) ), SumList),
    compound_name_arguments(AllSums, gates, SumList),
    deepest_sole_level(Positions, Sole),
    fields(Context, sweep(store:Store, gates:Gates, wiring:Wiring, positions:Positions,
                          bounds:Bounds, inboxes:Inboxes, memo:Memo, sums:AllSums, sole:Sole,
                          scouted:0, budget:Budget)),
    Positions = [Top|_],
    output_groups(Gates, Wiring, Wanted, Groups),
    maplist(start(Context, Top), Groups),
    foldl(visit(Context, Limits), Positions, down(0, 0-0, [], []),
          down(Seen, _, Walked, Tabled)),
    Limits = limits(_, _, Report),
    report_states(Report, Seen, Seen),
    (   Lone \== [] -> true
    ;   Walked = [Deepest-_|_] -> reserve_levels(Positions, Deepest)
    ;   reserve_levels(Positions, 0)
    ),
    node_limit(Options, MaxNodes),
    maplist(finish_in_stages(Context, MaxNodes), Tabled),
    ( Lone == [], position_node(Top, 1) -> Alone = true ; Alone = false ),
    maplist(finish_walked(Store, Alone), Walked).

empty_inboxes(Positions, Inboxes) :-
    findall(Inbox, ( member(_, Positions), fields(Inbox, inbox(arrivals:0, batches:[])) ), List),
    compound_name_arguments(Inboxes, inboxes, List).

%   Bound the memory in use: MaxStates limits the states, and MaxTable the bits of a table.

sweep_limits(Gates, Positions, Options, limits(MaxStates, MaxTable, Report)) :-
    last(Gates, Last),
    gate_guard(Last, Guard),
    Width is msb(Guard) + 1,
    Affordable is 1_200_000_000 // (150 + Width // 4),
    node_limit(Options, MaxNodes),
    MaxStates is min(200_000 + 4 * MaxNodes, Affordable),
    maplist(position_size, Positions, Sizes),
    msort(Sizes, Rising),
    Bits is (1 << 31) // Width,
    first_unaffordable(Rising, Bits, TooLarge),
    MaxTable is max(1 << 10, min(min(1 << 16, Bits // 8), TooLarge - 1)),
    option(progress(Report), Options, none).

%   Sums are kept for each position below a table, and under a constraint those are many.

first_unaffordable([], _, TooLarge) :-
    TooLarge is 1 << 31.
first_unaffordable([Size|Sizes], Bits, TooLarge) :-
    Left is Bits - Size,
    ( Left < 0 -> TooLarge = Size ; first_unaffordable(Sizes, Left, TooLarge) ).

%   Outputs that depend on the same gates over the inputs are built together.
%   Walking unrelated ones together would multiply their states.

output_groups(Gates, Wiring, Wanted, Groups) :-
    map_list_to_pairs(input_gates(Gates, Wiring), Wanted, Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Grouped),
    pairs_values(Grouped, Groups).

input_gates(Gates, Wiring, Output-_, Numbers) :-
    gate_guard(Output, Guard),
    first_mode(Wiring, [Guard], Mode),
    open_gates(Gates, Mode, Open),
    findall(Number,
            ( member(Gate, Open), fields(Gate, gate(number:Number, inputs:Inputs)),
              Inputs \== none ),
            Numbers).

start(Context, Top, Group) :-
    pairs_keys_values(Group, Outputs, Roots),
    maplist(gate_guard, Outputs, Guards),
    fields(Context, sweep(wiring:Wiring)),
    first_mode(Wiring, Guards, Mode),
    send(Context, Top, Mode, [0-Roots], request, 0).


                 /*******************************
                 *             DOWN             *
                 *******************************/

%   Merge a position's requests into states, and walk them or leave them to tables.
%   Kept / Arrived is the share of recent requests that neither merged nor ended.
%   Earlier positions count in it with fading weight, since states merge in bursts.

visit(Context, limits(MaxStates, MaxTable, Report), Position,
      down(Seen0, Kept0-Arrived0, Walked0, Tabled0), down(Seen, Kept-Arrived, Walked, Tabled)) :-
    take_batches(Context, Position, Arrivals, ByMode),
    foldl(merge_batches, ByMode, Groups, 0, Count),
    Seen is Seen0 + Count,
    Kept is 0.85 * Kept0 + Count,
    Arrived is 0.85 * Arrived0 + Arrivals,
    position_size(Position, Size),
    (   Count =:= 0
    ->  Walked = Walked0, Tabled = Tabled0
    ;   (   Seen > MaxStates
        ;   Kept >= 0.9 * Arrived,
            Room is MaxStates - Seen,
            Room < 2 * Count * Size // MaxTable,
            scout_count(MaxStates, Scouts), Count >= Scouts,
            scouts_are_due(Context, Seen),
            too_many_ahead(Context, Position, Groups, Scouts, MaxTable, Room)
        )
    ->  limit_error(states(MaxStates))
    ;   Size =< MaxTable, Kept >= 0.8 * Arrived
    ->  Walked = Walked0,
        forall(member(Mode-States, Groups), charge_tables(Context, Size, Mode, States)),
        to_tables(Context, Position-Groups, Tabled0, Tabled)
    ;   fields(Context, sweep(budget:Budget)),
        length(Groups, Modes),
        spend(Budget, walk(Count, Modes)),
        position_level(Position, Level),
        position_children(Position, Low, High),
        branch(Context, Level, 0, low, Low, Groups),
        branch(Context, Level, 1, high, High, Groups),
        Walked = [Level-Groups|Walked0], Tabled = Tabled0,
        report_states(Report, Count, Seen)
    ).

charge_tables(Context, Size, Mode, States) :-
    fields(Context, sweep(gates:Gates, budget:Budget)),
    length(States, Count),
    spend(Budget, tables(Count, Size, Gates, Mode)).

%   Tables wait for reserve_levels/2 only where that can help them. Elsewhere they make
%   their nodes at once, which shows early if those are too many.

to_tables(Context, Position-Groups, Tabled0, Tabled) :-
    fields(Context, sweep(sole:Sole)),
    position_level(Position, Level),
    (   Level > Sole
    ->  finish_by_tables(Context, Position-Groups),
        Tabled = Tabled0
    ;   Tabled = [Position-Groups|Tabled0]
    ).

report_states(Report, New, Seen) :-
    ( Report \== none, New > 10_000 -> call(Report, states, Seen) ; true ).

take_batches(Context, Position, Arrivals, ByMode) :-
    inbox(Context, Position, Inbox),
    fields(Inbox, inbox(arrivals:Arrivals, batches:Batches)),
    set_field(Inbox, inbox(batches:[])),
    keysort(Batches, Sorted),
    group_pairs_by_key(Sorted, ByMode).

inbox(Context, Position, Inbox) :-
    fields(Context, sweep(inboxes:Inboxes)),
    position_number(Position, Number),
    arg(Number, Inboxes, Inbox).

%   Turn the batches of one mode into distinct states. A batch is a difference list.
%   Adding a gain keeps a batch sorted, so keysort/2 has only runs to merge.

merge_batches(Batches, Mode-States, Count0, Count) :-
    requests(Batches, Mode-Requests),
    keysort(Requests, [Sums-Nodes|Sorted]),
    merge_equal(Sorted, Sums, Nodes, States),
    length(States, Length),
    Count is Count0 + Length.

requests(Mode-Batches, Mode-Requests) :-
    foldl(chain, Batches, Requests, []).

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
    ;   spend(Budget, mode),
        next_mode(Wiring, Mode0, Flags, Mode, Gain),
        trie_insert(Memo, Key, Mode-Gain)
    ),
    send(Context, Position, Mode, Items, request, Gain).

%   Answer Items at once: their outputs are decided, or no valid input goes this way.

settle(Mode, Position, Items, Side) :-
    fields(Mode, mode(outputs:Outputs)),
    maplist(decided_node(Mode, Position), Outputs, Nodes),
    answer_items(Items, Side, Nodes).

decided_node(Mode, Position, Guard, Node) :-
    fields(Mode, mode(active:Active)),
    (   Active /\ Guard =:= 0
    ->  Node = 0
    ;   position_node(Position, Node)
    ).

answer_items([], _, _).
answer_items([Item|Items], Side, Nodes) :-
    item(Side, Item, _, Nodes),
    answer_items(Items, Side, Nodes).


                 /*******************************
                 *            SCOUTS            *
                 *******************************/

%   After a trip that showed nothing, scouts wait until there are three times the states.

scouts_are_due(Context, Seen) :-
    fields(Context, sweep(scouted:Before)),
    Seen > 3 * Before,
    nb_set_field(Context, sweep(scouted:Seen)).

%   True if scouts (forecast.pl) show that the states of Groups lead to more than Room
%   others within 32 levels. They have inboxes of their own, and leave no trace if not.

too_many_ahead(Context, Position, Groups, Count, MaxTable, Room) :-
    fields(Context, sweep(positions:Positions)),
    empty_inboxes(Positions, Inboxes),
    set_field(Context, sweep(inboxes:Inboxes)),
    findall(Index-Sums,
            ( nth1(Index, Groups, _-States), member(State, States),
              fields(State, state(sums:Sums)) ),
            All),
    draw(Count, All, Drawn),
    keysort(Drawn, Sorted),
    group_pairs_by_key(Sorted, ByIndex),
    maplist(first_scouts(Groups), ByIndex, Scouts),
    scout(Context, Position, Scouts),
    position_level(Position, Level),
    Deepest is Level + 32,
    scouts_find(Positions, Context, Deepest, MaxTable, Room).

first_scouts(Groups, Index-Drawn, Mode-Requests) :-
    nth1(Index, Groups, Mode-_),
    pairs_keys(Requests, Drawn).

scouts_find([Position|Positions], Context, Deepest, MaxTable, Room0) :-
    position_level(Position, Level),
    Level =< Deepest,
    take_batches(Context, Position, _, ByMode),
    maplist(requests, ByMode, Scouts),
    findall(Index-Sums, ( nth1(Index, Scouts, _-Requests), member(Sums-_, Requests) ), Met),
    least_kinds(Met, Least),
    Room is Room0 - Least,
    (   Room < 0
    ->  true
    ;   position_size(Position, Size),
        ( Size > MaxTable, Scouts \== [] -> scout(Context, Position, Scouts) ; true ),
        scouts_find(Positions, Context, Deepest, MaxTable, Room)
    ).

scout(Context, Position, Scouts) :-
    position_children(Position, Low, High),
    maplist(position_size, [Position, High], [Size, HighSize]),
    position_number(Position, Number),
    Share is HighSize rdiv Size,
    maplist(part_group(Number, Share), Scouts, Lows, Highs),
    position_level(Position, Level),
    branch(Context, Level, 0, request, Low, Lows),
    branch(Context, Level, 1, request, High, Highs).

part_group(Seed, Share, Mode-Requests, Mode-Lows, Mode-Highs) :-
    toss(Requests, Seed-Mode, Share, Highs, Lows).


                 /*******************************
                 *            TABLES            *
                 *******************************/

%   Many states go in random stages that double, so that the first ones can show that
%   all together make too many nodes.

finish_in_stages(Context, MaxNodes, Position-Groups) :-
    state_count(Groups, Total),
    stages(Groups, Total, [], Stages),
    foldl(finish_stage(Context, Position, Total, MaxNodes), Stages, [0-0], _).

stages(Groups, Count, Later, Stages) :-
    (   Count < 512
    ->  Stages = [Groups|Later]
    ;   maplist(part_group(Count, 0.5), Groups, Early, Late),
        Half is Count // 2,
        stages(Early, Half, [Late|Later], Stages)
    ).

finish_stage(Context, Position, Total, MaxNodes, Groups, Marks0, Marks) :-
    finish_by_tables(Context, Position-Groups),
    fields(Context, sweep(store:Store)),
    store_size(Store, Nodes),
    state_count(Groups, Count),
    Marks0 = [Before-_|_],
    Done is Before + Count,
    Marks = [Done-Nodes|Marks0],
    least_nodes(Marks, Total, Least),
    ( Least > 1.1 * MaxNodes -> limit_error(nodes(MaxNodes)) ; true ).

state_count(Groups, Count) :-
    aggregate_all(sum(Length), ( member(_-States, Groups), length(States, Length) ), Count).

finish_by_tables(Context, Position-Groups) :-
    fields(Context, sweep(store:Store, gates:Gates, sums:AllSums)),
    maplist(finish_group(Store, Gates, AllSums, Position), Groups).

finish_group(_, _, _, _, _-[]) => true.
finish_group(Store, Gates, AllSums, Position, Mode-States) =>
    open_gates(Gates, Mode, Open),
    maplist(gate_sum(AllSums, Position), Open, Jobs),
    position_size(Position, Size),
    Ones is (1 << Size) - 1,
    compound_name_arity(AllSums, _, Count),
    compound_name_arity(Tables, tables, Count),
    fields(Mode, mode(outputs:Guards)),
    maplist(output_table(Open, Tables, Mode, Position), Guards, Results),
    % Backtracking frees a state's tables at once; the store keeps its nodes.
    findall(Nodes,
            ( member(State, States),
              fields(State, state(sums:Sums)),
              maplist(evaluate(Sums, Tables, Ones), Jobs),
              maplist(result_node(Store, Position), Results, Nodes) ),
            Found),
    maplist(answer_state, States, Found).

answer_state(State, Nodes) :-
    fields(State, state(nodes:Nodes)).

gate_sum(AllSums, Position, Gate, Gate-Sum) :-
    fields(Gate, gate(number:GateNumber)),
    arg(GateNumber, AllSums, Sums),
    position_sum(Position, Gate, Sums, Sum).

output_table(Open, Tables, Mode, Position, Guard, Result) :-
    (   member(Gate, Open), gate_guard(Gate, Guard)
    ->  fields(Gate, gate(number:Number)),
        arg(Number, Tables, Table),
        Result = table(Table)
    ;   decided_node(Mode, Position, Guard, Node),
        Result = node(Node)
    ).

evaluate(Sums, Tables, Ones, Gate-Sum) :-
    fields(Gate, gate(number:Number, sources:Sources)),
    convlist(open_term(Tables, Ones), Sources, Terms),
    gate_field(Gate, Sums, Known),
    gate_table(Gate, Known, Sum, Terms, Ones, Table),
    arg(Number, Tables, Table).

open_term(Tables, Ones, source(Number, Sign, Weight), Literal-Weight) :-
    arg(Number, Tables, Table),
    nonvar(Table),
    (   Sign == 1 -> Literal = Table ; Literal is Table xor Ones ).

result_node(Store, Position, table(Table), Node) => table_node(Store, Position, Table, Node).
result_node(_, _, node(Known), Node) => Node = Known.
