"""Random pipelines inside scikit-learn's wrappers and ensembles."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.random import Generator

from experiments.random_models.case import pick
from experiments.random_questions.models import CLASSES, MODELS, Model, pipeline
from experiments.random_questions.tables import all_rows, frame


@dataclass
class Thresholded(Model):
    """A classifier whose own `predict` changes class at this probability of the second."""

    cut: float = 0.5

    @property
    def _cut(self) -> float:
        return self.cut


def _members(random: Generator, source: Any) -> list[tuple[str, Any]]:
    """The fitted pipeline, and one with slightly different weights."""
    from sklearn.frozen import FrozenEstimator

    other = deepcopy(source)
    other[-1].coefs_[-1] *= random.uniform(0.5, 1.5, other[-1].coefs_[-1].shape)
    return [("first", FrozenEstimator(source)), ("second", FrozenEstimator(other))]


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
