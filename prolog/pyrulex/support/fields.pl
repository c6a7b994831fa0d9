:- module(pyrulex_fields,
          [ declare_fields/1,
            fields/2,
            set_field/2,
            nb_set_field/2
          ]).
:- use_module(library(apply)).
:- use_module(library(error)).
:- use_module(library(lists)).

/** <module> Named fields that cost nothing at run time

    :- declare_fields(point(x, y, z)).

    fields(Point, point(z:Z, x:X))      compiles to     Point = point(X, _, Z)
    set_field(Point, point(y:1))        compiles to     setarg(2, Point, 1)

library(record) would cost a call for each field, too much for the inner loops.
A misspelt name is an error when the file is loaded.
*/

:- dynamic declared/2.

%!  declare_fields(+Template:compound) is det.
%
%   Name the arguments of the terms that have Template's name.

declare_fields(Template) :-
    compound_name_arguments(Template, Kind, Names),
    retractall(declared(Kind, _)),
    assertz(declared(Kind, Names)).

%!  fields(?Term, +Pattern) is semidet.
%
%   Unify the fields of Term that Pattern names. An unbound Term becomes a new
%   term, whose other fields are unbound.

fields(Term, Pattern) :- run(fields(Term, Pattern)).

%!  set_field(+Term, +Pattern) is det.
%!  nb_set_field(+Term, +Pattern) is det.
%
%   Overwrite the one field that Pattern names, with setarg/3 or nb_setarg/3.

set_field(Term, Pattern) :- run(set_field(Term, Pattern)).
nb_set_field(Term, Pattern) :- run(nb_set_field(Term, Pattern)).

run(Goal) :-
    plain_goal(Goal, Plain),
    call(Plain).

plain_goal(fields(Term, Pattern), Term = Whole) :-
    compound_name_arguments(Pattern, Kind, Fields),
    field_names(Kind, Names),
    length(Names, Arity),
    compound_name_arity(Whole, Kind, Arity),
    maplist(fill(Kind, Whole), Fields).
plain_goal(set_field(Term, Pattern), setarg(Index, Term, Value)) :-
    compound_name_arguments(Pattern, Kind, [Name:Value]),
    field_index(Kind, Name, Index).
plain_goal(nb_set_field(Term, Pattern), nb_setarg(Index, Term, Value)) :-
    plain_goal(set_field(Term, Pattern), setarg(Index, Term, Value)).

fill(Kind, Whole, Name:Value) :-
    field_index(Kind, Name, Index),
    arg(Index, Whole, Value).

field_names(Kind, Names) :-
    ( declared(Kind, Names) -> true ; existence_error(fields, Kind) ).

field_index(Kind, Name, Index) :-
    field_names(Kind, Names),
    ( nth1(Index, Names, Name) -> true ; existence_error(field, Kind:Name) ).

%   Expand these goals at compile time, but only in the modules that import them from here.

:- multifile system:goal_expansion/2.

system:goal_expansion(Goal, Plain) :-
    compound(Goal),
    compound_name_arity(Goal, Name, 2),
    memberchk(Name, [fields, set_field, nb_set_field]),
    prolog_load_context(module, Module),
    predicate_property(Module:Goal, imported_from(pyrulex_fields)),
    plain_goal(Goal, Plain).
