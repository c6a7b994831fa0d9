:- module(pyrulex_errors,
          [ input_error/1,
            limit_error/1,
            undecided_error/1,
            vacuous_error/2,
            must_be_distinct/2,
            must_not_exceed/3,
            error_text/2
          ]).
:- use_module(library(lists)).

/** <module> The library's errors and their messages

Every error is error(Formal, _), where Formal is one of

  - pyrulex_input(Cause): the input is bad
  - pyrulex_limit(Cause): the work would exceed a limit
  - pyrulex_undecided(Question): the answer depends on inputs that the diagram leaves undecided
  - pyrulex_vacuous(Conjunct, Limits): a claim holds whatever the model answers
  - pyrulex_audit(Cause): a live audit is missing, has ended, or was interrupted

The grammar rules at the end of this file give the message for each Cause.
*/

:- multifile prolog:error_message//1.

%!  input_error(+Cause) is det.
%
%   Raise the error for bad input.

input_error(Cause) :-
    throw(error(pyrulex_input(Cause), _)).

%!  limit_error(+Cause) is det.
%
%   Raise the error for work that passes a limit.

limit_error(Cause) :-
    throw(error(pyrulex_limit(Cause), _)).

%!  undecided_error(+Question) is det.
%
%   Raise the error for a Question whose answer depends on undecided inputs.

undecided_error(Question) :-
    throw(error(pyrulex_undecided(Question), _)).

%!  vacuous_error(+Conjunct, +Limits:list) is det.
%
%   Raise the error for a claim whose Conjunct holds whatever the model answers. Limits are
%   the restrictions on the valid inputs that make it so.

vacuous_error(Conjunct, Limits) :-
    throw(error(pyrulex_vacuous(Conjunct, Limits), _)).

%!  must_be_distinct(+What, +Names:list) is det.
%
%   Raise an input error if Names has a duplicate. What says what kind of name they are, for
%   the message.

must_be_distinct(What, Names) :-
    msort(Names, Sorted),
    (   nextto(Name, Name, Sorted)
    ->  input_error(twice(What, Name))
    ;   true
    ).

%!  must_not_exceed(+Max, +Count, +What:atom) is det.
%
%   Raise the limit error "more than Max What" if Count is above Max.

must_not_exceed(Max, Count, What) :-
    ( Count > Max -> limit_error(more_than(Max, What)) ; true ).

%!  error_text(+Error, -Text:string) is det.
%
%   Text is the message that the top level prints for Error.

error_text(Error, Text) :-
    phrase(prolog:translate_message(Error), Lines),
    with_output_to(string(Raw), print_message_lines(current_output, '', Lines)),
    normalize_space(string(Text), Raw).

prolog:error_message(pyrulex_input(Cause)) -->
    input(Cause).
prolog:error_message(pyrulex_limit(Cause)) -->
    limit(Cause).
prolog:error_message(pyrulex_undecided(Question)) -->
    undecided(Question).
prolog:error_message(pyrulex_vacuous(Conjunct, Limits)) -->
    [ 'the claim is vacuous: ' ], brief(Conjunct), [ ' holds whatever the answer is, because ' ],
    vacuous(Limits).
prolog:error_message(pyrulex_audit(Cause)) -->
    audit(Cause).

audit(none) -->
    [ 'there is no audit; open one with: pyrulex repl MODEL DATA' ].
audit(end_of_file) -->
    [ 'the audit has ended' ].
audit(interrupted) -->
    [ 'the question was interrupted' ].
audit(said(Text)) -->
    [ '~w'-[Text] ].

vacuous([]) -->
    [ 'no input can meet its premise, or its conclusion allows every answer' ].
vacuous([Limit]) -->
    input_limit(Limit),
    [ '. To widen the valid inputs, make the diagram again with wider ranges, more values ',
      'or a looser constraint' ].
vacuous([Limit, Next|Limits]) -->
    input_limit(Limit), [ ' and ' ], vacuous([Next|Limits]).

input_limit(range(Name, Low, High)) -->
    [ 'the range of ' ], brief(Name), [ ' is ~w to ~w'-[Low, High] ].
input_limit(whole(Name)) -->
    brief(Name), [ ' takes only whole numbers' ].
input_limit(values(Name, Values)) -->
    brief(Name), [ ' takes only the values ' ], brief(Values).
input_limit(constraint(Part)) -->
    [ 'every valid input meets ' ], brief(Part).
input_limit(constraint) -->
    [ 'of the constraint on the valid inputs' ].

undecided(said(Text)) -->
    [ '~w'-[Text] ].
undecided(row) -->
    [ 'the row is not covered: it is a valid input, but no rule applies to it' ].
undecided(claim(Row)) -->
    [ 'the claim is undecided: it depends on inputs without an answer, such as ' ], brief(Row).
