:- module(pyrulex_global_queries,
          [ bdd_count/4,
            bdd_holds/2,
            bdd_counterexample/3,
            bdd_verdict/3,
            bdd_proof_ends/3,
            truth_verdict/3,
            bdd_compare/3,
            bdd_compare/4,
            compare_graph/4
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(library(terms)).
:- use_module('../constraint/concepts').
:- use_module('../constraint/constraint').
:- use_module('../diagram/diagram').
:- use_module('../diagram/import').
:- use_module('../support/errors').
:- use_module('../support/solutions').
:- use_module('../bdd/cells').
:- use_module('../bdd/graph').
:- use_module('../bdd/layout').
:- use_module(claim_scope).
:- use_module(inputs_by_distance).
:- use_module(row).
:- use_module('../bdd/store').
:- set_prolog_flag(optimise, true).

/** <module> Exact questions about all valid inputs

A _property_ is a constraint that may name outputs as well as inputs. Where its
threshold falls inside a cell of a number, the cell is split first.
*/

:- meta_predicate
    with_diagram_store(+, -, -, -, -, 0),
    with_violations(+, +, -, -, -, 0).

%   Call Goal with the diagram in a store, where new nodes can be made.

with_diagram_store(Diagram, Store, Valid, Undecided, Outputs, Goal) :-
    diagram_parts(Diagram, Graph, _, Valid0),
    undecided_root(Diagram, Undecided0),
    diagram_roots(Diagram, Roots0),
    bdd_property(Diagram, outputs(Names)),
    with_store([], Store,
               once(( copy_graph(Graph, [Valid0, Undecided0|Roots0], Store,
                                 [Valid, Undecided|Roots]),
                      pairs_keys_values(Outputs, Names, Roots),
                      Goal ))).

property_node(Diagram, Store, Normal, Outputs, Node) :-
    diagram_parts(Diagram, _, Layout, _),
    bdd_property(Diagram, inputs(Inputs)),
    pairs_keys(Outputs, Names),
    must_not_be_concepts(Names),
    mapsubterms(output_node(Inputs, Outputs), Normal, Formula),
    constraint_bdd(Store, Layout, Formula, Node).

output_node(Inputs, Outputs, var(Name), bdd(Root)) :-
    memberchk(Name-Root, Outputs),
    \+ memberchk(Name, Inputs).

%!  bdd_count(+Diagram, ?Output, +Property, -Count) is nondet.
%
%   Count the valid inputs that have Property and activate Output. Deterministic when Output
%   is given.

bdd_count(Given, Output, Property, Count) :-
    normal_constraint(Property, Normal),
    refine_diagram(Given, [Normal], Diagram),
    diagram_root(Diagram, Output, _),
    diagram_parts(Diagram, _, Layout, _),
    with_diagram_store(Diagram, Store, _, _, Outputs,
           ( property_node(Diagram, Store, Normal, Outputs, Node),
             memberchk(Output-Root, Outputs),
             bdd_and(Store, Root, Node, Both),
             model_counts(Store, Layout, [Both], [Count]) )).

%!  bdd_holds(+Diagram, +Property) is semidet.
%!  bdd_counterexample(+Diagram, +Property, -Row) is nondet.
%
%   bdd_holds/2 is true if every valid input has Property. bdd_counterexample/3 finds a valid
%   input Row that lacks it. Both raise an error where bdd_verdict/3 is undecided or vacuous,
%   since neither success nor failure would be right.
%
%   On backtracking come the other inputs that are known to lack it, one for each cell
%   of a number. Those that differ from the first Row in the fewest inputs come first.

bdd_holds(Diagram, Property) :-
    \+ first_counterexample(Diagram, Property, _).

bdd_counterexample(Diagram, Property, Row) :-
    first_counterexample(Diagram, Property, First),
    first_or_later(First, later_counterexample(Diagram, Property), Row).

first_counterexample(Diagram, Property, Row) :-
    bdd_verdict(Diagram, Property, Verdict),
    (   Verdict = undecided(Open)
    ->  undecided_error(claim(Open))
    ;   Verdict = vacuous(Conjunct, Limits)
    ->  vacuous_error(Conjunct, Limits)
    ;   Verdict = refuted(Row)
    ).

later_counterexample(Given, Property, Row) :-
    with_violations(Given, Property, Diagram, Store, inputs(Lacking, AlwaysLacking, _),
           ( once(( member(Where, [Lacking, AlwaysLacking]),
                    example_cube(Diagram, Store, Where, First) )),
             bdd_or(Store, Lacking, AlwaysLacking, Refuting),
             compact_graph(Store, [Refuting], Graph, [Root]) )),
    diagram_parts(Diagram, _, Layout, _),
    input_by_distance(Graph, Layout, Root, First, Cube),
    cube_row(Diagram, Cube, Row).

%!  bdd_verdict(+Diagram, +Property, -Verdict) is det.
%
%   Verdict is `proven` if every valid input has Property, and refuted(Row) if Row
%   lacks it, whatever the answers on the undecided inputs are. Otherwise it is
%   undecided(Row), where Row is an undecided input on whose answer it depends.
%
%   A Property that is not refuted is vacuous(Conjunct, Limits) if that Conjunct of it
%   names an output, but holds on every valid input whatever the outputs are. Limits
%   make it so. Each is range(Name, Low, High), whole(Name), values(Name, Values),
%   constraint(Part), or `constraint` for all of it. A tautology has none.

bdd_verdict(Diagram, Property, Verdict) :-
    truth_verdict(Diagram, Property, Truth),
    (   Truth \= refuted(_),
        property_scope(Diagram, Property, Conjuncts, Parts, vacuous(Number, Limits))
    ->  nth1(Number, Conjuncts, Normal),
        mapsubterms(plain_name, Normal, Conjunct),
        maplist(describe_limit(Diagram, Parts), Limits, Described),
        Verdict = vacuous(Conjunct, Described)
    ;   Verdict = Truth
    ).

%!  bdd_proof_ends(+Diagram, +Property, -Ends:list) is semidet.
%
%   As bdd_holds/2. Ends has `Name < Low` or `Name > High` wherever Property runs past
%   the range of a number. The proof says nothing of those inputs.

bdd_proof_ends(Diagram, Property, Ends) :-
    bdd_holds(Diagram, Property),
    property_scope(Diagram, Property, _, _, ends(Sides)),
    maplist(describe_end(Diagram), Sides, Ends).

%   Split Property and the constraint into their Conjuncts and Parts, and find the Scope as in
%   claim_scope.pl. Only a saved result is known to list all of the model's classes.

property_scope(Diagram, Property, Conjuncts, Parts, Scope) :-
    normal_constraint(Property, Normal),
    findall(Conjunct, conjunct(Normal, Conjunct), Conjuncts),
    findall(Part, ( bdd_property(Diagram, constraint(Valid)), conjunct(Valid, Part) ), Parts),
    ( bdd_property(Diagram, guarantee(_)) -> Labels = all ; Labels = some ),
    diagram_scope(Diagram, Labels, Conjuncts, Parts, Found),
    Scope = Found.

plain_name(var(Name), Name).

describe_limit(Diagram, _, range(Name), Limit) =>
    named_feature(Diagram, Name, Feature),
    number_range(Feature, Low, High),
    Limit = range(Name, Low, High).
describe_limit(Diagram, _, values(Name), Limit) =>
    named_feature(Diagram, Name, feature(_, _, Values)),
    Limit = values(Name, Values).
describe_limit(_, Parts, constraint(Number), Limit) =>
    nth1(Number, Parts, Normal),
    mapsubterms(plain_name, Normal, Part),
    Limit = constraint(Part).
describe_limit(_, _, Other, Limit) => Limit = Other.

describe_end(Diagram, Side, End) :-
    arg(1, Side, Name),
    named_feature(Diagram, Name, Feature),
    number_range(Feature, Low, High),
    ( Side = below(_) -> End = (Name < Low) ; End = (Name > High) ).

named_feature(Diagram, Name, Feature) :-
    diagram_parts(Diagram, _, Layout, _),
    feature_index(Layout, Name, Index),
    feature_at(Layout, Index, Feature).

%!  truth_verdict(+Diagram, +Property, -Verdict) is det.
%
%   As bdd_verdict/3, but it does not ask whether Property is vacuous.

truth_verdict(Given, Property, Verdict) :-
    with_violations(Given, Property, Diagram, Store, inputs(Lacking, AlwaysLacking, Open),
           (   member(Where-Found, [ Lacking-refuted(Row), AlwaysLacking-refuted(Row),
                                     Open-undecided(Row) ]),
               example_cube(Diagram, Store, Where, Cube)
           ->  cube_row(Diagram, Cube, Row)
           ;   Found = proven
           )),
    Verdict = Found.

%   Call Goal with three nodes. Lacking holds on the inputs that have an answer and lack
%   Property. Of the undecided inputs, AlwaysLacking holds on those that lack it with every
%   answer, and Open on those that lack it with some answer.

with_violations(Given, Property, Diagram, Store, inputs(Lacking, AlwaysLacking, Open), Goal) :-
    normal_constraint(Property, Normal),
    refine_diagram(Given, [Normal], Diagram),
    with_diagram_store(Diagram, Store, Valid, Undecided, Outputs,
           ( property_node(Diagram, Store, Normal, Outputs, Node),
             bdd_diff(Store, Valid, Undecided, Answered),
             bdd_diff(Store, Answered, Node, Lacking),
             findall(Guess, ( Undecided \== 0, guessed_outputs(Outputs, Guess) ), Guesses),
             maplist(property_node(Diagram, Store, Normal), Guesses, Guessed),
             foldl(bdd_or(Store), Guessed, 0, Possibly),
             foldl(bdd_and(Store), Guessed, 1, Surely),
             maplist(bdd_diff(Store, Undecided), [Possibly, Surely], [AlwaysLacking, Open]),
             Goal )).

%   Enumerate the answers that an undecided input might have, as Output-Sink pairs. It may
%   have any one class, even one that is not an output of the diagram.

guessed_outputs(Outputs, Guess) :-
    ( member(Name-_, Outputs), Active = [Name] ; Active = [] ),
    findall(Output-Sink,
            ( member(Output-_, Outputs), ( Active == [Output] -> Sink = 1 ; Sink = 0 ) ),
            Guess).

%   Follow the lowest value of each feature that does not lead to 0. Fails if Node is 0.

example_cube(_, _, 0, _) => fail.
example_cube(_, _, 1, Cube) => Cube = [].
example_cube(Diagram, Store, Node, Cube) =>
    diagram_parts(Diagram, _, Layout, _),
    top_feature(Store, Layout, Node, Node, Index),
    branches(Store, Layout, Index, Node, Children),
    once(( nth0(Value, Children, Child), Child \== 0 )),
    Bit is 1 << Value,
    Cube = [Index-Bit|Rest],
    example_cube(Diagram, Store, Child, Rest).

%!  bdd_compare(+Diagram, +Other, -Comparison) is det.
%!  bdd_compare(+Diagram, +Other, -Comparison, -Undecided) is det.
%
%   Compare the outcomes of two diagrams. Comparison is comparison(Differing, Total, Example):
%   both answer Total inputs, and they differ on Differing of them. Example is such a row, or
%   `none`. Undecided is the number of inputs that are valid for both but not answered by
%   both.

bdd_compare(Diagram, Other, Comparison) :-
    bdd_compare(Diagram, Other, Comparison, _).

bdd_compare(Diagram, Other, comparison(Count, Total, Example), Undecided) :-
    diagram_parts(Other, Graph, Layout, Valid),
    layout_features(Layout, Features),
    level_tests(Other, Tests),
    undecided_root(Other, Open),
    findall(Name-Root, diagram_root(Other, Name, Root), Outputs),
    compare_graph(Diagram, other(Graph, Tests, Valid, Open, Outputs), Features,
                  comparison(Count, Total, Example, Undecided)).

%!  compare_graph(+Diagram, +Other, +Features:list, -Comparison) is det.
%
%   As bdd_compare/4, with Comparison as comparison(Differing, Total, Example,
%   Undecided). Other is other(Graph, Tests, Valid, Undecided, Outputs), a decision
%   graph in the sense of import_graph/6 that accepts only the ranges of Features.
%   An output that only one side has is never active on the other.

compare_graph(Given, other(Graph, Tests, OtherValid, OtherOpen, OtherOutputs), Features,
              comparison(Count, Total, Example, Undecided)) :-
    maplist(shared_range(Given), Features, Ranges),
    refine_diagram(Given, [Ranges, Tests], Diagram),
    diagram_parts(Diagram, _, Layout, _),
    bdd_property(Diagram, outputs(Own)),
    pairs_keys_values(OtherOutputs, Names, OtherRoots),
    (   intersection(Names, Own, [])
    ->  input_error(unknown(output, Names, Own))
    ;   union(Own, Names, All)
    ),
    with_diagram_store(Diagram, Store, Valid, Open, Outputs,
           ( import_graph(Graph, Tests, [OtherValid, OtherOpen|OtherRoots], Store, Layout,
                          [Accepts, TheirOpen|Roots]),
             pairs_keys_values(Theirs, Names, Roots),
             foldl(add_difference(Store, Outputs, Theirs), All, 0, Anywhere),
             constraint_bdd(Store, Layout, and([bdd(Valid), bdd(Accepts)|Ranges]), Both),
             bdd_or(Store, Open, TheirOpen, Either),
             bdd_diff(Store, Both, Either, Answered),
             bdd_and(Store, Answered, Anywhere, Differing),
             model_counts(Store, Layout, [Differing, Answered, Both], [Count, Total, Shared]),
             (   example_cube(Diagram, Store, Differing, Cube)
             ->  cube_row(Diagram, Cube, Example)
             ;   Example = none
             ) )),
    Undecided is Shared - Total.

%   Build the conditions that keep an input of Diagram within the range of the other diagram's
%   Feature.

shared_range(Diagram, Feature, and(Conditions)) :-
    diagram_parts(Diagram, _, Layout, _),
    Feature = feature(Name, Kind, Cells),
    (   feature_at(Layout, _, feature(Name, Own, Ours))
    ->  ( Own == real, Kind \== real -> input_error(whole_and_real(Name)) ; true ),
        ( ordered_kind(Own), Own \== ranked -> range_conditions(Feature, Ends) ; Ends = [] ),
        Gap = (Name = special(missing)),
        (   \+ memberchk(special(missing), Ours) -> Conditions = Ends
        ;   memberchk(special(missing), Cells) -> Conditions = [or([and(Ends), Gap])]
        ;   Conditions = [not(Gap)|Ends]
        )
    ;   Conditions = []
    ).

add_difference(Store, Ours, Theirs, Name, Differing0, Differing) :-
    ( memberchk(Name-F, Ours) -> true ; F = 0 ),
    ( memberchk(Name-G, Theirs) -> true ; G = 0 ),
    bdd_diff(Store, F, G, OnlyOurs),
    bdd_diff(Store, G, F, OnlyTheirs),
    foldl(bdd_or(Store), [OnlyOurs, OnlyTheirs], Differing0, Differing).
