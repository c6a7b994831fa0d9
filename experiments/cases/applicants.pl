applicant(ann, [age = 30, owner = true]).
applicant(bob, [age = 22]).
applicant(cy, [age = 45]).

sure(Diagram, Person, Answer) :-
    applicant(Person, Known),
    findall(Outcome, bdd_evaluate(Diagram, Known, Outcome), [[Answer]]).
