:- module(pyrulex_composition,
          [ compose_network/6
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module('../bdd/layout').
:- use_module('../network/network').
:- use_module('../network/perceptron').
:- use_module('../bdd/store').
:- use_module(algorithm2_bdd).

/** <module> Section 5 of the paper: composing the BDDs of single units

Each node of an output's BDD that tests a hidden unit is replaced by that
unit's own BDD, or by its dual's if the unit is negated. If-then-else keeps the
result ordered and reduced, and all outputs share one store. The constraint
takes the place of the sink 1, so it is there from the start.
*/

%!  compose_network(+Network, +Store, +Layout, +Valid, -Roots, -UnitNodes) is det.
%
%   Build the diagram of Network in Store by composing the BDDs of its units. Roots has the
%   node of "output and Valid" for each output. UnitNodes is the total size of the units'
%   own BDDs.

compose_network(Network, Store, Layout, Valid, Roots, UnitNodes) :-
    network_units(Network, Units),
    list_to_assoc(Units, Perceptrons),
    network_outputs(Network, Outputs),
    empty_assoc(Known),
    foldl(literal_bdd(context(Store, Layout, Valid, Perceptrons)), Outputs, Roots,
          Known-0, _-UnitNodes).

%   Build the node of a literal, which is an input or a unit, possibly negated. The state
%   holds the nodes of the units built so far, and the total size of their own BDDs.

literal_bdd(Context, Literal, Node, State0, State) :-
    Context = context(Store, Layout, _, Perceptrons),
    State0 = Known0-_,
    (   get_assoc(Literal, Known0, Found)
    ->  Node = Found,
        State = State0
    ;   literal_perceptron(Literal, Perceptrons, Perceptron)
    ->  expand(Context, Perceptron, Node, State0, Known1-Count),
        put_assoc(Literal, Known1, Node, Known),
        State = Known-Count
    ;   (   Literal = not(Name) -> Mask = 0b01 ; Name = Literal, Mask = 0b10 ),
        feature_index(Layout, Name, Index),
        values_node(Store, Layout, Index, Mask, Node),
        State = State0
    ).

literal_perceptron(not(Name), Perceptrons, Dual) =>
    get_assoc(Name, Perceptrons, Perceptron),
    dual_perceptron(Perceptron, Dual).
literal_perceptron(Name, Perceptrons, Perceptron) =>
    get_assoc(Name, Perceptrons, Perceptron).

%   Build the node of a unit: take its own BDD, and replace each literal in it by that
%   literal's node.

expand(Context, Perceptron, Node, Known-Count0, State) :-
    perceptron_bdd(Perceptron, bdd(Root, Nodes)),
    length(Nodes, Size),
    Count is Count0 + Size,
    Last is Size + 1,
    compound_name_arity(Results, results, Last),
    Context = context(_, _, Valid, _),
    result(Results, 1, Valid),
    foldl(replace(Context, Results), Nodes, Known-Count, State),
    result(Results, Root, Node).

replace(Context, Results, node(Id, Literal, High, Low), State0, State) :-
    literal_bdd(Context, Literal, If, State0, State),
    maplist(result(Results), [High, Low, Id], [Then, Else, Node]),
    Context = context(Store, _, _, _),
    ite(Store, If, Then, Else, Node).

result(_, 0, Node) => Node = 0.
result(Results, Id, Node) => arg(Id, Results, Node).
