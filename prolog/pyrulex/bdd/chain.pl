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

/** <module> Tables along a chain of positions, many levels at a time

Under a constraint such as "within one more flip", nearly all ways to go on take the
same side of a position. The other side has one way or none, so halving a table there
splits off one bit. A _chain_ is a run of such positions above a _bottom_ position.
Its table is the bottom's, with the single bits of the low sides before it, and those
of the high sides after it.

Under "at most one of a, b and c", the position before c may be the bottom, with two
bits. The chain above it adds the bit of b=1, and then that of a=1.
*/

%   Steps are those of stack_nodes/5, from the bottom up. Before and after count the
%   single bits, and size is the bottom's.

:- declare_fields(chain(bottom, size, before, after, steps)).

%   Tables are only remembered between chains, so longer ones would find less.

goal_expansion(longest(Length), Length = 16).

%!  empty_chain(+Bottom, +Size, -Chain) is det.
%
%   Chain has no position yet above Bottom, whose tables have Size bits.

empty_chain(Bottom, Size, Chain) :-
    fields(Chain, chain(bottom:Bottom, size:Size, before:0, after:0, steps:[])).

%!  longer_chain(+Chain0, +Level, +Side, +Single, -Chain) is semidet.
%
%   Put a position of Level on top of Chain0, unless that is full. Single is the node
%   of the one way on its Side, `low` or `high`, or 0 if there is none.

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
%   Part is what Chain's Table has for its Bottom position.

chain_bottom(Chain, Table, Bottom, Part) :-
    fields(Chain, chain(bottom:Bottom, size:Size, before:Before)),
    Part is Table >> Before /\ ((1 << Size) - 1).

%!  chain_node(+Store, +Chain, +Table, +Below, -Node) is det.
%
%   Node is that of Chain's Table, given the node Below of its part for the bottom.

chain_node(Store, Chain, Table, Below, Node) :-
    fields(Chain, chain(size:Size, before:Before, steps:Steps)),
    longest(Longest),
    Singles is (Table /\ ((1 << Before) - 1)) << (Longest - Before)
             \/ (Table >> (Before + Size)) << Longest,
    stack_nodes(Steps, Store, Singles, Below, Node).
