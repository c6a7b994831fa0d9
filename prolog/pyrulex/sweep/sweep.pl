:- module(pyrulex_sweep,
          [ sweep_network/6
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module(circuit).
:- use_module('../support/errors').
:- use_module(gate_tables).
:- use_module(modes).
:- use_module('../network/perceptron').
:- use_module('../bdd/space').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> The tuned path: a network's diagram without intermediate diagrams

1. _Down._ Walk the valid inputs position by position. A state is the packed
   partial sums of all open gates. Equal states merge, and a state ends as soon
   as its outputs are decided.
2. _Tables._ Once few enough inputs remain, and states hardly merge any more,
   evaluate each state on all the remaining inputs at once, and halve the tables
   into nodes.
3. _Up._ Make the nodes of the states that were walked.

A state is state(Sums, Nodes, LowNodes, HighNodes), with a node for each output.
The nodes stay unbound until step 2 or 3; merging states unifies them.
*/

%!  sweep_network(+Network, +Store, +Layout, +Positions, +Options, -Roots) is det.
%
%   Roots are "output and constraint" for each output, and Positions are those
%   of the constraint. Options are max_nodes(Max) and progress(Report).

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

%   Without a constraint, an output that reads the inputs directly has a faster way.

lone_unit(Top, gate(_, _, _, _, _, [])-_) :-
    position_node(Top, 1).

unit_node(Store, gate(_, _, _, Need, Inputs, _)-Root) :-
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
    wiring(Gates, Wiring),
    position_bounds(Gates, Positions, Bounds),
    findall(inbox(0, []), member(_, Positions), InboxList),
    compound_name_arguments(Inboxes, inboxes, InboxList),
    sweep_limits(Gates, Options, Limits),
    Context = context(Gates, Wiring, Bounds, Inboxes, Memo),
    Positions = [Top|_],
    output_groups(Gates, Wiring, Wanted, Groups),
    maplist(start(Context, Top), Groups),
    foldl(visit(Context, Limits), Positions, down(0, 0-0, [], []), down(_, _, Walked, Tabled)),
    (   Lone \== [] -> true
    ;   Walked = [Deepest-_|_] -> reserve_levels(Positions, Deepest)
    ;   reserve_levels(Positions, 0)
    ),
    length(Positions, Count),
    findall(Sums, ( member(_, Gates), compound_name_arity(Sums, sums, Count) ), SumList),
    compound_name_arguments(AllSums, gates, SumList),
    maplist(finish_by_tables(Store, Gates, AllSums), Tabled),
    maplist(finish_walked(Store), Walked).

%   Both limits bound memory: that of the states, and that of the planes.

sweep_limits(Gates, Options, limits(MaxStates, MaxTable, Report)) :-
    last(Gates, Last),
    gate_guard(Last, Guard),
    Width is msb(Guard) + 1,
    Affordable is 1_200_000_000 // (150 + Width // 4),
    option(max_nodes(MaxNodes), Options),
    MaxStates is min(200_000 + 4 * MaxNodes, Affordable),
    MaxTable is max(1 << 10, min(1 << 16, (1 << 28) // Width)),
    option(progress(Report), Options, none).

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
    findall(Number, ( member(gate(Number, _, _, _, Inputs, _), Open), Inputs \== none ), Numbers).

start(Context, Top, Group) :-
    pairs_keys_values(Group, Outputs, Roots),
    maplist(gate_guard, Outputs, Guards),
    arg(2, Context, Wiring),
    first_mode(Wiring, Guards, Mode),
    send(Context, Top, Mode, [0-Roots], 2, 0).


                 /*******************************
                 *             DOWN             *
                 *******************************/

visit(Context, limits(MaxStates, MaxTable, Report), Position,
      down(Seen0, Kept0-Arrived0, Walked0, Tabled0), down(Seen, Kept-Arrived, Walked, Tabled)) :-
    inbox(Context, Position, Inbox),
    Inbox = inbox(Arrivals, Batches),
    setarg(2, Inbox, []),
    keysort(Batches, Sorted),
    group_pairs_by_key(Sorted, ByMode),
    foldl(merge_batches, ByMode, Groups, 0, Count),
    Seen is Seen0 + Count,
    Kept is 0.85 * Kept0 + Count,               % fading sums, for states may merge in bursts
    Arrived is 0.85 * Arrived0 + Arrivals,
    position_size(Position, Size),
    (   Count =:= 0
    ->  Walked = Walked0, Tabled = Tabled0
    ;   Seen > MaxStates
    ->  limit_error(states(MaxStates))
    ;   Size =< MaxTable, Kept >= 0.8 * Arrived
    ->  Walked = Walked0, Tabled = [Position-Groups|Tabled0]
    ;   position_level(Position, Level),
        position_children(Position, Low, High),
        branch(Context, Level, 0, Low, Groups),
        branch(Context, Level, 1, High, Groups),
        Walked = [Level-Groups|Walked0], Tabled = Tabled0,
        ( Report \== none, Count > 10_000 -> call(Report, states, Seen) ; true )
    ).

inbox(context(_, _, _, Inboxes, _), Position, Inbox) :-
    position_number(Position, Number),
    arg(Number, Inboxes, Inbox).

%   Adding a constant keeps a batch sorted, so keysort/2 has only runs to merge.

merge_batches(Mode-Batches, Mode-States, Count0, Count) :-
    foldl(chain, Batches, Requests, []),
    keysort(Requests, [Sums-Nodes|Sorted]),
    merge_equal(Sorted, Sums, Nodes, States),
    length(States, Length),
    Count is Count0 + Length.

chain(Items-Tail, Items, Tail).

merge_equal([], Sums, Nodes, [state(Sums, Nodes, _, _)]).
merge_equal([Next-NextNodes|Requests], Sums, Nodes, States) :-
    (   Next == Sums
    ->  NextNodes = Nodes,
        merge_equal(Requests, Sums, Nodes, States)
    ;   States = [state(Sums, Nodes, _, _)|Rest],
        merge_equal(Requests, Next, NextNodes, Rest)
    ).

branch(Context, Level, Value, Child, Groups) :-
    arg(1, Context, Gates),
    level_gains(Gates, Level, Value, Gain),
    Slot is 3 + Value,
    maplist(branch_group(Context, Child, Slot, Gain), Groups).

branch_group(Context, Child, Slot, Gain, Mode-States) :-
    (   Child == none
    ->  settle(Mode, Child, States, Slot)
    ;   inbox(Context, Child, Inbox),
        arg(1, Inbox, Arrivals0),
        length(States, Count),
        Arrivals is Arrivals0 + Count,
        setarg(1, Inbox, Arrivals),
        arg(4, Mode, Keep),
        Kept is Gain /\ Keep,
        send(Context, Child, Mode, States, Slot, Kept)
    ).

%   Deliver Items to Position with Gain added. An item has its sums as first
%   argument, and in Slot the nodes that it awaits from Position. Items in which
%   some gates become decided are sent again, in their next mode.

send(Context, Position, Mode, Items, Slot, Gain) :-
    Mode = mode(Open, _, _, Keep, Pending),
    (   Open =:= 0
    ->  settle(Mode, Position, Items, Slot)
    ;   arg(3, Context, Bounds),
        position_number(Position, Number),
        arg(Number, Bounds, bounds(Least, Most0, _)),
        Most is Most0 + Pending,
        advance(Items, Slot, Gain, Keep, Least, Most, Open, Same, Tail, Changed),
        (   Same == Tail
        ->  true
        ;   inbox(Context, Position, Inbox),
            arg(2, Inbox, Batches),
            setarg(2, Inbox, [Mode-(Same-Tail)|Batches])
        ),
        keysort(Changed, Sorted),
        group_pairs_by_key(Sorted, ByFlags),
        maplist(resend(Context, Position, Mode), ByFlags)
    ).

advance([], _, _, _, _, _, _, Same, Same, []).
advance([Item|Items], Slot, Gain, Keep, Least, Most, Open, Same, Tail, Changed) :-
    (   Slot == 3 -> Item = state(Sums0, _, Nodes, _)
    ;   Slot == 4 -> Item = state(Sums0, _, _, Nodes)
    ;   Item = Sums0-Nodes
    ),
    Sums is (Sums0 + Gain) /\ Keep,
    (   ((Sums + Least) xor (Sums + Most)) /\ Open =:= Open
    ->  Same = [Sums-Nodes|Rest],
        advance(Items, Slot, Gain, Keep, Least, Most, Open, Rest, Tail, Changed)
    ;   Flags is (Sums + Least) /\ Open \/ (((Sums + Most) /\ Open) xor Open) >> 1,
        Changed = [Flags-(Sums-Nodes)|Rest],
        advance(Items, Slot, Gain, Keep, Least, Most, Open, Same, Tail, Rest)
    ).

resend(Context, Position, Mode0, Flags-Items) :-
    Context = context(_, Wiring, _, _, Memo),
    Mode0 = mode(Open, Active, [Group|_], _, _),
    Key = key(Group, Active, Open, Flags),
    (   trie_lookup(Memo, Key, Mode-Gain)
    ->  true
    ;   next_mode(Wiring, Mode0, Flags, Mode, Gain),
        trie_insert(Memo, Key, Mode-Gain)
    ),
    send(Context, Position, Mode, Items, 2, Gain).

settle(Mode, Position, Items, Slot) :-
    arg(3, Mode, Outputs),
    maplist(decided_node(Mode, Position), Outputs, Nodes),
    bind_slots(Items, Slot, Nodes).

decided_node(mode(_, Active, _, _, _), Position, Guard, Node) :-
    (   Active /\ Guard =:= 0
    ->  Node = 0
    ;   position_node(Position, Node)
    ).

bind_slots([], _, _).
bind_slots([Item|Items], Slot, Nodes) :-
    arg(Slot, Item, Nodes),
    bind_slots(Items, Slot, Nodes).


                 /*******************************
                 *         TABLES AND UP        *
                 *******************************/

finish_by_tables(Store, Gates, AllSums, Position-Groups) :-
    maplist(finish_group(Store, Gates, AllSums, Position), Groups).

finish_group(Store, Gates, AllSums, Position, Mode-States) :-
    open_gates(Gates, Mode, Open),
    maplist(gate_sum(AllSums, Position), Open, Jobs),
    position_size(Position, Size),
    Ones is (1 << Size) - 1,
    compound_name_arity(AllSums, _, Count),
    compound_name_arity(Tables, tables, Count),
    arg(3, Mode, Guards),
    maplist(output_table(Open, Tables, Mode, Position), Guards, Results),
    % Backtracking frees a state's tables at once; the store keeps its nodes.
    findall(Nodes,
            ( member(state(Sums, _, _, _), States),
              maplist(evaluate(Sums, Tables, Ones), Jobs),
              maplist(result_node(Store, Position), Results, Nodes) ),
            Found),
    maplist(arg(2), States, Found).

gate_sum(AllSums, Position, Gate, Gate-Sum) :-
    arg(1, Gate, GateNumber),
    arg(GateNumber, AllSums, Sums),
    position_sum(Position, Gate, Sums, Sum).

output_table(Open, Tables, Mode, Position, Guard, Result) :-
    (   member(Gate, Open), gate_guard(Gate, Guard)
    ->  arg(1, Gate, Number),
        arg(Number, Tables, Table),
        Result = table(Table)
    ;   decided_node(Mode, Position, Guard, Node),
        Result = node(Node)
    ).

evaluate(Sums, Tables, Ones, Gate-Sum) :-
    Gate = gate(Number, _, _, _, _, Sources),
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

finish_walked(Store, Level-Groups) :-
    pairs_values(Groups, Lists),
    maplist(state_nodes(Store, Level), Lists).

state_nodes(Store, Level, States) :-
    (   States = [state(_, Nodes, Lows, Highs)|Rest]
    ->  (   Lows = [Low], Highs = [High]
        ->  make_node(Store, Level, Low, High, Node),
            Nodes = [Node]
        ;   maplist(make_node(Store, Level), Lows, Highs, Nodes)
        ),
        state_nodes(Store, Level, Rest)
    ;   true
    ).
