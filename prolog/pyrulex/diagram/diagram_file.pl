:- module(pyrulex_diagram_file,
          [ load_diagram/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(diagram).
:- use_module('../support/errors').
:- use_module('../support/json_file').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').

/** <module> Diagrams that Python saved

This is how the diagram of a Keras or scikit-learn network reaches the top level.
*/

%!  load_diagram(+File, -Diagram) is det.
%
%   Diagram is the exact result that `save` or `pyrulex extract -o` wrote to File.

load_diagram(File, Diagram) :-
    with_file(File, In, read_json(In, Dict)),
    (   is_dict(Dict), _{format: pyrulex, version: Version, kind: diagram} :< Dict,
        memberchk(Version, [1, 2])
    ->  true
    ;   input_error(expected('a saved diagram of format version 1 or 2', File))
    ),
    (   catch(dict_diagram(Dict, Found), error(type_error(_, _), _), fail)
    ->  Diagram = Found
    ;   input_error(expected('an undamaged diagram', File))
    ).

dict_diagram(Dict, diagram(Graph, Layout, Valid, Outputs, Properties)) :-
    _{ features: Entries, order: Order, outputs: Names, roots: Roots, valid: Valid, test: Tests,
       low: Lows, high: Highs, classes: Classes, constraint: Formula } :< Dict,
    maplist(feature, Entries, Features),
    make_layout(Features, Given),
    order_layout(Given, Order, Layout),
    layout_depth(Layout, Depth),
    with_store([], Store,
               ( foldl(stored_node(Store, Depth), Tests, Lows, Highs, 2, End),
                 store_graph(Store, Graph) )),
    Undecided = Dict.get(undecided, 0),
    ( Undecided == 0 -> true ; Classes == true ),
    forall(member(Root, [Valid, Undecided|Roots]), ( Root >= 0, Root < End )),
    pairs_keys_values(Outputs, Names, Roots),
    maplist(arg(1), Features, Inputs),
    formula(Formula, Constraint),
    convlist(strict_flag, Entries, Flags),
    Properties = [ inputs(Inputs), constraint(Constraint), classes(Classes),
                   undecided_root(Undecided)|Flags ].

%   A flag takes only its own number for false. In version 1, all take both 0 and -1.

strict_flag(Entry, false_number(Name, Off)) :-
    _{name: Name, kind: boolean, lenient: false, signals: [Off, _]} :< Entry.

feature(Entry, Feature) :-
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
    ->  _{range: Ends, cuts: Cuts} :< Entry,
        maplist(range_end, Ends, [-inf, inf], [Low, High]),
        make_feature(feature(Name, Kind, range(Low, High, Cuts)), Feature),
        Feature = feature(_, _, [_|Later]),
        maplist(starts_at, Later, Cuts)
    ;   formula(Saved, Values),
        ( Entry.get(ranked, false) == true -> Own = ranked ; Own = Kind ),
        Feature = feature(Name, Own, Values)
    ).

range_end(null, Unbounded, End) => End = Unbounded.
range_end(Number, _, End) => End = Number.

starts_at(cell(Above, _), Cut) :-
    Above =:= Cut.

stored_node(Store, Depth, Test, Low, High, Node, Next) :-
    Level is Test + 1,
    between(1, Depth, Level),
    forall(member(Child, [Low, High]),
           ( Child >= 0, Child < Node, node_level(Store, Child, Below), Below > Level )),
    add_node(Store, Level, Low, High, Node),
    Next is Node + 1.

formula(Entry, Formula), is_dict(Entry) =>
    dict_pairs(Entry, _, [Key-Parts]),
    maplist(formula, Parts, Arguments),
    (   memberchk(Key, [and, or]) -> Formula =.. [Key, Arguments]
    ;   Key == special
    ->  memberchk(Arguments-Formula, [ ['<missing>']-special(missing),
                                       ['<other>']-special(other) ])
    ;   memberchk(Key-Name, ['!='-(\=), '<='-(=<)]) -> Formula =.. [Name|Arguments]
    ;   Formula =.. [Key|Arguments]
    ).
formula(Entry, Formulas), is_list(Entry) => maplist(formula, Entry, Formulas).
formula(Entry, Value) => Value = Entry.
