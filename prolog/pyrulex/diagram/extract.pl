:- module(pyrulex_extract,
          [ extract_bdd/2,
            extract_bdd/3,
            extraction_orders/4,
            with_limits/2,
            valid_node/4,
            build_diagram/7
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(library(option)).
:- use_module(library(pairs)).
:- autoload(library(time), [call_with_time_limit/2]).
:- use_module('../paper/composition').
:- use_module('../constraint/constraint').
:- use_module(diagram).
:- use_module('../support/errors').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module('../network/network').
:- use_module('../network/order').
:- use_module('../bdd/space').
:- use_module('../bdd/store').
:- use_module('../sweep/sweep').

/** <module> From a threshold network to its diagram

extract_bdd/3 checks the options, and gets one or two variable orders from order.pl. For
each, it builds the BDD of the constraint and then those of the outputs, with the
algorithms in paper/ or the faster one in sweep/. It keeps the smaller diagram.
*/

:- meta_predicate with_limits(+, 0), build_diagram(+, +, 3, +, +, +, -).

%!  extract_bdd(+Network, -Diagram) is det.
%!  extract_bdd(+Network, -Diagram, +Options) is det.
%
%   Build the Diagram that equals Network on every valid input. Options:
%
%     - constraint(Constraint): a term or a string. By default the network's own
%     - order(Order): `auto` (the default), `given`, or a list of all inputs
%     - method(Method): `tuned` (the default), or `paper` for Algorithms 1 and 2
%       and their composition. Both give the same diagram
%     - max_nodes(Max): give up beyond so many nodes; see node_limit/2
%     - max_steps(Max): give up on an order whose sweep needs more; see steps.pl
%     - timeout(Seconds): give up after so long
%     - progress(Report): now and then, call(Report, What, Count)
%     - first_built(Nodes, Size): for a caller that has built the first of
%       extraction_orders/4 in parts. Its diagram has Nodes decision nodes with those
%       of the constraint, and Size is its bdd_size/2. The choice of order goes on
%       from there. If that diagram wins, Diagram is a blank one, without outputs

extract_bdd(Network, Diagram) :-
    extract_bdd(Network, Diagram, []).

extract_bdd(Network, Diagram, Given) :-
    must_be(list, Given),
    maplist(check_option, Given),
    findall(Name, ( member(Option, Given), functor(Option, Name, _) ), Names),
    must_be_distinct(option, Names),
    append(Given, [order(auto), method(tuned)], Options),
    network_constraint(Network, Default),
    option(constraint(Written), Options, Default),
    normal_constraint(Written, Constraint),
    option(order(Order), Options),
    with_limits(Options, ( orders(Order, Network, Constraint, Orders),
                           best_diagram(Orders, Network, Constraint, Options, Diagram) )).

%!  extraction_orders(+Network, +Constraint, +Order, -Orders:list(list)) is det.
%
%   List the Orders that extract_bdd/3 would try, for a caller that builds a
%   diagram in parts. It raises the same errors on a bad Order or Constraint.

extraction_orders(Network, Constraint, Order, Orders) :-
    check_option(order(Order)),
    orders(Order, Network, Constraint, Orders),
    Orders = [First|_],
    network_layout(Network, First, Layout),
    with_store([], Store, valid_node(Store, Layout, Constraint, _)).

check_option(Option) :-
    (   nonvar(Option), valid_option(Option)
    ->  true
    ;   input_error(expected('constraint(C), order(auto, given or a list), method(tuned or \c
                              paper), max_nodes(N), timeout(S) or progress(G)', Option))
    ).

valid_option(constraint(_)).
valid_option(order(Order)) :- ground(Order), ( memberchk(Order, [auto, given]) ; is_list(Order) ).
valid_option(method(Method)) :- atom(Method), memberchk(Method, [tuned, paper]).
valid_option(max_nodes(Max)) :- is_of_type(positive_integer, Max).
valid_option(max_steps(Max)) :- is_of_type(positive_integer, Max).
valid_option(first_built(Nodes, Size)) :- integer(Nodes), integer(Size).
valid_option(timeout(Seconds)) :- number(Seconds), Seconds > 0.
valid_option(progress(Report)) :- callable(Report).

%!  with_limits(+Options, :Goal) is det.
%
%   Call Goal once, with stacks large enough for millions of nodes, and within the option
%   timeout(Seconds). Running out of memory or time raises a limit error.

with_limits(Options, Goal) :-
    current_prolog_flag(stack_limit, Limit),
    once(prolog_stack_property(global, min_free(Free))),
    Larger is max(Limit, 2_500_000_000),
    catch(setup_call_cleanup(stacks(Larger, 6_000_000), timed(Options, Goal), stacks(Limit, Free)),
          error(resource_error(_), _),
          limit_error(memory)).

%   Room to spare on the global stack makes garbage collection rare.

stacks(Limit, Free) :-
    set_prolog_stack(global, min_free(Free)),
    catch(set_prolog_flag(stack_limit, Limit), error(permission_error(_, _, _), _), true).

timed(Options, Goal) :-
    (   option(timeout(Seconds), Options)
    ->  catch(call_with_time_limit(Seconds, Goal), Error, expired(Error, Seconds))
    ;   once(Goal)
    ).

expired(Error, Seconds) :-
    (   functor(Error, time_limit_exceeded, _)
    ->  limit_error(time(Seconds))
    ;   throw(Error)
    ).

orders(auto, Network, Constraint, Orders) => candidate_orders(Network, Constraint, Orders).
orders(given, Network, _, Orders) => network_inputs(Network, Inputs), Orders = [Inputs].
orders(Order, _, _, Orders) => Orders = [Order].

network_layout(Network, Order, Layout) :-
    network_inputs(Network, Inputs),
    maplist(boolean_feature, Inputs, Features),
    ordered_layout(Features, Order, Layout).

%!  valid_node(+Store, +Layout, +Constraint, -Valid) is det.
%
%   Start an extraction in Store by building Valid, the node of a Constraint in normal form.
%   An unsatisfiable constraint raises an input error.

valid_node(Store, Layout, Constraint, Valid) :-
    limit_extraction(Store),
    constraint_bdd(Store, Layout, Constraint, Valid),
    (   Valid == 0
    ->  input_error(unsatisfiable)
    ;   true
    ).

%!  build_diagram(+Layout, +Constraint, :Build, +Names, +Properties, +Options, -Diagram) is semidet.
%
%   Build a Diagram whose outputs have these Names, within the limits in Options.
%   call(Build, Store, Valid, Roots) gets the node of Constraint. It gives the root of the
%   undecided inputs, followed by that of each output. It fails if Build does.

build_diagram(Layout, Constraint, Build, Names, Properties, Options, Diagram) :-
    with_limits(Options,
                with_store(Options, Store,
                           ( valid_node(Store, Layout, Constraint, Node),
                             call(Build, Store, Node, Nodes),
                             store_size(Store, Size),
                             compact_graph(Store, [Node|Nodes], Graph,
                                           [Valid, Undecided|Roots]) ))),
    pairs_keys_values(Outputs, Names, Roots),
    append(Properties, [constructed(Size), undecided_root(Undecided)], All),
    Diagram = diagram(Graph, Layout, Valid, Outputs, All).

build(paper, Network, Store, Layout, Valid, _, Graph, NewRoots, UnitNodes) :-
    compose_network(Network, Store, Layout, Valid, Roots, UnitNodes),
    compact_graph(Store, [Valid|Roots], Graph, NewRoots).
build(tuned, Network, Scratch, Layout, Valid0, Options, Graph, [Valid|Roots], Size) :-
    with_store(Options, Store,
               ( with_space(Scratch, Layout, Valid0, Store, [Top|Positions],
                            sweep_network(Network, Store, Layout, [Top|Positions], Options, Roots)),
                 position_node(Top, Valid),
                 store_size(Store, Size),
                 store_graph(Store, Graph) )).

%   Build a diagram in each order and keep the smallest, or the later one on a tie. A later
%   order is abandoned as soon as it has made more nodes than the best one did.

best_diagram([Order], Network, Constraint, Options, Diagram) =>
    diagram_in_order(Order, Network, Constraint, Options, Diagram).
best_diagram([Order|Orders], Network, Constraint, Options, Diagram) =>
    exclude(subsumes_term(first_built(_, _)), Options, Later),
    (   within_limits(diagram_in_order(Order, Network, Constraint, Options, First))
    ->  bdd_property(First, constructed(Made)),
        node_limit(Options, Max),
        Room is max(1, min(Max, Made)),
        (   within_limits(best_diagram(Orders, Network, Constraint, [max_nodes(Room)|Later],
                                       Other)),
            ( memberchk(first_built(_, Size), Options) -> true ; bdd_size(First, Size) ),
            bdd_size(Other, OtherSize),
            OtherSize =< Size
        ->  Diagram = Other
        ;   Diagram = First
        )
    ;   after_failure(Later, Rest),
        best_diagram(Orders, Network, Constraint, Rest, Diagram)
    ).

%   Cut the limits to a quarter after an order has exceeded them, if the option max_steps is
%   given. Such a caller wants a quick result, so only a far better order is worth its time.

after_failure(Options, Smaller) :-
    (   option(max_steps(Steps), Options)
    ->  node_limit(Options, Nodes),
        FewerSteps is Steps // 4 + 1,
        FewerNodes is Nodes // 4 + 1,
        Smaller = [max_steps(FewerSteps), max_nodes(FewerNodes)|Options]
    ;   Smaller = Options
    ).

%   Build the diagram for one Order. If the caller has already built it (the option
%   first_built), only apply the node limit and count its nodes as if it had been built
%   here.

diagram_in_order(Order, Network, Constraint, Options, Diagram),
        memberchk(first_built(Nodes, _), Options) =>
    node_limit(Options, Max),
    ( Nodes > Max -> limit_error(nodes(Max)) ; true ),
    network_layout(Network, Order, Layout),
    with_store(Options, Store,
               ( valid_node(Store, Layout, Constraint, _), store_size(Store, Scratch) )),
    Made is Nodes + Scratch,
    Diagram = diagram(graph(nodes(0)), Layout, 1, [], [constructed(Made)]).
diagram_in_order(Order, Network, Constraint, Options, Diagram) =>
    network_inputs(Network, Inputs),
    network_layout(Network, Order, Layout),
    option(method(Method), Options),
    with_store(Options, Store,
               ( valid_node(Store, Layout, Constraint, Valid0),
                 build(Method, Network, Store, Layout, Valid0, Options, Graph, [Valid|Roots], More),
                 store_size(Store, Size) )),
    Constructed is Size + More,
    Properties = [inputs(Inputs), constraint(Constraint), constructed(Constructed)],
    network_outputs(Network, Names),
    pairs_keys_values(Outputs, Names, Roots),
    Diagram = diagram(Graph, Layout, Valid, Outputs, Properties).

within_limits(Goal) :-
    catch(Goal, error(pyrulex_limit(_), _), fail).
