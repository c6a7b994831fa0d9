:- module(pyrulex_diagram,
          [ diagram_parts/4,
            guarantee_note/2,
            diagram_root/3,
            diagram_roots/2,
            undecided_root/2,
            outcome_roots/2,
            answered_part/2,
            refine_diagram/3,
            restricted_diagram/3,
            recode_diagram/4,
            bdd_property/2,
            bdd_size/2,
            bdd_count/3,
            bdd_node/5,
            bdd_reorder/3,
            level_tests/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../constraint/constraint').
:- use_module('../support/errors').
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module(import).

/** <module> Finished diagrams

A diagram is a plain term that needs no clean-up:

    diagram(Graph, Layout, Valid, Outputs, Properties)

Graph holds the nodes (store.pl), and Layout says what each level tests (layout.pl).
Valid is the root of the constraint. Outputs are Name-Root pairs, and each root is the
function "output and constraint". bdd_property/2 lists the Properties.

An input is invalid, undecided or answered. A diagram that leaves some valid inputs
undecided has the property undecided_root(Node), where Node is true on exactly those.
The outputs of such a diagram are classes. Every output's root is false on an undecided
input, which there means "not known", and not "inactive".
*/

:- multifile user:portray/1.

user:portray(Diagram) :-
    subsumes_term(diagram(graph(_), layout(_, _, _, _), _, _, _), Diagram),
    bdd_size(Diagram, Size),
    bdd_property(Diagram, inputs(Inputs)),
    bdd_property(Diagram, outputs(Outputs)),
    length(Inputs, Width),
    guarantee_note(Diagram, Note),
    format('<diagram: ~D nodes, ~D inputs, outputs ~W~w>',
           [Size, Width, Outputs, [quoted(true), max_depth(6)], Note]).

%!  guarantee_note(+Diagram, -Note:atom) is det.
%
%   Note is the warning to print after a Diagram whose guarantee is only measured, and ''
%   for any other.

guarantee_note(Diagram, Note) :-
    ( bdd_property(Diagram, guarantee(measured)) -> Note = ', measured and not exact' ; Note = '' ).

%!  diagram_parts(+Diagram, -Graph, -Layout, -Valid) is det.
%
%   Get the nodes, the layout and the root of the constraint of Diagram. A term that is not
%   a diagram raises an input error.

diagram_parts(diagram(G, L, V, _, _), Graph, Layout, Valid) =>
    Graph = G, Layout = L, Valid = V.
diagram_parts(sum_tree(_, _), _, _, _) =>
    input_error(linear_tree).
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

%!  undecided_root(+Diagram, -Node) is det.
%
%   Node is true on the valid inputs that Diagram has no answer for. It is 0 if there are
%   none.

undecided_root(Diagram, Node) :-
    ( bdd_property(Diagram, undecided_root(Found)) -> Node = Found ; Node = 0 ).

%!  outcome_roots(+Diagram, -Roots:list) is det.
%
%   Roots are the nodes of all outputs, and of the undecided inputs if there are any.

outcome_roots(Diagram, Roots) :-
    diagram_roots(Diagram, Answers),
    undecided_root(Diagram, Undecided),
    ( Undecided == 0 -> Roots = Answers ; Roots = [Undecided|Answers] ).

%!  answered_part(+Diagram, -Part) is det.
%
%   Part is Diagram with its undecided inputs made invalid. Use it only for counting: rules
%   read from it would treat the undecided inputs as don't-cares.

answered_part(Diagram, Part), undecided_root(Diagram, 0) => Part = Diagram.
answered_part(Diagram, Part) =>
    diagram_parts(Diagram, Old, Layout, _),
    all_roots(Diagram, Roots0),
    with_store([], Store,
               ( copy_graph(Old, Roots0, Store, [Valid, Undecided|Roots]),
                 bdd_diff(Store, Valid, Undecided, Answered),
                 rebuilt(Diagram, Store, Layout, [Answered, 0|Roots], Part) )).

all_roots(Diagram, [Valid, Undecided|Roots]) :-
    diagram_parts(Diagram, _, _, Valid),
    undecided_root(Diagram, Undecided),
    diagram_roots(Diagram, Roots).

%   Build a copy of a diagram with new roots. Nodes are nodes of Store, in the order of
%   all_roots/2.

rebuilt(diagram(_, _, _, OldOutputs, Old), Store, Layout, Nodes,
        diagram(Graph, Layout, Valid, Outputs, Properties)) :-
    compact_graph(Store, Nodes, Graph, [Valid, Undecided|Roots]),
    pairs_keys(OldOutputs, Names),
    pairs_keys_values(Outputs, Names, Roots),
    (   selectchk(undecided_root(_), Old, undecided_root(Undecided), New)
    ->  Properties = New
    ;   Properties = Old
    ).

%!  bdd_property(+Diagram, ?Property) is nondet.
%
%   Deterministic when Property's name is given. Property is one of
%
%     - inputs(Names), outputs(Names): in the network's order
%     - order(Names): the inputs from the top of the diagram down
%     - root(Output, Node): where bdd_node/5 starts
%     - constraint(Constraint), and valid(Count), the number of valid inputs
%     - undecided(Count): the number of valid inputs that have no answer
%     - classes(true): exactly one output is active on each input that has an answer
%     - guarantee(Kind): of a saved tree or saved proven rules; `measured`, `proven` or `exact`
%     - rules(Rules): saved proven rules, each as rule(Conditions, Label)
%     - times(Pairs): Name-date or Name-datetime for each input that is a time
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
property(undecided(Count), Diagram) :-
    diagram_parts(Diagram, Graph, Layout, _),
    undecided_root(Diagram, Undecided),
    model_counts(Graph, Layout, [Undecided], [Count]).
property(Property, diagram(_, _, _, _, Properties)) :-
    member(Property, Properties).
property(root(Output, Node), Diagram) :-
    diagram_root(Diagram, Output, Root),
    diagram_parts(Diagram, Graph, Layout, _),
    needed_node(Graph, Layout, Root, Node).

%!  bdd_size(+Diagram, -Nodes) is det.
%
%   Nodes is the number of nodes that the outputs and the undecided inputs of Diagram reach.
%   Shared nodes count once, sinks count too, and there are no complement edges. A test `x >
%   cut` is one node.

bdd_size(Diagram, Nodes) :-
    diagram_parts(Diagram, Graph, Layout, _),
    outcome_roots(Diagram, Roots),
    graph_size(Graph, Layout, Roots, Nodes).

%!  bdd_count(+Diagram, ?Output, -Count) is nondet.
%
%   Count is the number of valid inputs on which Output is active. Deterministic when Output
%   is given.

bdd_count(Diagram, Output, Count) :-
    diagram_root(Diagram, Output, Root),
    diagram_parts(Diagram, Graph, Layout, _),
    model_counts(Graph, Layout, [Root], [Count]).

%!  bdd_node(+Diagram, +Node, -Test, -Low, -High) is semidet.
%
%   Look up a decision Node of Diagram: it goes to High where Test holds, and to Low
%   elsewhere. Test is the name of a boolean, Name = Value, or a lower bound such as Name >
%   Cut. This fails for the sinks, 0 and 1.

bdd_node(Diagram, Node, Test, Low, High) :-
    diagram_parts(Diagram, Graph, Layout, _),
    Node > 1,
    node(Graph, Node, Level, StoredLow, StoredHigh),
    maplist(needed_node(Graph, Layout), [StoredLow, StoredHigh], [Low, High]),
    level_value(Layout, Level, Index, Cell),
    feature_at(Layout, Index, Feature),
    (   boolean_feature(Name, Feature)
    ->  Test = Name
    ;   cell_tests(Feature, Tests),
        nth1(Cell, Tests, Test)
    ).

%!  bdd_reorder(+Diagram, +Order:list, -Reordered) is det.
%
%   Rebuild Diagram so that it tests the inputs in Order, a list of all their names.

bdd_reorder(Diagram, Order, Reordered) :-
    diagram_parts(Diagram, _, Old, _),
    layout_features(Old, Features),
    ordered_layout(Features, Order, Layout),
    move_diagram(Diagram, Layout, Reordered).

%!  refine_diagram(+Diagram, +Normals:list, -Refined) is det.
%
%   Rebuild Diagram so that its numbers are also cut at each threshold of Normals, which are
%   constraints in normal form. Refined gives the same answers.

refine_diagram(Diagram, Normals, Refined) :-
    diagram_parts(Diagram, _, Old, _),
    refine_layout(Old, Normals, Layout),
    ( Layout == Old -> Refined = Diagram ; move_diagram(Diagram, Layout, Refined) ).

%!  restricted_diagram(+Diagram, +Normal, -Restricted) is det.
%
%   Restricted is Diagram with only those valid inputs that meet the constraint Normal.

restricted_diagram(Diagram, true, Restricted) => Restricted = Diagram.
restricted_diagram(Given, Normal, Restricted) =>
    refine_diagram(Given, [Normal], Diagram),
    diagram_parts(Diagram, Old, Layout, _),
    all_roots(Diagram, OldRoots),
    with_store([], Store,
               ( copy_graph(Old, OldRoots, Store, Roots),
                 constraint_bdd(Store, Layout, Normal, Meets),
                 maplist(bdd_and(Store, Meets), Roots, Kept),
                 rebuilt(Diagram, Store, Layout, Kept, Restricted) )).

move_diagram(Diagram, Layout, Moved) :-
    level_tests(Diagram, Tests),
    recode_diagram(Diagram, Layout, Tests, Moved).

%!  recode_diagram(+Diagram, +Layout, +Tests:list, -Moved) is det.
%
%   Rebuild Diagram over the features of Layout. Each node on level N is replaced by the Nth
%   of Tests, which are constraints on those features.

recode_diagram(Diagram, Layout, Tests, Moved) :-
    diagram_parts(Diagram, Graph, _, _),
    all_roots(Diagram, Roots),
    with_store([], Store,
               ( import_graph(Graph, Tests, Roots, Store, Layout, Nodes),
                 rebuilt(Diagram, Store, Layout, Nodes, Moved) )).

%!  level_tests(+Diagram, -Tests:list) is det.
%
%   Tests has the condition that each level of Diagram tests, from the top down.

level_tests(Diagram, Tests) :-
    diagram_parts(Diagram, _, Layout, _),
    findall(Test,
            ( feature_at(Layout, _, Feature),
              cell_tests(Feature, Rising),
              reverse(Rising, Asked),
              member(Test, Asked) ),
            Tests).
