:- module(pyrulex_import,
          [ import_graph/6
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../constraint/constraint').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Rebuilding a decision graph in another layout

Each node of the graph becomes an if-then-else on the BDD of its test. This serves to
reorder a diagram, to add cuts to it, and to compare it with another result.

Categories with many values need care, because testing one value takes a whole ladder of
nodes (see layout.pl). A _run_ of such tests, each on the low edge of the one before, is
therefore collected first and then built as one choice. It is the term

    run(Index, Value, High, Low, Node)

where High is a node, Low is a node or the rest of the run, and Node is bound once the
run is built.
*/

%!  import_graph(+Graph, +Tests:list, +Roots, +Store, +Layout, -NewRoots) is det.
%
%   Rebuild the Roots of Graph in Store, over the features of Layout. A node of Graph on
%   level N tests the Nth of Tests, which are constraints in normal form.

import_graph(Graph, Tests, Roots, Store, Layout, NewRoots) :-
    pairs_keys(Pairs, Tests),
    compound_name_arguments(ByLevel, tests, Pairs),
    fold_graph(Graph, substitute(Store, Layout, ByLevel), 0, 1, Roots, Values),
    maplist(built(Store, Layout), Values, NewRoots).

substitute(Store, Layout, Tests, Level, Low, High, Result) :-
    arg(Level, Tests, Test-If),
    ( var(If) -> condition(Store, Layout, Test, If) ; true ),
    built(Store, Layout, High, Then),
    (   If = value(Index, Value)
    ->  Result = run(Index, Value, Then, Low, _)
    ;   built(Store, Layout, Low, Else),
        choice(Store, If, Then, Else, Result)
    ).

%   Build the Node of "if If then Then else Else". If If is a single variable above both
%   branches, the node is made directly, which spares the cache of ite/5 an entry.

choice(Store, If, Then, Else, Node) :-
    (   If > 1, node(Store, If, Level, Low, High), Low == 0, High == 1,
        top_level(Store, Then, Else, Below), Level < Below
    ->  make_node(Store, Level, Else, Then, Node)
    ;   ite(Store, If, Then, Else, Node)
    ).

%   Translate a Test to its BDD, or to value(Index, Value) if it tests for one value of a
%   large category.

condition(Store, Layout, Test, If) :-
    (   ( Test = (Name = Given) ; Test = in(Name, [Given]) ),
        atomic(Given),
        feature_index(Layout, Name, Index),
        feature_at(Layout, Index, Feature),
        arg(2, Feature, category),
        feature_stride(Layout, Index, Count, _),
        Count > 32
    ->  value_number(Feature, Given, Value),
        If = value(Index, Value)
    ;   constraint_bdd(Store, Layout, Test, If)
    ).

%   Get the Node of a Result, which is a node or a run. A run is built when it is first
%   needed.

built(Store, Layout, Result, Node) :-
    (   Result = run(Index, _, _, _, Node)
    ->  ( var(Node) -> run_node(Store, Layout, Index, Result, Node) ; true )
    ;   Node = Result
    ).

run_node(Store, Layout, Index, Run, Node) :-
    feature_stride(Layout, Index, Count, _),
    length(Children, Count),
    compound_name_arguments(ByValue, children, Children),
    run_children(Run, Index, ByValue, Rest),
    built(Store, Layout, Rest, Else),
    maplist(or_else(Else), Children),
    (   forall(member(Child, Children),
               ( top_feature(Store, Layout, Child, Child, Below), Below > Index ))
    ->  branch_node(Store, Layout, Index, Children, Node)
    ;   findall(Child-Value, nth0(Value, Children, Child), Pairs),
        keysort(Pairs, Sorted),
        group_pairs_by_key(Sorted, Groups),
        foldl(add_choice(Store, Layout, Index), Groups, 0, Node)
    ).

run_children(Run, Index, ByValue, Rest) :-
    (   Run = run(Index, Value, High, Low, _)
    ->  Place is Value + 1,
        arg(Place, ByValue, Child),
        or_else(High, Child),
        run_children(Low, Index, ByValue, Rest)
    ;   Rest = Run
    ).

or_else(Default, Child) :-
    ( var(Child) -> Child = Default ; true ).

add_choice(Store, Layout, Index, Child-Values, Else, Node) :-
    foldl(add_value, Values, 0, Mask),
    values_node(Store, Layout, Index, Mask, If),
    ite(Store, If, Child, Else, Node).

add_value(Value, Mask0, Mask) :-
    Mask is Mask0 \/ 1 << Value.
