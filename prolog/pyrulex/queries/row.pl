:- module(pyrulex_row,
          [ row_cube/3,
            answered_cube/3,
            read_rows/3,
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

/** <module> Single inputs

A row is a list with Name = Value for every input, in any order, or a list of
plain values in the inputs' order. Inside, it is a cube with one value a feature.
A gap is the value special(missing).
*/

%!  row_cube(+Diagram, +Row, -Cube) is det.
%
%   Cube is Row, which must be a valid input.

row_cube(Diagram, Row, Cube) :-
    whole_cube(Diagram, Row, Cube),
    diagram_parts(Diagram, _, _, Valid),
    ( holds(Diagram, Cube, Valid) -> true ; refuse_invalid(Diagram, Cube) ).

whole_cube(Diagram, Row, Cube) :-
    must_be(ground, Row),
    named_row(Diagram, Row, Named),
    named_cube(Diagram, Named, Cube),
    diagram_parts(Diagram, _, Layout, _),
    (   layout_width(Layout, Width), length(Cube, Width)
    ->  true
    ;   feature_at(Layout, _, feature(Name, _, _)),
        \+ memberchk(Name = _, Named),
        input_error(row_lacks(Name))
    ).

refuse_invalid(Diagram, Cube) :-
    violated(Diagram, Cube, Conjunct),
    input_error(invalid_row(Conjunct)).

%!  read_rows(+Diagram, +Rows:list, -Read:list(pair)) is det.
%
%   Read has Cube-Outputs for each of Rows, as from row_cube/3 and cube_outputs/3.
%   Each ladder is walked once for all rows.

read_rows(Diagram, Rows, Read) :-
    with_trie(Memo, maplist(read_row(Diagram, Memo), Rows, Read)).

read_row(Diagram, Memo, Row, Cube-Outputs) :-
    whole_cube(Diagram, Row, Cube),
    diagram_parts(Diagram, Graph, Layout, Valid),
    pairs_values(Cube, List),
    compound_name_arguments(Bits, bits, List),
    Walk = walk(Graph, Layout, Bits, Memo),
    ( accepts(Walk, Valid) -> true ; refuse_invalid(Diagram, Cube) ),
    findall(Output, ( diagram_root(Diagram, Output, Root), accepts(Walk, Root) ), Outputs).

accepts(Walk, Node) :-
    (   Node < 2
    ->  Node == 1
    ;   Walk = walk(Graph, Layout, Bits, Memo),
        top_feature(Graph, Layout, Node, Node, Index),
        arg(Index, Bits, Bit),
        Place is lsb(Bit) + 1,
        (   trie_lookup(Memo, Node, Children)
        ->  true
        ;   branches(Graph, Layout, Index, Node, List),
            compound_name_arguments(Children, children, List),
            trie_insert(Memo, Node, Children)
        ),
        arg(Place, Children, Child),
        accepts(Walk, Child)
    ).

%!  answered_cube(+Diagram, +Row, -Cube) is det.
%
%   As row_cube/3, but an undecided row is an error too.

answered_cube(Diagram, Row, Cube) :-
    row_cube(Diagram, Row, Cube),
    undecided_root(Diagram, Undecided),
    ( holds(Diagram, Cube, Undecided) -> undecided_error(row) ; true ).

%!  named_row(+Diagram, +Row:list, -Named:list) is det.
%
%   Named is Row as Name = Value.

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
%   Cube has the cell of each input to which Named gives a value.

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

own_number(Name, Value, Off) :-
    (   atomic(Value), atom_string(Value, Text), number_string(Number, Text),
        Number =\= 1, Number =\= Off
    ->  input_error(unknown_value(Name, Value, [false, true, Off, 1]))
    ;   true
    ).

holds(Diagram, Cube, Root) :-
    diagram_parts(Diagram, Graph, Layout, _),
    cube_masks(Layout, Cube, Masks),
    counterexample(target(Graph, Layout, [Root-0]), Masks, _).

violated(Diagram, Cube, Conjunct) :-
    diagram_parts(Diagram, _, Layout, _),
    cube_masks(Layout, Cube, Masks),
    (   bdd_property(Diagram, constraint(Constraint)),
        conjunct(Constraint, Conjunct),
        with_store([], Store,
                   ( constraint_bdd(Store, Layout, Conjunct, Node),
                     \+ counterexample(target(Store, Layout, [Node-0]), Masks, _) ))
    ->  true
    ;   Conjunct = constraint
    ).

%!  cube_row(+Diagram, +Cube, -Row) is det.
%
%   Row is the first input within Cube, as Name = Value in the inputs' order.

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
%   Claims say that Output, or every output if it is unbound, is as on the row Cube.
%   An undecided input refutes them.

row_claims(Diagram, Cube, Output, Claims) :-
    diagram_parts(Diagram, _, _, Valid),
    findall(Claim,
            ( diagram_root(Diagram, Output, Root),
              ( holds(Diagram, Cube, Root) -> Claim = Valid-Root ; Claim = Root-0 ) ),
            All),
    (   bdd_property(Diagram, classes(true)),       % one active output rules out the others
        member(Valid-Active, All), Active \== 0
    ->  Claims = [Valid-Active]
    ;   undecided_root(Diagram, Undecided),
        Claims = [Undecided-0|All]
    ).

%!  cube_outputs(+Diagram, +Cube, -Outputs:list) is det.
%
%   Outputs are known to be active on the row Cube.

cube_outputs(Diagram, Cube, Outputs) :-
    findall(Output, ( diagram_root(Diagram, Output, Root), holds(Diagram, Cube, Root) ), Outputs).
