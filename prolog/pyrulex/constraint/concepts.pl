:- module(pyrulex_concepts,
          [ unfold_concepts/4,
            user_concept/2,
            must_not_be_concepts/1
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(terms)).
:- use_module('../support/errors').

/** <module> Concepts: the user's own names for formulas

The user gives them as clauses of user:concept/2, and may then use them in any claim or constraint.

    concept(young, age < 25).
    concept(older_than(N), age > N).
    concept(student, young and job = none).

Several clauses for one concept mean "or". A policy's definitions are unfolded in the same way.
*/

:- dynamic user:concept/2.
:- multifile user:concept/2.
:- meta_predicate unfold_concepts(2, 2, +, -).

%!  user_concept(+Concept, -Formula) is nondet.
%
%   Formula is one of the user's definitions of Concept.

user_concept(Concept, Formula) :-
    user:concept(Concept, Formula).

%!  unfold_concepts(:Defines, :Normalise, +Normal, -Unfolded) is det.
%
%   Unfolded is the constraint Normal with each var(Concept) replaced by its definitions, which
%   call(Defines, Concept, Formula) enumerates, and call(Normalise, Formula, Normal) puts in normal
%   form. A circular concept raises an input error, and over 10,000 replacements a limit error.

unfold_concepts(Defines, Normalise, Normal, Unfolded) :-
    unfold(context(Defines, Normalise, count(0)), [], Normal, Unfolded).

unfold(Context, Above, Normal, Unfolded) :-
    mapsubterms(definition(Context, Above), Normal, Unfolded).

definition(Context, Above, var(Concept), Unfolded) :-
    Context = context(Defines, Normalise, Count),
    findall(Formula, call(Defines, Concept, Formula), Formulas),
    Formulas \== [],
    (   memberchk(Concept, Above)
    ->  reverse([Concept|Above], Path),
        input_error(circular_concept(Path))
    ;   true
    ),
    arg(1, Count, Before),
    After is Before + 1,
    nb_setarg(1, Count, After),
    must_not_exceed(10_000, After, 'uses of concepts in one formula'),
    maplist(Normalise, Formulas, Normals),
    ( Normals = [Normal] -> true ; Normal = or(Normals) ),
    unfold(Context, [Concept|Above], Normal, Unfolded).

%!  must_not_be_concepts(+Names:list) is det.
%
%   Raise an input error if the user has a concept with one of these Names of inputs or outputs.

must_not_be_concepts(Names) :-
    (   \+ \+ clause(user:concept(_, _), _),
        member(Name, Names),
        user_concept(Name, _)
    ->  input_error(concept_name(Name))
    ;   true
    ).
