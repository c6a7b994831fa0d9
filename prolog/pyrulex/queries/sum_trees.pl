:- module(pyrulex_sum_trees,
          [ with_sums/3
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../constraint/constraint').
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module(row).

/** <module> Rows of a tree that tests weighted sums

Such a tree is sum_tree(Diagram, Sums). Diagram has one more boolean input for each
sum(Flag, Terms, Bound, OnGap), which says whether the sum is above Bound. A term is
term(Weight, Name, Code): the input itself if Code is `null`, else 1 where it has that code.
Not all values of the flags can occur together, so only whole rows are answered.
*/

:- multifile user:portray/1.

user:portray(Tree) :-
    subsumes_term(sum_tree(diagram(_, _, _, _, _), _), Tree),
    Tree = sum_tree(Diagram, Sums),
    length(Sums, Count),
    guarantee_note(Diagram, Note),
    format('<tree: ~D weighted sums, for bdd_evaluate/3 only~w>', [Count, Note]).

%!  with_sums(+Tree, +Row, -Longer:list) is det.
%
%   Extend Row, which must give every input, by the value of the flag of each sum in Tree.

with_sums(sum_tree(Diagram, Sums), Row, Longer) :-
    ( ground(Row) -> true ; input_error(linear_tree) ),
    named_row(Diagram, Row, Named),
    bdd_property(Diagram, inputs(Inputs)),
    forall(( member(Name, Inputs), \+ memberchk(Name = _, Named) ), input_error(row_lacks(Name))),
    named_cube(Diagram, Named, Cube),
    diagram_parts(Diagram, _, Layout, _),
    maplist(sum_flag(row(Layout, Named, Cube)), Sums, Flags),
    append(Named, Flags, Longer).

%   Decide whether a weighted sum is above its Bound. The floats are added from left to right,
%   as Python adds them. If a term is missing, the answer is OnGap.

sum_flag(Row, sum(Flag, Terms, Bound, OnGap), Flag = Above) :-
    (   foldl(add_term(Row), Terms, 0.0, Total)
    ->  ( Total > Bound -> Above = true ; Above = false )
    ;   Above = OnGap
    ).

add_term(Row, term(Weight, Name, Wanted), Total0, Total) :-
    (   Wanted == null
    ->  input_code(Row, Name, Factor)
    ;   input_code(Row, Name, Code), Code =:= Wanted
    ->  Factor = 1
    ;   Factor = 0
    ),
    Total is Total0 + Weight * float(Factor).

%   Look up the number that the tree uses for the value of input Name. Fails if the value is
%   missing and has no code.

input_code(row(Layout, Named, Cube), Name, Code) :-
    feature_index(Layout, Name, Index),
    feature_at(Layout, Index, Feature),
    Feature = feature(_, Kind, Cells),
    (   number_kind(Kind)
    ->  memberchk(Name = Value, Named),
        Value \== special(missing),
        finite_number(Value, Code)
    ;   memberchk(Index-Bit, Cube),
        mask_members(Cells, Bit, [Cell]),
        once(value_code(Feature, Cell, Code))
    ).
