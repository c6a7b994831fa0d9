:- module(pyrulex_diagram_file,
          [ load_diagram/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- autoload(library(sha), [hash_atom/2, sha_hash/3]).
:- use_module(dates).
:- use_module(diagram).
:- use_module(saved_terms).
:- use_module(tree_file).
:- use_module('../support/errors').
:- use_module('../support/json_file').
:- use_module('../bdd/layout').
:- use_module('../bdd/store').
:- use_module('../constraint/constraint').
:- use_module('../rules/conditions').

/** <module> Loading the results that Python saved

This is how the rules of a Keras or scikit-learn model reach the Prolog top level. A
saved diagram is read here, and a saved tree is converted to a diagram by tree_file.pl.
*/

%!  load_diagram(+File, -Diagram) is det.
%
%   Diagram is the result that `save` or `pyrulex extract -o` wrote to File: exact
%   rules, proven rules, or a tree. The last two have the property guarantee(Kind).
%   A tree that tests weighted sums serves only for bdd_evaluate/3 on whole rows.

load_diagram(File, Diagram) :-
    with_file(File, In, read_json(In, atom, Dict)),
    (   is_dict(Dict), _{format: pyrulex, version: Version, kind: Kind} :< Dict,
        memberchk(Version, [1, 2, 3]),
        memberchk(Kind-Read, [diagram-dict_diagram, tree-tree_diagram, labels-tree_diagram])
    ->  true
    ;   input_error(expected('a saved diagram or tree of format version 1, 2 or 3', File))
    ),
    (   catch(call(Read, Dict, Found), error(Cause, Context), unless_damage(Cause, Context))
    ->  Diagram = Found
    ;   input_error(expected('an undamaged diagram or tree', File))
    ).

%   Fail if the error is one that a built-in raises on a field of the wrong form, which
%   means that the file is damaged. Throw any other error again.

unless_damage(Cause, Context) :-
    \+ memberchk(Cause, [ type_error(_, _), domain_error(_, _), evaluation_error(_),
                          instantiation_error, representation_error(_),
                          existence_error(key, _, _), existence_error(matching_rule, _) ]),
    throw(error(Cause, Context)).

dict_diagram(Dict, Diagram) :-
    _{ order: Order, outputs: Names, roots: Roots, valid: Valid, test: Tests,
       low: Lows, high: Highs, classes: Classes } :< Dict,
    saved_labels(Names),
    memberchk(Classes, [false, true]),
    saved_features(Dict, Features),
    ordered_layout(Features, Order, Layout),
    layout_depth(Layout, Depth),
    with_store([], Store,
               ( foldl(stored_node(Store, Depth), Tests, Lows, Highs, 2, End),
                 store_graph(Store, Graph) )),
    Undecided = Dict.get(undecided, 0),
    ( Undecided == 0 -> true ; Classes == true ),
    forall(member(Root, [Valid, Undecided|Roots]), ( integer(Root), Root >= 0, Root < End )),
    (   get_dict(checksum, Dict, Checksum)
    ->  findall(Size, ( member(feature(_, _, Cells), Features), length(Cells, Size) ), Sizes),
        append([[Valid, Undecided], Roots, Tests, Lows, Highs, Sizes], Numbers),
        checksum(Numbers, Checksum)
    ;   true
    ),
    pairs_keys_values(Outputs, Names, Roots),
    saved_properties(Dict, Saved),
    Properties = [classes(Classes), undecided_root(Undecided)|Saved],
    Plain = diagram(Graph, Layout, Valid, Outputs, Properties),
    (   get_dict(proven, Dict, Proven), Proven \== null
    ->  get_dict(rules, Proven, Entries),
        maplist(proven_rule(Plain), Entries, Rules),
        Diagram = diagram(Graph, Layout, Valid, Outputs,
                          [guarantee(proven), rules(Rules)|Properties])
    ;   Diagram = Plain
    ).

checksum(Numbers, Checksum) :-
    atomic_list_concat(Numbers, ',', Text),
    sha_hash(Text, Digest, [algorithm(sha256)]),
    hash_atom(Digest, Checksum).

proven_rule(Diagram, [Body, Label|_], rule(Conditions, Label)) :-
    bdd_property(Diagram, outputs(Labels)),
    memberchk(Label, Labels),
    saved_formula(Body, Written),
    normal_constraint(Written, Normal),
    findall(Condition, ( conjunct(Normal, Part), plain_condition(Part, Condition) ), Plain),
    with_dates(Diagram, Plain, Conditions).

%   Add one saved node to Store. This fails if it breaks the order of nodes or of levels.

stored_node(Store, Depth, Test, Low, High, Node, Next) :-
    Level is Test + 1,
    between(1, Depth, Level),
    forall(member(Child, [Low, High]),
           ( Child >= 0, Child < Node, node_level(Store, Child, Below), Below > Level )),
    add_node(Store, Level, Low, High, Node),
    Next is Node + 1.
