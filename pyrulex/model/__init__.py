"""Any supported model behind one interface, on raw features."""

from pyrulex.model.adapt import as_model
from pyrulex.model.model import Model
from pyrulex.model.reading import View

__all__ = ["Model", "View", "as_model"]