undecided(Question) -->
    { atom(Question), Question \== row },
    [ 'the ~w is undecided: it depends on inputs without an answer'-[Question] ].

input(said(Text)) -->
    [ '~w'-[Text] ].
input(circular_concept(Path)) -->
    [ 'a definition is circular: ' ], brief(Path).
input(concept_name(Name)) -->
    brief(Name), [ ' is an input or a label, so it cannot also be a concept' ].
input(unknown(What, Name, Known)) -->
    [ 'unknown ~w '-[What] ], brief(Name), [ '; the choices are ' ], brief(Known).
input(unknown_value(Name, Value, Known)) -->
    brief(Name), [ ' has no value ' ], brief(Value), [ '; its values are ' ], brief(Known).
input(needs_value(Name, Known)) -->
    brief(Name), [ ' is not a boolean; compare it with one of ' ], brief(Known).
input(linear_condition) -->
    [ 'a diagram cannot take a linear condition; the questions of an audit can' ].
input(unordered(Name)) -->
    brief(Name), [ ' has no order; use =, != or in' ].
input(no_direction(Name)) -->
    brief(Name), [ ' is a category without an order, or a flag of a one-hot group, so there ',
                   'is no more or less of it; ask whether the answer is independent of it' ].
input(endless(Name)) -->
    [ 'the share depends on ' ], brief(Name),
    [ ', whose range has no end, so that it cannot be uniform' ].
input(expected(What, Term)) -->
    [ 'expected ~w, found '-[What] ], brief(Term).
input(twice(What, Name)) -->
    [ 'the ~w '-[What] ], brief(Name), [ ' is given twice' ].
input(syntax(Text, Offset)) -->
    { sub_string(Text, Offset, _, 0, Rest), Column is Offset + 1 },
    (   { Rest == "" }
    ->  [ 'the constraint ends too early' ]
    ;   { string_length(Rest, Length), Shown is min(Length, 30),
          sub_string(Rest, 0, Shown, _, Near) },
        [ 'cannot read the constraint at character ~d: ~q'-[Column, Near] ]
    ).
input(unsatisfiable) -->
    [ 'the constraint is unsatisfiable: no input is valid' ].
input(cycle(Name)) -->
    [ 'the network has a cycle through unit ' ], brief(Name).
input(no(What)) -->
    [ 'the network has no ~w'-[What] ].
input(shape(Layer, Problem)) -->
    [ 'layer ~d: ~w'-[Layer, Problem] ].
input(order_lacks(Names)) -->
    [ 'the order must name every input; it lacks ' ], brief(Names).
input(overlap(First, Second)) -->
    [ 'rules ~d and ~d, counted from 1, give different labels to one valid input'-[First, Second] ].
input(outside(Name, Value, Kind, Bounds)) -->
    [ 'the row is not a valid input: ' ], brief(Name = Value),
    ( { Kind == integer } -> [ ' is not a whole number' ] ; [ ' is not a finite number' ] ),
    ( { Bounds == [] } -> [] ; [ ' with ' ], brief(Bounds) ).
input(inside_cell(Name, Cut)) -->
    [ 'the diagram does not cut ' ], brief(Name), [ ' at ~w'-[Cut] ].
input(whole_and_real(Name)) -->
    brief(Name), [ ' is a real in this diagram and a whole number in the other; swap them' ].
input(linear_tree) -->
    [ 'the tree tests a weighted sum of inputs, which a diagram cannot hold; ',
      'only bdd_evaluate/3 takes it, with a value for every input' ].
input(label_without_answer) -->
    [ 'the tree of one label has a leaf without an answer, which a diagram cannot hold' ].
input(row_lacks(Name)) -->
    [ 'the row has no value for ' ], brief(Name).
input(invalid_row(Conjunct)) -->
    [ 'the row is not a valid input: it violates ' ], brief(Conjunct).

limit(said(Text)) -->
    [ '~w'-[Text] ].
limit(nodes(Max)) -->
    [ 'the diagram needs more than ~D nodes. '-[Max] ], advice.
limit(states(Max)) -->
    [ 'the extraction needs more than ~D partial sums. '-[Max] ], advice.
limit(memory) -->
    [ 'the extraction ran out of memory. ' ], advice.
limit(time(Seconds)) -->
    [ 'no result within ~w s. '-[Seconds] ], advice.
limit(more_than(Max, What)) -->
    [ 'more than ~D ~w'-[Max, What] ].

advice -->
    [ 'Try a constraint that admits fewer inputs, such as at_most or within, ',
      'or a smaller network.' ].

brief(Term) -->
    [ '~W'-[Term, [quoted(true), portray(true), max_depth(14), spacing(next_argument)]] ].
