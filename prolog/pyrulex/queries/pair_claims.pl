:- module(pyrulex_pair_claims,
          [ bdd_independent/3,
            bdd_independent/4,
            bdd_monotone/4,
            bdd_monotone/5,
            pair_verdict/4,
            where_diagram/3,
            claim_moves/4,
            cell_move/4
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- use_module('../constraint/constraint').
:- use_module('../diagram/diagram').
:- use_module('../diagram/extract').
:- use_module('../support/errors').
:- use_module('../support/matrix').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module(row).
:- set_prolog_flag(optimise, true).

/** <module> Proving claims about pairs of valid inputs that differ in some features

A _claim_ is independent(Change), or monotone(Input, Output, Direction) where Direction is
`rising` or `falling`. Change is an input, a list of inputs, or swapping(Swaps), where each swap is
(Input = Value)-(Input = Other). A _move_ changes those inputs alone, in the given way. The claim
says that no move turns an active output off. A pair that refutes it is the input before such a
move, and the input after it.
*/

%!  bdd_independent(+Diagram, +Input, -Verdict) is det.
%!  bdd_independent(+Diagram, +Input, -Verdict, +Options) is det.
%
%   Verdict is `proven` if changing Input alone never changes the outcome, and
%   refuted(Row, Other) for two valid inputs where it does. Otherwise it is
%   undecided(Row), where Row is an undecided input on whose answer it depends.
%
%   Input may also be a list of inputs, which may change together; or
%   exchange([Input-(Value-Other), ...]), which exchanges those values all at once.
%   With the option where(Constraint), both inputs meet Constraint. If no valid pair
%   meets it, or can be exchanged, Verdict is vacuous(Claim, []).
%
%   A boolean stands for its group, where the constraint says that exactly one, or
%   at most one, of some booleans is true. With the option timeout(Seconds),
%   Verdict is undecided(timeout) after that time.

bdd_independent(Diagram, Input, Verdict) :-
    bdd_independent(Diagram, Input, Verdict, []).

bdd_independent(Diagram, Input, Verdict, Options) :-
    check_options(Options, [where(_)], 'where(Constraint) or timeout(Seconds)'),
    (   nonvar(Input), Input = exchange(Listed)
    ->  must_be(list(ground), Listed),
        maplist(swap, Listed, Swaps),
        Change = swapping(Swaps)
    ;   Change = Input
    ),
    claim_verdict(Diagram, independent(Change), Options, Verdict).

swap(Input-(Value-Other), Swap), atom(Input) => Swap = (Input = Value)-(Input = Other).
swap(Other, _) => input_error(expected('Input-(Value-Other)', Other)).

%!  bdd_monotone(+Diagram, +Input, +Output, -Verdict) is det.
%!  bdd_monotone(+Diagram, +Input, +Output, -Verdict, +Options) is det.
%
%   As bdd_independent/4, for the claim that more of Input never turns Output off,
%   or with the option rising(false), that less of it never does. True is more than
%   false, and a missing value is outside the order. In refuted(Row, Other), Row has Output.
%   A category without an order is an error, and so is a boolean of a one-hot group.

bdd_monotone(Diagram, Input, Output, Verdict) :-
    bdd_monotone(Diagram, Input, Output, Verdict, []).

bdd_monotone(Diagram, Input, Output, Verdict, Options) :-
    check_options(Options, [rising(true), rising(false), where(_)],
                  'rising(Bool), where(Constraint) or timeout(Seconds)'),
    ( option(rising(false), Options) -> Direction = falling ; Direction = rising ),
    claim_verdict(Diagram, monotone(Input, Output, Direction), Options, Verdict).

check_options(Options, Known, Wording) :-
    must_be(list(ground), Options),
    (   member(Option, Options),
        \+ memberchk(Option, Known),
        \+ ( Option = timeout(Seconds), number(Seconds), Seconds > 0 )
    ->  input_error(expected(Wording, Option))
    ;   true
    ).

claim_verdict(Diagram, Claim, Options, Verdict) :-
    catch(with_limits(Options, pair_verdict(Diagram, Claim, Options, Found)),
          error(pyrulex_limit(time(_)), _),
          Found = undecided(timeout)),
    ( Found == vacuous -> Verdict = vacuous(Claim, []) ; Verdict = Found ).

%!  pair_verdict(+Diagram, +Claim, +Options, -Verdict) is det.
%
%   Verdict is `proven`, `vacuous`, refuted(Row, Other) or undecided(Row). The only option is
%   where(Constraint).

pair_verdict(Given, Claim, Options, Verdict) :-
    where_diagram(Given, Options, Restricted),
    (   Claim = independent(swapping(Swaps))
    ->  findall(Test, ( member(One-Other, Swaps), member(Test, [One, Other]) ), Tests),
        refine_diagram(Restricted, Tests, Diagram)
    ;   Diagram = Restricted
    ),
    (   claim_pair(Diagram, Claim, Found)
    ->  Verdict = Found
    ;   ( option(where(_), Options) ; Claim = independent(swapping(_)) ),
        \+ has_pair(Diagram, Claim)
    ->  Verdict = vacuous
    ;   Verdict = proven
    ).

%!  where_diagram(+Diagram, +Options, -Restricted) is det.
%
%   Restricted is Diagram with only the inputs that meet the option where(Constraint), if any.

where_diagram(Diagram, Options, Restricted) :-
    option(where(Where), Options, true),
    normal_constraint(Where, Normal),
    restricted_diagram(Diagram, Normal, Restricted).

%   True if some move of Claim leads from one valid input to another.

has_pair(Diagram, Claim) :-
    claim_moves(Diagram, Claim, Moves, _),
    diagram_parts(Diagram, Graph, Layout, Valid),
    with_trie(Seen,
              once(find_pair(walk(Graph, Layout, Seen), Moves, false, [Valid, Valid, 0, 0], _, _))).

%   Search for pairs of inputs against Claim. Verdict is refuted(Row, Other) for a pair that
%   breaks it, or undecided(Row) for an undecided input in a pair that might. Refutations come
%   first. Fails if Claim is proven.

claim_pair(Diagram, Claim, Verdict) :-
    claim_moves(Diagram, Claim, Moves, Roots),
    diagram_parts(Diagram, Graph, Layout, Valid),
    undecided_root(Diagram, Open),
    (   member(Root, Roots),
        Sides = [Root, Valid, Root, Open], Verdict = refuted(Row, Other)
    ;   Claim = independent(_),
        Sides = [Open, Valid, 0, 0], Verdict = undecided(Row)
    ;   Claim = monotone(_, _, _), Roots = [Root],
        member(Sides-Verdict, [ [Open, Valid, Root, 0]-undecided(Row),
                                [Root, Open, 0, 0]-undecided(Other) ])
    ),
    with_trie(Seen, once(find_pair(walk(Graph, Layout, Seen), Moves, false, Sides, Before, After))),
    maplist(cube_row(Diagram), [Before, After], [Row, Other]).

%!  claim_moves(+Diagram, +Claim, -Moves, -Roots:list) is det.
%
%   Translate Claim into Moves that must never lead out of any of the nodes Roots. Moves is
%   Direction-Indices. Indices are the features that may change, from the top down, and
%   Direction is `rising`, `falling` or `any`; or swapping(Cells), where each Index-From-To says
%   which cell of a feature becomes which.

claim_moves(Diagram, independent(swapping(Swaps)), Moves, Roots) =>
    diagram_parts(Diagram, _, Layout, _),
    findall(Index-From-To,
            ( member(One-Other, Swaps),
              permutation([One, Other], [Name = Old, Name = New]),
              feature_index(Layout, Name, Index),
              feature_at(Layout, Index, Feature),
              maplist(value_number(Feature), [Old, New], [From, To]) ),
            Cells),
    pairs_keys(Cells, Starts),
    ( is_set(Starts) -> true ; input_error(expected('values that all differ', Swaps)) ),
    pairs_keys(Starts, Found),
    sort(Found, Indices),
    Moves = swapping(Cells)-Indices,
    diagram_roots(Diagram, Roots).
claim_moves(Diagram, independent(Change), Moves, Roots) =>
    ( is_list(Change), Change \== [] -> Inputs = Change ; Inputs = [Change] ),
    must_be(list(atom), Inputs),
    diagram_parts(Diagram, _, Layout, _),
    findall(Index,
            ( member(Input, Inputs),
              ( Name = Input ; group_mate(Diagram, Input, _, Name) ),
              feature_index(Layout, Name, Index) ),
            Found),
    sort(Found, Indices),
    Moves = any-Indices,
    diagram_roots(Diagram, Roots).
claim_moves(Diagram, monotone(Input, Output, Direction), Moves, Roots),
        ground(Input-Output-Direction), memberchk(Direction, [rising, falling]) =>
    diagram_parts(Diagram, _, Layout, _),
    feature_index(Layout, Input, Index),
    feature_at(Layout, Index, feature(_, Kind, _)),
    (   ( Kind == category ; group_mate(Diagram, Input, exactly, _) )
    ->  input_error(no_direction(Input))
    ;   true
    ),
    diagram_root(Diagram, Output, Root),
    Moves = Direction-[Index],
    Roots = [Root].
claim_moves(_, Claim, _, _) =>
    input_error(expected('independent(Input) or monotone(Input, Output, rising or falling)',
                         Claim)).

%   Enumerate the booleans Mate that share a group with Input, where the constraint says that
%   `exactly` or `at_most` one of the group is true.

group_mate(Diagram, Input, Kind, Mate) :-
    bdd_property(Diagram, constraint(Written)),
    normal_constraint(Written, Constraint),
    conjunct(Constraint, Conjunct),
    memberchk(Conjunct-Kind,
              [one_hot(Items)-exactly, exactly(1, Items)-exactly, at_most(1, Items)-at_most]),
    (   Items == inputs
    ->  bdd_property(Diagram, inputs(Names))
    ;   maplist(flag_name, Items, Names)
    ),
    memberchk(Input, Names),
    member(Mate, Names).

flag_name(var(Name), Name).

%!  cell_move(+Direction, +Feature, ?From, ?To) is nondet.
%
%   True if a move in Direction can take Feature from cell number From to cell number To. The
%   two may be equal if that cell holds several values.

cell_move(Direction, feature(_, Kind, Cells), From, To) :-
    nth0(From, Cells, Old),
    nth0(To, Cells, New),
    ( Direction == any -> true ; Old \= special(_), New \= special(_) ),
    (   From =:= To -> several_values(Kind, Old)
    ;   Direction == rising -> From < To
    ;   Direction == falling -> From > To
    ;   true
    ).

several_values(_, special(other)).
several_values(Kind, cell(Above, UpTo)) :-
    (   number(Above), number(UpTo)
    ->  number_cut(Kind, >=, UpTo, Previous),
        Above < Previous
    ;   true
    ).

%   Find the cubes Before and After of a pair by walking both inputs down at once. Sides is
%   [In, Next, Out, Open]: the first input must satisfy In, and the second must satisfy Next
%   but neither Out nor Open. Free are the features that may still change, and Moved says
%   whether one has. Seen has the states that were tried, so each is visited only once.

find_pair(Walk, Direction-Free, Moved, Sides, Before, After) :-
    Sides = [In, Next, Out, Open],
    In \== 0, Next \== 0, Out \== 1, Open \== 1, Next \== Out, Next \== Open,
    ( Free == [] -> Moved == true, In \== Out, In \== Open ; true ),
    (   Free == [], Sides == [1, 1, 0, 0]
    ->  Before = [], After = []
    ;   Walk = walk(Graph, Layout, Seen),
        top_feature(Graph, Layout, In, Next, Top1),
        top_feature(Graph, Layout, Out, Open, Top2),
        min_list([Top1, Top2|Free], Index),
        trie_insert(Seen, state(Index, Moved, In, Next, Out, Open)),
        maplist(branches(Graph, Layout, Index), Sides, Branches),
        (   Free = [Index|Later], Direction = swapping(Cells)
        ->  swap_cell(Cells, Index, Branches, From, To, Below),
            ( From =:= To -> Now = Moved ; Now = true )
        ;   Free = [Index|Later]
        ->  (   feature_at(Layout, Index, Feature),
                move(Direction, Feature, Branches, From, To, Below), Now = true
            ;   once(( Moved == true ; Later \== [] )),
                stay(Branches, From, To, Below), Now = Moved
            )
        ;   stay(Branches, From, To, Below), Now = Moved, Later = Free
        ),
        FromBit is 1 << From, ToBit is 1 << To,
        Before = [Index-FromBit|RestBefore], After = [Index-ToBit|RestAfter],
        find_pair(Walk, Direction-Later, Now, Below, RestBefore, RestAfter)
    ).

stay(Branches, Cell, Cell, Sides) :-
    columns(Branches, ByCell),
    nth0(Cell, ByCell, Sides).

swap_cell(Cells, Index, [Ins|Others], From, To, [In|Second]) :-
    columns(Others, Seconds),
    nth0(From, Ins, In),
    ( memberchk(Index-From-Partner, Cells) -> To = Partner ; To = From ),
    nth0(To, Seconds, Second).

move(Direction, Feature, [Ins|Others], From, To, [In|Second]) :-
    columns(Others, Seconds),
    maplist(outer_cells, [Ins, Seconds], [Froms, Tos]),
    member(From-In, Froms), In \== 0,
    member(To-Second, Tos),
    cell_move(Direction, Feature, From, To).

%   Pick a few cells to try from each set that leads to the same nodes. The lowest and the
%   highest allow every move that the others do. The three highest are kept, as two of them
%   may be special values without an order.

outer_cells(ByCell, Kept) :-
    findall(Nodes-Cell, nth0(Cell, ByCell, Nodes), Pairs),
    keysort(Pairs, Sorted),
    group_pairs_by_key(Sorted, Groups),
    findall(Cell-Nodes,
            ( member(Nodes-[Lowest|Higher], Groups),
              ( append(_, [A, B, C], Higher) -> Highest = [A, B, C] ; Highest = Higher ),
              member(Cell, [Lowest|Highest]) ),
            Kept).
