:- module(pyrulex_audit_channel,
          [ open_audit_channel/2,
            ask_python/2
          ]).
:- use_module(library(readutil)).
:- use_module(errors).
:- use_module(json_text).

/** <module> The two pipes between the REPL and the Python process that holds its audit

A request is one line of JSON, and a reply is one term, which is read but never called.

Ctrl-C reaches both processes. Python then stops its work and replies. Prolog always waits for that
reply before it raises the error, so that the next question does not get it as its answer.
*/

:- dynamic channel/2.

%!  open_audit_channel(+RequestFile, +ReplyFile) is det.
%
%   Open the pipes to Python.

open_audit_channel(RequestFile, ReplyFile) :-
    open(RequestFile, write, Out, [encoding(utf8)]),
    open(ReplyFile, read, In, [encoding(utf8), bom(false)]),
    assertz(channel(Out, In)),
    nb_setval(pyrulex_asking, no).

:- public interrupt/1.

interrupt(_) :-
    (   nb_getval(pyrulex_asking, no)
    ->  throw(error(pyrulex_audit(interrupted), _))
    ;   nb_setval(pyrulex_asking, interrupted)
    ).

%!  ask_python(+Request, -Answer) is det.
%
%   Send the ground term Request to the audit, and wait for its Answer. Python's errors are raised
%   as those of the library.

ask_python(Request, Answer) :-
    ( channel(Out, In) -> true ; throw(error(pyrulex_audit(none), _)) ),
    term_json(Request, Text),
    nb_setval(pyrulex_asking, yes),
    on_signal(int, _, interrupt),       % not earlier, since the top level installs its own
    catch(( format(Out, '~s~n', [Text]), flush_output(Out), read_line_to_string(In, Line) ),
          error(io_error(_, _), _),
          Line = end_of_file),
    ( Line == end_of_file -> Reply = Line ; term_string(Reply, Line) ),
    nb_getval(pyrulex_asking, State),
    nb_setval(pyrulex_asking, no),
    ( State == yes -> replied(Reply, Found) ; replied(interrupted, Found) ),
    Answer = Found.

replied(ok(Found), Answer) => Answer = Found.
replied(error(input, Text), _) => input_error(said(Text)).
replied(error(limit, Text), _) => limit_error(said(Text)).
replied(error(undecided, Text), _) => undecided_error(said(Text)).
replied(error(_, Text), _) => throw(error(pyrulex_audit(said(Text)), _)).
replied(Event, _) => throw(error(pyrulex_audit(Event), _)).
