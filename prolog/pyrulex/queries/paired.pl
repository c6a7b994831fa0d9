:- module(pyrulex_paired,
          [ bdd_paired/3,
            bdd_share/4
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../diagram/diagram').
:- use_module('../support/errors').
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module(pairs).
:- set_prolog_flag(optimise, true).

/** <module> All the inputs that break a claim about pairs, and their share
*/

%!  bdd_paired(+Diagram, +Claim, -Paired) is det.
%
%   Paired is a diagram with the classes `paired`, for each valid input that is one
%   of a pair that refutes Claim, and `unpaired`. It is undecided where an undecided
%   input of Diagram is in reach. Claim is independent(Input), or
%   monotone(Input, Output, Way) with `rising` or `falling`.

bdd_paired(Diagram, Claim, diagram(Graph, Layout, Valid, [paired-Yes, unpaired-No], Properties)) :-
    claim_moves(Diagram, Claim, Moves, All),
    needed_roots(Diagram, Moves, All, Roots, Add),
    diagram_parts(Diagram, Old, Layout, OldValid),
    undecided_root(Diagram, OldOpen),
    with_store([], Store,
               ( copy_graph(Old, [OldValid, OldOpen|Roots], Store, Copies),
                 paired_nodes(moves(Store, Layout, Moves), Add, Copies, Nodes),
                 compact_graph(Store, Nodes, Graph, [Valid, Yes, No, Open]) )),
    bdd_property(Diagram, inputs(Inputs)),
    Properties = [inputs(Inputs), classes(true), undecided_root(Open)].

%   To leave a class is to enter another. So of two classes one is enough, and where moves
%   go both ways, each end of a move is the start of one that leaves its own class.

needed_roots(Diagram, Way-_, All, Roots, Add) :-
    (   \+ ( Way == any, bdd_property(Diagram, classes(true)) )
    ->  Roots = All, Add = add_ends
    ;   All = [One, _]
    ->  Roots = [One], Add = add_ends
    ;   Roots = All, Add = add_starts
    ).

paired_nodes(Context, Add, [Valid, Undecided|Roots], [Valid, Known, Unpaired, Open]) :-
    Context = moves(Store, _, Way-_),
    bdd_diff(Store, Valid, Undecided, Answered),
    foldl(add_leaving(Context, Add, Answered), Roots, 0, Known),
    (   Undecided == 0
    ->  Possible = Known
    ;   Way == any
    ->  add_ends(Context, Undecided, Valid, Known, Possible)
    ;   Roots = [Root],
        bdd_or(Store, Root, Undecided, From),
        bdd_diff(Store, Valid, Root, To),
        add_ends(Context, From, To, Known, Possible)
    ),
    bdd_diff(Store, Valid, Possible, Unpaired),
    bdd_diff(Store, Possible, Known, Open).

add_leaving(Context, Add, Answered, Root, Ends0, Ends) :-
    arg(1, Context, Store),
    bdd_diff(Store, Answered, Root, Outside),
    call(Add, Context, Root, Outside, Ends0, Ends).

%   Add both ends, or just the start, of each move from an input in From to one in To.

add_ends(moves(Store, Layout, Way-Indices), From, To, Ends0, Ends) :-
    memberchk(Way-Back, [any-any, rising-falling, falling-rising]),
    add_starts(moves(Store, Layout, Way-Indices), From, To, Ends0, Ends1),
    add_starts(moves(Store, Layout, Back-Indices), To, From, Ends1, Ends).

add_starts(moves(Store, Layout, Way-Indices), From, To, Ends0, Ends) :-
    foldl(widen(Store, Layout, Way), Indices, To-0, _-Leading),
    bdd_and(Store, From, Leading, Starts),
    bdd_or(Store, Ends0, Starts, Ends).

%   Let one more feature move. From Moved, changing some of the features so far
%   leads into the Target.

widen(Store, Layout, Way, Index, Target-Moved0, Target-Moved) :-
    bdd_or(Store, Target, Moved0, Reached),
    feature_at(Layout, Index, Feature),
    Feature = feature(_, _, Cells),
    findall(cell(Leaves, Within),
            ( nth0(Number, Cells, Cell),
              ( Way \== any, Cell = special(_) -> Leaves = 0 ; Leaves = 1 ),
              ( cell_move(Way, Feature, Number, Number) -> Within = 1 ; Within = 0 ) ),
            Steps),
    with_trie(Memo, step_back(step(Store, Layout, Index, Way-Steps, Memo), Reached, New)),
    bdd_or(Store, Moved0, New, Moved).

%   Node holds where one move of the feature leads into Target. Steps says of each
%   cell, with a sink, whether moves leave and enter it, and whether one stays within it.

step_back(Step, Target, Node) :-
    Step = step(Store, Layout, Index, Steps, Memo),
    (   trie_lookup(Memo, Target, Known)
    ->  Node = Known
    ;   node_level(Store, Target, Level),
        level_feature(Layout, Level, Top),
        (   Top < Index
        ->  branches(Store, Layout, Top, Target, Children),
            maplist(step_back(Step), Children, New),
            branch_node(Store, Layout, Top, New, Node)
        ;   branches(Store, Layout, Index, Target, Children),
            moved_children(Store, Steps, Children, New),
            branch_node(Store, Layout, Index, New, Node)
        ),
        trie_insert(Memo, Target, Node)
    ).

moved_children(Store, Way-Steps, Children, Moved) :-
    pairs_keys_values(Cells, Steps, Children),
    reverse(Cells, Reversed),
    unions_before(Store, Way, rising, Cells, Lower),
    unions_before(Store, Way, falling, Reversed, Backward),
    reverse(Backward, Higher),
    maplist(moved_child(Store), Cells, Lower, Higher, Moved).

unions_before(Store, Way, Against, Cells, Unions) :-
    (   Way == Against
    ->  findall(0, member(_, Cells), Unions)
    ;   foldl(add_cell(Store), Cells, Unions, 0, _)
    ).

add_cell(Store, cell(Leaves, _)-Child, Before, Before, Union) :-
    ( Leaves == 1 -> bdd_or(Store, Before, Child, Union) ; Union = Before ).

moved_child(Store, cell(Leaves, Within)-Child, Lower, Higher, Node) :-
    ( Leaves == 1 -> bdd_or(Store, Lower, Higher, Others) ; Others = 0 ),
    ( Within == 1 -> bdd_or(Store, Others, Child, Node) ; Node = Others ).

%!  bdd_share(+Diagram, +Output, -Low:rational, -High:rational) is det.
%
%   The share of the valid inputs that activate Output is between Low and High,
%   which differ by that of the undecided ones. Each feature is uniform over its
%   values or its range. A gap is one value; a real's has the weight of its whole
%   range. It is an error if the share depends on a number whose range has no end.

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

%   For each level in turn, the Chance of its high edge once the level is reached.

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
    ->  plain_part(Cells, Plain, Gaps),
        maplist(cell_length, Plain, Lengths),
        ( Kind == real -> sum_list(Lengths, Gap) ; Gap = 1 ),
        findall(Gap, member(_, Gaps), Last),
        append(Lengths, Last, Sizes)
    ;   findall(1, member(_, Cells), Sizes)
    ).

cell_length(cell(Above, UpTo), Length) :-
    number(Above), number(UpTo),
    Length is rational(UpTo) - rational(Above).
