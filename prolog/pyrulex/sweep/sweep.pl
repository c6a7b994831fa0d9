:- module(pyrulex_sweep,
          [ sweep_network/6
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module(circuit).
:- use_module(modes).
:- use_module(inboxes).
:- use_module(state_tables).
:- use_module(steps).
:- use_module(upward).
:- use_module('../bdd/space').
:- use_module('../bdd/store').
:- use_module('../network/perceptron').
:- use_module('../support/errors').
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
    there (space.pl). Its _size_ is the number of its _completions_, the valid
    assignments of the remaining inputs: 4 before b.
  - A gate is _decided_ once no completion can change it, and else _open_ as long
    as an output depends on it. A _mode_ says which gates are open (modes.pl).
  - A _state_ is the partial sums of the open gates, _packed_ in one integer. The
    _gain_ of an input is what it adds to them: 1 for a=1, and 0 for a=0.
  - A _request_, Sums-Nodes, asks a position for the nodes of a state, one for each
    output. It waits in the position's _inbox_, in a _batch_ of one mode. Equal
    requests merge by unifying their Nodes, which are still unbound.
  - A _table_ has a bit for each completion. Before b, with bc=00 as the lowest
    bit, y is 0b1000 for the sum 0, and 0b1110 for the sum 1. Both have the half
    0b10, which is the node that tests c.

There are three steps:

  1. _Down._ Visit the positions from the top. Merge the requests into states, and
     _walk_ each state: send a request to each of the two children (inboxes.pl).
  2. _Tables._ Where few completions remain and states hardly merge any more, do
     not walk. Compute each state's tables (state_tables.pl), and halve them into nodes.
  3. _Up._ Make the nodes of each walked state from those of its two children (upward.pl).

The example shows both walking and tables. A network as small as this one needs only tables.
*/

%   The sweep raises an error beyond max_states, and uses tables of at most max_table bits.
%   report is the progress goal, or `none`.
:- declare_fields(sweep_limits(max_states, max_table, report)).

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

%   Bind the root of each Gate-Root of Wanted. Lone are the outputs that are built already.

sweep(Gates, Wanted, Lone, Store, Positions, Memo, Options) :-
    length(Positions, Count),
    sweep_budget(Gates, Options, Budget),
    charge(Budget, positions(Count)),
    wiring(Gates, Wiring),
    position_bounds(Gates, Positions, Bounds),
    empty_inboxes(Positions, Inboxes),
    fields(Context, sweep(gates:Gates, wiring:Wiring, bounds:Bounds, inboxes:Inboxes,
                          memo:Memo, budget:Budget)),
    Positions = [Top|_],
    output_groups(Gates, Wiring, Wanted, Groups),
    maplist(start(Context, Top), Groups),
    sweep_limits(Gates, Positions, Options, Limits),
    empty_sum_cache(Gates, Positions, Cache),
    Finish = finish_by_tables(Store, Gates, Cache),
    deepest_sole_level(Positions, Sole),
    foldl(visit(Context, Limits, to_tables(Finish, Sole)), Positions,
          down(0, 0-0, [], []), down(Seen, _, Walked, Tabled)),
    report_states(Limits, Seen, Seen),
    (   Lone \== [] -> true
    ;   Walked = [Deepest-_|_] -> reserve_levels(Positions, Deepest)
    ;   reserve_levels(Positions, 0)
    ),
    maplist(Finish, Tabled),
    ( Lone == [], position_node(Top, 1) -> Alone = true ; Alone = false ),
    maplist(finish_walked(Store, Alone), Walked).

%   Choose the limits on states and tables so that they fit in about 1.2 GB.

sweep_limits(Gates, Positions, Options, Limits) :-
    fields(Limits, sweep_limits(max_states:MaxStates, max_table:MaxTable, report:Report)),
    packed_width(Gates, Width),
    Affordable is 1_200_000_000 // (150 + Width // 4),
    node_limit(Options, MaxNodes),
    MaxStates is min(200_000 + 4 * MaxNodes, Affordable),
    maplist(position_size, Positions, Sizes),
    msort(Sizes, Rising),
    Bits is (1 << 31) // Width,
    first_unaffordable(Rising, Bits, TooLarge),
    MaxTable is max(1 << 10, min(min(1 << 16, Bits // 8), TooLarge - 1)),
    option(progress(Report), Options, none).

%   TooLarge is the first of the rising sizes at which their total exceeds Bits. The cache
%   keeps sums for each position below a table, and under a constraint those are many.

first_unaffordable([], _, TooLarge) :-
    TooLarge is 1 << 31.
first_unaffordable([Size|Sizes], Bits, TooLarge) :-
    Left is Bits - Size,
    ( Left < 0 -> TooLarge = Size ; first_unaffordable(Sizes, Left, TooLarge) ).

%   Group the outputs that depend on the same input-reading gates, to be built together.
%   Walking unrelated outputs together would multiply their states.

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
    request_outputs(Context, Top, Outputs, Roots).

%   Merge a position's requests into states, and either walk them or pass them to ToTables.
%   Seen counts all states so far. Kept / Arrived is the share of recent requests that
%   neither merged nor were decided. Earlier positions count in it with fading weight,
%   since states merge in bursts.

visit(Context, Limits, ToTables, Position,
      down(Seen0, Kept0-Arrived0, Walked0, Tabled0), down(Seen, Kept-Arrived, Walked, Tabled)) :-
    fields(Context, sweep(budget:Budget)),
    fields(Limits, sweep_limits(max_states:MaxStates, max_table:MaxTable)),
    take_states(Context, Position, Arrivals, Groups, Count),
    Seen is Seen0 + Count,
    Kept is 0.85 * Kept0 + Count,
    Arrived is 0.85 * Arrived0 + Arrivals,
    position_size(Position, Size),
    (   Count =:= 0
    ->  Walked = Walked0, Tabled = Tabled0
    ;   Seen > MaxStates
    ->  limit_error(states(MaxStates))
    ;   Size =< MaxTable, Kept >= 0.8 * Arrived
    ->  Walked = Walked0,
        forall(member(Group, Groups), charge(Budget, tables(Size, Group))),
        call(ToTables, Position-Groups, Tabled0, Tabled)
    ;   length(Groups, Modes),
        charge(Budget, walk(Count, Modes)),
        walk_states(Context, Position, Groups),
        position_level(Position, Level),
        Walked = [Level-Groups|Walked0], Tabled = Tabled0,
        report_states(Limits, Count, Seen)
    ).

%   Finish a position's states by tables now, or add them to Tabled for later. Sole is the
%   deepest level with just one position. Down to there, waiting for reserve_levels/2 pays.
%   Below it the nodes are made at once, which shows early if they are too many.

to_tables(Finish, Sole, Position-Groups, Tabled0, Tabled) :-
    position_level(Position, Level),
    (   Level > Sole
    ->  call(Finish, Position-Groups),
        Tabled = Tabled0
    ;   Tabled = [Position-Groups|Tabled0]
    ).

report_states(Limits, New, Seen) :-
    fields(Limits, sweep_limits(report:Report)),
    ( Report \== none, New > 10_000 -> call(Report, states, Seen) ; true ).
