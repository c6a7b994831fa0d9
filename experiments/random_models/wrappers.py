"""Random wrappers and ensembles around a scikit-learn classifier."""

from typing import Any

from numpy.random import Generator
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from experiments.random_models.case import pick


def wrapped(random: Generator, model: Any, classes: int, takes_array: bool) -> Any:
    """Put an unfitted classifier in one or more wrappers. Bagging needs one that `takes_array`."""
    seeds = {name: 1 for name in model.get_params() if name.endswith("random_state")}
    members = [("first", model), ("second", clone(model).set_params(**seeds))]
    choices = [VotingClassifier(members, voting="soft", weights=random.integers(1, 4, 2).tolist())]
    if takes_array:
        share, repeats = pick(random, [0.7, 1.0]), bool(random.integers(2))
        choices.append(
            BaggingClassifier(
                model, 2, max_features=share, bootstrap_features=repeats, random_state=0
            )
        )
    if classes == 2:
        choices += [
            FixedThresholdClassifier(model, threshold=pick(random, [0.4, 0.5, 0.6])),
            TunedThresholdClassifierCV(model, cv=0.3, thresholds=9, random_state=0),
            *(
                CalibratedClassifierCV(model, method=method, cv=2, ensemble=random.random() < 0.5)
                for method in ("sigmoid", "isotonic")
            ),
        ]
    model = pick(random, choices)
    return wrapped(random, model, classes, takes_array) if random.random() < 0.25 else model
