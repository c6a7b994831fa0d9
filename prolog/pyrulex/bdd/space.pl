:- module(pyrulex_space,
          [ with_space/6,
            position_number/2,
            position_level/2,
            position_size/2,
            position_children/3,
            position_node/2,
            reserve_levels/2,
            deepest_sole_level/2,
            table_node/4
          ]).
:- use_module(library(apply)).
:- use_module(library(assoc)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(chain).
:- use_module(layout).
:- use_module(store).
:- use_module(words).
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Truth tables over the valid inputs, and their conversion to BDD nodes

Extraction evaluates a model on many inputs at once, which gives a truth table. To spend
no bits on inputs that break the constraint, tables are laid out along the constraint's
BDD.

A _position_ is a level, together with the node of the constraint that the variables
above it lead to. A _completion_ of a position is an assignment to the remaining
variables that satisfies the constraint. The _size_ of a position is its number of
completions.

A _table_ at a position is one unbounded integer with a bit for each completion: first
those of the low child, then those of the high child. Without a constraint it is the
usual truth table. Splitting a table in two recursively, and remembering the nodes of
the parts, gives the BDD of "function and constraint".

Under "at most one of a, b and c", the top position has size 4: abc is 000, 001, 010 or
100. The table of "a or c" there is 0b1010. Its low three bits are the table at the
position after a=0, and the fourth bit is the table after a=1.
*/

%   The fields of a position:
%
%     - low, high: the child positions, or `none` for a side without a completion
%     - node: the BDD of the constraint from this position down
%     - memo: a map from tables to their nodes; see open_memo/1
%     - alone: `true` if no other code makes nodes on this level; see reserve_levels/2
%     - chain: the chain of chain.pl that has this position on top, or `none`

:- declare_fields(position(number, level, size, low, high, low_size, node, memo, alone, chain)).

:- meta_predicate with_space(+, +, +, +, -, 0).

%   Two steps of table_node/4 are compiled in line. table_key/3 mixes the high bits of a
%   table into the low ones, since a trie hashes only those. halve/5 splits a table and
%   builds its node from the nodes of the two parts.

goal_expansion(table_key(Size, Table, Key),
               (   Size > 16, Size < 64
               ->  Key is Table xor (Table >> 14) xor (Table >> 37)
               ;   Key = Table
               )).
goal_expansion(halve(Store, Position, Mask, Table, Node),
               ( fields(Position, position(level:Level, low:Low, high:High, low_size:LowSize,
                                           alone:Alone)),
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
%   Call Goal with the Positions of the satisfiable constraint Valid, which is a node of
%   Nodes. They are numbered from 1 and ordered from the root down. The constraint is copied
%   to Store, where table_node/4 builds its nodes too. Store gets the node limit of an
%   extraction.

with_space(Nodes, Layout, Valid, Store, Positions, Goal) :-
    limit_extraction(Store),
    empty_assoc(Empty),
    position(context(Nodes, Layout, Store), 1, Valid, _, Empty, Known),
    assoc_to_values(Known, Positions),
    foldl(number_position, Positions, 1, _),
    setup_call_cleanup(maplist(open_memo, Positions), Goal, maplist(close_memo, Positions)).

%   Find or make the position of the constraint's node Valid on Level.

position(_, _, 0, Position, Known0, Known) =>
    Position = none,
    Known = Known0.
position(_, Level, Valid, Position, Known0, Known), get_assoc(Level-Valid, Known0, Found) =>
    Position = Found,
    Known = Known0.
position(Context, Level, Valid, Position, Known0, Known) =>
    Context = context(Nodes, Layout, Store),
    fields(Position, position(level:Level, size:Size, low:Low, high:High, low_size:LowSize,
                              node:Node, chain:Chain)),
    level_after(Layout, Level, After),
    (   After == none
    ->  Size = 1, Low = none, High = none, LowSize = 0, Node = 1, Chain = none, Known2 = Known0
    ;   cofactors(Nodes, Valid, Level, Valid0, Valid1),
        Next is Level + 1,
        position(Context, Next, Valid0, Low, Known0, Known1),
        position(Context, After, Valid1, High, Known1, Known2),
        maplist(position_size, [Low, High], [LowSize, HighSize]),
        Size is LowSize + HighSize,
        maplist(position_node, [Low, High], [LowNode, HighNode]),
        make_node(Store, Level, LowNode, HighNode, Node),
        (   Size =< 8 -> Chain = none
        ;   LowSize =< 1 -> chain_above(High, Level, low, LowNode, Chain)
        ;   HighSize =< 1 -> chain_above(Low, Level, high, HighNode, Chain)
        ;   Chain = none
        )
    ),
    put_assoc(Level-Valid, Known2, Position, Known).

%   Put a position on top of the chain of its Child, or start a new chain if Child has none
%   or that one is full.

chain_above(Child, Level, Side, Single, Chain) :-
    fields(Child, position(size:Size, chain:Below)),
    (   Below \== none, longer_chain(Below, Level, Side, Single, Longer)
    ->  Chain = Longer
    ;   empty_chain(Child, Size, Empty),
        once(longer_chain(Empty, Level, Side, Single, Chain))
    ).

number_position(Position, Number, Next) :-
    position_number(Position, Number),
    Next is Number + 1.

%   Create the memo of a position. Large tables seldom recur and would fill the memory, so
%   only those of up to 512 bits are remembered. Those of up to 8 bits are looked up most
%   often, and index an array.

open_memo(Position) :-
    fields(Position, position(size:Size, low_size:LowSize, node:Full, memo:Memo)),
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
    fields(Position, position(memo:Memo)),
    (   ( Memo = trie(Trie, _) ; Memo = words(Trie, _) )
    ->  trie_destroy(Trie)
    ;   true
    ).

%!  position_number(+Position, -Number) is det.
%!  position_level(+Position, -Level) is det.
%!  position_size(+Position, -Size) is det.
%!  position_children(+Position, -Low, -High) is det.
%!  position_node(+Position, -Node) is det.
%
%   Get a field of Position. Node is the BDD of the constraint from Position down. The
%   position `none` has size 0 and node 0.

position_number(Position, Number) :- fields(Position, position(number:Number)).
position_level(Position, Level) :- fields(Position, position(level:Level)).
position_children(Position, Low, High) :- fields(Position, position(low:Low, high:High)).

position_size(Position, Size) :-
    ( Position == none -> Size = 0 ; fields(Position, position(size:Size)) ).

position_node(Position, Node) :-
    ( Position == none -> Node = 0 ; fields(Position, position(node:Node)) ).

%!  reserve_levels(+Positions, +Level) is det.
%
%   Declare that only table_node/4 will make nodes below Level. On such a level with a
%   single position, distinct tables are distinct nodes, so the unique table need not be
%   searched. If the constraint leaves the last eight levels free, words.pl builds their
%   nodes. All features must be boolean.

reserve_levels(Positions, Level) :-
    by_level(Positions, Levels),
    maplist(reserve(Level), Levels),
    (   member(Above-[Position], Levels), Above > Level,
        fields(Position, position(size:256, node:1, memo:trie(Trie, _)))
    ->  Lower is Above + 3,
        memberchk(Lower-[OfWords], Levels),
        fields(OfWords, position(memo:trie(WordTrie, _))),
        empty_words(Above, WordTrie, Words),
        set_field(Position, position(memo:words(Trie, Words)))
    ;   true
    ).

by_level(Positions, Levels) :-
    map_list_to_pairs(position_level, Positions, Pairs),
    group_pairs_by_key(Pairs, Levels).

reserve(Above, Level-[Position]), Level > Above => fields(Position, position(alone:true)).
reserve(_, _) => true.

%!  deepest_sole_level(+Positions, -Level) is det.
%
%   Level is the deepest level above the sinks that has a single position, or 0. Below it,
%   reserve_levels/2 saves nothing.

deepest_sole_level(Positions, Level) :-
    by_level(Positions, Levels),
    findall(Sole, member(Sole-[_], Levels), Soles),
    once(append(_, [Level, _OfTheSinks], [0|Soles])).

%!  table_node(+Store, +Position, +Table, -Node) is det.
%
%   Convert a truth Table at Position to a BDD Node, which is true on the completions whose
%   bit is set.

table_node(Store, Position, Table, Node) :-
    (   Table == 0
    ->  Node = 0
    ;   fields(Position, position(size:Size, memo:Memo)),
        (   Memo = trie(Trie, Mask)
        ->  table_key(Size, Table, Key),
            (   trie_lookup(Trie, Key, Node)
            ->  true
            ;   (   fields(Position, position(chain:Chain)), Chain == none
                ->  halve(Store, Position, Mask, Table, Node)
                ;   chained_node(Store, Position, Table, Node)
                ),
                trie_insert(Trie, Key, Node)
            )
        ;   Memo = words(Trie, Words)
        ->  (   trie_lookup(Trie, Table, Node)
            ->  true
            ;   words_node(Store, Words, Table, Node, New),
                % A table with many new parts is unlikely to come again. The common ones
                % come early, and the later ones would take too much memory.
                ( New < 6, Node < 2_000_000 -> trie_insert(Trie, Table, Node) ; true )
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

chained_node(Store, Position, Table, Node) :-
    fields(Position, position(chain:Chain)),
    chain_bottom(Chain, Table, Bottom, Part),
    table_node(Store, Bottom, Part, Below),
    chain_node(Store, Chain, Table, Below, Node).

%   Convert a table that is too large to be remembered.

large_table_node(Store, Position, Table, Node) :-
    fields(Position, position(level:Level, size:Size, low:Low, high:High, low_size:LowSize,
                              node:Full, chain:Chain)),
    (   popcount(Table) =:= Size
    ->  Node = Full
    ;   Chain \== none
    ->  chained_node(Store, Position, Table, Node)
    ;   HighTable is Table >> LowSize,
        LowTable is Table xor (HighTable << LowSize),
        table_node(Store, Low, LowTable, LowNode),
        table_node(Store, High, HighTable, HighNode),
        make_node(Store, Level, LowNode, HighNode, Node)
    ).
