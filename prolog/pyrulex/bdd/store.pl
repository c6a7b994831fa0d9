:- module(pyrulex_store,
          [ with_store/3,
            node_limit/2,
            limit_extraction/1,
            with_trie/2,
            triple_key/4,
            make_node/5,
            add_node/5,
            add_packed/2,
            make_room/4,
            made_up_to/2,
            stack_step/5,
            stack_nodes/5,
            node/5,
            node_level/3,
            cofactors/5,
            check_steps/2,
            store_size/2,
            store_graph/2,
            ite/5,
            bdd_and/4,
            bdd_or/4,
            bdd_diff/4,
            bdd_not/3
          ]).
:- use_module(library(option)).
:- use_module('../support/errors').
:- use_module('../support/fields').
:- set_prolog_flag(optimise, true).

/** <module> Reduced ordered BDDs: the node store and if-then-else

This builds "a and not b", where a is the variable of level 1 and b that of level 2:

    ?- with_store([], Store,
                  ( make_node(Store, 1, 0, 1, A), make_node(Store, 2, 0, 1, B),
                    bdd_diff(Store, A, B, Node), node(Store, Node, Level, Low, High) )).

A node is an integer: 0 and 1 are the sinks, and decision nodes count from 2. Argument N
of an array holds node N, _packed_ into one integer:

    Level << 48 \/ Low << 24 \/ High

Levels count from 1 at the top. The invariants are that Low and High differ, both are
smaller than N, both lie on deeper levels, and no two nodes are equal.

A _store_ grows, survives backtracking and exists only inside with_store/3. A _graph_,
graph(Array), is a finished store as a plain term. An argument called Nodes may be
either.
*/

%   The fields of a store:
%
%     - last: the newest node
%     - checked: the last node that may be added before checkpoint/2 has to run again
%     - unique: the unique table, a trie from a level and two children to their node
%     - cache: a trie of the results of ite/5
%     - max, options: the node limit in force, and the options of with_store/3
%
%   A node whose number directly follows that of one of its children is left out of the
%   unique table, because make_node/5 finds it by looking at that place in the array.

:- declare_fields(store(array, last, checked, unique, cache, max, options)).

:- meta_predicate
    with_store(+, -, 0),
    with_trie(-, 0).

%   Within this file, the innermost steps are compiled in line. node_array/2 takes a
%   store or a graph, which both have the array first.

goal_expansion(node_array(Nodes, Array), arg(1, Nodes, Array)).
goal_expansion(halves(Node, Packed, Level, Low, High),
               (   Node > 1, Packed >> 48 =:= Level
               ->  Low is Packed >> 24 /\ 0xffffff, High is Packed /\ 0xffffff
               ;   Low = Node, High = Node
               )).
goal_expansion(stacked(Step, Bits, Below, Packed),
               ( Step = step(Bit, Without, With, Shift),
                 (   Bits /\ Bit =:= 0
                 ->  Packed is Without \/ Below << Shift
                 ;   Packed is With \/ Below << Shift
                 ) )).
goal_expansion(append_node(Store, Packed, Node),
               ( fields(Store, store(array:Current, last:Last, checked:Checked)),
                 Node is Last + 1,
                 (   Node > Checked
                 ->  checkpoint(Store, Node),
                     fields(Store, store(array:Array))
                 ;   Array = Current
                 ),
                 nb_set_field(Store, store(last:Node)),
                 nb_setarg(Node, Array, Packed) )).
goal_expansion(triple_key(A, B, C, Key),
               Key is A << 48 \/ B << 24 \/ ((A * 10_368_889 + B * 6_700_417 + C) /\ 0xffffff)).

%!  with_store(+Options, -Store, :Goal) is nondet.
%
%   Call Goal with an empty Store. Options are max_nodes(Max), max_steps(Max), and
%   progress(Report), which has call(Report, nodes, Count) run now and then. Without
%   max_nodes, the store may grow to its capacity; see also limit_extraction/1.

with_store(Options, Store, Goal) :-
    capacity(Capacity),
    node_limit(Options, Capacity, Max),
    compound_name_arity(Array, nodes, 256),
    fields(Store, store(array:Array, last:1, checked:1, unique:Unique, cache:Cache, max:Max,
                        options:Options)),
    with_trie(Unique, with_trie(Cache, Goal)).

