"""Any supported model behind one interface, on raw features."""

from pyrulex.model.adapt import View, as_model
from pyrulex.model.model import Model

__all__ = ["Model", "View", "as_model"]
