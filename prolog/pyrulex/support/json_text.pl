:- module(pyrulex_json_text,
          [ term_json/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- set_prolog_flag(optimise, true).

/** <module> Writing a term as JSON, for Python to read

A compound term is written {"functor": [arguments]}, and an atom as a string.
*/

%!  term_json(+Term, -Text:string) is det.
%
%   Text is the JSON of Term, on one line. An integer beyond 64 bits is written in hexadecimal, and
%   bulk(Array) as one string of its integers.

term_json(Term, Text) :-
    phrase(json(Term), Parts),
    atomics_to_string(Parts, Text).

json(Term) -->
    (   { integer(Term), abs(Term) >= 1 << 63 }
    ->  { format(atom(Hex), '{"hex":["~16r"]}', [Term]) }, [Hex]
    ;   { number(Term) }
    ->  [Term]
    ;   { is_list(Term) }
    ->  ['['], json_items(Term), [']']
    ;   { Term = bulk(Array) }
    ->  ['"'], bulk(Array), ['"']
    ;   { atomic(Term) }
    ->  json_text(Term)
    ;   { compound_name_arguments(Term, Name, Arguments) },
        ['{'], json_text(Name), [':'], json(Arguments), ['}']
    ).

%   Write the integers of Array with spaces between them, 4,096 at a time, so that
%   backtracking frees the list of each piece.

bulk(Array, Pieces, Tail) :-
    compound_name_arity(Array, _, Count),
    Last is Count // 4096,
    findall(Piece,
            ( between(0, Last, Number),
              Done is Number * 4096,
              End is min(Count, Done + 4096),
              spaced(End, Done, Array, [], Parts),
              atomics_to_string(Parts, Piece) ),
            Pieces, Tail).

spaced(Index, Done, Array, Later, Parts) :-
    (   Index > Done
    ->  arg(Index, Array, Integer),
        Before is Index - 1,
        spaced(Before, Done, Array, [Integer, ' '|Later], Parts)
    ;   Parts = Later
    ).

json_items([]) --> [].
json_items([Item|Items]) -->
    json(Item),
    ( { Items == [] } -> [] ; [','], json_items(Items) ).

json_text(Text) -->
    { atom_codes(Text, Codes), foldl(json_code, Codes, Escaped, []), atom_codes(Atom, Escaped) },
    ['"', Atom, '"'].

json_code(Code, Codes, Tail) :-
    (   ( Code < 32 ; Code == 0'" ; Code == 0'\\ )
    ->  format(codes(Codes, Tail), '\\u~|~`0t~16r~4+', [Code])
    ;   Codes = [Code|Tail]
    ).
