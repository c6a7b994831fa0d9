protected(sex).
protected(race).

concept(young, age =< 21).
concept(no_capital, capital_gain = 0 and capital_loss = 0).
concept(dependent, young and no_capital and relationship = 'Own-child'
                   and marital_status = 'Never-married').

% Row Number is rejected, and its proven reason has a condition on a protected Feature.
rejected_using(Number, Feature) :-
    audit(Audit),
    audit_row(Audit, Number, Row),
    audit_evaluate(Audit, Row, '<=50K'),
    once(audit_explain(Audit, Row, Why)),
    protected(Feature),
    once(sub_term(Feature, Why)).
