"""Turn a trained neural network into rules that a person can read and trust."""

from pyrulex.bdd import Diagram, extract_bdd
from pyrulex.errors import EngineError, Error, InputError, LimitError
from pyrulex.export.saved import load
from pyrulex.extraction import extract
from pyrulex.network import Network, load_network
from pyrulex.tree import RuleTree

__all__ = [
    "Diagram",
    "EngineError",
    "Error",
    "InputError",
    "LimitError",
    "Network",
    "RuleTree",
    "extract",
    "extract_bdd",
    "load",
    "load_network",
]
