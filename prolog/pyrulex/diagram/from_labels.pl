:- module(pyrulex_from_labels,
          [ valid_positions/4,
            labelled_diagram/6
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(extract).
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/space').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Building a diagram from labels that Python computes

Prolog cannot evaluate a model that is not a threshold network, so the work is shared:

  1. valid_positions/4 describes the valid inputs as the positions of space.pl.
  2. Python divides the inputs into blocks, each of which is all the completions of one
     position. It has the model label them, and writes their truth tables to a file.
  3. labelled_diagram/6 reads the file and reduces the tables to a diagram.
*/

:- meta_predicate with_valid_space(+, +, +, -, -, -, 0).

with_valid_space(Features, Constraint, Options, Layout, Store, Positions, Goal) :-
    maplist(make_feature, Features, Made),
    make_layout(Made, Layout),
    constraint_graph(Layout, Features-Constraint, Options, Graph, Valid),
    with_store(Options, Store, with_space(Graph, Layout, Valid, Store, Positions, Goal)).

%   Build the BDD of the constraint, or reuse the last one. Steps 1 and 3 need the same one,
%   and building it may take longer than all the rest.

constraint_graph(Layout, Features-Constraint, Options, Graph, Valid) :-
    variant_sha1(Features-Constraint, Key),
    (   nb_current(pyrulex_constraint, built(Key, Graph, Valid)), \+ option(max_steps(_), Options)
    ->  true
    ;   with_store([max_nodes(1_000_000)|Options], Store,
                   ( valid_node(Store, Layout, Constraint, Root),
                     compact_graph(Store, [Root], Graph, [Valid]),
                     Steps is 20_000 * Valid,   % for the positions; the root is the last node
                     check_steps(Store, Steps) )),
        nb_setval(pyrulex_constraint, built(Key, Graph, Valid))
    ).

%!  valid_positions(+Features, +Constraint, +Options, -Table:list) is det.
%
%   Describe the inputs that satisfy Constraint. Table has a row [Level, Size, Low, High]
%   for each position, where Low and High are the numbers of its children, or 0 for none.
%   The only option is max_steps(Max).

valid_positions(Features, Constraint, Options, Table) :-
    with_valid_space(Features, Constraint, Options, _, _, Positions,
                     maplist(position_row, Positions, Table)).

position_row(Position, [Level, Size|Numbers]) :-
    position_level(Position, Level),
    position_size(Position, Size),
    position_children(Position, Low, High),
    maplist(child_number, [Low, High], Numbers).

child_number(none, Number) => Number = 0.
child_number(Position, Number) => position_number(Position, Number).

%!  labelled_diagram(+Features, +Constraint, +Count, +File, +Options, -Diagram) is det.
%
%   Build a Diagram with Count outputs, numbered from 0, from the truth tables in File. File
%   has a term block(Position, Tables) for each block, low sides first, with one table for
%   each output. A table may be `all`, and tables left off the end are 0. Only one block is
%   in memory at a time.

labelled_diagram(Features, Constraint, Count, File, Options,
                 diagram(Graph, Layout, Valid, Outputs, [constructed(Size)])) :-
    findall(0, between(1, Count, _), Zeros),
    with_valid_space(Features, Constraint, Options, Layout, Store, [Top|_],
                     ( setup_call_cleanup(open(File, read, In),
                                          reduce_all(Top, source(In, Store, Zeros), Roots),
                                          close(In)),
                       position_node(Top, Valid),
                       store_size(Store, Size),
                       store_graph(Store, Graph) )),
    findall(Output-Root, nth0(Output, Roots, Root), Outputs).

reduce_all(Top, Source, Roots) :-
    arg(1, Source, In),
    read(In, First),
    reduce(Top, Source, Roots, First, _).

%   Build the node of each output at a position: from the next block if that belongs to this
%   position, and otherwise from the two children.

reduce(none, Source, Nodes, Block0, Block) =>
    arg(3, Source, Nodes),
    Block = Block0.
reduce(Position, source(In, Store, Zeros), Nodes, block(Number, Tables), Block),
        position_number(Position, Number) =>
    foldl(output_node(Store, Position), Zeros, Nodes, Tables, _),
    read(In, Block).
reduce(Position, Source, Nodes, Block0, Block) =>
    position_children(Position, Low, High),
    reduce(Low, Source, Lows, Block0, Block1),
    reduce(High, Source, Highs, Block1, Block),
    position_level(Position, Level),
    arg(2, Source, Store),
    maplist(make_node(Store, Level), Lows, Highs, Nodes).

output_node(_, _, Zero, Node, [], Rest) => Node = Zero, Rest = [].
output_node(_, Position, _, Node, [all|Tables], Rest) =>
    position_node(Position, Node),
    Rest = Tables.
output_node(Store, Position, _, Node, [Table|Tables], Rest) =>
    table_node(Store, Position, Table, Node),
    Rest = Tables.
