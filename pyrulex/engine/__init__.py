"""SWI-Prolog in a worker process, and the terms that are exchanged with it."""

from pyrulex.engine.client import Crew, Forgotten, Unsatisfiable, call, library_path, swipl_path
from pyrulex.engine.terms import Term

__all__ = ["Crew", "Forgotten", "Term", "Unsatisfiable", "call", "library_path", "swipl_path"]
