"""Any supported model behind one interface, on raw features."""

from pyrulex.models.adapt import as_model
from pyrulex.models.model import Model
from pyrulex.models.network import Network
from pyrulex.models.reading import View

__all__ = ["Model", "View", "as_model"]

Network.as_model = as_model
