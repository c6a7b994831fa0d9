:- module(pyrulex_words,
          [ empty_words/3,
            words_node/5
          ]).
:- use_module(store).
:- set_prolog_flag(optimise, true).

/** <module> Converting truth tables of the last eight levels to nodes

This is a fast path of table_node/4 in space.pl. Nearly all nodes of a dense network's
diagram lie on its last eight levels, whose truth tables have 256 bits.

Such a table is cut into eight _words_ of 32 bits, and a word into two _shorts_ of 16.
The node of a word or a short is remembered under its bits. The nodes above them are
built from the bottom up. Most have a child that was just made, so they must be new, and
the unique table need not be searched.

Throughout, Last0 and Last are the store's newest node before and after a step.
*/

%   The innermost steps are compiled in line. make_raw_node/8 does the work of make_node/5, but
%   writes directly to the store's array.

goal_expansion(put_node(Array, Packed, Last, Node),
               ( Node is Last + 1, nb_setarg(Node, Array, Packed) )).
goal_expansion(word_node(Words, Array, Word, Node, Last0, Last),
               (   Word == 0 -> Node = 0, Last = Last0
               ;   Word == 0xffffffff -> Node = 1, Last = Last0
               ;   Words = words(_, Trie, _),
                   Key is Word xor (Word >> 14),
                   (   trie_lookup(Trie, Key, Node)
                   ->  Last = Last0
                   ;   new_word_node(Words, Array, Word, Node, Last0, Last),
                       trie_insert(Trie, Key, Node)
                   )
               )).
goal_expansion(short_node(Shorts, Array, Level, Short, Node, Last0, Last),
               (   Index is Short + 1, arg(Index, Shorts, Known), nonvar(Known)
               ->  Node = Known, Last = Last0
               ;   small_node(16, Shorts, Array, Level, Short, Node, Last0, Last)
               )).
goal_expansion(make_raw_node(Unique, Array, Level, Low, High, Node, Last0, Last),
               (   Low == High
               ->  Node = Low, Last = Last0
               ;   Packed is Level << 48 \/ Low << 24 \/ High,
                   (   ( High == Last0 ; Low == Last0 )
                   ->  put_node(Array, Packed, Last0, Node), Last = Node
                   ;   Next is max(Low, High) + 1, arg(Next, Array, There), There == Packed
                   ->  Node = Next, Last = Last0
                   ;   triple_key(Level, Low, High, Key),
                       (   trie_lookup(Unique, Key, Node)
                       ->  Last = Last0
                       ;   put_node(Array, Packed, Last0, Node), Last = Node,
                           trie_insert(Unique, Key, Node)
                       )
                   )
               )).

%!  empty_words(+Level, +Trie, -Words) is det.
%
%   Create the memo Words for tables of 256 bits that start at Level. It keeps the nodes of
%   their words in Trie. No other code may make nodes on the last five levels.

empty_words(Level, Trie, words(Level, Trie, Shorts)) :-
    compound_name_arity(Shorts, nodes, 0x10114).

%!  words_node(+Store, +Words, +Table, -Node, -New) is det.
%
%   Convert a truth Table of 256 bits to a BDD Node. New is the number of nodes that had to
%   be made.

words_node(Store, Words, Table, Node, New) :-
    make_room(Store, 256, Array, Unique),
    store_size(Store, Count),
    Last0 is Count + 1,
    Low is Table /\ 0xffffffffffffffffffffffffffffffff,
    High is Table >> 128,
    four_words_node(Words, Unique, Array, Low, LowNode, Last0, Last1),
    four_words_node(Words, Unique, Array, High, HighNode, Last1, Last2),
    Words = words(Level, _, _),
    make_raw_node(Unique, Array, Level, LowNode, HighNode, Node, Last2, Last),
    New is Last - Last0,
    made_up_to(Store, Last).

four_words_node(Words, Unique, Array, Table, Node, Last0, Last) :-
    (   Table == 0
    ->  Node = 0, Last = Last0
    ;   Table == 0xffffffffffffffffffffffffffffffff
    ->  Node = 1, Last = Last0
    ;   Words = words(Top, _, _),
        Upper is Top + 1,
        Lower is Top + 2,
        % Three cuts of the long number cost less than four.
        First is Table /\ 0xffffffffffff,
        Second is Table >> 48 /\ 0xffffffffffff,
        A is First /\ 0xffffffff,
        B is First >> 32 \/ (Second /\ 0xffff) << 16,
        C is Second >> 16,
        D is Table >> 96,
        word_node(Words, Array, A, NodeA, Last0, Last1),
        word_node(Words, Array, B, NodeB, Last1, Last2),
        make_raw_node(Unique, Array, Lower, NodeA, NodeB, Low, Last2, Last3),
        word_node(Words, Array, C, NodeC, Last3, Last4),
        word_node(Words, Array, D, NodeD, Last4, Last5),
        make_raw_node(Unique, Array, Lower, NodeC, NodeD, High, Last5, Last6),
        make_raw_node(Unique, Array, Upper, Low, High, Node, Last6, Last)
    ).

new_word_node(words(Top, _, Shorts), Array, Word, Node, Last0, Last) :-
    LowShort is Word /\ 0xffff,
    HighShort is Word >> 16,
    short_node(Shorts, Array, Top, LowShort, Low, Last0, Last1),
    short_node(Shorts, Array, Top, HighShort, High, Last1, Last2),
    (   Low == High
    ->  Node = Low, Last = Last2
    ;   Packed is (Top + 3) << 48 \/ Low << 24 \/ High,
        put_node(Array, Packed, Last2, Node), Last = Node
    ).

%   Convert a table of 16 bits or fewer to a node. The array Shorts remembers the results:
%   first for the tables of 16 bits, then for those of 8, 4 and 2.

small_node(Size, Shorts, Array, Top, Table, Node, Last0, Last) :-
    (   Size == 1
    ->  Node = Table, Last = Last0
    ;   Index is (0x10110 /\ -(2 << Size)) + Table + 1,
        arg(Index, Shorts, Known),
        (   nonvar(Known)
        ->  Node = Known, Last = Last0
        ;   Half is Size >> 1,
            LowTable is Table /\ ((1 << Half) - 1),
            HighTable is Table >> Half,
            small_node(Half, Shorts, Array, Top, LowTable, Low, Last0, Last1),
            small_node(Half, Shorts, Array, Top, HighTable, High, Last1, Last2),
            (   Low == High
            ->  Node = Low, Last = Last2
            ;   Packed is (Top + 8 - msb(Size)) << 48 \/ Low << 24 \/ High,
                put_node(Array, Packed, Last2, Node), Last = Node
            ),
            nb_setarg(Index, Shorts, Node)
        )
    ).
