:- module(pyrulex_json_file,
          [ with_file/3,
            read_json/2,
            read_typed_json/2
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(errors).
:- if(exists_source(library(json))).
:- autoload(library(json), [json_read/3, json_read_dict/3]).
:- else.
:- autoload(library(http/json), [json_read/3, json_read_dict/3]).
:- endif.

/** <module> Opening files and reading JSON

These predicates add a limit on a file's size, and hide the differences between the JSON
readers of the SWI-Prolog versions that we support.
*/

:- meta_predicate with_file(+, -, 0).

%!  with_file(+Name, -In, :Goal) is det.
%
%   Call Goal with the UTF-8 file Name open as In.

with_file(Name, In, Goal) :-
    absolute_file_name(Name, File, [access(read)]),
    size_file(File, Size),
    (   Size > 200_000_000
    ->  limit_error(more_than(200_000_000, 'bytes in a file'))
    ;   setup_call_cleanup(open(File, read, In, [encoding(utf8), bom(true)]), Goal, close(In))
    ).

%!  read_json(+In, -Value) is det.
%
%   Read the one JSON Value that In holds, with objects as dicts and text as atoms.

read_json(In, Value) :-
    json_read_dict(In, Raw, [value_string_as(atom)]),
    must_be_at_end(In),
    whole_characters(Raw, Value).

%!  read_typed_json(+In, -Value) is det.
%
%   Read the one JSON Value that In holds, with objects as dicts and text as strings,
%   so that "true" differs from true. Of a repeated key the last counts, as in Python.

read_typed_json(In, Value) :-
    json_read(In, Term, [ string(string), value_string_as(string),  % its name varies by version
                          true(true), false(false), null(null) ]),
    must_be_at_end(In),
    typed_value(Term, Value).

typed_value(json(Members), Value) =>
    reverse(Members, LastFirst),
    sort(1, @<, LastFirst, Distinct),
    maplist(member_pair, Distinct, Pairs),
    dict_pairs(Value, json, Pairs).
typed_value(Terms, Values), is_list(Terms) => maplist(typed_value, Terms, Values).
typed_value(Term, Value) => whole_characters(Term, Value).

member_pair(Key=Term, Key-Value) :-
    typed_value(Term, Value).

%   Join the surrogate pairs in all text of a JSON value. JSON escapes a character beyond
%   U+FFFF as such a pair, which SWI-Prolog 9.0 leaves as two characters.

whole_characters(Raw, Value), number(Raw) => Value = Raw.
whole_characters(Raw, Values), is_list(Raw) => maplist(whole_characters, Raw, Values).
whole_characters(Raw, Dict), is_dict(Raw) =>
    dict_pairs(Raw, Tag, RawPairs),
    pairs_keys_values(RawPairs, Keys, RawValues),
    maplist(whole_characters, RawValues, Values),
    pairs_keys_values(Pairs, Keys, Values),
    dict_pairs(Dict, Tag, Pairs).
whole_characters(Raw, Text) =>
    atom_codes(Raw, Codes),
    join_surrogates(Codes, Joined),
    ( string(Raw) -> string_codes(Text, Joined) ; atom_codes(Text, Joined) ).

join_surrogates([], Joined) => Joined = [].
join_surrogates([High, Low|Codes], Joined), High >> 10 =:= 0x36, Low >> 10 =:= 0x37 =>
    Code is 0x10000 + (High - 0xd800) * 0x400 + (Low - 0xdc00),
    Joined = [Code|Rest],
    join_surrogates(Codes, Rest).
join_surrogates([Code|Codes], Joined) =>
    Joined = [Code|Rest],
    join_surrogates(Codes, Rest).

must_be_at_end(In) :-
    read_string(In, _, Rest),
    (   split_string(Rest, "", " \t\r\n", [""])
    ->  true
    ;   syntax_error(json(text_after_the_value))
    ).