capacity(16_000_000).                           % a node's number has 24 bits

%!  node_limit(+Options, -Max) is det.
%
%   Max is the most nodes that an extraction may make: the option max_nodes(Max),
%   10 million by default, and never more than a store can hold.

node_limit(Options, Max) :-
    node_limit(Options, 10_000_000, Max).

node_limit(Options, Default, Max) :-
    option(max_nodes(Wanted), Options, Default),
    capacity(Capacity),
    Max is min(Wanted, Capacity).

%!  limit_extraction(+Store) is det.
%
%   Apply the limit of node_limit/2 to a new Store in which a diagram will be extracted. The
%   limit is below a store's capacity, so that queries on the diagram have room for further
%   nodes.

limit_extraction(Store) :-
    fields(Store, store(options:Options)),
    node_limit(Options, Max),
    nb_set_field(Store, store(max:Max)).

%!  with_trie(-Trie, :Goal) is nondet.
%
%   Call Goal with a new Trie, and destroy the trie afterwards. Tries lie outside the
%   stacks, and ours are too large to wait for atom garbage collection.

with_trie(Trie, Goal) :-
    setup_call_cleanup(trie_new(Trie), Goal, trie_destroy(Trie)).

%!  make_node(+Store, +Level, +Low, +High, -Node) is det.
%
%   Find or create the Node that tests Level and has the children Low and High. If the
%   children are equal, Node is that child.

make_node(Store, Level, Low, High, Node) :-
    (   Low == High
    ->  Node = Low
    ;   fields(Store, store(array:Nodes, last:Newest, unique:Unique)),
        triple_key(Level, Low, High, Key),
        (   Low \== Newest, High \== Newest, trie_lookup(Unique, Key, Known)
        ->  Node = Known
        ;   Packed is Level << 48 \/ Low << 24 \/ High,
            Next is max(Low, High) + 1,
            (   Next > Newest
            ->  append_node(Store, Packed, Node)
            ;   arg(Next, Nodes, There),
                There == Packed
            ->  Node = Next
            ;   append_node(Store, Packed, Node),
                trie_insert(Unique, Key, Node)
            )
        )
    ).

%!  triple_key(+A, +B, +C, -Key) is det.
%
%   Pack three integers into one Key for a trie. B and C must fit in 24 bits. A trie hashes
%   only the low bits of an integer, so those are made to depend on all three.

triple_key(A, B, C, Key) :-
    triple_key(A, B, C, Key).                   % expanded, not recursive

%!  add_node(+Store, +Level, +Low, +High, -Node) is det.
%
%   Append a node without looking for an equal one, which saves the unique table's
%   time and memory. The caller must be the only one to make nodes on Level, and
%   never ask for one twice.

add_node(Store, Level, Low, High, Node) :-
    (   Low == High
    ->  Node = Low
    ;   Packed is Level << 48 \/ Low << 24 \/ High,
        append_node(Store, Packed, Node)
    ).

%!  add_packed(+Store, +Entries:list) is det.
%
%   Append many nodes without looking for equal ones, as add_node/5 does. Each of Entries is
%   a packed node.

add_packed(Store, Entries) :-
    length(Entries, Count),
    make_room(Store, Count, Array, _),
    fields(Store, store(last:Last0)),
    put_entries(Entries, Array, Last0, Last),
    made_up_to(Store, Last).

put_entries([], _, Last, Last).
put_entries([Packed|Entries], Array, Last0, Last) :-
    Node is Last0 + 1,
    nb_setarg(Node, Array, Packed),
    put_entries(Entries, Array, Node, Last).

%!  make_room(+Store, +Count, -Array, -Unique) is det.
%!  made_up_to(+Store, +Last) is det.
%
%   Let the caller write nodes directly to the store. make_room/4 ensures that Array has
%   room for Count more. The caller must update the Unique table as make_node/5 would, and
%   then call made_up_to/2 with the Last node that it wrote.

make_room(Store, Count, Array, Unique) :-
    fields(Store, store(array:Current, last:Last, unique:Unique)),
    compound_name_arity(Current, _, Room),
    (   Last + Count > Room
    ->  grow(Store),
        make_room(Store, Count, Array, _)
    ;   Array = Current
    ).

