:- module(pyrulex_chain,
          [ empty_chain/3,
            longer_chain/5,
            chain_bottom/4,
            chain_node/5
          ]).
:- use_module(library(lists)).
:- use_module(store).
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Converting sparse truth tables to nodes, many levels at a time

This is a fast path of table_node/4; see space.pl for positions, completions and tables.

Under a constraint such as "at most one more input differs from this row", nearly all
completions take the same side of a position. The other side has one completion or none,
so splitting a table there removes at most one bit. A _chain_ is a run of such positions
above a _bottom_ position. The table of a chain is the table of its bottom, with the
single bits of the low sides before it, and those of the high sides after it.

Under "at most one of a, b and c", the position before c may be the bottom, with two
bits. The chain above it adds the bit for b=1, and then the bit for a=1.
*/

%   The fields of a chain: `size` is the size of its bottom position, `before` and `after`
%   count the single bits on each side of the bottom's table, and `steps` are for
%   stack_nodes/5, from the bottom up.

:- declare_fields(chain(bottom, size, before, after, steps)).

%   A chain has at most 16 positions. Tables are remembered only where one chain meets the
%   next, so longer chains would reuse fewer results.

goal_expansion(longest(Length), Length = 16).

%!  empty_chain(+Bottom, +Size, -Chain) is det.
%
%   Start a Chain above the position Bottom, whose tables have Size bits.

empty_chain(Bottom, Size, Chain) :-
    fields(Chain, chain(bottom:Bottom, size:Size, before:0, after:0, steps:[])).

%!  longer_chain(+Chain0, +Level, +Side, +Single, -Chain) is semidet.
%
%   Add a position at Level on top of Chain0, or fail if Chain0 is full. Side, `low` or
%   `high`, is the side that has at most one completion. Single is the node of that
%   completion, or 0 if there is none.

longer_chain(Chain0, Level, Side, Single, Chain) :-
    fields(Chain0, chain(bottom:Bottom, size:Size, before:Before0, after:After0, steps:Steps0)),
    longest(Longest),
    length(Steps0, Length),
    Length < Longest,
    (   Single == 0
    ->  Before = Before0, After = After0, Bit = 0
    ;   Side == low
    ->  Before is Before0 + 1, After = After0, Bit is 1 << (Longest - Before)
    ;   Before = Before0, After is After0 + 1, Bit is 1 << (Longest + After0)
    ),
    stack_step(Level, Side, Bit, Single, Step),
    append(Steps0, [Step], Steps),
    fields(Chain, chain(bottom:Bottom, size:Size, before:Before, after:After, steps:Steps)).

%!  chain_bottom(+Chain, +Table, -Bottom, -Part) is det.
%
%   Get the Bottom position of Chain, and the Part of Table that belongs to it.

chain_bottom(Chain, Table, Bottom, Part) :-
    fields(Chain, chain(bottom:Bottom, size:Size, before:Before)),
    Part is Table >> Before /\ ((1 << Size) - 1).

%!  chain_node(+Store, +Chain, +Table, +Below, -Node) is det.
%
%   Build the Node for a Table at the top of Chain. Below is the node for the part of Table
%   that belongs to the bottom position.

chain_node(Store, Chain, Table, Below, Node) :-
    fields(Chain, chain(size:Size, before:Before, steps:Steps)),
    longest(Longest),
    Singles is (Table /\ ((1 << Before) - 1)) << (Longest - Before)
             \/ (Table >> (Before + Size)) << Longest,
    stack_nodes(Steps, Store, Singles, Below, Node).
