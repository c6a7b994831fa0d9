% The script behind `pyrulex repl`. The environment names the file to load.

:- use_module(library(pyrulex)).
:- dynamic network/1, diagram/1.
:- initialization(welcome).

welcome :-
    (   getenv('PYRULEX_NETWORK', File)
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
    format(user_error,
           'library(pyrulex) is loaded. Try help(extract_bdd), or~n~n    ~w~n~n', [Start]).
