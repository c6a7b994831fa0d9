"""DeepRED (Zilke, Loza Mencía and Janssen, 2016): rules rewritten layer by layer."""

from pyrulex.deepred.core import deepred

__all__ = ["deepred"]
