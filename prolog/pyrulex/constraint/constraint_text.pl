:- module(pyrulex_constraint_text,
          [ parse_constraint/2
          ]).
:- use_module(library(apply)).
:- use_module(library(dcg/basics), [blanks//0, eos//0]).
:- use_module(library(lists)).
:- use_module('../support/errors').

/** <module> A parser for constraints written as text

    ?- parse_constraint("1 < x <= 3 or not member", Constraint).
    Constraint = or([and([x > '1', x =< '3']), not(var(member))]).

The text has the same operators and functions as constraint terms, but it is not read as
Prolog: `Y`, `a.b` and `2nd` are names, `!=` is an operator, and nothing is ever called.
A name with other characters goes in quotes, inside which a quote is doubled.

`<missing>` and `<other>` become special(missing) and special(other), unless they are in
quotes. `x is missing` becomes x = special(missing).

A comparison with arithmetic, such as `2 * x - (c = a) > p(yes) / 3`, becomes
linear(Sum, Operator, Sum). A Sum is sum(Products), and a product is product(Sign, Factors).
A factor is word(Atom), which may be a number or a name; name(Atom), which was in quotes;
p(Label); test(Formula); a Sum; or over(Factor) for a divisor. Since `+` and `-` may be part
of a word, they need spaces around them as operators.
*/

%!  parse_constraint(+Text, -Constraint) is det.
%
%   Parse Text into a Constraint term. Values are left as atoms, since only the feature
%   knows whether they are numbers. A syntax error raises an input error that gives its
%   place.

parse_constraint(Text, Constraint) :-
    string_length(Text, Length),
    must_not_exceed(2_000_000, Length, 'characters in the constraint'),
    string_codes(Text, Codes),
    catch(phrase(( formula(0, Constraint), blanks, expect(eos) ), Codes),
          stuck(Left),
          ( Offset is Length - Left, input_error(syntax(Text, Offset)) )).

keyword(Word) :-
    memberchk(Word, [and, or, not, implies, iff, in, true, false, inputs]).

%   Parse Item, or throw stuck(Left), where Left is the number of characters not yet read.

expect(Item, Codes, Rest) :-
    (   phrase(Item, Codes, Rest)
    ->  true
    ;   phrase(blanks, Codes, Here),
        length(Here, Left),
        throw(stuck(Left))
    ).

formula(Depth0, Formula) -->
    { deeper(Depth0, Depth) },
    implication(Depth, Left),
    (   ( symbol(`<->`) ; symbol(`<=>`) ; key(iff) )
    ->  formula(Depth, Right), { Formula = iff(Left, Right) }
    ;   { Formula = Left }
    ).

deeper(Depth0, Depth) :-
    Depth is Depth0 + 1,
    must_not_exceed(100, Depth, 'levels of nesting in the constraint').

implication(Depth, Formula) -->
    junction(or, Depth, Left),
    (   ( symbol(`->`) ; symbol(`=>`) ; key(implies) )
    ->  { deeper(Depth, Next) },
        implication(Next, Right), { Formula = implies(Left, Right) }
    ;   { Formula = Left }
    ).

junction(Kind, Depth, Formula) -->
    operands(Kind, Depth, Operands),
    { Operands = [Only] -> Formula = Only ; Formula =.. [Kind, Operands] }.

operands(Kind, Depth, [First|Rest]) -->
    ( { Kind == or } -> junction(and, Depth, First) ; expect(primary(Depth, First)) ),
    (   ( key(Kind) ; { Kind == or }, symbol(`|`) ; { Kind == and }, symbol(`&`) )
    ->  operands(Kind, Depth, Rest)
    ;   { Rest = [] }
    ).

primary(Depth, not(Formula)) -->
    ( symbol(`~`) ; key(not) ),
    !,
    { deeper(Depth, Next) },
    expect(primary(Next, Formula)).
primary(Depth, Formula) -->
    bracketed_sum(Depth, Sum),
    !,
    linear(Depth, 1, Sum, Formula).
primary(Depth, Formula) -->
    symbol(`(`),
    !,
    formula(Depth, Inner),
    expect(symbol(`)`)),
    (   \+ arithmetic_operator, \+ order(_)
    ->  { Formula = Inner }
    ;   linear(Depth, 1, test(Inner), Formula)
    ).
primary(Depth, Formula) -->
    (   key(at), key(least) -> { Kind = at_least }
    ;   key(at), key(most) -> { Kind = at_most }
    ;   key(exactly) -> { Kind = exactly }
    ),
    count(K),
    key(of),
    !,
    expect(items(Depth, Items)),
    { Formula =.. [Kind, K, Items] }.
primary(Depth, Formula) -->
    blanks, word(Function), symbol(`(`),
    arguments(Function, Depth, Formula),
    !,
    expect(symbol(`)`)).
primary(_, Constant) -->
    { member(Constant, [true, false]) },
    key(Constant),
    !.
primary(Depth, Formula) -->
    \+ \+ arithmetic_ahead,
    !,
    leading_sign(Sign),
    expect(factor(any, Depth, First)),
    linear(Depth, Sign, First, Formula).
primary(_, Formula) -->
    name(Name),
    comparison(Name, Formula).

%   True if the comparison that starts here is more than names and values between operators.

arithmetic_ahead --> symbol(`(`), !.
arithmetic_ahead --> key(p), symbol(`(`), !.
arithmetic_ahead --> negation, !.
arithmetic_ahead -->
    blanks, ( quoted(_) -> [] ; word(_) ),
    ( arithmetic_operator -> [] ; operator(_), arithmetic_ahead ).

arithmetic_operator --> ( sign(_) ; symbol(`*`) ; symbol(`/`) ), !.

%   Parse the rest of a linear condition, whose First factor has been read.

linear(Depth, Sign, First, Formula) -->
    sum_rest(any, Depth, Sign, First, Left),
    expect(operator(Operator)),
    expect(sum(any, Depth, Right)),
    (   { mirrored(Operator, _) }, order(Second)
    ->  expect(sum(any, Depth, End)),
        { Formula = and([linear(Left, Operator, Right), linear(Right, Second, End)]) }
    ;   { Formula = linear(Left, Operator, Right) }
    ).

%   With the Mode `plain`, a sum holds no formula. A bracket is tried as such a sum before it
%   is read as a formula, so no formula is ever parsed twice.

sum(Mode, Depth, Sum) -->
    leading_sign(Sign),
    factor(Mode, Depth, First),
    sum_rest(Mode, Depth, Sign, First, Sum).

sum_rest(Mode, Depth, Sign, First, sum([product(Sign, [First|Factors])|Products])) -->
    factors(Mode, Depth, Factors),
    (   sign(Next)
    ->  needed_factor(Mode, Depth, Factor),
        sum_rest(Mode, Depth, Next, Factor, sum(Products))
    ;   { Products = [] }
    ).

factors(Mode, Depth, [Item|Factors]) -->
    ( symbol(`*`) -> { Item = Factor } ; symbol(`/`) -> { Item = over(Factor) } ),
    !,
    needed_factor(Mode, Depth, Factor),
    factors(Mode, Depth, Factors).
factors(_, _, []) --> [].

needed_factor(plain, Depth, Factor) --> factor(plain, Depth, Factor).
needed_factor(any, Depth, Factor) --> expect(factor(any, Depth, Factor)).

factor(_, Depth, Sum) --> bracketed_sum(Depth, Sum), !.
factor(Mode, Depth, test(Formula)) -->
    symbol(`(`),
    !,
    { Mode == any },
    formula(Depth, Formula),
    expect(symbol(`)`)).
factor(_, _, p(Label)) -->
    key(p), symbol(`(`),
    !,
    expect(( blanks, ( quoted(Label) -> [] ; word(Label) ) )),
    expect(symbol(`)`)).
factor(_, _, name(Name)) --> blanks, quoted(Name), !.
factor(_, _, word(Word)) --> name(Word).

%   A name alone in brackets is a formula, unless it is a negative number.

bracketed_sum(Depth0, Sum) -->
    symbol(`(`),
    { deeper(Depth0, Depth) },
    sum(plain, Depth, Sum),
    symbol(`)`),
    { \+ is_lone_name(Sum) }.

is_lone_name(sum([product(1, [name(_)])])).
is_lone_name(sum([product(1, [word(Word)])])) :-
    \+ ( numeral_codes(Word, [0'-, Digit|_]), code_type(Digit, digit) ).

leading_sign(Sign) --> ( negation -> { Sign = -1 } ; { Sign = 1 } ).

%   A minus sign with nothing to negate is a name or a value, as in `grade = -`.

negation --> key(-), \+ \+ ( symbol(`(`) ; name(Name), { Name \== is } ).

sign(1) --> key(+).
sign(-1) --> key(-).

%   Get the characters of a number, or fail if it has over 1,000. The time to read a number
%   grows with the square of its length.

numeral_codes(Word, Codes) :-
    atom_length(Word, Length),
    Length =< 1000,
    atom_codes(Word, Codes).

arguments(Function, Depth, Formula) -->
    { memberchk(Function, [at_most, at_least, exactly, within]) },
    expect(count(K)), expect(symbol(`,`)), expect(items(Depth, Items)),
    { Formula =.. [Function, K, Items] }.
arguments(one_hot, Depth, one_hot(Items)) -->
    expect(items(Depth, Items)).
arguments(var, _, var(Name)) -->
    expect(value(Name)).
arguments(Function, Depth, Formula) -->
    { memberchk(Function, [and, or]) },
    joined_items(Depth, Items),
    { Formula =.. [Function, Items] }.
arguments(Function, Depth, Formula) -->
    { memberchk(Function, [implies, iff]) },
    formula(Depth, Left), expect(symbol(`,`)), formula(Depth, Right),
    { Formula =.. [Function, Left, Right] }.

%   Parse the arguments of and(...) or or(...). In `and((a), b)`, the inner brackets look
%   like a list until the comma after them. Their content is then kept as the first
%   argument, because parsing it again would double the work at each level of nesting.

joined_items(Depth, Items) -->
    ( \+ symbol(`(`) -> { Round = false } ; { Round = true } ),
    items(Depth, Listed),
    !,
    (   { Round == true, Listed = [First] }, symbol(`,`)
    ->  sequence(formula(Depth), Rest), { Items = [First|Rest] }
    ;   { Items = Listed }
    ).
joined_items(Depth, Items) --> sequence(formula(Depth), Items).

items(_, inputs) --> key(inputs), !.
items(Depth, Items) --> bracketed(formula(Depth), Items).

operator(Operator) -->
    \+ symbol(`<->`), \+ symbol(`<=>`), \+ symbol(`=>`),
    { member(Codes-Found, [`==`-(=), `!=`-(\=), `\\=`-(\=), `=<`-(=<), `<=`-(=<),
                           `>=`-(>=), `<`-(<), `>`-(>), `=`-(=)]) },
    symbol(Codes),
    \+ ( { Codes == `=<` }, special_rest(_) ),      % x=<missing>
    !,
    { Operator = Found }.

order(Operator) --> operator(Operator), { mirrored(Operator, _) }.

mirrored(<, >).
mirrored(=<, >=).
mirrored(>, <).
mirrored(>=, =<).

comparison(Name, Formula) -->
    (   operator(Operator)
    ->  expect(value(Value)),
        (   { mirrored(Operator, Mirrored) }, order(Second)
        ->  expect(value(End)),         % so Name was a bound, and Value is the name
            { Left =.. [Mirrored, Value, Name], Right =.. [Second, Value, End],
              Formula = and([Left, Right]) }
        ;   { Formula =.. [Operator, Name, Value] }
        )
    ;   key(in)
    ->  expect(bracketed(value, Values)),
        { Formula = in(Name, Values) }
    ;   key(not), key(in)
    ->  expect(bracketed(value, Values)),
        { Formula = not(in(Name, Values)) }
    ;   key(is)
    ->  ( key(not) -> { Test = (\=) } ; { Test = (=) } ),
        expect(key(missing)),
        { Formula =.. [Test, Name, special(missing)] }
    ;   { Formula = var(Name) }
    ).

bracketed(Item, Items) -->
    { member(Open-Close, [`[`-`]`, `(`-`)`, `{`-`}`]) },
    symbol(Open),
    !,
    (   symbol(Close)
    ->  { Items = [] }
    ;   sequence(Item, Items), expect(symbol(Close))
    ).

sequence(Item, [First|Rest]) -->
    expect(call(Item, First)),
    ( symbol(`,`) -> sequence(Item, Rest) ; { Rest = [] } ).

count(K) -->
    blanks, word(Word),
    { numeral_codes(Word, Codes), forall(member(C, Codes), between(0'0, 0'9, C)),
      number_codes(K, Codes) }.

name(Name) --> blanks, ( quoted(Name) -> [] ; word(Name), { \+ keyword(Name) } ).
value(special(Which)) --> symbol(`<`), !, special_rest(Which).
value(Value) --> blanks, ( quoted(Value) -> [] ; word(Value) ).
special_rest(Which) --> word(Which), { memberchk(Which, [missing, other]) }, `>`.
key(Word) --> blanks, word(Found), { Found == Word }.
symbol(Codes) --> blanks, literal(Codes).

literal(Codes, From, Rest) :-
    append(Codes, Rest, From).

word(Word) -->
    word_code(First),
    word_codes(Rest),
    { atom_codes(Word, [First|Rest]) }.

word_codes([C|Cs]) --> word_code(C), !, word_codes(Cs).
word_codes([]) --> [].

word_code(0'-) --> `-`, !, \+ `>`.
word_code(C) --> [C], { code_type(C, csym) ; C > 160 ; memberchk(C, `.+?`) }, !.

quoted(Name) -->
    [Quote], { memberchk(Quote, `"'`) },
    expect(quoted_codes(Quote, Codes)),
    { atom_codes(Name, Codes) }.

quoted_codes(Quote, [Quote|Codes]) --> [Quote, Quote], !, quoted_codes(Quote, Codes).
quoted_codes(Quote, []) --> [Quote], !.
quoted_codes(Quote, [C|Codes]) --> [C], quoted_codes(Quote, Codes).
