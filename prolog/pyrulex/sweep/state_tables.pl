:- module(pyrulex_state_tables,
          [ empty_sum_cache/3,
            finish_by_tables/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(circuit).
:- use_module(gate_tables).
:- use_module(modes).
:- use_module(inboxes).
:- use_module('../bdd/space').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Making the nodes of a state from its truth tables

Near the bottom of the diagram, the sweep evaluates the open gates of a state on all
remaining valid inputs at once, and has space.pl turn the outputs' tables into nodes.
*/

%!  empty_sum_cache(+Gates, +Positions, -Cache) is det.
%
%   Create a Cache for position_sum/4, with an unbound entry for each gate and position.

empty_sum_cache(Gates, Positions, Cache) :-
    length(Positions, Count),
    findall(Sums, ( member(_, Gates), compound_name_arity(Sums, sums, Count) ), ByGate),
    compound_name_arguments(Cache, gates, ByGate).

%!  finish_by_tables(+Store, +Gates, +Cache, +Visited) is det.
%
%   Make the nodes of all states of Visited in Store, and bind their field `nodes`.
%   Visited is Position-Groups, where Groups are Mode-States pairs.

finish_by_tables(Store, Gates, Cache, Position-Groups) :-
    maplist(finish_group(Store, Gates, Cache, Position), Groups).

finish_group(Store, Gates, Cache, Position, Mode-States) :-
    open_gates(Gates, Mode, Open),
    maplist(gate_sum(Cache, Position), Open, GateSums),
    position_size(Position, Size),
    Ones is (1 << Size) - 1,
    compound_name_arity(Cache, _, Count),
    compound_name_arity(Tables, tables, Count),
    fields(Mode, mode(outputs:Guards)),
    maplist(output_table(Open, Tables, Mode, Position), Guards, Results),
    % Backtracking frees a state's tables at once; the store keeps its nodes.
    findall(Nodes,
            ( member(State, States),
              fields(State, state(sums:Sums)),
              maplist(evaluate(Sums, Tables, Ones), GateSums),
              maplist(result_node(Store, Position), Results, Nodes) ),
            Found),
    maplist(answer_state, States, Found).

answer_state(State, Nodes) :-
    fields(State, state(nodes:Nodes)).

gate_sum(Cache, Position, Gate, Gate-Sum) :-
    fields(Gate, gate(number:GateNumber)),
    arg(GateNumber, Cache, Sums),
    position_sum(Position, Gate, Sums, Sum).

%   Result is table(Table) for an open output, where evaluate/4 will bind Table, and
%   node(Node) for a decided one.

output_table(Open, Tables, Mode, Position, Guard, Result) :-
    (   member(Gate, Open), gate_guard(Gate, Guard)
    ->  fields(Gate, gate(number:Number)),
        arg(Number, Tables, Table),
        Result = table(Table)
    ;   decided_node(Mode, Position, Guard, Node),
        Result = node(Node)
    ).

%   Compute the table of Gate for the state with the packed Sums, and enter it in Tables.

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
