:- module(pyrulex_saved_terms,
          [ saved_features/2,
            saved_formula/2,
            saved_labels/1,
            saved_properties/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module('../bdd/cells').
:- use_module('../constraint/constraint').

/** <module> Reading the parts that all saved results share: features, labels and formulas

Dict is the JSON object of a saved file; pyrulex/results/saved.py describes its keys.
These predicates fail on a damaged file, which load_diagram/2 then reports.
*/

%!  saved_properties(+Dict, -Properties:list) is semidet.
%
%   Read the diagram Properties that follow from the features and the constraint of a saved
%   file.

saved_properties(Dict, [inputs(Inputs), constraint(Constraint), times(Times)|Flags]) :-
    _{features: Entries, constraint: Formula} :< Dict,
    maplist(get_dict(name), Entries, Inputs),
    is_dict(Formula),
    saved_formula(Formula, Written),
    normal_constraint(Written, Constraint),
    convlist(time_kind, Entries, Times),
    convlist(strict_flag, Entries, Flags).

time_kind(Entry, Name-Kind) :-
    _{name: Name, time: Kind} :< Entry,
    Kind \== null.

%!  saved_labels(+Labels) is semidet.
%
%   True if Labels is a list of distinct labels. A label is atomic, or a list for a model
%   with several outputs.

saved_labels(Labels) :-
    is_set(Labels),
    flatten(Labels, Parts),
    maplist(atomic, Parts).

%   Find the one number, 0 or -1, that a boolean feature accepts for false. This fails for a
%   feature that accepts both, as all do in version 1.

strict_flag(Entry, false_number(Name, Off)) :-
    _{name: Name, kind: boolean, lenient: false, signals: [Off, _]} :< Entry.

%!  saved_features(+Dict, -Features:list) is semidet.
%
%   Read the Features of a saved file. A number that was saved without a range, as in a
%   tree, is unbounded.

saved_features(Dict, Features) :-
    get_dict(features, Dict, Entries),
    maplist(feature, Entries, Features),
    maplist(arg(1), Features, Names),
    maplist(atom, Names),
    is_set(Names).

feature(Entry, Feature) :-
    forall(( member(Key, [missing, ranked, lenient]), get_dict(Key, Entry, Flag) ),
           memberchk(Flag, [false, true])),
    memberchk(Entry.get(time, null), [null, date, datetime]),
    plain_feature(Entry, Plain),
    (   Entry.get(missing, false) == true, Entry.kind \== category
    ->  Plain = feature(Name, Kind, Cells0),
        append(Cells0, [special(missing)], Cells),
        Feature = feature(Name, Kind, Cells)
    ;   Feature = Plain
    ).

plain_feature(Entry, Feature) :-
    _{name: Name, kind: Kind, values: Saved} :< Entry,
    (   number_kind(Kind)
    ->  ( Entry.get(range, null) == null -> Ends = [null, null] ; Ends = Entry.range ),
        Cuts = Entry.get(cuts, []),
        maplist(range_end, Ends, [-inf, inf], [Low, High]),
        make_feature(feature(Name, Kind, range(Low, High, Cuts)), Feature),
        Feature = feature(_, _, [_|Later]),
        maplist(starts_at, Later, Cuts)
    ;   saved_formula(Saved, Values),
        own_values(Kind, Values),
        ( Entry.get(ranked, false) == true -> Own = ranked ; Own = Kind ),
        Feature = feature(Name, Own, Values)
    ).

own_values(boolean, [false, true]).
own_values(ordinal, [Value|Values]) :-
    foldl(next_number, Values, Value, _).
own_values(category, [Value|Values]) :-
    is_set([Value|Values]),
    split_special_cells([Value|Values], Listed, Specials),
    maplist(atomic, Listed),
    append(Listed, Specials, [Value|Values]).

next_number(Next, Last, Next) :-
    Next =:= Last + 1.

range_end(null, Unbounded, End) => End = Unbounded.
range_end(Number, _, End) => End = Number.

starts_at(cell(Above, _), Cut) :-
    Above =:= Cut.

%!  saved_formula(+Entry, -Formula) is semidet.
%
%   Convert Entry, the JSON form of a constraint or a value, to the term Formula.

saved_formula(Entry, Formula), is_dict(Entry) =>
    dict_pairs(Entry, _, [Key-Parts]),
    maplist(saved_formula, Parts, Arguments),
    (   memberchk(Key, [and, or]) -> Formula =.. [Key, Arguments]
    ;   Key == special
    ->  memberchk(Arguments-Formula, [ ['<missing>']-special(missing),
                                       ['<other>']-special(other) ])
    ;   memberchk(Key-Name, ['!='-(\=), '<='-(=<)]) -> Formula =.. [Name|Arguments]
    ;   Formula =.. [Key|Arguments]
    ).
saved_formula(Entry, Formulas), is_list(Entry) => maplist(saved_formula, Entry, Formulas).
saved_formula(Entry, Value) => Value = Entry.
