:- module(pyrulex_reasons,
          [ bdd_explain/3,
            bdd_explain/4,
            first_reason/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../support/work').
:- use_module('../rules/conditions').
:- use_module('../rules/cube').
:- use_module('../rules/widening').
:- use_module('../diagram/diagram').
:- use_module('../diagram/extract').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module('../support/errors').
:- use_module('../support/solutions').
:- use_module(partial_rows).
:- use_module(row).
:- set_prolog_flag(optimise, true).

/** <module> Sufficient reasons for the outcome of one row

A row is a list of Name = Value, or of values in the inputs' order. Its _outcome_
is the set of active outputs. An undecided row has none, and raises an error here.
*/

%!  bdd_explain(+Diagram, ?Row, -Conditions:list) is nondet.
%!  bdd_explain(+Diagram, ?Row, ?Output, -Conditions:list) is nondet.
%
%   Conditions are a minimal sufficient reason: values of Row that give its
%   outcome, or its value of Output, on every valid input. None can be dropped,
%   and an ordered feature has the widest interval that the others allow.
%
%   The first is a short one that is quick to find. Then comes one for each other
%   minimal set of inputs, the smallest first. Unbound values are enumerated. A row
%   that leaves inputs out has a reason only if its values settle the outcome.
%   Where the later reasons are too many to arrange, asking for one raises a limit error.

bdd_explain(Diagram, Row, Conditions) :-
    bdd_explain(Diagram, Row, _, Conditions).

bdd_explain(Diagram, Row, Output, Conditions) :-
    answered_row(Diagram, Row, Cube),
    row_target(Diagram, Cube, Output, Target),
    diagram_parts(Diagram, _, Layout, Valid),
    claims_hold(Target, Cube),
    quick_reason(Target, Valid, Cube, First),
    first_or_later(First, other_reason(Target, Valid, Cube, First), Reason),
    cube_conditions(Diagram, Layout, Reason, Conditions).

%!  first_reason(+Diagram, +Row, ?Output, -Conditions:list) is det.
%
%   Conditions are the first solution of bdd_explain/4 for a whole row.

first_reason(Diagram, Row, Output, Conditions) :-
    answered_cube(Diagram, Row, Cube),
    row_target(Diagram, Cube, Output, Target),
    diagram_parts(Diagram, _, Layout, Valid),
    quick_reason(Target, Valid, Cube, Reason),
    cube_conditions(Diagram, Layout, Reason, Conditions).

row_target(Diagram, Cube, Output, target(Graph, Layout, Claims)) :-
    row_claims(Diagram, Cube, Output, Claims),
    diagram_parts(Diagram, Graph, Layout, _).

%   Widen Cube from the bottom up and from the top down, and keep the shorter reason. Both are
%   minimal. Going down can cost far more, so it has a limit.

quick_reason(Target, Valid, Cube, Shorter) :-
    widest_cube(Target, Valid, up, Cube, Upward),
    (   within_inferences(15_000_000, widest_cube(Target, Valid, down, Cube, Downward)),
        maplist(length, [Upward, Downward], [Long, Short]),
        Short < Long
    ->  Shorter = Downward
    ;   Shorter = Upward
    ).

%   Enumerate the reasons after First. The sufficient sets of inputs form a BDD of their own,
%   whose level N asks whether feature N keeps its value. Its smallest set is minimal. Each
%   set that has been returned is removed from it, with its supersets.

other_reason(Target, Valid, Cube, First, Reason) :-
    pairs_keys(First, Given),
    Most = 400_000,
    catch(with_store([max_nodes(Most)], Store,
                     ( with_limits([], sufficient_sets(Target, Cube, Store, Sets)),
                       set_after(Store, Sets, Given, Kept) )),
          error(pyrulex_limit(nodes(_)), _),
          limit_error(more_than(Most, 'nodes for further reasons; take the first with once/1'))),
    findall(Index-Bit, ( member(Index, Kept), memberchk(Index-Bit, Cube) ), Narrow),
    widest_cube(Target, Valid, up, Narrow, Reason).

sufficient_sets(target(Graph, Layout, Claims), Cube, Store, Sets) :-
    with_trie(Memo, foldl(and_suffices(sets(Graph, Layout, Cube, Store, Memo)), Claims, 1, Sets)).

and_suffices(Context, If-Then, Sets0, Sets) :-
    (   Sets0 == 0
    ->  Sets = 0
    ;   suffices(Context, If, Then, Own),
        arg(4, Context, Store),
        bdd_and(Store, Sets0, Own, Sets)
    ).

%   Sets is the BDD of the sets of features whose values in the row make the claim If-Then
%   hold.

suffices(_, Node, Node, Sets) => Sets = 1.
suffices(_, 1, 0, Sets) => Sets = 0.
suffices(Context, If, Then, Sets) =>
    Context = sets(Graph, Layout, Cube, Store, Memo),
    triple_key(0, If, Then, Key),
    (   trie_lookup(Memo, Key, Known)
    ->  Sets = Known
    ;   top_feature(Graph, Layout, If, Then, Index),
        maplist(branches(Graph, Layout, Index), [If, Then], [Ifs, Thens]),
        pairs_keys_values(Claims, Ifs, Thens),
        ( memberchk(Index-Bit, Cube) -> mask_members(Claims, Bit, Own) ; Own = Claims ),
        foldl(and_suffices(Context), Own, 1, Kept),
        foldl(and_suffices(Context), Claims, Kept, Freed),
        make_node(Store, Index, Freed, Kept, Sets),
        trie_insert(Memo, Key, Sets)
    ).

set_after(Store, Sets0, Given, Set) :-
    reverse(Given, Upward),
    foldl(and_kept(Store), Upward, 1, Supersets),
    bdd_diff(Store, Sets0, Supersets, Sets),
    fold_graph(Store, smaller_set, none, 0-[], [Sets], [Smallest]),
    Smallest = _-Next,
    (   Set = Next
    ;   set_after(Store, Sets, Next, Set)
    ).

and_kept(Store, Index, Below, Node) :-
    make_node(Store, Index, 0, Below, Node).

smaller_set(Index, Freed, Kept, Smaller) :-
    (   Kept = Count-Set, \+ ( Freed = Fewer-_, Fewer =< Count )
    ->  Size is Count + 1,
        Smaller = Size-[Index|Set]
    ;   Smaller = Freed
    ).
