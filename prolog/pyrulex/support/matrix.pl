:- module(pyrulex_matrix,
          [ columns/2
          ]).

/** <module> Lists of lists

library(clpfd) has a transpose, but takes longer to load than all of this library.
*/

%!  columns(+Rows:list(list), -Columns:list(list)) is det.
%
%   Columns is the transpose of Rows.

columns(Rows, Columns) :-
    (   Rows = [[_|_]|_]
    ->  Columns = [Column|Later],
        first_column(Rows, Column, Rest),
        columns(Rest, Later)
    ;   Columns = []
    ).

first_column([], [], []).
first_column([[Head|Tail]|Rows], [Head|Heads], [Tail|Tails]) :-
    first_column(Rows, Heads, Tails).
