% The script behind `pyrulex repl`. The environment names the files to load, and an audit's pipes.

:- use_module(library(pyrulex)).
:- use_module(support/audit_channel).
:- dynamic network/1, diagram/1.
:- initialization(welcome).

welcome :-
    (   getenv('PYRULEX_REQUESTS', Requests), getenv('PYRULEX_REPLIES', Replies)
    ->  open_audit_channel(Requests, Replies),
        ( stream_property(user_input, tty(true)) -> true ; set_prolog_flag(toplevel_goal, piped_goals) ),
        Start = 'audit(A), audit_row(A, 0, Row), audit_explain(A, Row, Why).'
    ;   getenv('PYRULEX_NETWORK', File)
    ->  load_network(File, Network),
        assertz(network(Network)),
        Start = 'network(Net), extract_bdd(Net, D), print_rules(D).'
    ;   getenv('PYRULEX_DIAGRAM', File)
    ->  load_diagram(File, Diagram),
        assertz(diagram(Diagram)),
        (   Diagram = sum_tree(_, _)
        ->  Start = 'diagram(D), bdd_evaluate(D, [NAME = VALUE, ...], Outputs).'
        ;   Start = 'diagram(D), print_rules(D).'
        )
    ;   Start = 'load_network(\'FILE\', Net), extract_bdd(Net, D), print_rules(D).'
    ),
    ( getenv('PYRULEX_CONSULT', Own) -> consult(Own) ; true ),
    format(user_error,
           'library(pyrulex) is loaded. Try help(extract_bdd), or~n~n    ~w~n~n', [Start]).

%   Run each goal of standard input once, and print its bindings. The usual top level would take the
%   next goal as the answer to its offer of more solutions.

piped_goals :-
    prompt(_, ''),
    repeat,
    catch(piped_goal(Goal), Error, ( is_halt(Error) -> throw(Error) ; print_message(error, Error) )),
    flush_output,
    Goal == end_of_file,
    !.

is_halt(unwind(halt(_))).

piped_goal(Goal) :-
    read_term(user_input, Goal, [variable_names(Bindings)]),
    (   Goal == end_of_file
    ->  true
    ;   call(Goal)
    ->  findall(Line, binding_line(Bindings, Line), Lines),
        ( Lines == [] -> Text = true ; atomic_list_concat(Lines, ',\n', Text) ),
        format('~w.~n~n', [Text])
    ;   format('false.~n~n')
    ).

binding_line(Bindings, Line) :-
    member(Name = Value, Bindings),
    nonvar(Value),
    \+ sub_atom(Name, 0, _, _, '_'),
    format(atom(Line), '~w = ~W',
           [Name, Value, [quoted(true), portray(true), priority(699), spacing(next_argument)]]).
