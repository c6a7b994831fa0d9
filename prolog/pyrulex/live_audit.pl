:- module(pyrulex_live_audit,
          [ audit/1,
            audit_property/2,
            audit_row/3,
            audit_evaluate/3,
            audit_explain/3,
            audit_explain/4,
            audit_counterfactual/3,
            audit_counterfactual/4,
            audit_verdict/3,
            audit_verdict/4,
            audit_counterexample/3,
            audit_independent/3,
            audit_independent/4,
            audit_monotone/4,
            audit_monotone/5
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).
:- use_module(constraint/concepts).
:- use_module(constraint/constraint).
:- use_module(support/audit_channel).
:- use_module(support/errors).

/** <module> Questions to a live audit

`pyrulex repl MODEL DATA` keeps an audit in Python, and these predicates ask it. Rows, reasons,
changes and verdicts have the shapes that the bdd_ predicates use. Claims may also hold linear
conditions and p(Label).

    ?- audit(A), audit_row(A, 0, Row), audit_counterfactual(A, Row, Changes, [fixed([sex])]).

Where a predicate takes Options, one of them is timeout(Seconds), by default 5.
*/

:- dynamic property/1, row/4.     % row(Number, Hash, Row, Label), for the rows fetched so far

%!  audit(-Audit) is det.
%
%   Audit is the audit that `pyrulex repl MODEL DATA` has opened. Without one, this is an error.

audit(Audit) :-
    (   property(_)
    ->  true
    ;   ask_python(properties, Properties),
        forall(member(Property, Properties), assertz(property(Property)))
    ),
    ( Audit = live_audit -> true ; input_error(expected('the audit of audit/1', Audit)) ).

%!  audit_property(+Audit, ?Property) is nondet.
%
%   Property is inputs(Names), outputs(Labels), rows(Count) or can_prove(Bool).

audit_property(Audit, Property) :-
    audit(Audit),
    property(Property).

%!  audit_row(+Audit, ?Number, ?Row) is nondet.
%
%   Row is the row of the data with that Number, counting from 0, as a list of `Name = Value`.

audit_row(Audit, Number, Row) :-
    once(audit_property(Audit, rows(Count))),
    Last is Count - 1,
    between(0, Last, Number),
    (   row(Number, _, Found, _)
    ->  true
    ;   fetch_rows(Number),
        once(row(Number, _, Found, _))
    ),
    Row = Found.

%   Fetch the thousand rows around Number, each with the model's answer.

fetch_rows(Number) :-
    First is Number // 1000 * 1000,
    ask_python(rows(First, 1000), Fetched),
    forall(nth0(Offset, Fetched, Row-Label),
           ( Own is First + Offset, term_hash(Row, Hash), assertz(row(Own, Hash, Row, Label)) )).

%!  audit_evaluate(+Audit, +Row, ?Label) is semidet.
%
%   Label is the model's answer for Row: a class, a number, or the list of outputs that are on.

audit_evaluate(Audit, Row, Label) :-
    checked_row(Audit, Row),
    term_hash(Row, Hash),
    ( row(_, Hash, Row, Found) -> true ; ask_python(evaluate(Row), Found) ),
    Label = Found.

checked_row(Audit, Row) :-
    audit(Audit),
    must_be(list(ground), Row).

%!  audit_explain(+Audit, +Row, -Why:list) is multi.
%!  audit_explain(+Audit, +Row, -Why:list, +Options) is multi.
%
%   Why has the conditions of the widest proven rule for Row. On backtracking come proven reasons
%   that each do without one of its inputs. For a black box, Why is only measured. The options
%   main(Conditions) and proven(Bool) give the ranked main conditions, and whether Why is proven.

audit_explain(Audit, Row, Why) :-
    audit_explain(Audit, Row, Why, []).

audit_explain(Audit, Row, Why, Options) :-
    checked_row(Audit, Row),
    split_options(Options, [within], [main, proven], Sent, Wanted),
    each_answer(explain(Row, Sent), Why-Results),
    subset(Wanted, Results).

%!  audit_counterfactual(+Audit, +Row, -Changes:list) is nondet.
%!  audit_counterfactual(+Audit, +Row, -Changes:list, +Options) is nondet.
%
%   Changes is the list of `Name = Value` that leads to the nearest input with another answer. Each
%   later solution leaves out some change of each earlier one. Fails if it is proven that there is
%   none. Options are fixed(Names), to(LabelOrClaim), where(Constraint) and cost([Name-Factor]); in
%   a constraint, row(Name) is Row's own value. The options distance(D), nearest(Bool) and label(L)
%   give those results.

audit_counterfactual(Audit, Row, Changes) :-
    audit_counterfactual(Audit, Row, Changes, []).

audit_counterfactual(Audit, Row, Changes, Options) :-
    checked_row(Audit, Row),
    split_options(Options, [fixed, to, where, cost], [distance, nearest, label], Sent, Wanted),
    each_answer(counterfactuals(Row, Sent), Changes-Results),
    subset(Wanted, Results).

%!  audit_verdict(+Audit, +Claim, -Verdict) is det.
%!  audit_verdict(+Audit, +Claim, -Verdict, +Options) is det.
%
%   Verdict is `proven`, refuted(Row), undecided(timeout), undecided(black_box), or
%   vacuous(Claim, [Cause]). Row is a row of the data if one breaks Claim.

audit_verdict(Audit, Claim, Verdict) :-
    audit_verdict(Audit, Claim, Verdict, []).

audit_verdict(Audit, Claim, Verdict, Options) :-
    audit(Audit),
    formula(Claim, Normal),
    split_options(Options, [], [], Sent, _),
    verdict(holds(Normal, Sent), Claim, Verdict).

verdict(Question, Claim, Verdict) :-
    ask_python(Question, Found),
    ( Found = vacuous(Cause) -> Verdict = vacuous(Claim, [Cause]) ; Verdict = Found ).

%!  audit_counterexample(+Audit, +Claim, -Row) is nondet.
%
%   Row is each row of the data that breaks Claim or, if none does, a small change of one. Fails if
%   Claim is proven, and raises an error if it is undecided or vacuous.

audit_counterexample(Audit, Claim, Row) :-
    audit(Audit),
    formula(Claim, Normal),
    ask_python(counterexamples(Normal), Examples),
    member(Example, Examples),
    ( integer(Example) -> audit_row(Audit, Example, Row) ; Row = Example ).

%!  audit_independent(+Audit, +Input, -Verdict) is det.
%!  audit_independent(+Audit, +Input, -Verdict, +Options) is det.
%!  audit_monotone(+Audit, +Input, +Label, -Verdict) is det.
%!  audit_monotone(+Audit, +Input, +Label, -Verdict, +Options) is det.
%
%   As bdd_independent/4 and bdd_monotone/5. For a regression, Label is its output, such as y0.

audit_independent(Audit, Input, Verdict) :-
    audit_independent(Audit, Input, Verdict, []).

audit_independent(Audit, Input, Verdict, Options) :-
    audit(Audit),
    must_be(ground, Input),
    split_options(Options, [where], [], Sent, _),
    verdict(independent(Input, Sent), independent(Input), Verdict).

audit_monotone(Audit, Input, Label, Verdict) :-
    audit_monotone(Audit, Input, Label, Verdict, []).

audit_monotone(Audit, Input, Label, Verdict, Options) :-
    audit(Audit),
    must_be(ground, Input-Label),
    split_options(Options, [where, rising], [], Sent, _),
    verdict(monotone(Input, Label, Sent), monotone(Input, Label), Verdict).

%   Bring a claim or a constraint to normal form, with the user's concepts unfolded.

formula(Formula, Normal) :-
    forall(( property(inputs(Names)) ; property(outputs(Names)) ), must_not_be_concepts(Names)),
    normal_constraint(Formula, Normal).

%   Divide Options into those named in Inputs, which are Sent to Python, and those named in Results,
%   which are Wanted from its answer. Any other but timeout/1 is an error.

split_options(Options, Inputs, Results, Sent, Wanted) :-
    must_be(list(compound), Options),
    partition(is_named(Results), Options, Wanted, Given),
    (   member(Option, Given),
        \+ ( ground(Option), is_named([timeout|Inputs], Option) )
    ->  append([timeout|Inputs], Results, Known),
        input_error(unknown(option, Option, Known))
    ;   maplist(sent_option, Given, Sent)
    ).

is_named(Names, Option) :-
    functor(Option, Name, 1),
    memberchk(Name, Names).

sent_option(where(Formula), Sent) => Sent = where(Normal), formula(Formula, Normal).
sent_option(to(Label), Sent), property(outputs(Labels)), memberchk(Label, Labels) => Sent = to(Label).
sent_option(to(Formula), Sent) => Sent = goal(Normal), formula(Formula, Normal).
sent_option(Option, Sent) => Sent = Option.

%   Enumerate the answers to Question. Python works out each only when it is asked for.

each_answer(Question, Answer) :-
    ask_python(Question, Search),
    repeat,
    ask_python(next(Search), Next),
    (   Next = more(Found)
    ->  true
    ;   !,
        Next = last(Found)
    ),
    Answer = Found.
