"""Random questions about random models on dirty tables, checked against each model's own answers.

    python -m experiments.random_questions --count 50000 --jobs 2
    python -m experiments.random_questions.faults

A seed fixes a table, a model and 100 questions, so `--seed N --count 100` repeats one model's
trial. The checks use only the public API of pyrulex, and evaluate claims with their own code.

To add a kind of column, model or question, write one function and register it with `@COLUMNS.add`
in tables.py, `@MODELS.add` in models.py or `@QUESTIONS.add` in questions.py.
"""
