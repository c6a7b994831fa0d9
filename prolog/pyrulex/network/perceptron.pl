:- module(pyrulex_perceptron,
          [ exact/2,
            integer_perceptron/2,
            positive_perceptron/2,
            dual_perceptron/2,
            negate/2,
            threshold_fold/6,
            pattern_count/2
          ]).
:- use_module(library(apply)).
:- use_module(library(lists)).
:- use_module(library(pairs)).
:- use_module('../support/errors').
:- set_prolog_flag(optimise, true).

/** <module> Single threshold units

A perceptron is perceptron(Threshold, Weights), where Weights are
Literal-Weight pairs and a literal is a name or not(Name).
It is active iff the weighted sum of its literals, each -1 or +1, is at least
Threshold.
*/

:- meta_predicate threshold_fold(+, +, 4, +, +, -).

%!  exact(+Number, -Exact:rational) is det.
%
%   Convert a finite Number to a rational. A float stands for the shortest decimal
%   that prints it.

exact(Number, Exact) :-
    (   rational(Number)
    ->  Exact = Number
    ;   float(Number),
        float_class(Number, Class),
        Class \== nan, Class \== infinite
    ->  format(string(Text), '~w', [Number]),
        split_string(Text, ".e", "", [Whole, Fraction|Power]),
        string_concat(Whole, Fraction, Joined),
        maplist(number_string, [Digits|Exponents], [Joined|Power]),
        sum_list(Exponents, Exponent),
        string_length(Fraction, Places),
        Exact is Digits * 10^max(0, Exponent - Places) rdiv 10^max(0, Places - Exponent)
    ;   input_error(expected('a finite number', Number))
    ).

%!  integer_perceptron(+Perceptron, -Scaled) is det.
%
%   Multiply the weights and the threshold of Perceptron by the least factor that makes them
%   all integers. Scaled computes the same function.

integer_perceptron(perceptron(Given, Pairs), Scaled), pairs_keys_values(Pairs, Literals, Numbers) =>
    maplist(exact, [Given|Numbers], Exact),
    foldl(common_denominator, Exact, 1, Scale),
    maplist(times(Scale), Exact, [Threshold|Integers]),
    pairs_keys_values(Weights, Literals, Integers),
    Scaled = perceptron(Threshold, Weights).
integer_perceptron(Term, _) =>
    input_error(expected('perceptron(Threshold, [Name-Weight, ...])', Term)).

common_denominator(Number, Scale0, Scale) :-
    Scale is lcm(Scale0, denominator(Number)).

times(Scale, Number, Product) :-
    Product is Scale * Number.

%!  positive_perceptron(+Perceptron, -Positive) is det.
%
%   Positive is the same function with positive integer weights, the largest
%   first. A negative weight becomes positive by negating its input.

positive_perceptron(Perceptron, perceptron(Threshold, Sorted)) :-
    integer_perceptron(Perceptron, perceptron(Threshold, Weights)),
    convlist(positive_weight, Weights, Positive),
    sort(2, @>=, Positive, Sorted).

positive_weight(Literal-Weight, Term) :-
    (   Weight > 0
    ->  Term = Literal-Weight
    ;   Weight < 0,
        negate(Literal, Negated),
        Size is -Weight,
        Term = Negated-Size
    ).

%!  dual_perceptron(+Perceptron, -Dual) is det.
%
%   Dual is active exactly where Perceptron is not. Sums are integers, so
%   Sum < Threshold is -Sum >= 1 - Threshold.

dual_perceptron(Perceptron, perceptron(Opposite, Negated)) :-
    integer_perceptron(Perceptron, perceptron(Threshold, Weights)),
    Opposite is 1 - Threshold,
    pairs_keys_values(Weights, Literals, Values),
    maplist(negate, Literals, Complements),
    pairs_keys_values(Negated, Complements, Values).

