:- module(pyrulex_diagram,
          [ diagram_parts/4,
            diagram_root/3,
            diagram_roots/2,
            bdd_property/2,
            bdd_size/2,
            bdd_count/3,
            bdd_node/5,
            bdd_reorder/3,
            level_tests/2,
            import_graph/6,
            order_layout/3
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../constraint/constraint').
:- use_module('../support/errors').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').

/** <module> Finished diagrams

A diagram is a plain term that needs no clean-up:

    diagram(Graph, Layout, Valid, Outputs, Properties)

Valid is the root of the constraint. Outputs are Name-Root pairs, and each root
is "output and constraint".
*/

:- multifile user:portray/1.

user:portray(Diagram) :-
    subsumes_term(diagram(graph(_), layout(_, _, _), _, _, _), Diagram),
    bdd_size(Diagram, Size),
    bdd_property(Diagram, inputs(Inputs)),
    bdd_property(Diagram, outputs(Outputs)),
    length(Inputs, Width),
    format('<diagram: ~D nodes, ~D inputs, outputs ~W>',
           [Size, Width, Outputs, [quoted(true), max_depth(6)]]).

%!  diagram_parts(+Diagram, -Graph, -Layout, -Valid) is det.
%
%   Take Diagram apart, or raise an error if it is none.

diagram_parts(diagram(G, L, V, _, _), Graph, Layout, Valid) =>
    Graph = G, Layout = L, Valid = V.
diagram_parts(Term, _, _, _) =>
    input_error(expected('a diagram from extract_bdd/3', Term)).

%!  diagram_root(+Diagram, ?Output, -Root) is nondet.
%
%   Root is the node of Output. Deterministic when Output is given.

diagram_root(Diagram, Output, Root) :-
    diagram_parts(Diagram, _, _, _),
    arg(4, Diagram, Outputs),
    (   var(Output)
    ->  member(Output-Root, Outputs)
    ;   memberchk(Output-Found, Outputs)
    ->  Root = Found
    ;   pairs_keys(Outputs, Names),
        input_error(unknown(output, Output, Names))
    ).

%!  diagram_roots(+Diagram, -Roots:list) is det.
%
%   Roots are the nodes of all outputs.

diagram_roots(Diagram, Roots) :-
    findall(Root, diagram_root(Diagram, _, Root), Roots).

%!  bdd_property(+Diagram, ?Property) is nondet.
%
%   Deterministic when Property's name is given. Property is one of
%
%     - inputs(Names), outputs(Names): in the network's order
%     - order(Names): the inputs from the top of the diagram down
%     - root(Output, Node): where bdd_node/5 starts
%     - constraint(Constraint), and valid(Count), the number of valid inputs
%     - classes(true): exactly one output is active on each valid input
%     - constructed(Count): all decision nodes made on the way, the constraint's too

bdd_property(Diagram, Property) :-
    diagram_parts(Diagram, _, _, _),
    (   nonvar(Property), Property \= root(_, _)
    ->  once(property(Property, Diagram))
    ;   property(Property, Diagram)
    ).

property(outputs(Names), diagram(_, _, _, Outputs, _)) :-
    pairs_keys(Outputs, Names).
property(order(Names), diagram(_, Layout, _, _, _)) :-
    findall(Name, feature_at(Layout, _, feature(Name, _, _)), Names).
property(valid(Count), diagram(Graph, Layout, Valid, _, _)) :-
    model_counts(Graph, Layout, [Valid], [Count]).
property(Property, diagram(_, _, _, _, Properties)) :-
    member(Property, Properties).
property(root(Output, Node), Diagram) :-
    diagram_root(Diagram, Output, Node).

%!  bdd_size(+Diagram, -Nodes) is det.
%
%   Nodes counts the shared diagram of all outputs: no complement edges, and the
%   sinks that it reaches included.

bdd_size(Diagram, Nodes) :-
    diagram_parts(Diagram, Graph, _, _),
    diagram_roots(Diagram, Roots),
    graph_size(Graph, Roots, Nodes).

%!  bdd_count(+Diagram, ?Output, -Count) is nondet.
%
%   Exactly Count valid inputs activate Output. Deterministic when Output is given.

bdd_count(Diagram, Output, Count) :-
    diagram_root(Diagram, Output, Root),
    diagram_parts(Diagram, Graph, Layout, _),
    model_counts(Graph, Layout, [Root], [Count]).

%!  bdd_node(+Diagram, +Node, -Input, -Low, -High) is semidet.
%
%   The decision node Node tests Input. It fails for the sinks, 0 and 1.

bdd_node(Diagram, Node, Input, Low, High) :-
    diagram_parts(Diagram, Graph, Layout, _),
    Node > 1,
    node(Graph, Node, Level, Low, High),
    level_feature(Layout, Level, Index),
    feature_at(Layout, Index, feature(Input, _, _)).

%!  bdd_reorder(+Diagram, +Order:list, -Reordered) is det.
%
%   Reordered is the same functions, with the inputs tested in Order.

bdd_reorder(Diagram, Order, diagram(Graph, Layout, Valid, Outputs, Properties)) :-
    diagram_parts(Diagram, OldGraph, Old, OldValid),
    diagram_roots(Diagram, OldRoots),
    level_tests(Diagram, Tests),
    Diagram = diagram(_, _, _, OldOutputs, Properties),
    order_layout(Old, Order, Layout),
    with_store([], Store,
               ( import_graph(OldGraph, Tests, [OldValid|OldRoots], Store, Layout, Moved),
                 compact_graph(Store, Moved, Graph, [Valid|Roots]) )),
    pairs_keys(OldOutputs, Names),
    pairs_keys_values(Outputs, Names, Roots).

%!  order_layout(+Layout0, +Order:list, -Layout) is det.
%
%   Layout has the features of Layout0 in Order, which must name each once.

order_layout(Layout0, Order, Layout) :-
    must_be(list, Order),
    maplist(feature_index(Layout0), Order, Indices),
    must_be_distinct(input, Order),
    findall(Name, feature_at(Layout0, _, feature(Name, _, _)), Names),
    (   \+ same_length(Order, Names)
    ->  subtract(Names, Order, Missing),
        input_error(order_lacks(Missing))
    ;   maplist(feature_at(Layout0), Indices, Features),
        make_layout(Features, Layout)
    ).

%!  level_tests(+Diagram, -Tests:list) is det.
%
%   Tests has the condition Name = Value that each level asks for.

level_tests(Diagram, Tests) :-
    diagram_parts(Diagram, _, Layout, _),
    findall(Name = Value,
            ( feature_at(Layout, _, feature(Name, _, [_|Values])),
              reverse(Values, Asked),
              member(Value, Asked) ),
            Tests).

%!  import_graph(+Graph, +Tests:list, +Roots, +Store, +Layout, -NewRoots) is det.
%
%   Rebuild Roots in Store and Layout. The nodes of Graph on level N test the
%   Nth of Tests, which are constraints in normal form.

import_graph(Graph, Tests, Roots, Store, Layout, NewRoots) :-
    compound_name_arguments(ByLevel, tests, Tests),
    transfer(Graph, Store, test_node(ByLevel, Store, Layout), Roots, NewRoots).

test_node(Tests, Store, Layout, Level, Node) :-
    arg(Level, Tests, Test),
    constraint_bdd(Store, Layout, Test, Node).
