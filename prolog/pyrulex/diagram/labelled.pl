:- module(pyrulex_labelled,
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

/** <module> Diagrams of models that are labelled elsewhere

For a network that is not made of thresholds, this side lays out the valid inputs
and reduces their labels to a diagram. The caller cuts the inputs into blocks,
each all the ways to go on from one position, and has the model label them.
*/

:- meta_predicate with_valid_space(+, +, +, -, -, -, 0).

with_valid_space(Features, Constraint, Options, Layout, Store, Positions, Goal) :-
    maplist(make_feature, Features, Made),
    make_layout(Made, Layout),
    constraint_graph(Layout, Features-Constraint, Options, Graph, Valid),
    with_store(Options, Store, with_space(Graph, Layout, Valid, Store, Positions, Goal)).

%   The labels come back for the constraint whose positions were asked for last. So that
%   one is kept, for it may take longer to build than all the rest.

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
%   Table has [Level, Size, Low, High] for each position of space.pl. Children are
%   given by number, and 0 is none. The one option is max_steps(Max).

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
%   Diagram has Count outputs, numbered from 0. File holds a term for each block,
%   low sides first: block(Position, Tables), with a table for each output. A table
%   may be `all`, and tables left off the end are 0. Only one block is in memory at
%   a time.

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
