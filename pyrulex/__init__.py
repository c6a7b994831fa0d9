"""Turn a trained neural network into rules that a person can read and trust."""

from importlib import import_module
from typing import Any

from pyrulex.curve import fidelity_curve
from pyrulex.diagram.diagram import Diagram
from pyrulex.diagram.from_tree import to_diagram
from pyrulex.errors import (
    ContradictionError,
    EngineError,
    Error,
    InputError,
    LimitError,
    UndecidedError,
)
from pyrulex.extraction import extract
from pyrulex.methods.exact.perceptron import Perceptron
from pyrulex.methods.exact.threshold import extract_bdd
from pyrulex.models.load_network import load_network
from pyrulex.models.network import Network
from pyrulex.scorecard.scorecard import Scorecard
from pyrulex.storage import load
from pyrulex.tree import RuleTree
from pyrulex.tree.labels import LabelTrees

__all__ = [
    "ContradictionError",
    "Diagram",
    "EngineError",
    "Error",
    "InputError",
    "LabelTrees",
    "LimitError",
    "Network",
    "Perceptron",
    "RuleTree",
    "Scorecard",
    "UndecidedError",
    "extract",
    "extract_bdd",
    "fidelity_curve",
    "load",
    "load_network",
    "to_diagram",
]

# These bring in scikit-learn, Keras or numba, which take seconds to import.
_ON_DEMAND = {
    "Audit": "auditing.audit",
    "audit": "auditing.audit",
    "check": "auditing.policy.running",
    "RuleClassifier": "estimators",
    "RuleRegressor": "estimators",
    "RuleTracker": "tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _ON_DEMAND:
        raise AttributeError(f"module 'pyrulex' has no attribute {name!r}")
    return getattr(import_module(f"pyrulex.{_ON_DEMAND[name]}"), name)
