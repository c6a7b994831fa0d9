:- module(pyrulex_constraint,
          [ normal_constraint/2,
            normal_constraint/3,
            constraint_bdd/4,
            constraint_clusters/2,
            conjunct/2,
            refine_layout/3,
            finite_number/2,
            value_number/3
          ]).
:- use_module(library(aggregate)).
:- use_module(library(apply)).
:- use_module(library(date)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module(concepts).
:- use_module(constraint_text).
:- use_module('../support/errors').
:- use_module('../bdd/cells').
:- use_module('../bdd/layout').
:- use_module('../support/operators').
:- use_module('../network/perceptron').
:- use_module('../bdd/store').

/** <module> Integrity constraints: formulas over the inputs, and their BDDs

A user may write a constraint in several ways. normal_constraint/2 brings them to one
_normal form_, and constraint_bdd/4 builds the BDD of that.

    ?- normal_constraint("a -> age > 40", Normal).
    Normal = (var(a) implies age > '40').

In normal form a constraint is one of

    true  false  var(Name)  not(C)  and(Cs)  or(Cs)  implies(C, D)  iff(C, D)
    Name = Value   Name \= Value   Name in Values   Name < Number (=<, >, >=)
    at_most(K, Cs)  at_least(K, Cs)  exactly(K, Cs)  one_hot(Cs)  within(K, Cs)

In the last five, Cs may be the atom `inputs`, which stands for all inputs. within/2
holds if at most K of Cs are false; if Cs are literals, that is a Hamming ball.

A constraint may also hold a linear condition, linear(Sum, Operator, Sum), which has no BDD
over the inputs. An audit replaces it by a test of one more feature, and a diagram refuses it.

`Name is missing` becomes Name = special(missing). A date is a number of days since
1970, and a time a number of seconds; date(Text) and datetime(Text) write them as ISO
text.
*/

%!  normal_constraint(+Constraint, -Normal) is det.
%!  normal_constraint(+Constraint, :Defines, -Normal) is det.
%
%   Convert Constraint, a term or a string to parse, to its Normal form, with its concepts
%   unfolded. Those are the user's, or else those of call(Defines, Concept, Formula). A
%   malformed constraint raises an input error.

:- meta_predicate normal_constraint(+, 2, -).

normal_constraint(Constraint, Normal) :-
    (   \+ clause(user:concept(_, _), _)
    ->  checked_normal(Constraint, Normal)
    ;   normal_constraint(Constraint, user_concept, Normal)
    ).

normal_constraint(Constraint, Defines, Normal) :-
    checked_normal(Constraint, Folded),
    unfold_concepts(Defines, checked_normal, Folded, Normal).

checked_normal(Constraint, Normal), acyclic_term(Constraint), ground(Constraint) =>
    normal(Constraint, Normal).
checked_normal(Constraint, _) =>
    input_error(expected('a constraint without variables', Constraint)).

normal(true, N) => N = true.
normal(false, N) => N = false.
normal(Name, N), atom(Name) => N = var(Name).
normal(var(Name), N), atom(Name) => N = var(Name).
normal(Text, N), string(Text) => parse_constraint(Text, N).
normal(Name is missing, N) => normal(Name = special(missing), N).
normal(Name is not(missing), N) => normal(Name \= special(missing), N).
normal(~C, N) => normal(not(C), N).
normal(not(C), N) => N = not(D), normal(C, D).
normal(\+ C, N) => normal(not(C), N).
normal((A, B), N) => normal(and([A, B]), N).
normal(A & B, N) => normal(and([A, B]), N).
normal(A and B, N) => normal(and([A, B]), N).
normal(A or B, N) => normal(or([A, B]), N).
normal(C, N), C =.. [Or, A, B], memberchk(Or, ['|', ;]) =>
    (   member(Side, [A, B]), ( Side = (_ -> _) ; Side = (_ <-> _) )
    ->  % Prolog binds `->` tighter than these, which is not what a logician means.
        format(atom(Wanted), '"or" and "implies" where ~w meets an arrow', [Or]),
        input_error(expected(Wanted, C))
    ;   normal(or([A, B]), N)
    ).
normal((A -> B), N) => normal(A implies B, N).
normal((A <-> B), N) => normal(A iff B, N).
normal(A implies B, N) => N = (C implies D), normal(A, C), normal(B, D).
normal(A iff B, N) => N = (C iff D), normal(A, C), normal(B, D).
normal(Cs, N), is_list(Cs) => normal(and(Cs), N).
normal(and(Cs), N), is_list(Cs) => N = and(Ds), maplist(normal, Cs, Ds).
normal(or(Cs), N), is_list(Cs) => N = or(Ds), maplist(normal, Cs, Ds).
normal(one_hot(Cs), N) => N = one_hot(Ds), normal_items(Cs, Ds).
normal(Name in Values, N), atom(Name), is_list(Values), maplist(is_value, Values) =>
    N = (Name in Values).
normal(C, N), C =.. [Test, Name, Value], memberchk(Test, [=, \=, <, =<, >, >=]),
        atom(Name), is_value(Value) =>
    N = C.
normal(C, N), C =.. [Kind, K, Cs], memberchk(Kind, [at_most, at_least, exactly, within]),
        integer(K), K >= 0 =>
    normal_items(Cs, Ds),
    N =.. [Kind, K, Ds].
normal(C, N), C =.. [Test, Name, row(Input)], atom(Input) =>
    atom_concat('row.', Input, Own),
    Named =.. [Test, Name, Own],
    normal(Named, N).
normal(C, N), C =.. [Test, Left, Right], memberchk(Test, [=, \=, <, =<, >, >=]),
        member(Side, [Left, Right]), is_arithmetic(Side) =>
    maplist(factor, [Left, Right], [One, Other]),
    N = linear(sum([product(1, [One])]), Test, sum([product(1, [Other])])).
normal(C, N), user_concept(C, _) => N = var(C).
normal(C, _) =>
    input_error(expected('a constraint', C)).

%   Convert an arithmetic term to a factor of a linear condition, as constraint_text.pl has them.

factor(Number, F), number(Number) => F = word(Text), format(atom(Text), '~w', [Number]).
factor(Name, F), atom(Name) => F = name(Name).
factor(row(Input), F), atom(Input) => F = name(Own), atom_concat('row.', Input, Own).
factor(p(Label), F), atomic(Label) => F = p(Label).
factor(-A, F) => factor(0 - A, F).
factor(A + B, F) => F = sum([product(1, [C]), product(1, [D])]), maplist(factor, [A, B], [C, D]).
factor(A - B, F) => F = sum([product(1, [C]), product(-1, [D])]), maplist(factor, [A, B], [C, D]).
factor(A * B, F) => F = sum([product(1, [C, D])]), maplist(factor, [A, B], [C, D]).
factor(A / B, F) => F = sum([product(1, [C, over(D)])]), maplist(factor, [A, B], [C, D]).
factor(Other, _) => input_error(expected('a number, an input or p(Label)', Other)).

is_arithmetic(Term) :-
    compound(Term),
    compound_name_arity(Term, Name, _),
    memberchk(Name, [+, -, *, /, p]).

is_value(special(Which)) => memberchk(Which, [missing, other]).
is_value(date(Text)) => atomic(Text).
is_value(datetime(Text)) => atomic(Text).
is_value(Value) => atomic(Value).

normal_items(inputs, Ds) => Ds = inputs.
normal_items(Cs, Ds), is_list(Cs) => maplist(normal, Cs, Ds).
normal_items(Cs, _) => input_error(expected('a list, or "inputs"', Cs)).

%!  constraint_bdd(+Store, +Layout, +Normal, -Node) is det.
%
%   Build the Node that is true on the inputs that satisfy the constraint Normal. A part of
%   the constraint may be bdd(Known), where Known is a node of Store. Layout must cut the
%   numbers at the constraint's thresholds; see refine_layout/3.

constraint_bdd(_, _, true, Node) => Node = 1.
constraint_bdd(_, _, false, Node) => Node = 0.
constraint_bdd(_, _, bdd(Known), Node) => Node = Known.
constraint_bdd(_, _, linear(_, _, _), _) => input_error(linear_condition).
constraint_bdd(Store, Layout, not(C), Node) =>
    constraint_bdd(Store, Layout, C, F),
    bdd_not(Store, F, Node).
constraint_bdd(Store, Layout, and(Cs), Node) => combine(Store, Layout, bdd_and, Cs, 1, Node).
constraint_bdd(Store, Layout, or(Cs), Node) => combine(Store, Layout, bdd_or, Cs, 0, Node).
constraint_bdd(Store, Layout, A implies B, Node) =>
    maplist(constraint_bdd(Store, Layout), [A, B], [F, G]),
    ite(Store, F, G, 1, Node).
constraint_bdd(Store, Layout, A iff B, Node) =>
    maplist(constraint_bdd(Store, Layout), [A, B], [F, G]),
    bdd_not(Store, G, NotG),
    ite(Store, F, G, NotG, Node).
constraint_bdd(Store, Layout, Name \= Value, Node) =>
    constraint_bdd(Store, Layout, not(Name = Value), Node).
constraint_bdd(Store, Layout, one_hot(Cs), Node) =>
    constraint_bdd(Store, Layout, exactly(1, Cs), Node).
constraint_bdd(Store, Layout, exactly(K, Cs), Node) =>
    constraint_bdd(Store, Layout, and([at_least(K, Cs), at_most(K, Cs)]), Node).
constraint_bdd(Store, Layout, at_least(K, Cs), Node) =>
    operands(Store, Layout, Cs, Fs),
    count_bdd(Store, Fs, K, 0, 1, Node).
constraint_bdd(Store, Layout, at_most(K, Cs), Node) =>
    operands(Store, Layout, Cs, Fs),
    TooMany is K + 1,
    count_bdd(Store, Fs, TooMany, 1, 0, Node).
constraint_bdd(Store, Layout, within(Radius, Cs), Node) =>
    operands(Store, Layout, Cs, Fs),
    length(Fs, Count),
    K is Count - Radius,
    count_bdd(Store, Fs, K, 0, 1, Node).
constraint_bdd(Store, Layout, Test, Node) =>
    arg(1, Test, Name),
    feature_index(Layout, Name, Index),
    feature_at(Layout, Index, Feature),
    test_mask(Test, Feature, Mask),
    values_node(Store, Layout, Index, Mask, Node).

%   Combine the nodes of a list of constraints by Operation, whose neutral element is Unit.

combine(Store, Layout, Operation, Cs, Unit, Node) :-
    operands(Store, Layout, Cs, Fs),
    reverse(Fs, Upward),
    foldl(join(Operation, Store), Upward, Unit, Node).

%   Combine two nodes, and check the limit on steps. The store checks it only as nodes are
%   made, and an operation may take long and yet make few.

join(Operation, Store, F, G, Node) :-
    call(Operation, Store, F, G, Node),
    check_steps(Store, 0).

%   Build the nodes of a list of constraints, sorted by their top level. Combining them is
%   cheapest from the deepest one up.

operands(Store, Layout, inputs, Nodes) =>
    findall(var(Name), feature_at(Layout, _, feature(Name, _, _)), Cs),
    operands(Store, Layout, Cs, Nodes).
operands(Store, Layout, Cs, Nodes) =>
    maplist(constraint_bdd(Store, Layout), Cs, Unsorted),
    map_list_to_pairs(node_level(Store), Unsorted, Pairs),
    keysort(Pairs, Sorted),
    pairs_values(Sorted, Nodes).

%   Build the Node that equals Enough where at least K of Nodes are true, and Fewer
%   elsewhere.

count_bdd(Store, Nodes, K, Fewer, Enough, Node) :-
    findall(If-1, member(If, Nodes), Terms),
    threshold_fold(Terms, K, choose(Store), Fewer, Enough, Node).

choose(Store, If, Low, High, Node) :-
    ite(Store, If, High, Low, Node).

%   Mask has a bit for each cell of the feature on which a test of that feature is true.

test_mask(var(_), feature(_, boolean, _), Mask) => Mask = 0b10.
test_mask(var(_), feature(Name, Kind, _), _), number_kind(Kind) =>
    input_error(expected('a comparison with a number', Name)).
test_mask(var(_), feature(Name, _, Values), _) => input_error(needs_value(Name, Values)).
test_mask(Test, feature(Name, Kind, Cells), Mask), number_kind(Kind) =>
    findall(Own, ( test_interval(Test, Kind, Above, UpTo),
                   cells_above(Name, Cells, Above, From),
                   cells_above(Name, Cells, UpTo, Beyond),
                   Own is From /\ \Beyond ), Masks),
    sort(Masks, Disjoint),
    sum_list(Disjoint, Numbers),
    (   ( Test = (_ = Value) ; Test = (_ in Values), member(Value, Values) ),
        Value == special(missing)
    ->  add_value(feature(Name, Kind, Cells), Value, Numbers, Mask)
    ;   Mask = Numbers
    ).
test_mask(_ = Value, Feature, Mask) => add_value(Feature, Value, 0, Mask).
test_mask(_ in Values, Feature, Mask) => foldl(add_value(Feature), Values, 0, Mask).
test_mask(Test, feature(_, ordinal, Values), Mask) =>
    Test =.. [Operator, _, Given],
    finite_number(Given, Bound),
    aggregate_all(sum(1 << Number),
                  ( nth0(Number, Values, Value), number(Value), call(Operator, Value, Bound) ),
                  Mask).
test_mask(Test, feature(Name, ranked, Values), Mask) =>
    Test =.. [Operator, _, Given],
    split_special_cells(Values, Listed, _),
    value_number(feature(Name, ranked, Listed), Given, Bound),
    aggregate_all(sum(1 << Number),
                  ( nth0(Number, Listed, _), call(Operator, Number, Bound) ),
                  Mask).
test_mask(_, feature(Name, _, _), _) => input_error(unordered(Name)).

%!  finite_number(+Given, -Number) is det.
%
%   Convert Given, which is a number, the text of a number or a date, to a finite Number.
%   Anything else raises an input error.

finite_number(Given, Number) :-
    (   as_number(Given, Number), abs(Number) < inf
    ->  true
    ;   input_error(expected('a number', Given))
    ).

%   Enumerate the intervals Above < X =< UpTo on which a test of a number X is true.

test_interval(_ > Bound, Kind, Cut, inf) :- bound_cut(Kind, >, Bound, Cut).
test_interval(_ >= Bound, Kind, Cut, inf) :- bound_cut(Kind, >=, Bound, Cut).
test_interval(_ =< Bound, Kind, -inf, Cut) :- bound_cut(Kind, >, Bound, Cut).
test_interval(_ < Bound, Kind, -inf, Cut) :- bound_cut(Kind, >=, Bound, Cut).
test_interval(_ = Value, Kind, Above, UpTo) :-
    Value \== special(missing),
    bound_cut(Kind, >=, Value, Above),
    bound_cut(Kind, >, Value, UpTo).
test_interval(Name \= Value, Kind, Above, UpTo) :-
    Value \== special(missing),
    member(Side, [Name < Value, Name > Value]),
    test_interval(Side, Kind, Above, UpTo).
test_interval(Name in Values, Kind, Above, UpTo) :-
    member(Value, Values),
    test_interval(Name = Value, Kind, Above, UpTo).

bound_cut(Kind, Operator, Given, Cut) :-
    finite_number(Given, Bound),
    number_cut(Kind, Operator, Bound, Cut).

%   Mask has a bit for each cell above Cut. A Cut that falls inside a cell is an error.

cells_above(Name, Cells, Cut, Mask) :-
    aggregate_all(sum(1 << Number),
                  ( nth0(Number, Cells, cell(Above, UpTo)),
                    Cut < UpTo,
                    ( Cut =< Above -> true ; input_error(inside_cell(Name, Cut)) ) ),
                  Mask).

%!  refine_layout(+Layout0, +Normals:list, -Layout) is det.
%
%   Layout is Layout0 with its numbers also cut at each threshold of these
%   constraints, so that each of them is true or false of a whole cell.

refine_layout(Layout0, Normals, Layout) :-
    layout_features(Layout0, Features0),
    findall(Name, member(feature(Name, _, _), Features0), Names),
    must_not_be_concepts(Names),
    (   member(feature(_, Kind, _), Features0), number_kind(Kind)
    ->  findall(Test, single_test(Normals, Test), Found),
        sort(Found, Tests),
        maplist(refine_feature(Tests), Features0, Features),
        make_layout(Features, Layout)
    ;   Layout = Layout0
    ).

refine_feature(Tests, feature(Name, Kind, Cells), Feature), number_kind(Kind) =>
    findall(Cut, ( member(Test, Tests), arg(1, Test, Name),
                   test_interval(Test, Kind, Above, UpTo),
                   member(Cut, [Above, UpTo]), number(Cut) ), Cuts),
    add_cuts(Cuts, feature(Name, Kind, Cells), Feature).
refine_feature(_, Feature0, Feature) => Feature = Feature0.

%   Add the cell of a value to a mask. A special value adds nothing if the feature has no
%   cell for it, since no input can then have it.

add_value(feature(_, _, Cells), special(missing), Mask0, Mask), missing_kinds(Cells, Missing) =>
    Mask is Mask0 \/ Missing.
add_value(feature(_, _, Cells), special(Which), Mask0, Mask), \+ memberchk(special(Which), Cells) =>
    Mask = Mask0.
add_value(Feature, Value, Mask0, Mask) =>
    value_number(Feature, Value, Number),
    Mask is Mask0 \/ 1 << Number.

%   Mask has a bit for each value of a category that names a kind of missing value. A
%   category lists these in the place of special(missing) if the model tells them apart.

missing_kinds(Cells, Mask) :-
    \+ memberchk(special(missing), Cells),
    aggregate_all(sum(1 << Number),
                  ( nth0(Number, Cells, Cell), memberchk(Cell, ['<NaN>', '<None>', '<NA>', '']) ),
                  Mask),
    Mask > 0.

%!  value_number(+Feature, +Value, -Number) is det.
%
%   Number is the position, from 0, of the cell of Feature that holds Value. Text such as
%   '3' matches the number 3, and a boolean also takes 0, -1 and 1. The cell of a number may
%   be given as interval(Above, UpTo). A value in no cell raises an input error.

value_number(feature(_, _, Cells), special(Which), Number), nth0(Found, Cells, special(Which)) =>
    Number = Found.
value_number(feature(_, _, Cells), interval(Above, UpTo), Number),
        nth0(Found, Cells, cell(Above, UpTo)) =>
    Number = Found.
value_number(feature(Name, Kind, Cells), Value, Number), number_kind(Kind) =>
    (   as_number(Value, Given), abs(Given) < inf,
        ( Kind == real -> true ; Given =:= floor(Given) ),
        nth0(Found, Cells, cell(Above, UpTo)), Above < Given, Given =< UpTo
    ->  Number = Found
    ;   range_conditions(feature(Name, Kind, Cells), Ends),
        findall(Bound, ( member(End, Ends), End =.. [Side, _, Cut],
                         cut_condition(Kind, Name, Side, Cut, Bound) ), Bounds),
        input_error(outside(Name, Value, Kind, Bounds))
    ).
value_number(feature(Name, Kind, Values), Value, Number) =>
    (   nth0(Found, Values, Known), Known == Value
    ->  Number = Found
    ;   Kind == boolean, as_number(Value, Given),
        member(Code-Found, [1-1, 0-0, -1-0]), Given =:= Code
    ->  Number = Found
    ;   nth0(Found, Values, Known), same_value(Kind, Known, Value)
    ->  Number = Found
    ;   input_error(unknown_value(Name, Value, Values))
    ).

same_value(_, special(_), _) => fail.
same_value(boolean, Known, Value) => atomic(Value), downcase_atom(Value, Known).
same_value(_, Known, Value), number(Known) => as_number(Value, Number), Number =:= Known.
same_value(_, Known, Value) => atomic(Value), atom_string(Value, Text), atom_string(Known, Text).

as_number(Value, Number), number(Value) => Number = Value.
as_number(Value, Number), atomic(Value) => atom_string(Value, Text), number_string(Number, Text).
as_number(datetime(Text), Seconds) => time_seconds(Text, Seconds).
as_number(date(Text), Days) => time_seconds(Text, Seconds), Days is Seconds / 86_400.
as_number(_, _) => fail.

%   Convert ISO text to seconds since 1970. UTC is added to text without a time zone, which
%   parse_time/3 would take as local time.

time_seconds(Text, Seconds) :-
    member(Rest, ['T00:00:00Z', 'Z', '']),
    atom_concat(Text, Rest, Whole),
    parse_time(Whole, iso_8601, Seconds),
    !.

%!  conjunct(+Normal, -Conjunct) is nondet.
%
%   Conjunct is one of the parts that a constraint joins with `and`.

conjunct(and(Parts), Conjunct) => member(Part, Parts), conjunct(Part, Conjunct).
conjunct(Constraint, Conjunct) => Conjunct = Constraint.

%!  constraint_clusters(+Normal, -Clusters:list(list)) is det.
%
%   Clusters has a list for each conjunct of the constraint: the names of the features that
%   the conjunct tests.

constraint_clusters(Constraint, Clusters) :-
    findall(Cluster,
            ( conjunct(Constraint, Conjunct),
              findall(Name, ( single_test(Conjunct, Test), arg(1, Test, Name) ), Names),
              list_to_set(Names, Cluster) ),
            Clusters).

%   Enumerate the parts of a constraint that test a single feature.

single_test(C, Test) :-
    compound(C),
    (   functor(C, Operator, _), memberchk(Operator, [var, in, =, \=, <, =<, >, >=])
    ->  Test = C
    ;   is_list(C)
    ->  member(Part, C),
        single_test(Part, Test)
    ;   arg(_, C, Part),
        single_test(Part, Test)
    ).
