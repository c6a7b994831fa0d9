"""Random models inside wrappers and ensembles."""

from copy import deepcopy
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.models import (
    CLASSES,
    HEADS,
    MODELS,
    Model,
    keras_model,
    pipeline,
    torch_module,
)
from experiments.random_questions.tables import Column, all_rows, draw_columns, frame


@dataclass
class Thresholded(Model):
    """A classifier whose own `predict` changes class at this probability of the second."""

    cut: float = 0.5

    @property
    def threshold(self) -> float:
        return self.cut


def _members(random: Generator, source: Any) -> list[tuple[str, Any]]:
    """The fitted pipeline, and one with slightly different weights."""
    from sklearn.frozen import FrozenEstimator

    other = deepcopy(source)
    other[-1].coefs_[-1] *= random.uniform(0.5, 1.5, other[-1].coefs_[-1].shape)
    return [("first", FrozenEstimator(source)), ("second", FrozenEstimator(other))]


def _bagged(source: Any, rows: Any, y: Any, is_value: bool) -> Any:
    """The fitted pipeline, with a bag of two slightly different networks as its last step."""
    from sklearn.ensemble import BaggingClassifier, BaggingRegressor
    from sklearn.pipeline import make_pipeline

    front, last = source[0], source[-1]
    bag = (BaggingRegressor if is_value else BaggingClassifier)(last, 2, random_state=0)
    bag.fit(front.transform(rows), y)
    for k, features in enumerate(bag.estimators_features_):
        member = bag.estimators_[k]
        member.coefs_ = [last.coefs_[0][features], *last.coefs_[1:-1], last.coefs_[-1] / (1 + k)]
        member.intercepts_ = last.intercepts_
    return make_pipeline(front, bag)


@MODELS.add(8)
def wrapped_pipeline(random: Generator) -> Model:
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.ensemble import VotingClassifier, VotingRegressor
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import FixedThresholdClassifier
    from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, StandardScaler

    model = pipeline(random)
    inputs = all_rows(model.columns)
    rows = frame(model.columns, inputs[random.integers(len(inputs), size=60)])
    source, steps, cut = model.source, list(model.steps), None
    is_value = model.head == "value"
    y = random.uniform(1, 3, 60) if is_value else np.resize(source.classes_, 60)
    if random.random() < 0.4:
        members, weights = _members(random, source), random.integers(1, 4, 2).tolist()
        source = (
            VotingRegressor(members, weights=weights)
            if is_value
            else VotingClassifier(members, voting="soft", weights=weights)
        ).fit(rows, y)
        steps.append("voting")
    elif random.random() < 0.4:
        source = _bagged(source, rows, y, is_value)
        steps.append("bagging")
    if is_value:
        curves = [FunctionTransformer(np.log, np.exp), FunctionTransformer(np.log1p, np.expm1)]
        transformer = pick(random, [StandardScaler(), MinMaxScaler(), *curves])
        source = TransformedTargetRegressor(FrozenEstimator(source), transformer=transformer)
        source.fit(rows, y)
        return replace(
            model, source=source, scores=source.predict, steps=[*steps, str(transformer)]
        )
    if len(source.classes_) == 2:
        if random.random() < 0.7:
            y[6:] = np.where(random.random(60) < source.predict_proba(rows)[:, 1], "b", "a")[6:]
            steps.append(method := pick(random, ["sigmoid", "isotonic"]))
            source = CalibratedClassifierCV(FrozenEstimator(source), method=method, cv=2)
            source.fit(rows, y)
        if model.head == "binary" and random.random() < 0.5:
            threshold, positive = pick(random, [0.3, 0.5, 0.6]), pick(random, CLASSES[:2])
            source = FixedThresholdClassifier(
                FrozenEstimator(source), threshold=threshold, pos_label=positive
            ).fit(rows, y)
            cut = threshold if positive == "b" else 1 - threshold
            steps.append(f"{positive} from {threshold}")
    labels = model.labels and source.predict
    model = replace(model, source=source, scores=source.predict_proba, labels=labels, steps=steps)
    return model if cut is None else Thresholded(**vars(model), cut=cut)


@MODELS.add(2, lambda _: find_spec("torch"))
def torch_ensemble(random: Generator) -> Model:
    from scipy.special import softmax

    from experiments.random_models.torch_modules import INDICES, ensemble_for

    index = Column("text", list(range(INDICES)), "int8", name="index")
    columns = [index, *draw_columns(random, [])[:3]]
    head, outputs = pick(random, [("two classes", 2), ("three classes", 3)])
    module = ensemble_for(random, all_rows(columns), outputs)
    steps, options = [" ".join(str(module).split())], {"class_names": CLASSES[:outputs]}
    return Model(
        module, columns, head, lambda r: softmax(module.scores(r), 1), np.float32, steps, options
    )


@MODELS.add(1, lambda _: find_spec("skorch"))
def skorch_pipeline(random: Generator) -> Model:
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from experiments.random_models.torch_modules import in_skorch

    while "classes" not in (model := torch_module(random)).head or model.dtype != "float64":
        pass
    # skorch would split a DataFrame into a tensor for each column, so a first step makes an array.
    columns = [replace(c, dtype="float64") if c.is_number else c for c in model.columns]
    front = StandardScaler(with_mean=False, with_std=False).fit(frame(columns, all_rows(columns)))
    source = make_pipeline(front, in_skorch(model.source[:-1], HEADS[model.head][0]))
    steps = [*model.steps, "skorch"]
    return replace(model, source=source, columns=columns, scores=source.predict_proba, steps=steps)


@MODELS.add(0.5, lambda _: find_spec("keras"))
def wrapped_keras_model(random: Generator) -> Model:
    from experiments.random_models.keras_graphs import in_wrapper

    while "classes" not in (model := keras_model(random)).head:
        pass
    rows = frame(model.columns, all_rows(model.columns))
    source = in_wrapper(random, model.source, rows.astype(float))
    return replace(model, source=source, steps=[*model.steps, type(source).__name__])
