:- use_module('../../prolog/pyrulex/bdd/graph').
:- use_module('../../prolog/pyrulex/bdd/store').

:- begin_tests(store).

by_make_node(Store, Bits, Level-Side-Bit-Child, Below, Node) :-
    ( Bits /\ Bit =:= 0 -> Other = 0 ; Other = Child ),
    (   Side == low
    ->  make_node(Store, Level, Other, Below, Node)
    ;   make_node(Store, Level, Below, Other, Node)
    ).

step(Level-Side-Bit-Child, Step) :- stack_step(Level, Side, Bit, Child, Step).

test(stacked_nodes_are_found_again_and_never_made_twice) :-
    findall(Level-Side-Bit-1,
            ( between(0, 9, Height), Level is 300 - Height, Bit is 1 << Height,
              ( Height mod 3 =:= 0 -> Side = low ; Side = high ) ),
            Parts),
    maplist(step, Parts, Steps),
    with_store([], Store,
               ( forall(( between(0, 2047, Turn), Bits is Turn * 397 mod 1024,
                          member(Below, [0, 1]) ),
                        ( stack_nodes(Steps, Store, Bits, Below, Node),
                          foldl(by_make_node(Store, Bits), Parts, Below, Same),
                          assertion(Node == Same) )),
                 store_graph(Store, Graph) )),
    assertion(graph_is_sound(Graph)).

:- end_tests(store).
