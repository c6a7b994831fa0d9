"""SWI-Prolog in a worker process, and the terms that are exchanged with it."""

from pyrulex.engine.client import (
    Forgotten,
    Unsatisfiable,
    WorkerPool,
    call,
    library_path,
    swipl_path,
)
from pyrulex.engine.terms import Term

__all__ = ["Forgotten", "Term", "Unsatisfiable", "WorkerPool", "call", "library_path", "swipl_path"]