made_up_to(Store, Last) :-
    nb_set_field(Store, store(last:Last)),
    fields(Store, store(checked:Checked)),
    ( Last > Checked -> checkpoint(Store, Last) ; true ).

%!  stack_step(+Level, +Side, +Bit, +Child, -Step) is det.
%!  stack_nodes(+Steps, +Store, +Bits, +Below, -Node) is det.
%
%   Build a path of up to 64 nodes from the bottom up, one for each of Steps, which
%   stack_step/5 prepares. One child of each node is the node before it, starting with
%   Below. The other child, on the step's Side (`low` or `high`), is Child if Bit is set in
%   Bits, and otherwise 0. Node is the top of the path. Once one node is new, all above it
%   are new too, and are appended without a search.

stack_step(Level, Side, Bit, Child, step(Bit, Without, With, Shift)) :-
    ( Side == low -> Shift = 0 ; Shift = 24 ),
    Without is Level << 48,
    With is Without \/ Child << (24 - Shift).

stack_nodes([], _, _, Node, Node).
stack_nodes([Step|Steps], Store, Bits, Below, Node) :-
    stacked(Step, Bits, Below, Packed),
    fields(Store, store(array:Nodes, last:Newest)),
    Next is Below + 1,
    (   Next =< Newest, arg(Next, Nodes, There), There == Packed
    ->  stack_nodes(Steps, Store, Bits, Next, Node)
    ;   Level is Packed >> 48, Low is Packed >> 24 /\ 0xffffff, High is Packed /\ 0xffffff,
        make_node(Store, Level, Low, High, Made),
        fields(Store, store(array:Array, checked:Checked)),
        (   Made > Newest, Made + 64 =< Checked
        ->  append_nodes(Steps, Array, Bits, Made, Node),
            nb_set_field(Store, store(last:Node))
        ;   stack_nodes(Steps, Store, Bits, Made, Node)
        )
    ).

append_nodes([], _, _, Node, Node).
append_nodes([Step|Steps], Array, Bits, Below, Node) :-
    stacked(Step, Bits, Below, Packed),
    Next is Below + 1,
    nb_setarg(Next, Array, Packed),
    append_nodes(Steps, Array, Bits, Next, Node).

%   Enforce the limits, grow the array and report progress. Then record how many more nodes
%   can be added before this has to run again.

checkpoint(Store, Node) :-
    fields(Store, store(array:Array, max:Max, options:Options)),
    (   Node - 1 > Max
    ->  limit_error(nodes(Max))
    ;   check_steps(Store, 0)
    ),
    compound_name_arity(Array, _, Room),
    ( Node > Room -> grow(Store) ; true ),
    fields(Store, store(array:Grown)),
    compound_name_arity(Grown, _, Size),
    Checked is min(min(Size, Max + 1), Node + 100_000),
    nb_set_field(Store, store(checked:Checked)),
    (   Node > 50_000, option(progress(Report), Options), Report \== none
    ->  call(Report, nodes, Node)
    ;   true
    ).

grow(Store) :-
    fields(Store, store(array:Old, last:Last)),
    compound_name_arity(Old, _, Room),
    ( Room < 1 << 20 -> Size is 4 * Room ; Size is 2 * Room ),
    compound_name_arity(New, nodes, Size),
    copy_nodes(Last, Old, New),
    nb_set_field(Store, store(array:New)).

copy_nodes(Node, From, To) :-
    (   Node > 1
    ->  arg(Node, From, Packed),
        arg(Node, To, Cell),
        Cell = Packed,
        Next is Node - 1,
        copy_nodes(Next, From, To)
    ;   arg(1, To, 0)
    ).

%!  check_steps(+Store, +More) is det.
%
%   Raise a limit error if the steps that ite/5 has taken in Store, plus More, exceed the
%   option max_steps(Max). A step is a unit of work of about a nanosecond.

check_steps(Store, More) :-
    fields(Store, store(cache:Cache, options:Options)),
    (   option(max_steps(Max), Options),
        trie_property(Cache, value_count(Results)),
        2000 * Results + More > Max
    ->  limit_error(more_than(Max, 'steps are needed for the constraint'))
    ;   true
    ).

