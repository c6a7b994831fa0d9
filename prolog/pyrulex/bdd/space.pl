:- module(pyrulex_space,
          [ with_space/6,
            position_number/2,
            position_level/2,
            position_size/2,
            position_children/3,
            position_node/2,
            reserve_levels/2,
            table_node/4
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(layout).
:- use_module(store).
:- set_prolog_flag(optimise, true).

/** <module> The valid inputs, and truth tables over them

A _position_ is a level together with the node of the constraint that the
variables above it lead to. Its _size_ is the number of valid ways to go on.

A _table_ at a position is one unbounded integer with a bit for each of those
ways: first those of the low child, then those of the high child. Without a
constraint it is the usual truth table. Halving a table, and remembering the
halves, gives the nodes of "function and constraint".
*/

:- meta_predicate with_space(+, +, +, +, -, 0).

%   Two steps of table_node/4, compiled in line. A trie hashes only the low bits of
%   a word, so the key folds the others into them.

goal_expansion(table_key(Size, Table, Key),
               (   Size > 16, Size < 64
               ->  Key is Table xor (Table >> 14) xor (Table >> 37)
               ;   Key = Table
               )).
goal_expansion(halve(Store, Position, Mask, Table, Node),
               ( Position = position(_, Level, _, Low, High, LowSize, _, _, Alone),
                 LowTable is Table /\ Mask,
                 HighTable is Table >> LowSize,
                 table_node(Store, Low, LowTable, LowNode),
                 table_node(Store, High, HighTable, HighNode),
                 (   Alone == true
                 ->  add_node(Store, Level, LowNode, HighNode, Node)
                 ;   make_node(Store, Level, LowNode, HighNode, Node)
                 ) )).

%!  with_space(+Nodes, +Layout, +Valid, +Store, -Positions, :Goal) is nondet.
%
%   Call Goal with the Positions of the satisfiable constraint Valid in Nodes,
%   numbered from 1 and ordered from the root down. The constraint is copied
%   to Store, which is where table_node/4 builds too.

with_space(Nodes, Layout, Valid, Store, Positions, Goal) :-
    empty_assoc(Empty),
    position(context(Nodes, Layout, Store), 1, Valid, _, Empty, Known),
    assoc_to_values(Known, Positions),
    foldl(number_position, Positions, 1, _),
    setup_call_cleanup(maplist(open_memo, Positions), Goal, maplist(close_memo, Positions)).

%   position(Number, Level, Size, Low, High, LowSize, Node, Memo, Alone).
%   A child that no valid input reaches is `none`.

position(_, _, 0, Position, Known0, Known) =>
    Position = none,
    Known = Known0.
position(_, Level, Valid, Position, Known0, Known), get_assoc(Level-Valid, Known0, Found) =>
    Position = Found,
    Known = Known0.
position(Context, Level, Valid, Position, Known0, Known) =>
    Context = context(Nodes, Layout, Store),
    Position = position(_, Level, Size, Low, High, LowSize, Node, _, _),
    level_after(Layout, Level, After),
    (   After == none
    ->  Size = 1, Low = none, High = none, LowSize = 0, Node = 1, Known2 = Known0
    ;   cofactors(Nodes, Valid, Level, Valid0, Valid1),
        Next is Level + 1,
        position(Context, Next, Valid0, Low, Known0, Known1),
        position(Context, After, Valid1, High, Known1, Known2),
        maplist(position_size, [Low, High], [LowSize, HighSize]),
        Size is LowSize + HighSize,
        maplist(position_node, [Low, High], [LowNode, HighNode]),
        make_node(Store, Level, LowNode, HighNode, Node)
    ),
    put_assoc(Level-Valid, Known2, Position, Known).

number_position(Position, Number, Next) :-
    arg(1, Position, Number),
    Next is Number + 1.

%   Large tables seldom recur and would fill the memory, so only small ones are
%   remembered. The smallest are the most asked for, and index an array.

open_memo(position(_, _, Size, _, _, LowSize, Full, Memo, _)) :-
    (   Size > 512
    ->  Memo = none
    ;   Ones is (1 << Size) - 1,
        Mask is (1 << LowSize) - 1,
        (   Size =< 8
        ->  compound_name_arity(Array, nodes, Ones),
            arg(Ones, Array, Full),
            Memo = array(Array, Mask)
        ;   trie_new(Trie),
            table_key(Size, Ones, Key),
            trie_insert(Trie, Key, Full),
            Memo = trie(Trie, Mask)
        )
    ).

close_memo(Position) :-
    (   arg(8, Position, trie(Trie, _))
    ->  trie_destroy(Trie)
    ;   true
    ).

%!  position_number(+Position, -Number) is det.
%!  position_level(+Position, -Level) is det.
%!  position_size(+Position, -Size) is det.
%!  position_children(+Position, -Low, -High) is det.
%!  position_node(+Position, -Node) is det.
%
%   The parts of a position. Node is the constraint's, from there on. The
%   position `none` has size 0 and node 0.

position_number(Position, Number) :- arg(1, Position, Number).
position_level(Position, Level) :- arg(2, Position, Level).
position_children(position(_, _, _, Low, High, _, _, _, _), Low, High).

position_size(none, 0).
position_size(position(_, _, Size, _, _, _, _, _, _), Size).

position_node(none, 0).
position_node(position(_, _, _, _, _, _, Node, _, _), Node).

%!  reserve_levels(+Positions, +Level) is det.
%
%   Promise that only table_node/4 will make nodes below Level. On such a level
%   with one position, distinct tables are distinct nodes, which spares the
%   unique table.

reserve_levels(Positions, Level) :-
    map_list_to_pairs(position_level, Positions, Pairs),
    group_pairs_by_key(Pairs, Levels),
    maplist(reserve(Level), Levels).

reserve(Above, Level-[Position]), Level > Above => arg(9, Position, true).
reserve(_, _) => true.

%!  table_node(+Store, +Position, +Table, -Node) is det.
%
%   Node holds on those valid inputs from Position on whose bit is set.

table_node(Store, Position, Table, Node) :-
    (   Table == 0
    ->  Node = 0
    ;   Position = position(_, _, Size, _, _, _, _, Memo, _),
        (   Memo = trie(Trie, Mask)
        ->  table_key(Size, Table, Key),
            (   trie_lookup(Trie, Key, Node)
            ->  true
            ;   halve(Store, Position, Mask, Table, Node),
                trie_insert(Trie, Key, Node)
            )
        ;   Memo = array(Array, Mask)
        ->  arg(Table, Array, Known),
            (   nonvar(Known)
            ->  Node = Known
            ;   halve(Store, Position, Mask, Table, Node),
                nb_setarg(Table, Array, Node)
            )
        ;   large_table_node(Store, Position, Table, Node)
        )
    ).

large_table_node(Store, position(_, Level, Size, Low, High, LowSize, Full, _, _), Table, Node) :-
    (   popcount(Table) =:= Size
    ->  Node = Full
    ;   HighTable is Table >> LowSize,
        LowTable is Table xor (HighTable << LowSize),
        table_node(Store, Low, LowTable, LowNode),
        table_node(Store, High, HighTable, HighNode),
        make_node(Store, Level, LowNode, HighNode, Node)
    ).
