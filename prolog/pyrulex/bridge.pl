:- module(pyrulex_bridge,
          [ serve/2,
            check_load/1
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(library(solution_sequences)).
:- use_module(constraint/constraint).
:- use_module(queries/claim_scope).
:- use_module(queries/coverage).
:- use_module(diagram/decision_graph).
:- use_module(diagram/diagram).
:- use_module(support/errors).
:- use_module(support/json_text).
:- use_module(diagram/extract).
:- use_module(queries/global_queries).
:- use_module(queries/influence).
:- use_module(diagram/from_labels).
:- use_module(diagram/from_rules).
:- use_module(bdd/cells).
:- use_module(bdd/layout).
:- use_module(queries/reasons).
:- use_module(queries/counterfactuals).
:- use_module(queries/pair_sets).
:- use_module(queries/share).
:- use_module(queries/pair_claims).
:- use_module(network/network).
:- use_module(network/network_file).
:- use_module(network/order).
:- use_module(network/perceptron).
:- use_module(queries/row_cover).
:- use_module(rules/rules).
:- use_module(paper/algorithm1_search_tree).
:- use_module(diagram/sifting).
:- use_module(paper/algorithm2_bdd).
:- set_prolog_flag(optimise, true).

/** <module> The requests that Python may make

Python's worker process calls serve/2 with the text of a term. The term is read and
matched against the clauses of request/2; it is never called as a goal. The reply is
JSON, in which a compound term is written {"functor": [arguments]}.

    ?- serve("parse('a or b')", Reply).
    Reply = "{\"ok\":[{\"or\":[[{\"var\":[\"a\"]},{\"var\":[\"b\"]}]]}]}".

Python owns its diagrams. It sends one with keep_and_ask/3, and later refers to it by
its key with ask/2. The clauses of question/3 are what it can ask of a diagram.
*/

%!  check_load(?Unused) is semidet.
%
%   True if the library loaded without errors. The worker has to ask, because loading only
%   prints its errors.

check_load(_) :-
    statistics(errors, 0).

%!  serve(+Request:text, -Reply:string) is det.
%
%   Carry out one Request. Reply is the JSON of ok(Result), or of error(Kind, Message) where
%   Kind is `input`, `limit`, `unsatisfiable`, `missing` or `engine`.

serve(Text, Reply) :-
    catch(( term_string(Request, Text),
            (   with_limits([], ( request(Request, Result), term_json(ok(Result), Reply) ))
            ->  true
            ;   throw(error(goal_failed(request), _))
            ) ),
          Error,
          ( error_kind(Error, Kind),
            error_text(Error, Message),
            term_json(error(Kind, Message), Reply) )).

error_kind(error(pyrulex_input(unsatisfiable), _), Kind) => Kind = unsatisfiable.
error_kind(error(pyrulex_input(_), _), Kind) => Kind = input.
error_kind(error(syntax_error(_), _), Kind) => Kind = input.
error_kind(error(pyrulex_limit(_), _), Kind) => Kind = limit.
error_kind(error(existence_error(diagram, _), _), Kind) => Kind = missing.
error_kind(_, Kind) => Kind = engine.

%   request(+Request, -Result): one clause for each request that Python may send.

request(parse(Text), Constraint) :-
    atom_string(Text, String),
    normal_constraint(String, Constraint).
request(unfold(Text, Definitions), Constraint) :-
    atom_string(Text, String),
    normal_constraint(String, defined_in(Definitions), Constraint).
request(read_network(File), network(Inputs, Units, Outputs, Constraint)) :-
    load_network(File, Network),
    network_inputs(Network, Inputs),
    network_units(Network, Units),
    network_outputs(Network, Outputs),
    network_constraint(Network, Written),
    normal_constraint(Written, Constraint).
request(extract(Facts, Options), Result) :-
    make_network(Facts, Network),
    extract_bdd(Network, Diagram, Options),
    flat_diagram(Diagram, Result).
request(orders(Facts, Constraint, Order), Orders) :-
    make_network(Facts, Network),
    extraction_orders(Network, Constraint, Order, Orders).
request(gathered(Order, Inputs, Constraint), Gathered) :-
    gathered_order(Order, Inputs, Constraint, Gathered).
request(unit(Facts, Name, Question), Answer) :-
    make_network(Facts, Network),
    network_perceptron(Network, Name, Perceptron),
    unit_question(Question, Perceptron, Answer).
request(refine(Declarations, Constraint), Features) :-
    maplist(make_feature, Declarations, Given),
    make_layout(Given, Coarse),
    refine_layout(Coarse, [Constraint], Layout),
    layout_features(Layout, Features).
request(positions(Features, Constraint, Options), Positions) :-
    valid_positions(Features, Constraint, Options, Positions).
request(reduce(Features, Constraint, Count, File, Options), Result) :-
    labelled_diagram(Features, Constraint, Count, File, Options, Diagram),
    flat_diagram(Diagram, Result).
request(join(Features, Rules, Options), Result) :-
    join_rules(Features, Rules, Diagram, Options),
    flat_diagram(Diagram, Result).
request(scope(OfInputs, OfAnswer, Conjuncts, Parts), Scope) :-
    maplist(maplist(make_feature), [OfInputs, OfAnswer], [Features, Answers]),
    claim_scope(Features, Answers, Conjuncts, Parts, Scope).
request(keep_and_ask(Key, Flat, Question), Answer) :-
    flat_diagram(Diagram, Flat),
    keep(Key, Diagram),
    question(Question, Diagram, Answer).
request(ask(Key, Question), Answer) :-
    kept(Key, Diagram),
    question(Question, Diagram, Answer).

defined_in(Definitions, Name, Formula) :-
    memberchk(Name-Text, Definitions),
    atom_string(Text, Formula).

%   unit_question(+Question, +Perceptron, -Answer): the questions about a single unit.

unit_question(pattern_count, Perceptron, Count) :-
    pattern_count(Perceptron, Count).
unit_question(search_tree, Perceptron, Tree) :-
    search_tree(Perceptron, Tree).
unit_question(bdd, Perceptron, BDD) :-
    perceptron_bdd(Perceptron, BDD).
unit_question(bdd_size, Perceptron, Size) :-
    perceptron_bdd(Perceptron, bdd(_, Nodes)),
    length(Nodes, Size).

%   question(+Question, +Diagram, -Answer): the questions about a diagram.

question(count(Output), Diagram, Count) :-
    bdd_count(Diagram, Output, Count).
question(valid, Diagram, Count) :-
    bdd_property(Diagram, valid(Count)).
question(undecided, Diagram, Count) :-
    bdd_property(Diagram, undecided(Count)).
question(rules(Output, Skip, Max), Diagram, Rules) :-
    findall(Rule, limit(Max, offset(Skip, bdd_rule(Diagram, Output, Rule))), Plain),
    maplist(maplist(normal_constraint), Plain, Rules).
question(preview(Output, Max, Effort), Diagram, Rules-Total) :-
    rule_preview(Diagram, Output, Max, Effort, Plain, Total),
    maplist(maplist(normal_constraint), Plain, Rules).
question(cover(Rows, Options), Diagram, [Tests, Rules, Outcome]) :-
    numbered_cover(Diagram, Rows, Options, Plain, Rules, Outcome),
    maplist(maplist(normal_constraint), Plain, Tests).
question(coverage(Bodies, Effort, Overlaps), Diagram, [Count, Overlap]) :-
    ( Overlaps == true -> Overlap = overlap ; true ),
    rule_coverage(Diagram, Bodies, Effort, Count, Overlap).
question(rule_counts(Bodies, Effort), Diagram, Counts) :-
    rule_counts(Diagram, Bodies, Effort, Counts).
question(count(Output, Property), Diagram, Count) :-
    bdd_count(Diagram, Output, Property, Count).
question(verdict(Property), Diagram, Verdict) :-
    truth_verdict(Diagram, Property, Verdict).
question(scope(Conjuncts, Parts), Diagram, Scope) :-
    diagram_scope(Diagram, all, Conjuncts, Parts, Scope).
question(explain(Row, Outputs), Diagram, Conditions) :-
    ignore(Outputs = [Output]),
    first_reason(Diagram, Row, Output, Plain),
    maplist(normal_constraint, Plain, Conditions).
question(counterfactuals(Row, Options), Diagram, Answer) :-
    catch(bdd_counterfactuals(Diagram, Row, Answer, Options),
          error(pyrulex_undecided(_), _),
          Answer = undecided).
question(under(Constraint, Question), diagram(Graph, Layout, Valid, Outputs, Known), Answer) :-
    question(Question, diagram(Graph, Layout, Valid, Outputs, [constraint(Constraint)|Known]),
             Answer).
question(pair(Claim, Options), Diagram, Verdict) :-
    pair_verdict(Diagram, Claim, Options, Verdict).
question(paired(Claim, Options), Given, Result) :-
    where_diagram(Given, Options, Diagram),
    bdd_paired(Diagram, Claim, Paired),
    flat_diagram(Paired, Result).
question(share(Output), Diagram, Bounds) :-
    bdd_share(Diagram, Output, Low, High),
    findall(Float, ( member(Bound, [Low, High]), Float is float(Bound) ), Bounds).
question(ready, _, true).
question(influence, Diagram, Shares) :-
    findall(Float, ( bdd_influence(Diagram, _, Share), Float is float(Share) ), Shares).
question(compare(other(graph(Nodes), Tests, Valid, Open, Outputs), Declarations), Diagram,
         Comparison) :-
    bulk_array(Nodes, Array),
    Other = other(graph(Array), Tests, Valid, Open, Outputs),
    maplist(make_feature, Declarations, Features),
    compare_graph(Diagram, Other, Features, Comparison).
question(decision_graph, Diagram, graph(bulk(Array), Root, Leaves)) :-
    decision_graph(Diagram, graph(Array), Root, Leaves).
question(recode(Declarations, Tests), Diagram, Result) :-
    maplist(make_feature, Declarations, Features),
    make_layout(Features, Layout),
    recode_diagram(Diagram, Layout, Tests, Recoded),
    flat_diagram(Recoded, Result).
question(sift, Diagram, Result) :-
    bdd_sift(Diagram, Smaller),
    flat_diagram(Smaller, Result).

%   Pass a progress report on to Python, which asks for this with the option
%   progress(pyrulex_bridge:report). The worker defines send_progress/2.

:- public report/2.

report(What, Count) :-
    user:send_progress(What, Count).

%   Convert, in either direction, between a diagram and the form in which Python holds it:
%   flat(Features, Nodes, Valid, Outputs, Properties), where Nodes is the array of nodes.

flat_diagram(Diagram, flat(Features, Nodes, Valid, Outputs, Properties)) :-
    Diagram = diagram(graph(Array), Layout, Valid, Outputs, Properties),
    (   var(Layout)
    ->  maplist(make_feature, Features, Made),
        make_layout(Made, Layout),
        bulk_array(Nodes, Array)
    ;   layout_features(Layout, Features),
        Nodes = bulk(Array)
    ).

%   Read an array of integers, which Python sends as the texts of several short lists.
%   Reading it as one term would take 200 bytes for each entry.

bulk_array(bulk(Count, Texts), Array) :-
    compound_name_arity(Array, nodes, Count),
    foldl(fill_piece(Array), Texts, 1, _).

fill_piece(Array, Text, First, Next) :-
    term_string(Integers, Text),
    fill_from(Integers, Array, First, Next).

fill_from([], _, Next, Next).
fill_from([Integer|Integers], Array, Index, Next) :-
    arg(Index, Array, Entry),
    Entry = Integer,
    Following is Index + 1,
    fill_from(Integers, Array, Following, Next).

%   Remember Diagram under Key. Only the last four are kept; Python sends a diagram again if
%   it has been forgotten.

keep(Key, Diagram) :-
    ( nb_current(pyrulex_kept, Keys0) -> true ; Keys0 = [] ),
    (   Keys0 = [A, B, C, Oldest]
    ->  nb_delete(Oldest), Keys = [A, B, C]
    ;   Keys = Keys0
    ),
    nb_setval(pyrulex_kept, [Key|Keys]),
    nb_setval(Key, Diagram).

kept(Key, Diagram) :-
    (   nb_current(Key, Found)
    ->  Diagram = Found
    ;   throw(error(existence_error(diagram, Key), _))
    ).