%!  store_size(+Store, -Count) is det.
%
%   Count is the number of decision nodes that have been made in Store.

store_size(Store, Count) :-
    fields(Store, store(last:Last)),
    Count is Last - 1.

%!  store_graph(+Store, -Graph) is det.
%
%   Copy all nodes of Store, with their numbers unchanged, to a Graph that outlives it.

store_graph(Store, graph(Copy)) :-
    fields(Store, store(array:Array, last:Last)),
    compound_name_arity(Copy, nodes, Last),
    copy_nodes(Last, Array, Copy).

%!  node(+Nodes, +Node, -Level, -Low, -High) is det.
%
%   Look up the level and the children of a decision node, in a store or graph.

node(Nodes, Node, Level, Low, High) :-
    node_array(Nodes, Array),
    arg(Node, Array, Key),
    Level is Key >> 48,
    Low is Key >> 24 /\ 0xffffff,
    High is Key /\ 0xffffff.

%!  node_level(+Nodes, +Node, -Level) is det.
%
%   Level is the level that Node tests. For a sink it is a number beyond every real level.

node_level(Nodes, Node, Level) :-
    (   Node < 2
    ->  Level = 0x8000
    ;   node_array(Nodes, Array),
        arg(Node, Array, Key),
        Level is Key >> 48
    ).

%!  cofactors(+Nodes, +Node, +Level, -Low, -High) is det.
%
%   Low and High are Node with the variable of Level set to false and to true.
%   Node must not lie above Level.

cofactors(Nodes, Node, Level, Low, High) :-
    ( Node < 2 -> Packed = 0 ; node_array(Nodes, Array), arg(Node, Array, Packed) ),
    halves(Node, Packed, Level, Low, High).

%!  ite(+Store, +If, +Then, +Else, -Node) is det.
%
%   Build the Node of the function "if If then Then else Else". All four are nodes of Store.

ite(Store, F, G, H, Node) :-
    (   F == 1 -> Node = G
    ;   F == 0 -> Node = H
    ;   G == H -> Node = G
    ;   F == G -> ite(Store, F, 1, H, Node)
    ;   F == H -> ite(Store, F, G, 0, Node)
    ;   G == 1, H == 0 -> Node = F
    ;   (   G < 2                       % a sink on top keeps the key one word long
        ->  Tag is -1 - G, triple_key(Tag, H, F, Key)
        ;   triple_key(H, G, F, Key)
        ),
        fields(Store, store(cache:Cache)),
        (   trie_lookup(Cache, Key, Known)
        ->  Node = Known
        ;   expand_ite(Store, F, G, H, Node),
            trie_insert(Cache, Key, Node)
        )
    ).

expand_ite(Store, F, G, H, Node) :-
    fields(Store, store(array:Array)),
    arg(F, Array, PackedF),
    ( G < 2 -> PackedG = PackedF ; arg(G, Array, PackedG) ),
    ( H < 2 -> PackedH = PackedF ; arg(H, Array, PackedH) ),
    Level is min(PackedF, min(PackedG, PackedH)) >> 48,
    halves(F, PackedF, Level, F0, F1),
    halves(G, PackedG, Level, G0, G1),
    halves(H, PackedH, Level, H0, H1),
    ite(Store, F0, G0, H0, Low),
    ite(Store, F1, G1, H1, High),
    make_node(Store, Level, Low, High, Node).

%!  bdd_and(+Store, +F, +G, -Node) is det.
%!  bdd_or(+Store, +F, +G, -Node) is det.
%!  bdd_diff(+Store, +F, +G, -Node) is det.
%!  bdd_not(+Store, +F, -Node) is det.
%
%   Build the Node of "F and G", "F or G", "F and not G" or "not F", respectively.

bdd_and(Store, F, G, Node) :- ite(Store, F, G, 0, Node).
bdd_or(Store, F, G, Node) :- ite(Store, F, 1, G, Node).
bdd_diff(Store, F, G, Node) :- ite(Store, G, 0, F, Node).
bdd_not(Store, F, Node) :- ite(Store, F, 0, 1, Node).
