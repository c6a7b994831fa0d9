:- module(pyrulex_gate_tables,
          [ position_sum/4,
            gate_table/6
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(circuit).
:- use_module('../network/perceptron').
:- use_module('../bdd/space').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Evaluating a gate on all remaining valid inputs at once

Numbers are held bit-sliced: a list of _planes_, least significant first, each a
table in the sense of space.pl. One bitwise operation on unbounded integers then
does one step of an addition or comparison for tens of thousands of inputs.
Arithmetic is modulo 2^(Bits+1), so the top plane of Sum + 2^Bits - Need says
where Sum >= Need.

Over bc = 00, 01, 10 and 11, the sum b + c is 0, 1, 1 and 2. Its two lowest planes
are 0b0110 and 0b1000.
*/

%!  position_sum(+Position, +Gate, +Sums, -Sum) is det.
%
%   Compute what the variables from Position on add to Gate, for each valid completion.
%   Sum is sums(Offset, Planes): a constant plus a bit-sliced number. Sums caches
%   the results, with an argument for each position.

position_sum(Position, Gate, Sums, Sum) :-
    position_number(Position, Number),
    arg(Number, Sums, Sum),
    (   nonvar(Sum)
    ->  true
    ;   position_children(Position, Low, High),
        position_level(Position, Level),
        fields(Gate, gate(bits:Bits, inputs:Inputs)),
        (   ( Inputs == none ; Low == none, High == none )
        ->  findall(0, between(0, Bits, _), Planes),
            Sum = sums(0, Planes)
        ;   High == none
        ->  child_sums(Low, Level, 0, Gate, Sums, Sum)
        ;   Low == none
        ->  child_sums(High, Level, 1, Gate, Sums, Sum)
        ;   child_sums(Low, Level, 0, Gate, Sums, LowSum),
            child_sums(High, Level, 1, Gate, Sums, HighSum),
            position_size(Low, LowSize),
            position_size(High, HighSize),
            join_sums(LowSum, LowSize, HighSum, HighSize, Sum)
        )
    ).

child_sums(Child, Level, Value, Gate, Sums, sums(Offset, Planes)) :-
    position_sum(Child, Gate, Sums, Sum),
    Sum = sums(Below, Planes),
    input_gain(Level, Value, Gate, Gain),
    Offset is Below + Gain.

%   Join the sums of a position's two children.
%   The larger side keeps its offset, so only the smaller one needs an addition.

join_sums(sums(Offset0, Low0), LowSize, sums(Offset1, High0), HighSize, sums(Offset, Planes)) :-
    (   LowSize >= HighSize
    ->  Offset = Offset0, Low = Low0,
        Difference is Offset1 - Offset0, Ones is (1 << HighSize) - 1,
        add_constant(High0, Difference, 0, Ones, High)
    ;   Offset = Offset1, High = High0,
        Difference is Offset0 - Offset1, Ones is (1 << LowSize) - 1,
        add_constant(Low0, Difference, 0, Ones, Low)
    ),
    concatenate(Low, High, LowSize, Planes).

add_constant([], _, _, _, []).
add_constant([Plane|Planes], Constant, Carry0, Ones, [Sum|Sums]) :-
    (   Constant /\ 1 =:= 1
    ->  Sum is Plane xor Carry0 xor Ones, Carry is Plane \/ Carry0
    ;   Sum is Plane xor Carry0, Carry is Plane /\ Carry0
    ),
    Higher is Constant >> 1,
    add_constant(Planes, Higher, Carry, Ones, Sums).

concatenate([], [], _, []).
concatenate([Low|Lows], [High|Highs], Size, [Plane|Planes]) :-
    Plane is High << Size \/ Low,
    concatenate(Lows, Highs, Size, Planes).

%!  gate_table(+Gate, +Known, +Sum, +Terms, +Ones, -Table) is det.
%
%   Compute the truth Table of Gate. The gate's sum has three parts: the number Known,
%   Sum from position_sum/4, and Terms, which are Table-Weight pairs. Ones is the
%   table that is true everywhere.

gate_table(Gate, Known, sums(Offset, Planes), Terms, Ones, Table) :-
    fields(Gate, gate(bits:Bits, need:Need, inputs:Inputs)),
    (   Inputs == none, cheaper_as_bdd(Terms)
    ->  Missing is Need - Known,
        threshold_fold(Terms, Missing, monotone_choice, 0, Ones, Table)
    ;   (   Terms == []
        ->  Total = Planes
        ;   add_terms(Planes, 0, Terms, [], Total)
        ),
        Constant is Known + Offset + (1 << Bits) - Need,
        Total = [Lowest|Higher],
        top_plane(Higher, Lowest, Constant, 0, Ones, Table)
    ).

%   True if evaluating the gate's BDD on tables is cheaper than adding up its N terms.
%   The BDD costs about 3 * 2^(N/2) operations, and an adder about as much
%   for each set bit of the weights.

cheaper_as_bdd(Terms) :-
    length(Terms, Count),
    Count < 24,
    pairs_values(Terms, Weights),
    foldl(add_set_bits, Weights, 0, SetBits),
    1 << Count < SetBits * SetBits.

add_set_bits(Weight, Count0, Count) :-
    Count is Count0 + popcount(Weight).

monotone_choice(If, Low, High, Table) :-
    Table is If /\ High \/ Low.

%   Add Constant to a bit-sliced number, and return only the highest plane as Table.
%   The carry stays an expression until the end, which spares copying each
%   intermediate table to the stack.

top_plane([], Top, Constant, Carry, Ones, Table) :-
    (   Constant /\ 1 =:= 1
    ->  Table is Top xor Carry xor Ones
    ;   Table is Top xor Carry
    ).
top_plane([Next|Planes], Plane, Constant, Carry0, Ones, Table) :-
    (   Constant /\ 1 =:= 1
    ->  Carry = Carry0 \/ Plane
    ;   Carry = Carry0 /\ Plane
    ),
    Higher is Constant >> 1,
    top_plane(Planes, Next, Higher, Carry, Ones, Table).

%   Add weighted tables to the planes, with a carry-save adder. For each bit, column/4
%   gathers the tables whose weight has it, and add_column/4 sums them into one plane.

add_terms([], _, _, _, []).
add_terms([Plane|Planes], Bit, Terms, Carries0, [Sum|Sums]) :-
    column(Terms, Bit, Carries0, Column),
    add_column(Column, Plane, Sum, Carries),
    Next is Bit + 1,
    add_terms(Planes, Next, Terms, Carries, Sums).

column([], _, Column, Column).
column([Table-Weight|Terms], Bit, Column0, Column) :-
    (   getbit(Weight, Bit) =:= 1
    ->  column(Terms, Bit, [Table|Column0], Column)
    ;   column(Terms, Bit, Column0, Column)
    ).

add_column([], Sum, Sum, []).
add_column([A|Column], Sum0, Sum, [Carry|Carries]) :-
    (   Column = [B|Rest]
    ->  Half is A xor B,
        Carry is A /\ B \/ (Half /\ Sum0),
        Sum1 is Half xor Sum0,
        add_column(Rest, Sum1, Sum, Carries)
    ;   Carry is A /\ Sum0,
        Sum is A xor Sum0,
        Carries = []
    ).
