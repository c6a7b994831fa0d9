:- module(pyrulex_share,
          [ bdd_share/4
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- set_prolog_flag(optimise, true).

/** <module> The share of the valid inputs that activate an output
*/

%!  bdd_share(+Diagram, +Output, -Low:rational, -High:rational) is det.
%
%   The share of the valid inputs that activate Output is between Low and High, which differ
%   by the share of the undecided ones. Each feature is uniform over its values or its range.
%   A missing value counts as one value, or for a real as much as its whole range. It is an
%   error if the share depends on a number whose range is unbounded.

bdd_share(Diagram, Output, Low, High) :-
    must_be(nonvar, Output),
    diagram_root(Diagram, Output, Root),
    diagram_parts(Diagram, Graph, Layout, Valid),
    undecided_root(Diagram, Undecided),
    findall(Chance, level_chance(Layout, Chance), List),
    compound_name_arguments(Chances, chances, List),
    fold_graph(Graph, mix(Chances), 0, 1, [Valid, Root, Undecided], [All, Active, Open]),
    Low is Active rdiv All,
    High is (Active + Open) rdiv All.

mix(Chances, Level, Low, High, Share) :-
    arg(Level, Chances, Chance),
    (   Chance = endless(Name)
    ->  input_error(endless(Name))
    ;   Share is Low + Chance * (High - Low)
    ).

%   Enumerate, level by level, the Chance that a uniform input takes the high edge once it
%   reaches that level. It is endless(Name) for a number whose range is unbounded.

level_chance(Layout, Chance) :-
    feature_at(Layout, _, Feature),
    Feature = feature(Name, _, [_|Asked]),
    (   cell_sizes(Feature, [First|Sizes])
    ->  foldl(cell_chance, Sizes, Rising, First, _),
        reverse(Rising, Chances),
        member(Chance, Chances)
    ;   member(_, Asked),
        Chance = endless(Name)
    ).

cell_chance(Size, Chance, Below, Total) :-
    Total is Below + Size,
    Chance is Size rdiv Total.

cell_sizes(feature(_, Kind, Cells), Sizes) :-
    (   number_kind(Kind)
    ->  split_special_cells(Cells, Plain, Gaps),
        maplist(cell_length, Plain, Lengths),
        ( Kind == real -> sum_list(Lengths, Gap) ; Gap = 1 ),
        findall(Gap, member(_, Gaps), Last),
        append(Lengths, Last, Sizes)
    ;   findall(1, member(_, Cells), Sizes)
    ).

cell_length(cell(Above, UpTo), Length) :-
    number(Above), number(UpTo),
    Length is rational(UpTo) - rational(Above).
