:- module(pyrulex_json_file,
          [ with_file/3,
            read_json/2
          ]).
:- use_module(library(error)).
:- use_module(errors).
:- if(exists_source(library(json))).
:- autoload(library(json), [json_read_dict/3]).
:- else.
:- autoload(library(http/json), [json_read_dict/3]).
:- endif.

/** <module> Opening the library's files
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
    json_read_dict(In, Value, [value_string_as(atom)]),
    read_string(In, _, Rest),
    (   split_string(Rest, "", " \t\r\n", [""])
    ->  true
    ;   syntax_error(json(text_after_the_value))
    ).
