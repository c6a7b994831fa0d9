:- module(pyrulex_dates,
          [ with_dates/3
          ]).
:- use_module(library(lists)).
:- use_module(library(terms)).
:- use_module(diagram).

/** <module> Days and seconds since 1970, written as dates
*/

%!  with_dates(+Diagram, +Conditions, -Dated) is det.
%
%   Rewrite Conditions, which may be a row, so that the values of Diagram's date and time
%   features read date(Text) or datetime(Text). A value with a fraction of a day or of a
%   second stays a number.

with_dates(Diagram, Conditions, Dated) :-
    (   bdd_property(Diagram, times(Times)), Times \== []
    ->  mapsubterms(dated_test(Times), Conditions, Dated)
    ;   Dated = Conditions
    ).

dated_test(Times, Test, Dated) :-
    compound(Test),
    compound_name_arguments(Test, Operator, [Name, Number]),
    memberchk(Operator, [=, \=, <, =<, >, >=]),
    memberchk(Name-Kind, Times),
    time_value(Kind, Number, Value),
    Dated =.. [Operator, Name, Value].

time_value(Kind, Number, Value) :-
    number(Number),
    Number =:= floor(Number),
    time_unit(Kind, Unit, Format),
    Seconds is Number * Unit,
    Seconds >= -30_610_224_000, Seconds < 253_402_300_800,      % the years of four digits
    stamp_date_time(Seconds, Time, 'UTC'),
    format_time(atom(Text), Format, Time),
    Value =.. [Kind, Text].

time_unit(date, 86_400, '%F').
time_unit(datetime, 1, '%FT%T').
