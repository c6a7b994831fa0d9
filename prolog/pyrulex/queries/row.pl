:- module(pyrulex_row,
          [ row_cube/3,
            answered_cube/3,
            cube_outputs/3,
            cube_row/3,
            row_claims/4,
            named_row/3,
            named_cube/3
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../constraint/constraint').
:- use_module('../rules/cube').
:- use_module('../diagram/dates').
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Converting between rows and cubes

A row is a list with Name = Value for every input, in any order, or a list of plain values in
the inputs' order. Inside the library it is a cube with one value for each feature. A missing
value is special(missing).
*/

%!  row_cube(+Diagram, +Row, -Cube) is det.
%
%   Convert Row to a Cube. It is an error if Row lacks a value or breaks the constraint.

row_cube(Diagram, Row, Cube) :-
    must_be(ground, Row),
    named_row(Diagram, Row, Named),
    named_cube(Diagram, Named, Cube),
    diagram_parts(Diagram, Graph, Layout, Valid),
    (   layout_width(Layout, Width), \+ length(Cube, Width)
    ->  feature_at(Layout, _, feature(Name, _, _)),
        \+ memberchk(Name = _, Named),
        input_error(row_lacks(Name))
    ;   holds(Graph, Layout, Cube, Valid)
    ->  true
    ;   violated(Diagram, Cube, Conjunct),
        input_error(invalid_row(Conjunct))
    ).

%!  answered_cube(+Diagram, +Row, -Cube) is det.
%
%   As row_cube/3, but an undecided row is an error too.

answered_cube(Diagram, Row, Cube) :-
    row_cube(Diagram, Row, Cube),
    undecided_root(Diagram, Undecided),
    diagram_parts(Diagram, Graph, Layout, _),
    ( holds(Graph, Layout, Cube, Undecided) -> undecided_error(row) ; true ).

%!  named_row(+Diagram, +Row:list, -Named:list) is det.
%
%   Convert Row to a list of Name = Value, unless it already is one.

named_row(Diagram, Row, Named) :-
    must_be(list, Row),
    bdd_property(Diagram, inputs(Inputs)),
    (   maplist(subsumes_term(_ = _), Row)
    ->  Named = Row,
        maplist(arg(1), Row, Names),
        include(nonvar, Names, Given),
        must_be_distinct(input, Given)
    ;   maplist(equation, Inputs, Row, Named)
    ->  true
    ;   input_error(expected('Name = Value, or a value, for each input', Row))
    ).

equation(Name, Value, Name = Value).

%!  named_cube(+Diagram, +Named:list, -Cube) is det.
%
%   Convert a list of Name = Value to a Cube. Inputs that it does not name are left free.

named_cube(Diagram, Named, Cube) :-
    diagram_parts(Diagram, _, Layout, _),
    findall(Index-Bit,
            ( feature_at(Layout, Index, Feature), row_value(Named, Feature, Bit) ),
            Cube),
    arg(5, Diagram, Properties),
    forall(( member(false_number(Name, Off), Properties), memberchk(Name = Value, Named) ),
           own_number(Name, Value, Off)).

row_value(Named, Feature, Bit) :-
    arg(1, Feature, Name),
    memberchk(Name = Value, Named),
    catch(value_number(Feature, Value, Number),
          error(pyrulex_input(Cause), _),
          other_number(Feature, Value, Cause, Number)),
    Bit is 1 << Number.

other_number(feature(_, _, Cells), Value, Cause, Number) :-
    ( atomic(Value), nth0(Number, Cells, special(other)) -> true ; input_error(Cause) ).

%   Raise an error unless a number that is given for the boolean Name is 1, or Off for false.

own_number(Name, Value, Off) :-
    (   atomic(Value), atom_string(Value, Text), number_string(Number, Text),
        Number =\= 1, Number =\= Off
    ->  input_error(unknown_value(Name, Value, [false, true, Off, 1]))
    ;   true
    ).

%   True if Node holds on the input Cube, which has one value for every feature.

holds(Nodes, Layout, Cube, Node) :-
    (   Node < 2
    ->  Node == 1
    ;   node(Nodes, Node, Level, Low, High),
        level_value(Layout, Level, Index, Value),
        Cube = [First-Bit|Later],
        (   First < Index -> holds(Nodes, Layout, Later, Node)
        ;   lsb(Bit) =:= Value -> holds(Nodes, Layout, Later, High)
        ;   holds(Nodes, Layout, Cube, Low)
        )
    ).

%   Find the first Conjunct of the constraint that the input Cube breaks.

violated(Diagram, Cube, Conjunct) :-
    diagram_parts(Diagram, _, Layout, _),
    (   bdd_property(Diagram, constraint(Constraint)),
        conjunct(Constraint, Conjunct),
        with_store([], Store,
                   ( constraint_bdd(Store, Layout, Conjunct, Node),
                     \+ holds(Store, Layout, Cube, Node) ))
    ->  true
    ;   Conjunct = constraint
    ).

%!  cube_row(+Diagram, +Cube, -Row) is det.
%
%   Pick the first input within Cube, and write it as Name = Value in the order of the inputs.

cube_row(Diagram, Cube, Row) :-
    diagram_parts(Diagram, _, Layout, _),
    cube_masks(Layout, Cube, Masks),
    bdd_property(Diagram, inputs(Inputs)),
    maplist(first_value(Layout, Masks), Inputs, Plain),
    with_dates(Diagram, Plain, Row).

first_value(Layout, Masks, Name, Name = Value) :-
    feature_index(Layout, Name, Index),
    feature_at(Layout, Index, feature(_, Kind, Cells)),
    arg(Index, Masks, Mask),
    mask_members(Cells, Mask, [Cell|_]),
    cell_value(Kind, Cell, Value).

%!  row_claims(+Diagram, +Cube, ?Output, -Claims) is det.
%
%   Build the Claims, as in cube.pl, that Output is as on Cube: active if some input of Cube
%   activates it, and otherwise inactive. If Output is unbound, they cover every output. An
%   undecided input refutes them.

row_claims(Diagram, Cube, Output, Claims) :-
    diagram_parts(Diagram, Graph, Layout, Valid),
    findall(Claim,
            ( diagram_root(Diagram, Output, Root),
              (   claims_hold(target(Graph, Layout, [Root-0]), Cube)
              ->  Claim = Root-0
              ;   Claim = Valid-Root
              ) ),
            All),
    (   bdd_property(Diagram, classes(true)),       % one active output rules out the others
        member(Valid-Active, All), Active \== 0
    ->  Claims = [Valid-Active]
    ;   undecided_root(Diagram, Undecided),
        Claims = [Undecided-0|All]
    ).

%!  cube_outputs(+Diagram, +Cube, -Outputs:list) is det.
%
%   List the Outputs that are known to be active on the input Cube.

cube_outputs(Diagram, Cube, Outputs) :-
    diagram_parts(Diagram, Graph, Layout, _),
    findall(Output, ( diagram_root(Diagram, Output, Root), holds(Graph, Layout, Cube, Root) ),
            Outputs).
