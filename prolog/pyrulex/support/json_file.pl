:- module(pyrulex_json_file,
          [ with_file/3,
            read_json/3
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(errors).
:- if(exists_source(library(json))).
:- autoload(library(json), [json_read/3]).
:- else.
:- autoload(library(http/json), [json_read/3]).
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
    must_not_exceed(200_000_000, Size, 'bytes in a file'),
    setup_call_cleanup(open(File, read, In, [encoding(utf8), bom(true)]), Goal, close(In)).

%!  read_json(+In, +TextType, -Value) is det.
%
%   Read the one JSON Value that the stream In holds, with objects as dicts. TextType is
%   `atom` or `string`; with strings, "true" differs from true. If a key is repeated, its
%   last value counts, as in Python.

read_json(In, TextType, Value) :-
    % The name of the option for text varies between versions.
    json_read(In, Term, [ string(TextType), value_string_as(TextType),
                          true(true), false(false), null(null) ]),
    must_be_at_end(In),
    json_value(Term, Value).

json_value(Number, Value), number(Number) => Value = Number.
json_value(json(Members), Dict) =>
    reverse(Members, LastFirst),
    sort(1, @<, LastFirst, Distinct),
    maplist(member_pair, Distinct, Pairs),
    dict_pairs(Dict, json, Pairs).
json_value(Terms, Values), is_list(Terms) => maplist(json_value, Terms, Values).
json_value(Raw, Text) =>
    atom_codes(Raw, Codes),
    join_surrogates(Codes, Joined),
    ( string(Raw) -> string_codes(Text, Joined) ; atom_codes(Text, Joined) ).

member_pair(Key=Term, Key-Value) :-
    json_value(Term, Value).

%   Join each surrogate pair into one character. JSON escapes a character beyond U+FFFF as
%   such a pair, which SWI-Prolog 9.0 leaves as two characters.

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
