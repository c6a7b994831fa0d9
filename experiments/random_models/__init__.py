"""Exact rules for random Keras, scikit-learn and ONNX models, against those libraries' answers.

    python -m experiments.random_models --count 500

A seed fixes a model, so `--seed N --count 1` repeats one trial.
"""