%!  negate(+Literal, -Complement) is det.
%
%   Complement is the negation of Literal: not(Name) for Name, and Name for not(Name).

negate(not(Name), Complement) => Complement = Name.
negate(Name, Complement) => Complement = not(Name).

%!  threshold_fold(+Terms, +Need, :Step, +False, +True, -Result) is det.
%
%   Fold over the BDD of "the weights of the true tests sum to Need or more", without
%   building it. Terms are Test-Weight pairs with positive weights, from the top down. The
%   sinks have the values False and True, a node gets its value from call(Step, Test, Low,
%   High, Value), and Result is the value of the root.
%
%   On each level, a whole interval of values of Need gives the same function. Remembering
%   these intervals finds every shared sub-diagram, including those of n-of-m rules.

threshold_fold(Terms, Need, Step, False, True, Result) :-
    length(Terms, Count),
    fold_levels(Terms, 0, Count, Levels, Total),
    Far is abs(Need) + 2 * Total + 2,
    interval(Levels, Total, Need, fold(Step, False, True, Far), _, _, Result).

%   Create a level(Test, Weight, Rest, Buckets) for each term, where Rest is the total
%   weight below it. Each bucket is an open search tree of the intervals found for one slice
%   of the values of Need. Slicing keeps the trees shallow without balancing them.

fold_levels([], _, _, [], 0).
fold_levels([Test-Weight|Terms], Above, Below,
            [level(Test, Weight, Rest, Buckets)|Levels], Total) :-
    Above1 is Above + 1,
    Below1 is Below - 1,
    fold_levels(Terms, Above1, Below1, Levels, Rest),
    Total is Rest + Weight,
    Most is max(12, 22 - msb(Above + Below)),
    Size is min(Total, 1 << max(0, min(Most, min(Above, Below) - 3))),
    compound_name_arity(Buckets, buckets, Size).

%   Compute the Value for Need on the first of Levels, and the interval From..To of all
%   needs that give the same function.

interval(Levels, Total, Need, Fold, From, To, Value) :-
    (   Need =< 0
    ->  Fold = fold(_, _, Value, Far), From is -Far, To = 0
    ;   Need > Total
    ->  Fold = fold(_, Value, _, To), From is Total + 1
    ;   Levels = [level(Test, Weight, Rest, Buckets)|Deeper],
        compound_name_arity(Buckets, _, Size),
        Bucket is (Need - 1) * Size // Total + 1,
        arg(Bucket, Buckets, Tree),
        locate(Tree, Need, Entry),
        (   nonvar(Entry)
        ->  true
        ;   Less is Need - Weight,
            interval(Deeper, Rest, Need, Fold, From0, To0, Low),
            interval(Deeper, Rest, Less, Fold, From1, To1, High),
            From is max(From0, From1 + Weight),
            To is min(To0, To1 + Weight),
            Fold = fold(Step, _, _, _),
            call(Step, Test, Low, High, Value)
        ),
        Entry = known(From, To, Value, _, _)
    ).

locate(Tree, Need, Entry) :-
    (   var(Tree)
    ->  Entry = Tree
    ;   Tree = known(From, To, _, Left, Right),
        (   Need < From -> locate(Left, Need, Entry)
        ;   Need > To -> locate(Right, Need, Entry)
        ;   Entry = Tree
        )
    ).

%!  pattern_count(+Perceptron, -Count) is det.
%
%   Count is the number of minimal patterns, found without listing them. With
%   the inputs by falling weight, they are the paths to 1 in the BDD.

pattern_count(Perceptron, Count) :-
    positive_perceptron(Perceptron, perceptron(Threshold, Terms)),
    pairs_values(Terms, Weights),
    sum_list(Weights, Total),
    Need is (Threshold + Total + 1) div 2,
    threshold_fold(Terms, Need, add_paths, 0, 1, Count).

add_paths(_, Low, High, Paths) :-
    Paths is Low + High.
